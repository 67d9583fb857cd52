//! The options that choose a provider, and those that describe a new sandbox.

use std::sync::Arc;

use abx_client::{
    Host, Seconds, Strings,
    config::{ConfigFiles, Overrides},
    model::{Lifetime, SandboxConfig},
    providers::{Connection, Create, Mount, NetworkPolicy},
};
use napi::bindgen_prelude::*;
use serde_json::{Value, json};

use crate::{
    bridge::Bridge,
    convert::{Arg, Options, OrThrow, invalid, wrong_type},
    protocol::AuthArg,
    stand_in::Seam,
};

pub fn read_host(env: &Env, host: Unknown) -> Result<Host> {
    let bridge = Bridge::of(env)?;
    Options::read("host", host, |host| {
        let env = host.required("env")?;
        let usual = ConfigFiles::usual(&env);
        Ok(Host {
            env,
            files: ConfigFiles {
                project_env: host.get("project_env")?.unwrap_or(usual.project_env),
                user_envs: host.get("user_envs")?.unwrap_or(usual.user_envs),
                toml: host.get("toml")?.unwrap_or(usual.toml),
            },
            executable: host.required("executable")?,
            intercept: Arc::new(move |real| Arc::new(Seam { bridge: bridge.clone(), real })),
        })
    })
}

pub fn connection(env: &Env, host: Unknown, options: &mut Options) -> Result<Connection> {
    let (host, mut overrides) = (read_host(env, host)?, Overrides::new());
    // A suite on the test seam counts its requests, and scripts no second try unless it asks for one.
    if abx_client::lock(&Bridge::of(env)?.transport_hook).is_some() {
        overrides.insert("max_retries".into(), 0.into());
    }
    for key in ["api_key", "api_url", "access_key_id", "access_key_secret", "domain", "region"] {
        overrides.extend(options.get::<String>(key)?.map(|value| (key.into(), value.into())));
    }
    overrides.extend(options.get::<Seconds>("http_timeout")?.map(|value| ("http_timeout".into(), value.to_json())));
    overrides.extend(options.get::<u32>("max_retries")?.map(|value| ("max_retries".into(), value.into())));
    let delay = options.get("retry_base_delay")?.map(|value| Seconds::zero_or_more("retry_base_delay", value));
    overrides.extend(delay.transpose().or_throw()?.map(|value| ("retry_base_delay".into(), value.to_json())));
    let auth = options.get::<AuthArg>("auth")?.map(|auth| auth.0);
    Ok(Connection {
        host,
        overrides,
        auth,
        provider: options.get("provider")?,
        sandbox_url: options.get("sandbox_url")?,
    })
}

pub fn create(options: &mut Options) -> Result<Create> {
    // The CLI passes it, and no service has a place for it.
    options.get::<String>("description")?;
    let config = json!({
        "template": options.get::<String>("template")?,
        "timeout": options.get::<Lifetime>("timeout")?,
        "secure": options.get::<bool>("secure")?,
        "metadata": options.get::<Strings>("metadata")?,
        "env_vars": options.get::<Strings>("envs")?,
        "cpu": options.get::<u32>("cpu")?,
        "memory": options.get::<u64>("memory")?,
        "disk": options.get::<u64>("disk")?,
        "gpu": options.get::<Value>("gpu")?,
    });
    Ok(Create {
        config: SandboxConfig::from_json(&config).or_throw()?,
        request_timeout: options.get("request_timeout")?,
        network: options.get("network")?,
        mounts: options.or_default("mounts")?,
    })
}

impl Arg for Lifetime {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        Self::new(f64::read(name, value)?).or_throw()
    }
}

impl Arg for Mount {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        Options::read(name, value, |mount| {
            Ok(Self {
                host: mount.required("host")?,
                path: mount.required::<String>("path")?.into(),
                writable: mount.or_default("writable")?,
                writable_git: mount.or_default("writable_git")?,
            })
        })
    }
}

impl Arg for NetworkPolicy {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        const EXPECTED: &str = "\"none\", \"host\" or { allow: [...] }";
        match value.get_type()? {
            ValueType::Object => Options::read(name, value, |policy| policy.required("allow").map(Self::Allow)),
            ValueType::String => match String::read(name, value)?.as_str() {
                "none" => Ok(Self::None),
                "host" => Ok(Self::Host),
                other => Err(invalid(format!("{name} must be {EXPECTED}, got {other:?}"))),
            },
            _ => Err(wrong_type(name, EXPECTED, value)),
        }
    }
}
