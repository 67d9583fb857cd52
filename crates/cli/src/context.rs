//! What every subcommand needs: the surroundings, and a way to sandboxes.

use std::{env, ops::Deref, sync::Arc};

use abx_client::{
    Error, Host, Kind, Result, Seconds, Strings,
    api::Sandbox,
    clean_up,
    config::{ConfigFiles, Overrides},
    model::{Lifetime, SandboxConfig, SandboxInfo},
    providers::{Connection, Create, Provider},
};
use serde_json::json;

use crate::{args::NewSandbox, commands::copy, output::Printer};

/// A template may have to be fetched first.
const CREATE_TIMEOUT: f64 = 120.0;

#[derive(Clone)]
pub struct Context {
    pub host: Host,
    pub provider: Option<String>,
    pub overrides: Overrides,
    pub printer: Printer,
}

/// What only `create` sets.
pub struct Extras {
    pub lifetime: Lifetime,
    pub metadata: Strings,
    pub request_timeout: Option<Seconds>,
}

impl Default for Extras {
    fn default() -> Self {
        Self { lifetime: Lifetime::DEFAULT, metadata: Strings::new(), request_timeout: None }
    }
}

impl Context {
    pub fn new(provider: Option<String>, region: Option<String>, printer: Printer) -> Result<Self> {
        let variables =
            env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let variables = variables.collect();
        let host = Host {
            files: ConfigFiles::usual(&variables),
            env: variables,
            executable: env::current_exe().map_err(Error::internal)?,
            intercept: Arc::new(|transport| transport),
        };
        Ok(Self {
            host,
            provider,
            overrides: region.map(|region| ("region".into(), region.into())).into_iter().collect(),
            printer,
        })
    }

    pub fn local_unless_chosen(&self) -> Self {
        let chosen = self.provider.clone().or_else(|| self.host.var("ABX_PROVIDER").map(Into::into));
        Self { provider: chosen.or_else(|| Some("local".into())), ..self.clone() }
    }

    pub fn connection(&self) -> Connection {
        let Self { host, provider, overrides, .. } = self.clone();
        Connection { host, provider, overrides, auth: None, sandbox_url: None }
    }

    pub fn open(&self) -> Result<Arc<dyn Provider>> {
        self.connection().open()
    }

    pub async fn connect(&self, id: &str) -> Result<Sandbox> {
        Ok(Sandbox::connect(self.open()?, id).await?.0)
    }

    /// False if there was none to kill, which killing alone does not tell.
    pub async fn kill(&self, id: &str) -> Result<bool> {
        let lifecycle = self.open()?.lifecycle();
        let missing = lifecycle.get_info(id).await.is_err_and(|error| matches!(error.kind, Kind::SandboxNotFound));
        lifecycle.kill(id).await.map(|()| !missing)
    }

    pub async fn create(&self, new: &NewSandbox, extras: Extras) -> Result<(Made, SandboxInfo)> {
        let config = SandboxConfig::from_json(&json!({
            "template": new.template,
            "timeout": extras.lifetime,
            "metadata": extras.metadata,
            "env_vars": new.env.iter().cloned().collect::<Strings>(),
            "cpu": new.grants.cpu,
            "memory": new.grants.memory,
        }))?;
        let (network, mounts) = (new.grants.network(), new.grants.mount.clone());
        let provider = self.open()?;
        let usual = Seconds::positive("request_timeout", provider.http_timeout().get().max(CREATE_TIMEOUT))?;
        let request_timeout = extras.request_timeout.or(Some(usual));
        let (sandbox, info) = Sandbox::create(provider, Create { config, request_timeout, network, mounts }).await?;
        let made = Made(Some(sandbox));
        for path in &new.upload {
            copy::upload(&made, path, "/home/user/", Vec::new()).await?;
        }
        Ok((made, info))
    }

    /// One that lives while this process does, and not long after even if it is killed outright.
    pub async fn temporary(&self, new: &NewSandbox) -> Result<(Made, SandboxInfo)> {
        let (mut made, info) = self.create(new, Extras::default()).await?;
        made.0.iter_mut().for_each(|sandbox| sandbox.keep_alive(Lifetime::DEFAULT));
        Ok((made, info))
    }
}

/// A sandbox that is killed when it is dropped, however the command ends.
pub struct Made(Option<Sandbox>);

impl Made {
    pub fn leave_running(mut self) {
        self.0 = None;
    }
}

impl Deref for Made {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        self.0.as_ref().expect("it is taken only when this is consumed")
    }
}

impl Drop for Made {
    fn drop(&mut self) {
        let Some(sandbox) = self.0.take() else { return };
        clean_up(async move {
            if let Err(error) = sandbox.kill().await {
                crate::output::note(&format!("Could not remove the sandbox, which will expire: {error}"));
            }
        });
    }
}
