use abx_client::{
    auth::Credentials,
    config::{Overrides, TransportConfig},
};
use napi::bindgen_prelude::*;
use napi_derive::napi;
use serde_json::Value;

use crate::{
    api::read_host,
    convert::{Json, Options, OrThrow, arg},
};

pub(super) fn transport_config(config: Unknown) -> Result<TransportConfig> {
    TransportConfig::from_json(&arg("config", config)?).or_throw()
}

/// Any of `TransportConfig`'s fields, and no other key.
fn settings(name: &str, given: Unknown) -> Result<Overrides> {
    Options::read(name, given, |options| {
        let mut settings = Overrides::new();
        for key in TransportConfig::FIELDS {
            settings.extend(options.get::<Value>(key)?.map(|value| ((*key).into(), value)));
        }
        Ok(settings)
    })
}

/// The settings; whether any source set `http_timeout`; and why no credentials may be used with them, if so.
#[napi(catch_unwind)]
pub fn load_config(env: &Env, host: Unknown, overrides: Unknown) -> Result<(Json, bool, Option<String>)> {
    let overrides = settings("overrides", overrides)?;
    let loaded = TransportConfig::load(&overrides, &read_host(env, host)?).or_throw()?;
    let lacks_own = Credentials::choose(&loaded.config, None).is_err();
    let refusal = loaded.check_safe_for_own_credentials().err().filter(|_| lacks_own).map(|error| error.to_string());
    Ok((Json::of(loaded.config), loaded.places.contains_key("http_timeout"), refusal))
}

/// The paths of the user's `config.toml`, and of their `.env` files.
#[napi(catch_unwind)]
pub fn user_files(env: &Env, host: Unknown) -> Result<(String, Vec<String>)> {
    let files = read_host(env, host)?.files;
    Ok((files.toml.display().to_string(), files.user_envs.iter().map(|path| path.display().to_string()).collect()))
}

#[napi(catch_unwind)]
pub fn envd_url(config: Unknown, sandbox_id: Unknown) -> Result<String> {
    Ok(transport_config(config)?.envd_url(&arg::<String>("sandbox_id", sandbox_id)?))
}

/// A key alone, or an access key's id and secret.
#[napi(catch_unwind)]
pub fn choose_credentials(given: Unknown, key_in_environment: Option<String>) -> Result<Vec<String>> {
    let config = TransportConfig::from_json(&settings("credentials", given)?.into()).or_throw()?;
    Ok(match Credentials::choose(&config, key_in_environment.as_deref()).or_throw()? {
        Credentials::ApiKey(key) => vec![key],
        Credentials::AkSk { id, secret } => vec![id, secret],
    })
}
