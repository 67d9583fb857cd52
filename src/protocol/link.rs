//! The process, filesystem and code protocols of one sandbox: ours, or a stand-in's.

use std::sync::Arc;

use abx_client::{
    Seconds,
    http::Target,
    protocol::{
        Behaviour, CodeProtocol, Envd, FilesystemProtocol, Inlet, ProcessProtocol, Selector, Server, Signal, Start,
        Transfer,
    },
};
use napi::bindgen_prelude::*;
use napi_derive::napi;
use serde_json::{Map, Value};

use super::{Http, auth::Auth, behaviour};
use crate::{
    api::{call, watch_reader},
    bridge::{Promise, Reader},
    convert::{Json, Options, OrThrow, Text, arg, buffer, chunk_reader, listing},
    stand_in::JsProtocol,
};

#[napi]
pub struct Link {
    pub(crate) processes: Arc<dyn ProcessProtocol>,
    pub(crate) filesystem: Arc<dyn FilesystemProtocol>,
    pub(crate) code: Arc<dyn CodeProtocol>,
    pub(crate) envd: Option<Arc<Envd>>,
}

fn read<T>(options: Unknown, read: impl FnOnce(&mut Options) -> Result<T>) -> Result<T> {
    Options::read("options", options, read)
}

fn path(options: Unknown) -> Result<String> {
    read(options, |options| options.required("path"))
}

fn transfer(options: &mut Options) -> Result<Transfer> {
    Ok(Transfer { path: options.required("path")?, username: options.get("username")? })
}

impl Link {
    fn behaviour(&self) -> Behaviour {
        self.envd.as_ref().map_or(Behaviour::Contract, |envd| envd.behaviour)
    }
}

#[napi]
impl Link {
    #[napi(constructor, catch_unwind)]
    pub fn new(
        http: &Http,
        url: Unknown,
        token: &Auth,
        called_directly: bool,
        sandbox_id: Option<String>,
    ) -> Result<Self> {
        let envd = Arc::new(Envd {
            http: http.0.clone(),
            target: Target { url: arg("envd_url", url)?, token: token.0.clone() },
            behaviour: behaviour(called_directly),
            server: Server { sandbox_id, ..Server::default() },
        });
        Ok(Self { processes: envd.clone(), filesystem: envd.clone(), code: envd.clone(), envd: Some(envd) })
    }

    #[napi(catch_unwind)]
    pub fn stand_in(invoke: Unknown, closes_stdin: bool) -> Result<Link> {
        let protocol = Arc::new(JsProtocol { object: arg("invoke", invoke)?, closes_stdin });
        Ok(Self { processes: protocol.clone(), filesystem: protocol.clone(), code: protocol, envd: None })
    }

    #[napi(catch_unwind)]
    pub fn start(&self, options: Unknown) -> Result<Reader> {
        let start = read(options, |options| {
            Ok(Start {
                cmd: options.required("cmd")?,
                args: options.or_default("args")?,
                env: options.get("env")?,
                cwd: options.or_default("cwd")?,
                user: options.or_default("user")?,
                timeout: Some(
                    options
                        .get("timeout")?
                        .map_or(Ok(Start::DEFAULT_TIMEOUT), |t| Seconds::zero_or_more("timeout", t))
                        .or_throw()?,
                ),
                ..Start::default()
            })
        })?;
        Ok(chunk_reader(self.processes.clone().start(start).or_throw()?, self.behaviour()))
    }

    #[napi(catch_unwind)]
    pub fn connect(&self, options: Unknown) -> Result<Reader> {
        let process = read(options, |options| options.required("pid"))?;
        Ok(chunk_reader(self.processes.clone().connect(process).or_throw()?, self.behaviour()))
    }

    #[napi(catch_unwind)]
    pub fn list_processes(&self, env: &Env) -> Result<Promise> {
        call!(env, processes = self.processes, processes.list().await.map(Json::of))
    }

    #[napi(catch_unwind)]
    pub fn update(&self, env: &Env, pid: Unknown, changes: Unknown) -> Result<Promise> {
        let (process, changes): (Selector, Map<String, Value>) = (arg("pid", pid)?, arg("options", changes)?);
        call!(env, processes = self.processes, processes.update(&process, changes).await)
    }

    #[napi(catch_unwind)]
    pub fn send_input(&self, env: &Env, options: Unknown) -> Result<Promise> {
        let (process, data) =
            read(options, |options| Ok((options.required::<Selector>("pid")?, options.required("data")?)))?;
        call!(env, processes = self.processes, processes.send_input(&process, Inlet::Stdin, data).await)
    }

    #[napi(catch_unwind)]
    pub fn send_signal(&self, env: &Env, options: Unknown) -> Result<Promise> {
        let (process, signal, timeout) = read(options, |options| {
            let signal = options.get("signal")?.unwrap_or(Signal::Term);
            Ok((options.required::<Selector>("pid")?, signal, options.get("request_timeout")?))
        })?;
        call!(env, processes = self.processes, processes.send_signal(&process, signal, timeout).await)
    }

    #[napi(catch_unwind)]
    pub fn stat(&self, env: &Env, options: Unknown) -> Result<Promise> {
        let path = path(options)?;
        call!(env, filesystem = self.filesystem, filesystem.stat(&path).await.map(|info| listing(vec![info])))
    }

    #[napi(catch_unwind)]
    pub fn exists(&self, env: &Env, options: Unknown) -> Result<Promise> {
        let path = path(options)?;
        call!(env, filesystem = self.filesystem, filesystem.exists(&path).await)
    }

    #[napi(catch_unwind)]
    pub fn list_dir(&self, env: &Env, options: Unknown) -> Result<Promise> {
        let path = path(options)?;
        call!(env, filesystem = self.filesystem, filesystem.list_dir(&path, 1).await.map(listing))
    }

    #[napi(catch_unwind)]
    pub fn make_dir(&self, env: &Env, options: Unknown) -> Result<Promise> {
        let path = path(options)?;
        call!(env, filesystem = self.filesystem, filesystem.make_dir(&path).await)
    }

    #[napi(catch_unwind)]
    pub fn remove(&self, env: &Env, options: Unknown) -> Result<Promise> {
        let path = path(options)?;
        call!(env, filesystem = self.filesystem, filesystem.remove(&path).await)
    }

    #[napi(catch_unwind)]
    pub fn rename(&self, env: &Env, options: Unknown) -> Result<Promise> {
        let (source, destination): (String, String) =
            read(options, |o| Ok((o.required("source")?, o.required("destination")?)))?;
        call!(env, filesystem = self.filesystem, filesystem.rename(&source, &destination).await)
    }

    #[napi(catch_unwind)]
    pub fn watch_dir(&self, env: &Env, options: Unknown) -> Result<Promise> {
        let (path, recursive): (String, _) = read(options, |o| Ok((o.required("path")?, o.or_default("recursive")?)))?;
        call!(env, filesystem = self.filesystem, filesystem.watch_dir(&path, recursive).await.map(watch_reader))
    }

    #[napi(catch_unwind)]
    pub fn write(&self, env: &Env, options: Unknown) -> Result<Promise> {
        let (file, content) = read(options, |options| Ok((transfer(options)?, options.required("content")?)))?;
        call!(env, filesystem = self.filesystem, filesystem.write(file, content).await)
    }

    #[napi(catch_unwind)]
    pub fn read(&self, env: &Env, options: Unknown) -> Result<Promise> {
        let file = read(options, transfer)?;
        call!(env, filesystem = self.filesystem, filesystem.read_bytes(file).await.map(buffer))
    }

    #[napi(catch_unwind)]
    pub fn read_text(&self, env: &Env, options: Unknown) -> Result<Promise> {
        let (file, encoding) = read(options, |options| Ok((transfer(options)?, options.get::<String>("encoding")?)))?;
        let encoding = encoding.unwrap_or_else(|| "utf-8".into());
        call!(env, filesystem = self.filesystem, filesystem.read_text(file, &encoding).await.map(Text::from))
    }
}
