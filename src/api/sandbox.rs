use std::sync::Arc;

use abx_client::{
    api::{self, FileLinks, Parts},
    model::{Field, Lifetime, SandboxInfo, SandboxStatus},
    protocol::ListFilter,
    providers::{Connection, ProviderId},
};
use napi::bindgen_prelude::*;
use napi_derive::napi;

use super::{
    call,
    code::{Code, interpreter},
    commands::Commands,
    connection::{connection, create},
    files::Files,
    network::{Address, Network},
};
use crate::{
    bridge::{Promise, promise},
    convert::{Arg, Json, Options, arg, invalid},
    protocol::{Http, Lifecycle, Link},
};

#[napi]
pub struct Sandbox(pub(super) Arc<api::Sandbox>);

/// A static's options: the provider's, and whatever `read` takes.
fn options_of<T>(
    env: &Env,
    host: Unknown,
    options: Unknown,
    read: impl FnOnce(&mut Options) -> Result<T>,
) -> Result<(Connection, T)> {
    Options::of_call(options, |options| Ok((connection(env, host, options)?, read(options)?)))
}

fn opened(
    mut sandbox: api::Sandbox,
    info: SandboxInfo,
    provider: ProviderId,
    renewal: Option<Lifetime>,
) -> (Sandbox, Json, &'static str) {
    renewal.into_iter().for_each(|lifetime| sandbox.keep_alive(lifetime));
    (Sandbox(Arc::new(sandbox)), Json::of(info), provider.as_str())
}

impl Arg for SandboxStatus {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        let word = <String as Arg>::read(name, value)?;
        Field::read(&word.as_str().into())
            .ok_or_else(|| invalid(format!("{name} must be {}, got {word:?}", Self::EXPECTED)))
    }
}

#[napi]
impl Sandbox {
    #[napi(catch_unwind)]
    pub fn create(env: &Env, host: Unknown, options: Unknown) -> Result<Promise> {
        let (connection, (request, keep_alive)) = options_of(env, host, options, |options| {
            Ok((create(options)?, options.or_default::<bool>("keep_alive")?))
        })?;
        promise(env, async move {
            let (provider, renewal) = (connection.open()?, keep_alive.then_some(request.config.timeout));
            let (sandbox, info) = api::Sandbox::create(provider.clone(), request).await?;
            Ok(opened(sandbox, info, provider.id(), renewal))
        })
    }

    #[napi(catch_unwind)]
    pub fn connect(env: &Env, host: Unknown, id: Unknown, options: Unknown) -> Result<Promise> {
        let id: String = arg("sandbox_id", id)?;
        let (connection, keep_alive) =
            options_of(env, host, options, |options| options.or_default::<bool>("keep_alive"))?;
        promise(env, async move {
            let provider = connection.open()?;
            let (sandbox, info) = api::Sandbox::connect(provider.clone(), &id).await?;
            let renewal = keep_alive.then(|| info.lifetime());
            Ok(opened(sandbox, info, provider.id(), renewal))
        })
    }

    #[napi(catch_unwind)]
    pub fn list(env: &Env, host: Unknown, options: Unknown) -> Result<Promise> {
        let (connection, filter) = options_of(env, host, options, |options| {
            Ok(ListFilter {
                status: options.get("status")?,
                metadata: options.or_default("metadata")?,
                limit: options.get("limit")?,
                offset: options.or_default("offset")?,
            })
        })?;
        promise(env, async move { connection.open()?.list(&filter).await.map(Json::of) })
    }

    #[napi(catch_unwind)]
    pub fn kill_by_id(env: &Env, host: Unknown, id: Unknown, options: Unknown) -> Result<Promise> {
        let (id, (connection, ())) = (arg::<String>("sandbox_id", id)?, options_of(env, host, options, |_| Ok(()))?);
        promise(env, async move { connection.open()?.lifecycle().kill(&id).await })
    }

    #[napi(catch_unwind)]
    pub fn list_snapshots(env: &Env, host: Unknown, options: Unknown) -> Result<Promise> {
        let (connection, ()) = options_of(env, host, options, |_| Ok(()))?;
        promise(env, async move { connection.open()?.list_snapshots().await.map(Json::of) })
    }

    #[napi(catch_unwind)]
    pub fn delete_snapshot(env: &Env, host: Unknown, id: Unknown, options: Unknown) -> Result<Promise> {
        let (id, (connection, ())) = (arg::<String>("snapshot_id", id)?, options_of(env, host, options, |_| Ok(()))?);
        promise(env, async move { connection.open()?.delete_snapshot(&id).await })
    }

    /// From layers that the caller supplies.
    #[napi(catch_unwind)]
    pub fn assemble(parts: Object) -> Result<Sandbox> {
        let link = |key| parts.get_named_property::<ClassInstance<Link>>(key);
        let http = |key| Ok::<_, Error>(parts.get_named_property::<ClassInstance<Http>>(key)?.0.clone());
        let (url, processes): (String, _) = (parts.get_named_property("url")?, link("processes")?);
        Ok(Self(Arc::new(api::Sandbox::assemble(Parts {
            id: parts.get_named_property("id")?,
            links: FileLinks::Plain { envd_url: url.clone() },
            url,
            lifecycle: parts.get_named_property::<ClassInstance<Lifecycle>>("lifecycle")?.0.clone(),
            processes: processes.processes.clone(),
            filesystem: link("filesystem")?.filesystem.clone(),
            interpreter: interpreter(&*link("code")?, parts.get_named_property("may_run_code")?),
            http: http("http")?,
            ports: http("ports")?,
            address: parts.get_named_property::<ClassInstance<Address>>("address")?.0.clone(),
            envd: processes.envd.clone(),
        }))))
    }

    #[napi]
    pub fn commands(&self) -> Commands {
        Commands(self.0.commands.clone())
    }

    #[napi]
    pub fn files(&self) -> Files {
        Files(Arc::new(self.0.files.clone()))
    }

    #[napi]
    pub fn code(&self) -> Code {
        Code(self.0.code.clone())
    }

    #[napi]
    pub fn network(&self) -> Network {
        Network(Arc::new(self.0.network.clone()))
    }

    #[napi(catch_unwind)]
    pub fn kill(&self, env: &Env, options: Unknown) -> Result<Promise> {
        Options::signal_only(options)?;
        call!(env, sandbox = self.0, sandbox.kill().await)
    }

    #[napi(catch_unwind)]
    pub fn close(&self, env: &Env) -> Result<Promise> {
        call!(env, sandbox = self.0, sandbox.close().await)
    }

    #[napi(catch_unwind)]
    pub fn set_timeout(&self, env: &Env, seconds: Unknown, options: Unknown) -> Result<Promise> {
        let (lifetime, ()) = (arg("timeout", seconds)?, Options::signal_only(options)?);
        call!(env, sandbox = self.0, sandbox.set_timeout(lifetime).await)
    }

    #[napi(catch_unwind)]
    pub fn is_running(&self, env: &Env, options: Unknown) -> Result<Promise> {
        Options::signal_only(options)?;
        call!(env, sandbox = self.0, sandbox.is_running().await)
    }

    #[napi(catch_unwind)]
    pub fn pause(&self, env: &Env, options: Unknown) -> Result<Promise> {
        Options::signal_only(options)?;
        call!(env, sandbox = self.0, sandbox.pause().await)
    }

    #[napi(catch_unwind)]
    pub fn resume(&self, env: &Env, options: Unknown) -> Result<Promise> {
        Options::signal_only(options)?;
        call!(env, sandbox = self.0, sandbox.resume().await)
    }

    #[napi(catch_unwind)]
    pub fn create_snapshot(&self, env: &Env, options: Unknown) -> Result<Promise> {
        Options::signal_only(options)?;
        call!(env, sandbox = self.0, sandbox.create_snapshot().await)
    }

    #[napi(catch_unwind)]
    pub fn get_info(&self, env: &Env, options: Unknown) -> Result<Promise> {
        Options::signal_only(options)?;
        call!(env, sandbox = self.0, sandbox.get_info().await.map(Json::of))
    }

    #[napi(catch_unwind)]
    pub fn metrics(&self, env: &Env, options: Unknown) -> Result<Promise> {
        Options::signal_only(options)?;
        call!(env, sandbox = self.0, sandbox.metrics().await.map(Json::of))
    }
}
