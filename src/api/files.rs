use std::sync::Arc;

use abx_client::{
    Batches,
    api::{self, FileLinks, FolderOptions},
    model::WatchEvent,
    transport::{Body, OnProgress},
};
use futures_util::{FutureExt, TryStreamExt};
use napi::bindgen_prelude::*;
use napi_derive::napi;

use super::call;
use crate::{
    bridge::{Callback, Promise, Reader},
    convert::{Arg, Js, Json, Options, OrThrow, Text, arg, buffer, invalid, listing},
    protocol::Link,
};

#[napi]
pub struct Files(pub(super) Arc<api::Files>);

pub fn byte_reader(body: Body) -> Reader {
    Reader::new(body.into_stream().map_ok(buffer))
}

pub fn watch_reader(events: Batches<WatchEvent>) -> Reader {
    Reader::new(events.map_ok(Json::of))
}

fn on_progress(options: &mut Options) -> Result<Option<OnProgress>> {
    let report = |callback: Callback| -> OnProgress {
        Arc::new(move |moved, total| {
            callback.call("", vec![Js::of(moved as f64), Js::of(total.map(|total| total as f64))]).boxed()
        })
    };
    Ok(options.get("on_progress")?.map(report))
}

fn folder_options(options: Unknown) -> Result<FolderOptions> {
    Options::of_call(options, |options| {
        Ok(FolderOptions { exclude: options.or_default("exclude")?, on_progress: on_progress(options)? })
    })
}

/// The argument of a call that takes nothing else.
fn lone_path(path: Unknown, options: Unknown) -> Result<String> {
    Options::signal_only(options)?;
    arg("path", path)
}

struct NewFile(String, Body);

impl Arg for NewFile {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        Options::read(name, value, |file| Ok(Self(file.required("path")?, file.required("content")?)))
    }
}

#[napi]
impl Files {
    #[napi(constructor)]
    pub fn new(link: &Link, envd_url: String) -> Self {
        Self(Arc::new(api::Files::new(link.filesystem.clone(), None, FileLinks::Plain { envd_url })))
    }

    #[napi(catch_unwind)]
    pub fn read(&self, env: &Env, path: Unknown, options: Unknown) -> Result<Promise> {
        let (path, encoding): (String, Option<String>) =
            (arg("path", path)?, Options::of_call(options, |o| o.get("encoding"))?);
        call!(env, files = self.0, files.read::<Text>(&path, encoding.as_deref().unwrap_or("utf-8")).await)
    }

    #[napi(catch_unwind)]
    pub fn read_bytes(&self, env: &Env, path: Unknown, options: Unknown) -> Result<Promise> {
        let path = lone_path(path, options)?;
        call!(env, files = self.0, files.read_bytes(&path).await.map(buffer))
    }

    #[napi(catch_unwind)]
    pub fn read_stream(&self, env: &Env, path: Unknown, options: Unknown) -> Result<Promise> {
        let (path, on_progress): (String, _) = (arg("path", path)?, Options::of_call(options, on_progress)?);
        call!(env, files = self.0, files.read_stream(&path).await.map(|body| byte_reader(body.observed(on_progress))))
    }

    #[napi(catch_unwind)]
    pub fn write(&self, env: &Env, path: Unknown, content: Unknown, options: Unknown) -> Result<Promise> {
        let (path, on_progress): (String, _) = (arg("path", path)?, Options::of_call(options, on_progress)?);
        let content = arg("content", content)?;
        call!(env, files = self.0, files.write(&path, content, on_progress).await)
    }

    #[napi(catch_unwind)]
    pub fn write_many(&self, env: &Env, entries: Unknown, options: Unknown) -> Result<Promise> {
        Options::signal_only(options)?;
        let entries =
            arg::<Vec<NewFile>>("files", entries)?.into_iter().map(|NewFile(path, content)| (path, content)).collect();
        call!(env, files = self.0, files.write_many(entries).await)
    }

    #[napi(catch_unwind)]
    pub fn list(&self, env: &Env, path: Unknown, options: Unknown) -> Result<Promise> {
        let path = arg::<Option<String>>("path", path)?.unwrap_or_else(|| "/".into());
        let depth = Options::of_call(options, |options| options.get("depth"))?.unwrap_or(1);
        if depth == 0 {
            return Err(invalid("depth must be 1 or more"));
        }
        call!(env, files = self.0, files.list(&path, depth).await.map(listing))
    }

    #[napi(catch_unwind)]
    pub fn exists(&self, env: &Env, path: Unknown, options: Unknown) -> Result<Promise> {
        let path = lone_path(path, options)?;
        call!(env, files = self.0, files.exists(&path).await)
    }

    #[napi(catch_unwind)]
    pub fn get_info(&self, env: &Env, path: Unknown, options: Unknown) -> Result<Promise> {
        let path = lone_path(path, options)?;
        call!(env, files = self.0, files.get_info(&path).await.map(|info| listing(vec![info])))
    }

    #[napi(catch_unwind)]
    pub fn make_dir(&self, env: &Env, path: Unknown, options: Unknown) -> Result<Promise> {
        let path = lone_path(path, options)?;
        call!(env, files = self.0, files.make_dir(&path).await)
    }

    #[napi(catch_unwind)]
    pub fn remove(&self, env: &Env, path: Unknown, options: Unknown) -> Result<Promise> {
        let path = lone_path(path, options)?;
        call!(env, files = self.0, files.remove(&path).await)
    }

    #[napi(catch_unwind)]
    pub fn rename(&self, env: &Env, source: Unknown, destination: Unknown, options: Unknown) -> Result<Promise> {
        let (source, destination): (String, String) = (arg("source", source)?, arg("destination", destination)?);
        Options::signal_only(options)?;
        call!(env, files = self.0, files.rename(&source, &destination).await)
    }

    #[napi(catch_unwind)]
    pub fn watch(&self, env: &Env, path: Unknown, options: Unknown) -> Result<Promise> {
        let (path, recursive): (String, _) =
            (arg("path", path)?, Options::of_call(options, |o| o.or_default("recursive"))?);
        call!(env, files = self.0, files.watch(&path, recursive).await.map(watch_reader))
    }

    #[napi(catch_unwind)]
    pub fn upload(&self, env: &Env, local: Unknown, remote: Unknown, options: Unknown) -> Result<Promise> {
        let (local, remote): (_, String) = (arg("local", local)?, arg("remote", remote)?);
        let on_progress = Options::of_call(options, on_progress)?;
        call!(env, files = self.0, files.upload(local, &remote, on_progress).await)
    }

    #[napi(catch_unwind)]
    pub fn download(&self, env: &Env, remote: Unknown, local: Unknown, options: Unknown) -> Result<Promise> {
        let (remote, local): (String, _) = (arg("remote", remote)?, arg("local", local)?);
        let on_progress = Options::of_call(options, on_progress)?;
        call!(env, files = self.0, files.download(&remote, local, on_progress).await)
    }

    #[napi(catch_unwind)]
    pub fn upload_dir(&self, env: &Env, local: Unknown, remote: Unknown, options: Unknown) -> Result<Promise> {
        let (local, remote, options): (_, String, _) =
            (arg("local", local)?, arg("remote", remote)?, folder_options(options)?);
        call!(env, files = self.0, files.upload_dir(local, &remote, options).await)
    }

    #[napi(catch_unwind)]
    pub fn download_dir(&self, env: &Env, remote: Unknown, local: Unknown, options: Unknown) -> Result<Promise> {
        let (remote, local, options): (String, _, _) =
            (arg("remote", remote)?, arg("local", local)?, folder_options(options)?);
        call!(env, files = self.0, files.download_dir(&remote, local, options).await)
    }

    #[napi(catch_unwind)]
    pub fn url(&self, for_upload: bool, path: Unknown, options: Unknown) -> Result<String> {
        let (path, expires_in): (String, _) = (arg("path", path)?, Options::of_call(options, |o| o.get("expires_in"))?);
        let link = if for_upload { FileLinks::upload_url } else { FileLinks::download_url };
        link(&self.0.links, &path, expires_in).or_throw()
    }
}
