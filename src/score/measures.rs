//! Computation, which is done on the JS thread: these scorers are synchronous.

use std::{cell::RefCell, ptr};

use abx_score::Summary;
use napi::{bindgen_prelude::*, check_status, sys};
use napi_derive::napi;

use crate::convert::Json;

thread_local! {
    /// For short texts, allocating would cost as much as comparing.
    static TEXTS: RefCell<[Vec<u16>; 2]> = RefCell::default();
}

#[napi]
pub fn edit_distance(a: Unknown, b: Unknown) -> Result<u32> {
    TEXTS.with_borrow_mut(|[first, second]| Ok(abx_score::edit_distance(units(a, first)?, units(b, second)?) as u32))
}

/// A string as JS has it, lone surrogates included.
fn units<'a>(text: Unknown, buffer: &'a mut Vec<u16>) -> Result<&'a [u16]> {
    let read = |into: *mut u16, room: usize| {
        let mut length = 0;
        // SAFETY: the value is alive during this call, and `into` is null or has room for `room` units.
        check_status!(unsafe {
            sys::napi_get_value_string_utf16(text.value().env, text.raw(), into, room, &mut length)
        })
        .map(|()| length)
    };
    let mut length = read(buffer.as_mut_ptr(), buffer.len())?;
    // The last unit is for a terminator, so a full buffer may have cut the text short.
    if length + 1 >= buffer.len() {
        buffer.resize(read(ptr::null_mut(), 0)? + 2, 0);
        length = read(buffer.as_mut_ptr(), buffer.len())?;
    }
    Ok(&buffer[..length])
}

#[napi]
pub fn cosine(a: &[f64], b: &[f64]) -> f64 {
    abx_score::cosine(a, b)
}

#[napi]
pub fn summarize(values: &[f64]) -> Json {
    Json::of(Summary::of(values.to_vec()))
}
