//! The scorers that ask a model. A bad option throws at once; a missing key is for each row to report.

use std::sync::Arc;

use abx_client::Kind;
use abx_score::{Access, EmbeddingFailure, JudgeSettings, Provider, Verdict};
use napi::bindgen_prelude::*;
use napi_derive::napi;

use crate::{
    api::read_host,
    bridge::{Promise, promise},
    convert::{Arg, Json, Options, OrThrow},
};

fn access(options: &mut Options) -> Result<Access> {
    Ok(Access { api_key: options.get("apiKey")?, base_url: options.get("baseUrl")? })
}

fn refuse<T>(message: impl Into<String>) -> Result<T> {
    Err(Kind::Type.error(message)).or_throw()
}

#[napi]
pub struct Embedder(Arc<std::result::Result<abx_score::Embedder, EmbeddingFailure>>);

#[napi]
impl Embedder {
    #[napi(constructor, catch_unwind)]
    pub fn new(env: &Env, host: Unknown, options: Unknown) -> Result<Self> {
        let (model, access) = Options::read("options", options, |it| Ok((it.get("model")?, access(it)?)))?;
        Ok(Self(Arc::new(abx_score::Embedder::new(model, &access, &read_host(env, host)?))))
    }

    /// Resolves to the cosine, or to a failure. Blank text, given as null, has a zero vector.
    #[napi(catch_unwind)]
    pub fn compare(&self, env: &Env, a: Option<String>, b: Option<String>) -> Result<Promise> {
        let embedder = self.0.clone();
        promise(env, async move {
            let cosine = match (&*embedder, a.zip(b)) {
                (Ok(embedder), Some((a, b))) => embedder.compare(&a, &b).await,
                (Ok(_), None) => Ok(0.0),
                (Err(failure), _) => Err(failure.clone()),
            };
            Ok(cosine.map_or_else(Json::of, Json::of))
        })
    }
}

#[napi]
pub struct Judge(Arc<abx_client::Result<abx_score::Judge>>);

#[napi]
impl Judge {
    #[napi(constructor, catch_unwind)]
    pub fn new(env: &Env, host: Unknown, options: Unknown) -> Result<Self> {
        let settings = Options::read("options", options, |options| {
            Ok(JudgeSettings {
                model: options.required::<Model>("model")?.0,
                criteria: options.required("criteria")?,
                discrete: match options.get::<String>("rubric")?.as_deref() {
                    None | Some("continuous") => false,
                    Some("discrete") => true,
                    Some(_) => return refuse("rubric must be \"continuous\" or \"discrete\""),
                },
                provider: options.get::<Routes>("providers")?.and_then(|routes| routes.0),
                access: access(options)?,
            })
        })?;
        Ok(Self(Arc::new(abx_score::Judge::new(settings, &read_host(env, host)?))))
    }

    #[napi(catch_unwind)]
    pub fn score(&self, env: &Env, output: String, expected: Option<String>) -> Result<Promise> {
        let judge = self.0.clone();
        promise(env, async move {
            Ok(Json::of(match &*judge {
                Ok(judge) => judge.score(&output, expected.as_deref()).await,
                Err(error) => Verdict::zero(format!("judge_threw: {error}")),
            }))
        })
    }
}

struct Model(String);

impl Arg for Model {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        Options::read(name, value, |model| model.required("id").map(Self))
    }
}

/// The provider of the first route.
struct Routes(Option<Provider>);

impl Arg for Routes {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        let routes: Vec<Route> = Options::read(name, value, |providers| providers.or_default("routes"))?;
        let Some(Route(provider)) = routes.first() else { return Ok(Self(None)) };
        let known = Provider::ALL.map(Provider::name).join(", ");
        match Provider::named(provider) {
            None => refuse(format!("provider must be one of {known}, got {provider:?}")),
            named => Ok(Self(named)),
        }
    }
}

/// Its provider's name.
struct Route(String);

impl Arg for Route {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        Options::read(name, value, |route| {
            // A judge has only the one capability.
            route.has("capability");
            route.required("provider").map(Self)
        })
    }
}
