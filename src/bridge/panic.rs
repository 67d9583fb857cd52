//! Lets the tests see what a panic does. No entry point exports it.

use napi::bindgen_prelude::*;
use napi_derive::napi;

use super::{Promise, promise};

#[napi]
pub fn panic_in_call(env: &Env, message: String) -> Result<Promise> {
    promise::<()>(env, async move { panic!("{message}") })
}
