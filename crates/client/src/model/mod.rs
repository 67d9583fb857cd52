//! The values that callers see, and how each is read from loose JSON: a server's, or a caller's own.

mod field;
mod results;
mod sandbox;

pub use field::{ALIASES, Field, Fields, Time};
pub use results::*;
pub use sandbox::*;

/// Declares a struct whose fields are read by name. One with no default is required.
macro_rules! model {
    ($(#[$doc:meta])* $name:ident { $($(#[$attr:meta])* $field:ident: $type:ty $(= $default:expr)?),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, serde::Serialize)]
        pub struct $name { $($(#[$attr])* pub $field: $type,)* }

        impl $name {
            pub const FIELDS: &[&str] = &[$(stringify!($field)),*];

            pub fn from_json(value: &serde_json::Value) -> crate::Result<Self> {
                let fields = crate::model::Fields::of(stringify!($name), value)?;
                Ok(Self { $($field: fields.read(stringify!($field), None$(.or(Some($default)))?)?,)* })
            }
        }
    };
}

/// Declares an enum that is written as lower-case words.
macro_rules! words {
    ($name:ident { $($variant:ident = $word:literal),* $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
        pub enum $name { $(#[serde(rename = $word)] $variant,)* }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }
        }

        impl crate::model::Field for $name {
            const EXPECTED: &str = concat!("one of", $(" '", $word, "'",)*);

            fn read(value: &serde_json::Value) -> Option<Self> {
                match value.as_str()? { $($word => Some(Self::$variant),)* _ => None }
            }
        }
    };
}

pub(crate) use {model, words};
