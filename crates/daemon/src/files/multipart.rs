//! Reads `multipart/form-data` in bounded memory, on a thread that may block.

use std::io::{self, BufRead, Write};

use bytes::{Buf, BytesMut};
use memchr::memmem::{self, Finder};

use crate::limits::MAX_PART_HEADER_BYTES;

const MAX_PART_HEADERS: usize = 32;

pub struct Form<R> {
    input: R,
    delimiter: Finder<'static>,
    /// Read from the input, and not yet used.
    window: BytesMut,
    /// Whether a part's content, or the preamble, is yet to be passed.
    in_content: bool,
}

impl<R: BufRead> Form<R> {
    pub fn new(input: R, boundary: &str) -> Self {
        let delimiter = Finder::new(&format!("\r\n--{boundary}")).into_owned();
        // The first delimiter alone needs no line break before it.
        Self { input, delimiter, window: BytesMut::from("\r\n"), in_content: true }
    }

    /// Moves on to the next part, and gives its `Content-Disposition`.
    pub fn next_part(&mut self) -> io::Result<Option<String>> {
        if self.in_content {
            self.copy_content(&mut io::sink())?;
        }
        if self.window.starts_with(b"--") {
            // Reading to the end checks a compressed body's checksum, and keeps the connection usable.
            return io::copy(&mut self.input, &mut io::sink()).map(|_| None);
        }
        let end = loop {
            match memmem::find(&self.window[..self.window.len().min(MAX_PART_HEADER_BYTES)], b"\r\n\r\n") {
                Some(end) => break end + 4,
                None if self.window.len() < MAX_PART_HEADER_BYTES => self.read_more()?,
                None => {
                    return Err(io::Error::other(format!("a part's headers are over {MAX_PART_HEADER_BYTES} bytes")));
                }
            }
        };
        let head = self.window.split_to(end);
        let after_delimiter = memchr::memchr(b'\n', &head).map_or(0, |end| end + 1);
        let mut headers = [httparse::EMPTY_HEADER; MAX_PART_HEADERS];
        httparse::parse_headers(&head[after_delimiter..], &mut headers).map_err(io::Error::other)?;
        self.in_content = true;
        let disposition = headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-disposition"));
        Ok(Some(String::from_utf8_lossy(disposition.map_or(&[], |header| header.value)).into_owned()))
    }

    pub fn copy_content(&mut self, out: &mut impl Write) -> io::Result<()> {
        let length = self.delimiter.needle().len();
        loop {
            let Some(start) = self.delimiter.find(&self.window) else {
                // The last bytes may be the start of a delimiter.
                out.write_all(&self.window.split_to(self.window.len().saturating_sub(length)))?;
                self.read_more()?;
                continue;
            };
            out.write_all(&self.window.split_to(start))?;
            match self.window[length..] {
                [] | [_] => self.read_more()?,
                [b'-', b'-', ..] | [b'\r' | b' ' | b'\t', ..] => {
                    self.window.advance(length);
                    self.in_content = false;
                    return Ok(());
                }
                // Content that only begins like a delimiter.
                _ => out.write_all(&self.window.split_to(length))?,
            }
        }
    }

    fn read_more(&mut self) -> io::Result<()> {
        let chunk = self.input.fill_buf()?;
        let length = chunk.len();
        self.window.extend_from_slice(chunk);
        self.input.consume(length);
        if length == 0 { Err(io::Error::other("the form ends before its closing boundary")) } else { Ok(()) }
    }
}

/// The parameter `wanted` of a header such as `form-data; name="file"`, in its encoded form (`name*=`) if it has one.
pub fn parameter(header: &str, wanted: &str) -> Option<String> {
    let (mut rest, mut plain) = (header.split_once(';')?.1, None);
    while let Some((name, after)) = rest.split_once('=') {
        let value;
        (value, rest) = split_value(after.trim_start())?;
        let name = name.trim_start_matches([';', ' ', '\t']).trim_end();
        if name.strip_suffix('*').is_some_and(|name| name.eq_ignore_ascii_case(wanted)) {
            let encoded = value.splitn(3, '\'').nth(2)?;
            return Some(percent_encoding::percent_decode_str(encoded).decode_utf8().ok()?.into_owned());
        } else if name.eq_ignore_ascii_case(wanted) {
            plain = Some(value);
        }
    }
    plain
}

fn split_value(text: &str) -> Option<(String, &str)> {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_once(';').unwrap_or((text, ""));
        return Some((value.trim_end().to_owned(), rest));
    };
    let (mut value, mut characters) = (String::new(), quoted.chars());
    loop {
        match characters.next()? {
            '"' => return Some((value, characters.as_str())),
            // Browsers do not escape a backslash, so before anything else it stands for itself.
            '\\' if characters.as_str().starts_with(['"', '\\']) => value.extend(characters.next()),
            character => value.push(character),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_survive_any_size_of_read() {
        let body = b"ignored\r\n--b\r\nContent-Disposition: one\r\n\r\nx\r\n--bb\r\n-\r\n--b \r\n\r\n\r\n--b--";
        for size in 1..=body.len() {
            let (mut form, mut parts) = (Form::new(io::BufReader::with_capacity(size, &body[..]), "b"), Vec::new());
            while let Some(disposition) = form.next_part().unwrap() {
                let mut content = Vec::new();
                form.copy_content(&mut content).unwrap();
                parts.push(format!("{disposition}={}", String::from_utf8(content).unwrap()));
            }
            assert_eq!(parts, ["one=x\r\n--bb\r\n-", "="], "reads of {size}");
        }
    }

    #[test]
    fn parameters_may_be_bare_quoted_or_encoded() {
        let filename = |header| parameter(header, "filename");
        assert_eq!(filename("form-data; name=file; FileName=a.txt").unwrap(), "a.txt");
        assert_eq!(filename(r#"form-data; name="filename=x"; filename="a; \"b\"\c""#).unwrap(), r#"a; "b"\c"#);
        assert_eq!(filename("form-data; filename=e; filename*=UTF-8''%C3%A9").unwrap(), "é");
        assert_eq!(filename(r#"form-data; filename="unclosed"#), None);
    }
}
