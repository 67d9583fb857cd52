//! Arguments. Nothing is coerced, and an error names the argument but never shows its value.

use std::path::PathBuf;

use abx_client::{
    Seconds, Strings,
    api::Command,
    auth::header_value,
    model::ProcessId,
    protocol::{Selector, Signal},
    transport::Body,
};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, Method};
use napi::bindgen_prelude::*;

use super::{OrThrow, invalid, wrong_type};
use crate::bridge::Pipe;

pub trait Arg: Sized {
    fn read(name: &str, value: Unknown) -> Result<Self>;
}

pub fn arg<T: Arg>(name: &str, value: Unknown) -> Result<T> {
    T::read(name, value)
}

pub(super) fn is_unset(value: Unknown) -> Result<bool> {
    Ok(matches!(value.get_type()?, ValueType::Undefined | ValueType::Null))
}

pub(super) fn entries<'env>(object: &Object<'env>) -> Result<Vec<(String, Unknown<'env>)>> {
    let keys = object.get_all_property_names(
        KeyCollectionMode::OwnOnly,
        KeyFilter::Enumerable,
        KeyConversion::NumbersToStrings,
    )?;
    let keys = Vec::<Unknown>::from_unknown(keys.to_unknown())?;
    let named = keys.into_iter().filter(|key| key.get_type().is_ok_and(|kind| kind == ValueType::String));
    named.map(|key| Ok((String::from_unknown(key)?, object.get_property_unchecked(key)?))).collect()
}

/// The entries of a record. An array or a `Map` would read as some other record, or as an empty one.
pub(super) fn record<'env>(name: &str, value: Unknown<'env>) -> Result<Vec<(String, Unknown<'env>)>> {
    if value.get_type()? == ValueType::Object && !value.is_array()? {
        let object = Object::from_unknown(value)?;
        let entries = entries(&object)?;
        if !entries.is_empty()
            || !(object.has_named_property("forEach")?
                || object.has_named_property("then")?
                || object.has_named_property("aborted")?)
        {
            return Ok(entries);
        }
    }
    Err(wrong_type(name, "a plain object", value))
}

macro_rules! primitives {
    ($($type:ty: $kind:ident, $expected:literal;)*) => {$(
        impl Arg for $type {
            fn read(name: &str, value: Unknown) -> Result<Self> {
                match value.get_type()? {
                    ValueType::$kind => Self::from_unknown(value),
                    _ => Err(wrong_type(name, $expected, value)),
                }
            }
        }
    )*};
}

primitives! {
    String: String, "a string";
    f64: Number, "a number";
    bool: Boolean, "true or false";
}

macro_rules! counts {
    ($($type:ty),*) => {$(
        impl Arg for $type {
            fn read(name: &str, value: Unknown) -> Result<Self> {
                let number = f64::read(name, value)?;
                let count = (number.fract() == 0.0).then_some(number as i64).and_then(|whole| whole.try_into().ok());
                count.ok_or_else(|| invalid(format!("{name} must be a whole number, 0 or more, got {number}")))
            }
        }
    )*};
}

counts!(u32, u64, usize);

/// Whatever it is, it is not used.
impl Arg for () {
    fn read(_: &str, _: Unknown) -> Result<Self> {
        Ok(())
    }
}

impl<T: Arg> Arg for Option<T> {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        if is_unset(value)? { Ok(None) } else { T::read(name, value).map(Some) }
    }
}

impl<T: Arg> Arg for Vec<T> {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        if !value.is_array()? {
            return Err(wrong_type(name, "an array", value));
        }
        let item = format!("Each item of {name}");
        Vec::<Unknown>::from_unknown(value)?.into_iter().map(|value| T::read(&item, value)).collect()
    }
}

impl Arg for Strings {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        let mut strings = Self::new();
        for (key, value) in record(name, value)? {
            strings.extend(Option::<String>::read(&format!("{name}.{key}"), value)?.map(|value| (key, value)));
        }
        Ok(strings)
    }
}

impl Arg for Seconds {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        Self::positive(name, f64::read(name, value)?).or_throw()
    }
}

/// A port.
impl Arg for u16 {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        abx_client::api::port(f64::read(name, value)?).or_throw()
    }
}

/// Resolved now, because the working folder may change while the call runs.
impl Arg for PathBuf {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        std::path::absolute(String::read(name, value)?).map_err(|error| invalid(format!("{name}: {error}")))
    }
}

impl Arg for Bytes {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        if value.get_type()? == ValueType::String {
            return Ok(String::from_unknown(value)?.into());
        }
        let bytes = value.is_typedarray()?.then(|| <&[u8]>::from_unknown(value).ok()).flatten();
        bytes.map(Self::copy_from_slice).ok_or_else(|| wrong_type(name, "a string or bytes", value))
    }
}

impl Arg for Body {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        if value.get_type()? == ValueType::Object && Pipe::instance_of(&Env::from_raw(value.value().env), &value)? {
            return Ok(ClassInstance::<Pipe>::from_unknown(value)?.body());
        }
        Bytes::read(name, value)
            .map(Self::Whole)
            .map_err(|_| wrong_type(name, "a string, bytes, a Blob or a stream", value))
    }
}

impl Arg for Command {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        match value.get_type()? {
            ValueType::String => String::read(name, value).map(Self::Line),
            _ if value.is_array()? => Vec::read(name, value).map(Self::Argv),
            _ => Err(wrong_type(name, "a string or an array of strings", value)),
        }
    }
}

impl Arg for Selector {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        let id = match value.get_type()? {
            ValueType::Number => ProcessId::Number(u64::read(name, value)?),
            ValueType::String => ProcessId::Text(String::read(name, value)?),
            ValueType::BigInt => match BigInt::from_unknown(value)?.get_u64() {
                (false, pid, true) => ProcessId::Number(pid),
                _ => return Err(invalid(format!("{name} must be a whole number, 0 or more, of at most 64 bits"))),
            },
            _ => return Err(wrong_type(name, "a number or a string", value)),
        };
        id.try_into().or_throw()
    }
}

impl Arg for Signal {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        let text = value.coerce_to_string()?.into_utf8()?.into_owned()?;
        let shown = if value.get_type()? == ValueType::String { format!("'{text}'") } else { text };
        Self::new(f64::read(name, value).ok(), &shown).or_throw()
    }
}

impl Arg for Method {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        String::read(name, value)?.to_uppercase().parse().map_err(|_| invalid(format!("{name} is not an HTTP method")))
    }
}

/// From a record, or from pairs.
#[derive(Default)]
pub struct Headers(pub HeaderMap);

impl Arg for Headers {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        let pairs = match value.is_array()? {
            true => Vec::<(String, String)>::from_unknown(value)?,
            false => Strings::read(name, value)?.into_iter().collect(),
        };
        let mut headers = HeaderMap::new();
        for (key, text) in pairs {
            let header = HeaderName::try_from(&key).map_err(|_| invalid(format!("{key:?} is not a header's name")))?;
            headers.append(header, header_value(&key, &text).or_throw()?);
        }
        Ok(Self(headers))
    }
}
