//! What `abx-native/eval` asks of Rust. `lib/eval/native.ts` has the typings.

mod measures;
mod models;
