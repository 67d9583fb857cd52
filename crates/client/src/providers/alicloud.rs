//! Alibaba's Agent Sandbox.

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;

use super::{Connection, Create, Provider, ProviderId, Reach, host_label};
use crate::{
    Result, Seconds,
    api::{Address, FileLinks},
    auth::{Credentials, EnvdToken},
    config::{TransportConfig, base_url},
    http::{Dialect, HttpClient, Target},
    model::SandboxInfo,
    protocol::{Behaviour, Envd, ListFilter, Platform, SandboxProtocol, Server, Version},
};

pub struct Alicloud {
    config: TransportConfig,
    http: HttpClient,
    platform: Platform,
}

impl Alicloud {
    pub fn new(connection: Connection) -> Result<Self> {
        ProviderId::Alicloud.refuse([("sandbox_url", connection.has("sandbox_url"))])?;
        let mut loaded = TransportConfig::load(&connection.overrides, &connection.host)?;
        if !loaded.places.contains_key("max_keepalive_connections") {
            // With fewer, a burst of HTTP/1.1 calls closes connections only to open them again.
            loaded.config.max_keepalive_connections = loaded.config.max_connections;
        }
        let auth = match connection.auth {
            Some(auth) => loaded.check_safe_for_own_credentials().map(|()| auth)?,
            None => Credentials::choose(&loaded.config, None)?.into_auth()?,
        };
        let http = HttpClient::new(&loaded.config, auth, &connection.host).retrying(&loaded.config);
        let platform =
            Platform { http: Arc::new(http.clone()), behaviour: Behaviour::Corrected, unknown_if_absent: false };
        Ok(Self { config: loaded.config, http, platform })
    }
}

#[async_trait]
impl Provider for Alicloud {
    fn id(&self) -> ProviderId {
        ProviderId::Alicloud
    }

    fn http_timeout(&self) -> Seconds {
        self.platform.http.timeout()
    }

    fn lifecycle(self: Arc<Self>) -> Arc<dyn SandboxProtocol> {
        Arc::new(self.platform.clone())
    }

    async fn create(&self, request: Create) -> Result<SandboxInfo> {
        self.id().refuse([("network", request.network.is_some()), ("mounts", !request.mounts.is_empty())])?;
        self.platform.create(&request.config, request.request_timeout).await
    }

    async fn list(&self, filter: &ListFilter) -> Result<Vec<SandboxInfo>> {
        let page = |limit, offset| self.platform.list(Platform::LIST, filter.status, limit, offset);
        // The service does not filter by metadata, so then positions count only what matches.
        let unfiltered = filter.metadata.is_empty();
        if let (true, Some(limit)) = (unfiltered, filter.limit) {
            return page(limit, filter.offset).await;
        }
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        for offset in (if unfiltered { filter.offset } else { 0 }..).step_by(ListFilter::PAGE) {
            let before = all.len();
            let infos = page(ListFilter::PAGE, offset).await?;
            let full = infos.len() >= ListFilter::PAGE;
            all.extend(infos.into_iter().filter(|info| seen.insert(info.sandbox_id.clone())));
            if !full || all.len() == before {
                break;
            }
        }
        Ok(if unfiltered {
            all
        } else {
            filter.window(all.into_iter().filter(|info| info.has_metadata(&filter.metadata)))
        })
    }

    fn reach(&self, info: &SandboxInfo, secure: bool) -> Result<Reach> {
        let id = &info.sandbox_id;
        let url = match info.envd_url.as_deref().filter(|url| !url.is_empty()) {
            Some(url) => base_url("The sandbox's envdUrl", url)?.into(),
            None => self.config.envd_url(host_label(id)?),
        };
        let version = info.envd_version.as_deref().and_then(Version::parse);
        let is_first = version.is_some_and(|version| version < Version::ALIBABA_GENERATION_2);
        let http = Arc::new(self.http.speaking(if is_first { Dialect::Generation1 } else { Dialect::Generation2 }));
        let token = EnvdToken { token: info.envd_access_token.clone(), sandbox_id: Some(id.clone()) };
        Ok(Reach {
            links: FileLinks::Plain { envd_url: url.clone() },
            envd: Envd {
                http,
                target: Target { url, token: Arc::new(token.headers(Some("user"))?) },
                behaviour: Behaviour::Corrected,
                server: Server { sandbox_id: Some(id.clone()), version, has_default_user: false },
            },
            address: Address::new(id.clone(), self.config.domain.clone(), secure, token.token),
        })
    }
}
