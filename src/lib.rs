//! The Node binding. It converts values and holds no protocol logic; `lib/bridge/native.ts` has its typings.
//!
//! - [`bridge`] runs calls off the JS thread, and is the one way in which Rust calls JS.
//! - [`convert`] reads arguments and builds results.
//! - [`api`] and [`protocol`] are handles on the client's layers.
//! - [`stand_in`] puts a JS object in the place of one of those layers.
//! - [`backends`] and [`score`] serve `abx-native/sandbox` and `abx-native/eval`.

// Under test, napi registers nothing, so everything would look unused.
#![cfg_attr(test, allow(dead_code))]

pub mod api;
pub mod backends;
pub mod bridge;
pub mod convert;
pub mod protocol;
pub mod score;
pub mod stand_in;
