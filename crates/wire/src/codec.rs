//! Connect's two encodings of a message, and the content types that name them.

use bytes::{BufMut, Bytes, BytesMut};
use serde::{Serialize, de::DeserializeOwned};

/// A message that has both encodings.
pub trait Message: prost::Message + Default + Serialize + DeserializeOwned {}

impl<T: prost::Message + Default + Serialize + DeserializeOwned> Message for T {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Json,
    Proto,
}

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("invalid JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Proto(#[from] prost::DecodeError),
}

impl Codec {
    pub const fn unary_type(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::Proto => "application/proto",
        }
    }

    pub const fn stream_type(self) -> &'static str {
        match self {
            Self::Json => "application/connect+json",
            Self::Proto => "application/connect+proto",
        }
    }

    pub fn of_unary(content_type: &str) -> Option<Self> {
        Self::named(content_type, Self::unary_type)
    }

    pub fn of_stream(content_type: &str) -> Option<Self> {
        Self::named(content_type, Self::stream_type)
    }

    fn named(content_type: &str, name: fn(Self) -> &'static str) -> Option<Self> {
        let essence = content_type.split(';').next()?.trim();
        [Self::Json, Self::Proto].into_iter().find(|&codec| essence.eq_ignore_ascii_case(name(codec)))
    }

    pub fn encode(self, message: &impl Message) -> Bytes {
        let mut out = BytesMut::new();
        self.encode_into(message, &mut out);
        out.freeze()
    }

    pub fn encode_into(self, message: &impl Message, out: &mut BytesMut) {
        match self {
            Self::Json => serde_json::to_writer(out.writer(), message).expect("every field holds a valid value"),
            Self::Proto => {
                out.reserve(message.encoded_len());
                message.encode_raw(out);
            }
        }
    }

    pub fn decode<M: prost::Message + Default + DeserializeOwned>(self, bytes: Bytes) -> Result<M, DecodeError> {
        Ok(match self {
            Self::Json => serde_json::from_slice(&bytes)?,
            Self::Proto => M::decode(bytes)?,
        })
    }
}
