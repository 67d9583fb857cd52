//! Results, made ready on the runtime's thread so that the JS thread has little left to do.

use abx_client::text::Decoded;
use bytes::Bytes;
use http::HeaderMap;
use napi::{JsStringLatin1, JsStringUtf16, bindgen_prelude::*, sys};

use crate::bridge::{Bridge, Charge};

type Build = dyn for<'env> FnOnce(&'env Env) -> Result<Unknown<'env>> + Send;

/// Any value that can be built once it reaches the JS thread.
pub struct Js(Box<Build>);

impl Js {
    pub fn new(build: impl for<'env> FnOnce(&'env Env) -> Result<Unknown<'env>> + Send + 'static) -> Self {
        Self(Box::new(build))
    }

    pub fn of(value: impl ToNapiValue + Send + 'static) -> Self {
        Self::new(|env| value.into_unknown(env))
    }

    /// An object with those of `fields` that are set.
    pub fn object(fields: impl IntoIterator<Item = (&'static str, Option<Self>)>) -> Self {
        let fields: Vec<_> = fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
        Self::new(|env| {
            let mut object = Object::new(env)?;
            fields.into_iter().try_for_each(|(key, value)| object.set(key, value))?;
            object.into_unknown(env)
        })
    }

    pub fn build(self, env: &Env) -> Result<Unknown<'_>> {
        self.0(env)
    }
}

impl ToNapiValue for Js {
    unsafe fn to_napi_value(env: sys::napi_env, value: Self) -> Result<sys::napi_value> {
        Ok(value.build(&Env::from_raw(env))?.raw())
    }
}

/// Below this, copying into V8 is cheaper than converting first.
const SHORT_BYTES: usize = 64 << 10;
/// A copy of more than this would stall the event loop. Up to it, a copy is better: V8 collects it sooner.
const LENT_TEXT_UNITS: usize = 4 << 20;
const LENT_BUFFER_BYTES: usize = 1 << 20;

/// A string in a form that V8 can use as it is.
pub enum Text {
    Short(String),
    Latin1(Vec<u8>),
    Utf16(Vec<u16>),
}

impl Text {
    /// Bytes that are not UTF-8 become U+FFFD.
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        if bytes.len() < SHORT_BYTES {
            return Self::Short(String::from_utf8_lossy(&bytes).into_owned());
        }
        if bytes.is_ascii() {
            return Self::Latin1(bytes);
        }
        let mut units = vec![0; bytes.len() + 1];
        let length = encoding_rs::mem::convert_utf8_to_utf16(&bytes, &mut units);
        units.truncate(length);
        Self::Utf16(units)
    }
}

impl From<Decoded> for Text {
    fn from(text: Decoded) -> Self {
        match text {
            Decoded::Utf8(text) => Self::new(text),
            Decoded::Latin1(bytes) => Self::Latin1(bytes),
        }
    }
}

impl ToNapiValue for Text {
    unsafe fn to_napi_value(env: sys::napi_env, text: Self) -> Result<sys::napi_value> {
        let env = &Env::from_raw(env);
        let charge = |bytes| Ok::<_, Error>(Charge::new(Bridge::of(env)?, bytes));
        Ok(match text {
            Self::Short(text) => env.create_string(text)?.raw(),
            Self::Latin1(bytes) if bytes.len() < LENT_TEXT_UNITS => env.create_string_latin1(bytes)?.raw(),
            Self::Utf16(units) if units.len() < LENT_TEXT_UNITS => env.create_string_utf16(units)?.raw(),
            Self::Latin1(bytes) => {
                let (start, length, charge) = (bytes.as_ptr(), bytes.len(), charge(bytes.len())?);
                // SAFETY: the finalizer owns the vector, so its memory lasts as long as the string.
                unsafe { JsStringLatin1::from_external(env, start, length, (bytes, charge), |_, _| {}) }?
                    .into_value()
                    .raw()
            }
            Self::Utf16(units) => {
                let (start, length, charge) = (units.as_ptr(), units.len(), charge(units.len() * 2)?);
                // SAFETY: as above.
                unsafe { JsStringUtf16::from_external(env, start, length, (units, charge), |_, _| {}) }?
                    .into_value()
                    .raw()
            }
        })
    }
}

pub fn buffer(bytes: impl Into<Bytes>) -> Js {
    let bytes = bytes.into();
    if bytes.len() < LENT_BUFFER_BYTES {
        return Js::new(move |env| BufferSlice::copy_from(env, &bytes)?.into_unknown(env));
    }
    Js::of(Buffer::from(Vec::from(bytes)))
}

pub fn header_pairs(headers: &HeaderMap) -> Vec<(String, String)> {
    let text = |bytes| encoding_rs::mem::decode_latin1(bytes).into_owned();
    headers.iter().map(|(name, value)| (name.to_string(), text(value.as_bytes()))).collect()
}
