use jiff::{Timestamp, civil, tz::TimeZone};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::{Kind, Result, Strings};

/// Each field that the wire spells another way. Both spellings are read, and the wire's wins.
pub const ALIASES: &[(&str, &str)] = &[
    ("sandbox_id", "sandboxID"),
    ("template", "templateID"),
    ("status", "state"),
    ("alias_name", "alias"),
    ("envd_access_token", "envdAccessToken"),
    ("envd_version", "envdVersion"),
    ("envd_url", "envdUrl"),
    ("traffic_access_token", "trafficAccessToken"),
    ("client_id", "clientID"),
    ("account_id", "accountID"),
    ("user_id", "userID"),
    ("started_at", "startedAt"),
    ("end_at", "endAt"),
    ("cpu_count", "cpuCount"),
    ("memory_mb", "memoryMB"),
    ("disk_size_mb", "diskSizeMB"),
    ("auto_pause", "autoPause"),
    ("env_vars", "envVars"),
    ("cpu", "cpuCount"),
    ("memory", "memoryMB"),
    ("disk", "diskSizeMB"),
];

/// A type that a model's field can have.
pub trait Field: Sized {
    /// Completes "must be ...".
    const EXPECTED: &str;

    fn read(value: &Value) -> Option<Self>;
}

pub struct Fields<'a> {
    model: &'static str,
    values: &'a Map<String, Value>,
}

impl<'a> Fields<'a> {
    pub fn of(model: &'static str, value: &'a Value) -> Result<Self> {
        let values = value.as_object().ok_or_else(|| Kind::Validation.error(format!("{model} must be an object")))?;
        Ok(Self { model, values })
    }

    /// The error never shows the value, which may be a secret.
    pub fn read<T: Field>(&self, field: &str, default: Option<T>) -> Result<T> {
        let name = field.trim_start_matches("r#");
        let alias = ALIASES.iter().find(|(field, _)| *field == name).map(|(_, alias)| *alias);
        let invalid = |problem: &str| Kind::Validation.error(format!("{}.{name} {problem}", self.model));
        match alias.into_iter().chain([name]).find_map(|key| self.values.get(key).filter(|value| !value.is_null())) {
            Some(value) => T::read(value).ok_or_else(|| invalid(&format!("must be {}", T::EXPECTED))),
            None => default.ok_or_else(|| invalid("is required")),
        }
    }
}

/// An instant, written as RFC 3339.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub Timestamp);

impl Time {
    pub fn of(time: std::time::SystemTime) -> Option<Self> {
        time.try_into().ok().map(Self)
    }
}

impl Serialize for Time {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

macro_rules! fields {
    ($($type:ty, $expected:literal, |$value:ident| $read:expr;)*) => {$(
        impl Field for $type {
            const EXPECTED: &str = $expected;

            fn read($value: &Value) -> Option<Self> {
                $read
            }
        }
    )*};
}

fields! {
    Value, "JSON", |value| Some(value.clone());
    String, "a string", |value| value.as_str().map(Into::into);
    bool, "true or false", |value| value.as_bool().or_else(|| value.as_str()?.parse().ok());
    f64, "a number", |value| value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|n| n.is_finite());
    i32, "an integer", |value| whole(value)?.try_into().ok();
    u32, "a whole number", |value| whole(value)?.try_into().ok();
    u64, "a whole number", |value| whole(value)?.try_into().ok();
    Vec<Value>, "an array", |value| value.as_array().cloned();
    Map<String, Value>, "an object", |value| value.as_object().cloned();
    Strings, "an object of strings", |value| serde::Deserialize::deserialize(value).ok();
    Time, "a date", |value| time(value).map(Time);
}

impl<T: Field> Field for Option<T> {
    const EXPECTED: &str = T::EXPECTED;

    fn read(value: &Value) -> Option<Self> {
        T::read(value).map(Some)
    }
}

fn whole(value: &Value) -> Option<i128> {
    let exact = value.as_number().and_then(|n| n.as_i128()).or_else(|| value.as_str()?.trim().parse().ok());
    exact.or_else(|| f64::read(value).filter(|n| n.fract() == 0.0).map(|n| n as i128))
}

/// Unix seconds, or ISO 8601, which is in UTC when it names no offset.
fn time(value: &Value) -> Option<Timestamp> {
    if let Some(seconds) = f64::read(value) {
        return Timestamp::from_millisecond((seconds * 1e3) as i64).ok();
    }
    let text = value.as_str()?;
    text.parse().ok().or_else(|| TimeZone::UTC.to_timestamp(text.parse::<civil::DateTime>().ok()?).ok())
}
