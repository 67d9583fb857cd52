//! Validation for the model classes.

use abx_client::{config::TransportConfig, model::*};
use napi::bindgen_prelude::*;
use napi_derive::napi;
use serde_json::Value;

use crate::convert::{Json, OrThrow, arg};

/// The fields of `model`, with defaults filled in and unknown keys dropped.
#[napi(catch_unwind)]
pub fn validate(model: String, data: Unknown) -> Result<Json> {
    let data: Value = arg(&model, data)?;
    macro_rules! models {
        ($($name:ident),*) => {
            match model.as_str() {
                $(stringify!($name) => $name::from_json(&data).map(Json::of).or_throw(),)*
                other => Err(Error::from_reason(format!("{other} is not a model"))),
            }
        };
    }
    models!(
        SandboxInfo,
        SandboxConfig,
        TransportConfig,
        ProcessResult,
        CodeResult,
        CommandResult,
        ProcessChunk,
        ProcessInfo,
        FileInfo,
        WatchEvent
    )
}

#[napi]
pub fn aliases() -> Vec<(&'static str, &'static str)> {
    ALIASES.to_vec()
}

#[napi(catch_unwind)]
pub fn create_payload(config: Unknown) -> Result<Json> {
    Ok(Json(SandboxConfig::from_json(&arg("config", config)?).or_throw()?.to_create_payload()))
}
