//! Strict decoding of a file's bytes, by the encoding names that the `abx` CLI takes.

use crate::{Kind, Result};

#[derive(Clone, Copy)]
pub enum Encoding {
    Utf8,
    /// UTF-8, less a leading byte order mark.
    Utf8Sig,
    Ascii,
    Latin1,
    /// Little-endian, unless a byte order mark says otherwise.
    Utf16,
    Whatwg(&'static encoding_rs::Encoding),
}

/// Latin-1 stays as it is, since JS holds it so.
pub enum Decoded {
    Utf8(String),
    Latin1(Vec<u8>),
}

impl From<Decoded> for String {
    fn from(text: Decoded) -> Self {
        match text {
            Decoded::Utf8(text) => text,
            Decoded::Latin1(bytes) => encoding_rs::mem::decode_latin1(&bytes).into_owned(),
        }
    }
}

impl Encoding {
    pub fn named(name: &str) -> Result<Self> {
        let label = name.trim().to_ascii_lowercase().replace(['_', ' '], "-");
        // The web's labels read both ASCII and Latin-1 as Windows-1252, so those come first.
        Ok(match label.as_str() {
            "utf-8" | "utf8" | "u8" => Self::Utf8,
            "utf-8-sig" | "utf8-sig" => Self::Utf8Sig,
            "ascii" | "us-ascii" => Self::Ascii,
            "latin-1" | "latin1" | "latin" | "l1" | "iso-8859-1" | "iso8859-1" => Self::Latin1,
            "utf-16" | "utf16" => Self::Utf16,
            label => Self::Whatwg(
                encoding_rs::Encoding::for_label_no_replacement(label.replace("16-", "16").as_bytes())
                    .ok_or_else(|| Kind::UnknownEncoding.error(format!("unknown encoding: {name}")))?,
            ),
        })
    }

    pub fn decode(self, mut bytes: Vec<u8>) -> Result<Decoded> {
        let invalid = |codec: &str, bytes: &[u8], at: usize| {
            let byte = bytes[at];
            Kind::UnicodeDecode.error(format!("'{codec}' codec can't decode byte {byte:#04x} in position {at}"))
        };
        match self {
            Self::Utf8 => match simdutf8::compat::from_utf8(&bytes) {
                // SAFETY: checked on the line above, several times faster than `String::from_utf8` does.
                Ok(_) => Ok(Decoded::Utf8(unsafe { String::from_utf8_unchecked(bytes) })),
                Err(error) => Err(invalid("utf-8", &bytes, error.valid_up_to())),
            },
            Self::Utf8Sig => {
                if bytes.starts_with("\u{feff}".as_bytes()) {
                    bytes.drain(..3);
                }
                Self::Utf8.decode(bytes)
            }
            Self::Ascii => match bytes.iter().position(|byte| !byte.is_ascii()) {
                Some(at) => Err(invalid("ascii", &bytes, at)),
                None => Self::Utf8.decode(bytes),
            },
            Self::Latin1 => Ok(Decoded::Latin1(bytes)),
            Self::Utf16 if bytes.starts_with(&[0xfe, 0xff]) => Self::Whatwg(encoding_rs::UTF_16BE).decode(bytes),
            Self::Utf16 => Self::Whatwg(encoding_rs::UTF_16LE).decode(bytes),
            Self::Whatwg(encoding) => match encoding.decode_with_bom_removal(&bytes) {
                (text, false) => Ok(Decoded::Utf8(text.into_owned())),
                _ => Err(Kind::UnicodeDecode.error(format!("'{}' codec can't decode these bytes", encoding.name()))),
            },
        }
    }
}

/// The first `count` characters of `bytes`, for a message.
pub(crate) fn excerpt(bytes: &[u8], count: usize) -> String {
    String::from_utf8_lossy(&bytes[..bytes.len().min(count * 4)]).chars().take(count).collect()
}
