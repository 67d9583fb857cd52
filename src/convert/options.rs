//! An options object, in which no key is ever silently ignored.

use abx_client::Kind;
use napi::bindgen_prelude::*;
use napi_derive::napi;

use super::{
    Arg, OrThrow,
    arg::{is_unset, record},
};

pub struct Options<'env> {
    /// Those that are set, and not yet asked for.
    left: Vec<(String, Unknown<'env>)>,
    known: Vec<&'env str>,
}

impl<'env> Options<'env> {
    /// Reads `value` with `read`, and then refuses any key that it did not ask for.
    pub fn read<T>(name: &str, value: Unknown<'env>, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut left = if is_unset(value)? { Vec::new() } else { record(name, value)? };
        left.retain(|(_, value)| !is_unset(*value).unwrap_or(false));
        let mut options = Self { left, known: Vec::new() };
        let result = read(&mut options)?;
        match options.left.first() {
            Some((key, _)) => Err(Kind::Type.error(options.unknown(key))).or_throw(),
            None => Ok(result),
        }
    }

    /// The options of an async call, whose `signal` JS looks after.
    pub fn of_call<T>(value: Unknown<'env>, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        Self::read("options", value, |options| {
            options.has("signal");
            read(options)
        })
    }

    /// The options of an async call that has no others.
    pub fn signal_only(value: Unknown<'env>) -> Result<()> {
        Self::of_call(value, |_| Ok(()))
    }

    pub fn raw(&mut self, key: &'env str) -> Option<Unknown<'env>> {
        self.known.push(key);
        let at = self.left.iter().position(|(name, _)| name == key)?;
        Some(self.left.remove(at).1)
    }

    /// Accepts a key whose value JS uses.
    pub fn has(&mut self, key: &'static str) -> bool {
        self.raw(key).is_some()
    }

    pub fn get<T: Arg>(&mut self, key: &'static str) -> Result<Option<T>> {
        self.raw(key).map(|value| T::read(key, value)).transpose()
    }

    pub fn or_default<T: Arg + Default>(&mut self, key: &'static str) -> Result<T> {
        Ok(self.get(key)?.unwrap_or_default())
    }

    pub fn required<T: Arg>(&mut self, key: &'static str) -> Result<T> {
        self.get(key)?.ok_or_else(|| Kind::Type.error(format!("{key} is required"))).or_throw()
    }

    fn unknown(&self, key: &str) -> String {
        let plain = |name: &str| name.to_lowercase().replace('_', "");
        let likeness = |name: &str| strsim::jaro_winkler(&plain(key), &plain(name));
        match self.known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            Some(nearest) if likeness(nearest) >= 0.8 => {
                format!("Unknown option \"{key}\". Did you mean \"{nearest}\"?")
            }
            _ => format!("Unknown option \"{key}\". The options are: {}.", self.known.join(", ")),
        }
    }
}

/// Refuses an unknown key, as every other call does, in options whose values only JS reads.
#[napi(catch_unwind)]
pub fn check_keys(name: String, options: Unknown, known: Unknown) -> Result<()> {
    let known: Vec<String> = super::arg("known", known)?;
    Options::read(&name, options, |options| {
        known.iter().for_each(|key| _ = options.raw(key));
        Ok(())
    })
}
