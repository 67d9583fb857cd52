//! JSON values, with integers past 2^53 kept exact as bigints.

use napi::{bindgen_prelude::*, sys};
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Arg, invalid, wrong_type};

const MAX_DEPTH: usize = 64;
const MAX_SAFE_INTEGER: i128 = (1 << 53) - 1;

pub struct Json(pub Value);

impl Json {
    pub fn of(value: impl Serialize) -> Self {
        Self(serde_json::to_value(value).expect("models hold only JSON"))
    }
}

impl ToNapiValue for Json {
    unsafe fn to_napi_value(env: sys::napi_env, json: Self) -> Result<sys::napi_value> {
        let env = &Env::from_raw(env);
        let value = match json.0 {
            Value::Null => Null.into_unknown(env),
            Value::Bool(flag) => flag.into_unknown(env),
            Value::Number(number) => match number.as_i128().filter(|whole| whole.abs() > MAX_SAFE_INTEGER) {
                Some(whole) => whole.into_unknown(env),
                None => number.as_f64().into_unknown(env),
            },
            Value::String(text) => text.into_unknown(env),
            Value::Array(items) => items.into_iter().map(Self).collect::<Vec<_>>().into_unknown(env),
            Value::Object(fields) => {
                let mut object = Object::new(env)?;
                // Assigning this key would replace the prototype with what a server sent.
                let mut fields = fields.into_iter().filter(|(key, _)| key != "__proto__");
                fields.try_for_each(|(key, value)| object.set(key, Self(value)))?;
                object.into_unknown(env)
            }
        };
        Ok(value?.raw())
    }
}

impl Arg for Value {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        Ok(read(name, value, 0)?.unwrap_or_default())
    }
}

impl Arg for Map<String, Value> {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        match Value::read(name, value)? {
            Value::Object(fields) => Ok(fields),
            _ => Err(wrong_type(name, "an object", value)),
        }
    }
}

/// As `JSON.stringify` reads it, except that NaN and the infinities become text, which no number field takes for unset.
fn read(name: &str, value: Unknown, depth: usize) -> Result<Option<Value>> {
    if depth > MAX_DEPTH {
        return Err(invalid(format!("{name} is circular, or nested more than {MAX_DEPTH} deep")));
    }
    Ok(Some(match value.get_type()? {
        ValueType::Null => Value::Null,
        ValueType::Boolean => bool::from_unknown(value)?.into(),
        ValueType::String => String::from_unknown(value)?.into(),
        ValueType::Number => match f64::from_unknown(value)? {
            number if !number.is_finite() => number.to_string().into(),
            number if number.fract() == 0.0 && number.abs() <= MAX_SAFE_INTEGER as f64 => (number as i64).into(),
            number => number.into(),
        },
        ValueType::BigInt => {
            let (whole, exact) = BigInt::from_unknown(value)?.get_i128();
            let number = serde_json::Number::from_i128(whole).filter(|_| exact);
            number.ok_or_else(|| invalid(format!("{name} holds an integer of more than 64 bits")))?.into()
        }
        ValueType::Object if value.is_array()? => {
            let item = |item| Ok(read(name, item, depth + 1)?.unwrap_or_default());
            Vec::<Unknown>::from_unknown(value)?.into_iter().map(item).collect::<Result<_>>()?
        }
        ValueType::Object => {
            let object = Object::from_unknown(value)?;
            let to_json: Unknown = object.get_named_property_unchecked("toJSON")?;
            if to_json.get_type()? == ValueType::Function {
                return read(name, Function::<(), Unknown>::from_unknown(to_json)?.apply(object, ())?, depth + 1);
            }
            let mut fields = Map::new();
            for (key, field) in super::arg::entries(&object)? {
                fields.extend(read(name, field, depth + 1)?.map(|field| (key, field)));
            }
            fields.into()
        }
        _ => return Ok(None),
    }))
}
