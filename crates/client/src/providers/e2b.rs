//! E2B, or anything that offers its API.

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use http::{HeaderMap, Method};
use serde_json::{Value, json};

use super::{Connection, Create, NetworkPolicy, Provider, ProviderId, Reach, host_label};
use crate::{
    Error, Kind, Result, Seconds,
    api::{Address, FileLinks},
    auth::{Auth, EnvdToken, e2b_key},
    config::{TransportConfig, base_url},
    http::{Dialect, HttpClient, PlatformCall, Query, Repeat, Target, segment},
    model::{Lifetime, SandboxInfo, SandboxStatus, SnapshotInfo},
    protocol::{Behaviour, Envd, ListFilter, Platform, SandboxProtocol, Server, Version},
};

pub(super) const VARIABLES: &[(&str, &str)] = &[
    ("api_key", "E2B_API_KEY"),
    ("api_url", "E2B_API_URL"),
    ("domain", "E2B_DOMAIN"),
    ("http_timeout", "ABX_HTTP_TIMEOUT"),
];

pub struct E2b {
    domain: String,
    /// One gateway for all sandboxes, which routes by header.
    sandbox_url: Option<String>,
    platform: Platform,
}

impl E2b {
    pub fn new(connection: Connection) -> Result<Self> {
        ProviderId::E2b
            .refuse(["access_key_id", "access_key_secret", "region"].map(|key| (key, connection.has(key))))?;
        let Connection { host, overrides, auth, sandbox_url, .. } = connection;
        let load = |defaults| TransportConfig::load_without_files(&overrides, &host, VARIABLES, defaults);
        let domain = load(json!({ "domain": "e2b.app" }))?.domain;
        let config = load(json!({ "api_url": format!("https://api.{domain}"), "max_keepalive_connections": 100 }))?;
        let auth = match (auth, &config.api_key) {
            (Some(auth), _) => auth,
            (None, Some(key)) => Arc::new(Key(e2b_key(key).map_err(|error| error.suggest(KEY_SUGGESTION))?)),
            (None, None) => {
                return Err(Kind::InvalidApiKey
                    .error(
                        "No authentication credentials provided. Set E2B_API_KEY or pass api_key; or pass \
                         provider: \"local\" to run on this machine with no account.",
                    )
                    .suggest(KEY_SUGGESTION));
            }
        };
        let sandbox_url = match (sandbox_url.as_deref(), host.var("E2B_SANDBOX_URL")) {
            (Some(url), _) => Some(base_url("sandbox_url", url.trim())?.into()),
            (None, Some(url)) => Some(base_url("E2B_SANDBOX_URL", url)?.into()),
            (None, None) => None,
        };
        let http = Arc::new(HttpClient::new(&config, auth, &host).retrying(&config).speaking(Dialect::Standard));
        Ok(Self {
            domain,
            sandbox_url,
            platform: Platform { http, behaviour: Behaviour::Corrected, unknown_if_absent: true },
        })
    }

    /// Follows the cursor until `wanted` items are in hand, or there are no more.
    async fn pages(&self, path: &str, query: Query, wanted: usize) -> Result<Vec<Value>> {
        let (mut all, mut cursor, mut seen) = (Vec::new(), None, HashSet::new());
        while all.len() < wanted {
            let mut params = query.clone();
            params.push(("limit".into(), (wanted - all.len()).min(ListFilter::PAGE).into()));
            params.extend(cursor.map(|cursor: String| ("nextToken".into(), cursor.into())));
            let (items, next) = self.platform.page(path, params, &[]).await?;
            all.extend(items);
            match &next {
                None => break,
                Some(next) if !seen.insert(next.clone()) => {
                    return Err(Error::malformed(path, "its pages go in a circle"));
                }
                Some(_) => cursor = next,
            }
        }
        Ok(all)
    }
}

const KEY_SUGGESTION: &str = "Check your E2B_API_KEY environment variable or pass api_key.";

struct Key(HeaderMap);

#[async_trait]
impl Auth for Key {
    async fn headers(&self) -> Result<HeaderMap> {
        Ok(self.0.clone())
    }

    fn advice(&self) -> Option<&'static str> {
        Some(KEY_SUGGESTION)
    }
}

#[async_trait]
impl Provider for E2b {
    fn id(&self) -> ProviderId {
        ProviderId::E2b
    }

    fn http_timeout(&self) -> Seconds {
        self.platform.http.timeout()
    }

    fn lifecycle(self: Arc<Self>) -> Arc<dyn SandboxProtocol> {
        self
    }

    async fn create(&self, request: Create) -> Result<SandboxInfo> {
        let Create { config, request_timeout, network, mounts } = request;
        self.id().refuse([("mounts", !mounts.is_empty()), ("gpu", config.gpu.is_some())])?;
        let sizes =
            [("cpu", config.cpu.is_some()), ("memory", config.memory.is_some()), ("disk", config.disk.is_some())];
        if let Some((size, _)) = sizes.into_iter().find(|(_, given)| *given) {
            return Err(Error::unsupported(size, "on e2b it is set when the template is built"));
        }
        let mut payload = config.to_create_payload();
        payload["secure"] = config.secure.into();
        match network {
            None => {}
            Some(NetworkPolicy::None) => payload["allow_internet_access"] = false.into(),
            Some(NetworkPolicy::Host) => payload["allow_internet_access"] = true.into(),
            // Without the denial, the list would only add to an open network.
            Some(NetworkPolicy::Allow(hosts)) => {
                payload["network"] = json!({ "allowOut": hosts, "denyOut": ["0.0.0.0/0"] })
            }
        }
        let mut info = self.platform.create_from(payload, request_timeout).await?;
        // The reply does not repeat these.
        info.timeout = config.timeout.0;
        info.metadata.extend(config.metadata.into_iter().map(|(key, value)| (key, value.into())));
        Ok(info)
    }

    async fn list(&self, filter: &ListFilter) -> Result<Vec<SandboxInfo>> {
        let mut query = Query::new();
        match filter.status {
            None => {}
            Some(status @ (SandboxStatus::Running | SandboxStatus::Paused)) => {
                query.push(("state".into(), status.as_str().into()))
            }
            Some(_) => return Ok(Vec::new()),
        }
        if !filter.metadata.is_empty() {
            // The server decodes the whole once more than a query needs, and then each key and value.
            let encode = |text: &str| {
                url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
            };
            let pairs: Vec<_> =
                filter.metadata.iter().map(|(k, v)| [k, v].map(|text| encode(&encode(text))).join("=")).collect();
            query.push(("metadata".into(), pairs.join("&").into()));
        }
        let wanted = filter.limit.map_or(usize::MAX, |limit| limit.saturating_add(filter.offset));
        let infos = self.pages(Platform::LIST_V2, query, wanted).await?;
        Ok(filter.window(infos.iter().map(|json| self.platform.info(json)).collect::<Result<Vec<_>>>()?))
    }

    async fn list_snapshots(&self) -> Result<Vec<SnapshotInfo>> {
        let snapshots = self.pages("/snapshots", Query::new(), usize::MAX).await?;
        snapshots.iter().map(|json| SnapshotInfo::from_json(&json!({ "snapshot_id": json["snapshotID"] }))).collect()
    }

    async fn delete_snapshot(&self, id: &str) -> Result<()> {
        let path = format!("/templates/{}", segment("The snapshot id", id)?);
        let call = PlatformCall { repeat: Repeat::Ends, ..PlatformCall::new(Method::DELETE, path) };
        self.platform.request(call).await.map(drop).map_err(|error| match error.status() {
            Some(404) => super::snapshot_not_found(id),
            _ => error,
        })
    }

    fn reach(&self, info: &SandboxInfo, _secure: bool) -> Result<Reach> {
        let id = host_label(&info.sandbox_id)?;
        let domain = info.domain.clone().filter(|domain| !domain.is_empty()).unwrap_or_else(|| self.domain.clone());
        // E2B's ports are always behind HTTPS, and those of `serve` never. envd's token is for envd alone.
        let is_loopback = domain.split(':').next().is_some_and(|host| host.ends_with(".localhost"));
        let mut address = Address::new(id.into(), domain, !is_loopback, None);
        address.access = info.traffic_access_token.clone().map(|token| ("E2b-Traffic-Access-Token", token));
        address.gateway.clone_from(&self.sandbox_url);
        let url = self.sandbox_url.clone().map_or_else(|| address.url(abx_wire::ENVD_PORT), Ok)?;
        let version = info.envd_version.as_deref().and_then(Version::parse);
        let has_default_user = version.is_none_or(|version| version >= Version::DEFAULT_USER);
        let username = (!has_default_user).then_some("user");
        let token = EnvdToken { token: info.envd_access_token.clone(), sandbox_id: Some(id.into()) };
        Ok(Reach {
            envd: Envd {
                http: self.platform.http.clone(),
                target: Target { url: url.clone(), token: Arc::new(token.headers(username)?) },
                behaviour: Behaviour::Corrected,
                server: Server { sandbox_id: Some(id.into()), version, has_default_user },
            },
            links: FileLinks::Signed { envd_url: url, token: token.token, username },
            address,
        })
    }
}

#[async_trait]
impl SandboxProtocol for E2b {
    async fn get_info(&self, id: &str) -> Result<SandboxInfo> {
        self.platform.get_info(id).await
    }

    async fn kill(&self, id: &str) -> Result<()> {
        self.platform.kill(id).await
    }

    async fn set_timeout(&self, id: &str, lifetime: Lifetime) -> Result<()> {
        self.platform.set_timeout(id, lifetime).await
    }

    async fn pause(&self, id: &str) -> Result<()> {
        match self.platform.pause(id).await {
            // Already paused.
            Err(error) if error.status() == Some(409) => Ok(()),
            outcome => outcome,
        }
    }

    /// Connecting resumes, and unlike `/resume` it neither fails on a running sandbox nor shortens its life.
    async fn resume(&self, id: &str) -> Result<()> {
        self.platform.about(id, Method::POST, "/connect", Some(json!({ "timeout": Lifetime::DEFAULT }))).await.map(drop)
    }

    async fn create_snapshot(&self, id: &str) -> Result<String> {
        let reply = self.platform.about(id, Method::POST, "/snapshots", Some(json!({}))).await?.json()?;
        let id =
            reply["snapshotID"].as_str().ok_or_else(|| Error::malformed("the Platform API", "it has no snapshotID"))?;
        Ok(id.into())
    }
}
