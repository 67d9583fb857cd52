use std::{
    sync::{Arc, Mutex},
    time::{Duration, UNIX_EPOCH},
};

use abx_client::{
    auth::{self, AkSkAuth, EnvdToken, EnvdTokenManager, bearer_key},
    lock,
};
use futures_util::FutureExt;
use napi::bindgen_prelude::*;
use napi_derive::napi;

use crate::{
    api::call,
    bridge::{Callback, Promise},
    convert::{Arg, Js, OrThrow, arg, header_pairs},
    stand_in::JsAuth,
};

/// Whatever supplies a request's credentials.
#[napi]
pub struct Auth(pub(super) Arc<dyn auth::Auth>);

pub struct AuthArg(pub Arc<dyn auth::Auth>);

impl Arg for AuthArg {
    fn read(_: &str, value: Unknown) -> Result<Self> {
        Ok(Self(ClassInstance::<Auth>::from_unknown(value)?.0.clone()))
    }
}

#[napi]
impl Auth {
    #[napi(catch_unwind)]
    pub fn api_key(key: Unknown) -> Result<Auth> {
        let key = arg::<Option<String>>("api_key", key)?.unwrap_or_default();
        Ok(Self(Arc::new(bearer_key(&key).or_throw()?)))
    }

    #[napi(catch_unwind)]
    pub fn stand_in(get_headers: Unknown, is_ak_sk: bool) -> Result<Auth> {
        Ok(Self(Arc::new(JsAuth { get_headers: arg("getHeaders", get_headers)?, is_ak_sk })))
    }

    #[napi]
    pub fn headers(&self, env: &Env) -> Result<Promise> {
        call!(env, auth = self.0, Ok(header_pairs(&auth.headers().await?)))
    }
}

#[napi]
pub struct AkSk(Arc<AkSkAuth>);

#[napi]
impl AkSk {
    #[napi(constructor, catch_unwind)]
    pub fn new(id: Unknown, secret: Unknown) -> Result<Self> {
        let text = |name, value| arg::<Option<String>>(name, value).map(Option::unwrap_or_default);
        Ok(Self(Arc::new(AkSkAuth::new(text("access_key_id", id)?, text("access_key_secret", secret)?).or_throw()?)))
    }

    #[napi(catch_unwind)]
    pub fn set_exchange(&self, exchange: Unknown) -> Result<()> {
        let exchange: Callback = arg("The exchange function", exchange)?;
        self.0.set_exchange(Arc::new(move |id, secret| {
            exchange.call("The exchanged token", vec![Js::of(id), Js::of(secret)]).boxed()
        }));
        Ok(())
    }

    /// `now` is JS's clock, which a test may have replaced.
    #[napi(catch_unwind)]
    pub fn headers_at(&self, env: &Env, now: f64, renew: bool) -> Result<Promise> {
        let now = UNIX_EPOCH + Duration::from_millis(now as u64);
        call!(env, auth = self.0, Ok(header_pairs(&auth.headers_at(now, renew).await?)))
    }
}

#[napi]
pub struct TokenManager(Arc<EnvdTokenManager>);

#[napi]
impl TokenManager {
    #[napi(constructor)]
    pub fn empty() -> Self {
        Self(Arc::new(EnvdTokenManager(Mutex::default())))
    }

    #[napi(catch_unwind)]
    pub fn set(&self, token: Unknown, sandbox_id: Unknown) -> Result<()> {
        *lock(&self.0.0) = EnvdToken { token: arg("token", token)?, sandbox_id: arg("sandbox_id", sandbox_id)? };
        Ok(())
    }

    #[napi]
    pub fn get(&self) -> (Option<String>, Option<String>) {
        let EnvdToken { token, sandbox_id } = lock(&self.0.0).clone();
        (token, sandbox_id)
    }

    #[napi]
    pub fn auth(&self) -> Auth {
        Auth(self.0.clone())
    }

    #[napi(catch_unwind)]
    pub fn headers(&self) -> Result<Vec<(String, String)>> {
        Ok(header_pairs(&self.0.current_headers().or_throw()?))
    }
}
