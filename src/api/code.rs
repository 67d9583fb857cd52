use abx_client::{
    api::{self, Commands, Interpreter},
    protocol::CodeRequest,
};
use napi::bindgen_prelude::*;
use napi_derive::napi;

use super::call;
use crate::{
    bridge::{Callback, Promise},
    convert::{Json, Options, arg},
    protocol::Link,
};

#[napi]
pub struct Code(pub(super) api::Code);

pub(super) fn interpreter(link: &Link, allowed: bool) -> Interpreter {
    if allowed { Interpreter::Maybe(link.code.clone()) } else { Interpreter::Forbidden }
}

fn language(options: &mut Options) -> Result<String> {
    Ok(options.get("language")?.unwrap_or_else(|| CodeRequest::DEFAULT_LANGUAGE.into()))
}

fn code_request(code: String, options: &mut Options) -> Result<CodeRequest> {
    Ok(CodeRequest {
        code,
        language: language(options)?,
        timeout: options.get("timeout")?.unwrap_or(CodeRequest::DEFAULT_TIMEOUT),
        context_id: options.get("context_id")?,
        envs: options.get("envs")?,
    })
}

#[napi]
impl Code {
    #[napi(constructor)]
    pub fn new(link: &Link, allowed: bool, processes: Option<&Link>) -> Self {
        Self(api::Code::new(interpreter(link, allowed), processes.map(|link| Commands::new(link.processes.clone()))))
    }

    #[napi(catch_unwind)]
    pub fn run(&self, env: &Env, source: Unknown, options: Unknown) -> Result<Promise> {
        let request = Options::of_call(options, |options| {
            // JS calls them, with the result.
            for key in ["on_stdout", "on_stderr", "on_result"] {
                options.get::<Callback>(key)?;
            }
            code_request(arg("code", source)?, options)
        })?;
        call!(env, code = self.0, code.run(request).await.map(Json::of))
    }

    /// The interpreter's own reply, with no stand-by.
    #[napi(catch_unwind)]
    pub fn execute(&self, env: &Env, options: Unknown) -> Result<Promise> {
        let request = Options::of_call(options, |options| code_request(options.required("code")?, options))?;
        call!(env, code = self.0, code.interpreter()?.run_code(&request).await.map(Json))
    }

    #[napi]
    pub fn reset_availability(&self) {
        self.0.reset_availability();
    }

    #[napi(catch_unwind)]
    pub fn create_context(&self, env: &Env, options: Unknown) -> Result<Promise> {
        let language = Options::of_call(options, language)?;
        call!(env, code = self.0, code.interpreter()?.create_context(&language).await.map(Json))
    }

    #[napi(catch_unwind)]
    pub fn list_contexts(&self, env: &Env, options: Unknown) -> Result<Promise> {
        Options::signal_only(options)?;
        call!(env, code = self.0, code.interpreter()?.list_contexts().await.map(Json::of))
    }

    #[napi(catch_unwind)]
    pub fn restart_context(&self, env: &Env, id: Unknown, options: Unknown) -> Result<Promise> {
        let (id, ()) = (arg::<String>("context_id", id)?, Options::signal_only(options)?);
        call!(env, code = self.0, code.interpreter()?.restart_context(&id).await.map(Json))
    }

    #[napi(catch_unwind)]
    pub fn remove_context(&self, env: &Env, id: Unknown, options: Unknown) -> Result<Promise> {
        let (id, ()) = (arg::<String>("context_id", id)?, Options::signal_only(options)?);
        call!(env, code = self.0, code.interpreter()?.remove_context(&id).await)
    }
}
