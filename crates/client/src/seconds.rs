use std::{fmt, time::Duration};

use crate::{Kind, Result};

/// A span of time as callers write it. Infinity is no limit.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Seconds(pub(crate) f64);

impl Seconds {
    pub const FOREVER: Self = Self(f64::INFINITY);

    pub fn positive(name: &str, value: f64) -> Result<Self> {
        if value > 0.0 {
            return Ok(Self(value));
        }
        Err(Kind::Value.error(format!("{name} must be a positive number of seconds, got {value}")))
    }

    pub fn zero_or_more(name: &str, value: f64) -> Result<Self> {
        if value == 0.0 { Ok(Self(0.0)) } else { Self::positive(name, value) }
    }

    pub fn get(self) -> f64 {
        self.0
    }

    /// Capped at a span that outlasts any process, since clocks overflow.
    pub fn duration(self) -> Duration {
        Duration::from_secs_f64(self.0.min(1e9))
    }

    pub fn to_json(self) -> serde_json::Value {
        if self.0.fract() == 0.0 { (self.0 as u64).into() } else { self.0.into() }
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Rounded, so that 0.1 + 5 does not show its binary remainder.
        write!(f, "{}s", (self.0 * 1e6).round() / 1e6)
    }
}
