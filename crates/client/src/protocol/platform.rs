//! A sandbox's life cycle, and the REST API through which Alibaba and E2B offer it.

use std::sync::Arc;

use async_trait::async_trait;
use http::Method;
use serde_json::{Value, json};

use super::{Behaviour, items};
use crate::{
    Error, Kind, Result, Seconds, Strings,
    http::{Http, PlatformCall, Query, Repeat, Reply, json_object, refuse_disguised_error, refuse_web_page, segment},
    model::{Lifetime, SandboxConfig, SandboxInfo, SandboxStatus},
};

/// What can be done to a sandbox that exists.
#[async_trait]
pub trait SandboxProtocol: Send + Sync {
    async fn get_info(&self, id: &str) -> Result<SandboxInfo>;

    async fn is_running(&self, id: &str) -> Result<bool> {
        match self.get_info(id).await {
            Err(error) if matches!(error.kind, Kind::SandboxNotFound) => Ok(false),
            info => Ok(info?.status == SandboxStatus::Running),
        }
    }

    /// Succeeds if it is already gone.
    async fn kill(&self, id: &str) -> Result<()>;

    async fn set_timeout(&self, id: &str, lifetime: Lifetime) -> Result<()>;

    async fn pause(&self, id: &str) -> Result<()>;

    async fn resume(&self, id: &str) -> Result<()>;

    async fn create_snapshot(&self, _id: &str) -> Result<String> {
        Err(Error::unsupported("snapshots", "this provider has none"))
    }

    /// The URL of a port inside, from a provider that has to open a way to it first.
    async fn expose(&self, _id: &str, _port: u16) -> Result<Option<String>> {
        Ok(None)
    }
}

#[derive(Default)]
pub struct ListFilter {
    pub status: Option<SandboxStatus>,
    pub metadata: Strings,
    /// Unset is all of them.
    pub limit: Option<usize>,
    pub offset: usize,
}

impl ListFilter {
    pub const PAGE: usize = 100;

    pub fn matches(&self, info: &SandboxInfo) -> bool {
        self.status.is_none_or(|status| status == info.status) && info.has_metadata(&self.metadata)
    }

    pub fn window(&self, all: impl IntoIterator<Item = SandboxInfo>) -> Vec<SandboxInfo> {
        all.into_iter().skip(self.offset).take(self.limit.unwrap_or(usize::MAX)).collect()
    }
}

#[derive(Clone)]
pub struct Platform {
    pub http: Arc<dyn Http>,
    pub behaviour: Behaviour,
    /// An absent `region` is "" and an absent `timeout` 0, instead of Alibaba's defaults.
    pub unknown_if_absent: bool,
}

impl Platform {
    pub const LIST: &str = "/sandboxes";
    pub const LIST_V2: &str = "/v2/sandboxes";

    pub(crate) async fn request(&self, call: PlatformCall) -> Result<Reply> {
        let reply = self.http.platform_request(call).await;
        let reply = reply.map_err(|error| self.behaviour.connection_error("Platform API", error))?;
        refuse_web_page("the Platform API", &reply.headers, &reply.body)?;
        if self.behaviour == Behaviour::Corrected {
            refuse_disguised_error("the Platform API", &reply.body)?;
        }
        Ok(reply)
    }

    /// A call to `/sandboxes/<id><action>`.
    pub(crate) async fn about(&self, id: &str, method: Method, action: &str, json: Option<Value>) -> Result<Reply> {
        let path = format!("/sandboxes/{}{action}", segment("The sandbox id", id)?);
        let mut call = PlatformCall { json, ..PlatformCall::new(method, path) };
        if matches!(action, "/timeout" | "/connect") {
            call.repeat = Repeat::Harmless;
        }
        self.request(call)
            .await
            .map_err(|error| if error.status() == Some(404) { Error::sandbox_not_found(id) } else { error })
    }

    pub(crate) fn info(&self, json: &Value) -> Result<SandboxInfo> {
        let mut json = json.clone();
        for id in
            ["accountID", "userID", "clientID"].into_iter().filter(|key| json[key].is_number()).collect::<Vec<_>>()
        {
            json[id] = json[id].to_string().into();
        }
        let mut info = SandboxInfo::from_json(&json).map_err(|error| match json["sandboxID"].as_str() {
            Some(id) => error.kind.clone().error(format!("{error} (in the platform's record of sandbox {id})")),
            None => error,
        })?;
        if self.unknown_if_absent && json["region"].is_null() {
            info.region.clear();
        }
        if self.unknown_if_absent && json["timeout"].is_null() {
            info.timeout = 0;
        }
        Ok(info)
    }

    pub async fn create(&self, config: &SandboxConfig, timeout: Option<Seconds>) -> Result<SandboxInfo> {
        self.create_from(config.to_create_payload(), timeout).await
    }

    pub(crate) async fn create_from(&self, payload: Value, timeout: Option<Seconds>) -> Result<SandboxInfo> {
        let call = PlatformCall {
            timeout,
            repeat: Repeat::Creates,
            ..PlatformCall::new(Method::POST, "/sandboxes").json(payload)
        };
        let json = self.request(call).await.map_err(creation_error)?.json()?;
        let info = self.info(&json);
        if let (Err(_), Behaviour::Corrected, Some(id)) = (&info, self.behaviour, json["sandboxID"].as_str()) {
            // Nobody will get a handle on it.
            let _ = self.kill(id).await;
        }
        info
    }

    /// One page of [`Self::LIST`] or [`Self::LIST_V2`], by position.
    pub async fn list(
        &self,
        path: &str,
        status: Option<SandboxStatus>,
        limit: usize,
        offset: usize,
    ) -> Result<Vec<SandboxInfo>> {
        let mut params = vec![("limit".into(), limit.into()), ("offset".into(), offset.into())];
        params.extend(status.map(|status| ("status".into(), status.as_str().into())));
        let (page, _) = self.page(path, params, &["data", "sandboxes"]).await?;
        page.iter().map(|json| self.info(json)).collect()
    }

    /// The items, and the cursor of the next page if there is one.
    pub(crate) async fn page(&self, path: &str, params: Query, keys: &[&str]) -> Result<(Vec<Value>, Option<String>)> {
        let reply = self.request(PlatformCall { params, ..PlatformCall::new(Method::GET, path) }).await?;
        let cursor = reply.headers.get("x-next-token").and_then(|value| value.to_str().ok());
        Ok((items(path, reply.json()?, keys)?, cursor.filter(|cursor| !cursor.is_empty()).map(Into::into)))
    }
}

fn creation_error(error: Error) -> Error {
    let Some(reply) = error.reply() else { return error };
    let kind = match reply.status {
        404 => Kind::TemplateNotFound,
        429 => Kind::QuotaExceeded,
        _ => Kind::SandboxCreation,
    };
    let said = json_object(&reply.body).and_then(|json| Some(json["message"].as_str()?.to_owned()));
    kind.error(said.filter(|said| !said.is_empty()).unwrap_or_else(|| error.message.clone()))
}

#[async_trait]
impl SandboxProtocol for Platform {
    async fn get_info(&self, id: &str) -> Result<SandboxInfo> {
        self.info(&self.about(id, Method::GET, "", None).await?.json()?)
    }

    async fn is_running(&self, id: &str) -> Result<bool> {
        match self.get_info(id).await {
            Ok(info) => Ok(info.status == SandboxStatus::Running),
            Err(error) if self.behaviour == Behaviour::Contract || matches!(error.kind, Kind::SandboxNotFound) => {
                Ok(false)
            }
            Err(error) => Err(error),
        }
    }

    async fn kill(&self, id: &str) -> Result<()> {
        gone_is_killed(id, self.about(id, Method::DELETE, "", None).await.map(drop))
    }

    async fn set_timeout(&self, id: &str, lifetime: Lifetime) -> Result<()> {
        self.about(id, Method::POST, "/timeout", Some(json!({ "timeout": lifetime }))).await.map(drop)
    }

    async fn pause(&self, id: &str) -> Result<()> {
        self.about(id, Method::POST, "/pause", None).await.map(drop)
    }

    async fn resume(&self, id: &str) -> Result<()> {
        self.about(id, Method::POST, "/resume", None).await.map(drop)
    }
}

pub(crate) fn gone_is_killed(id: &str, outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(error) if matches!(error.kind, Kind::SandboxNotFound) => {
            log::warn!("Sandbox {id} not found (already killed?)");
            Ok(())
        }
        outcome => outcome,
    }
}
