//! A daemon's socket, standing in for a gateway: when it fails, the state folder says why.

use std::sync::Arc;

use abx_confine::Store;
use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt};

use super::ask;
use crate::{
    Error, Kind, Result,
    config::TransportConfig,
    transport::{Body, Network, Request, Response, Transport},
};

pub struct Socket {
    network: Network,
    sandbox: Arc<Whereabouts>,
}

struct Whereabouts {
    store: Store,
    id: String,
}

impl Socket {
    pub fn of(id: &str, store: &Store, config: &TransportConfig) -> Result<Self> {
        let network = Network::unix(config, Arc::new(store.socket(id)?));
        Ok(Self { network, sandbox: Arc::new(Whereabouts { store: store.clone(), id: id.into() }) })
    }
}

impl Whereabouts {
    async fn explain<T>(self: Arc<Self>, error: Error) -> Result<T> {
        if error.fault().is_none() {
            return Err(error);
        }
        Err(match ask(&self.store, &self.id, Store::get).await {
            Err(gone) if matches!(gone.kind, Kind::SandboxNotFound) => gone,
            Ok(record) if record.paused => {
                Kind::Execution.error(format!("Sandbox '{}' is paused.", self.id)).suggest("Call resume() first.")
            }
            _ => error,
        })
    }
}

#[async_trait]
impl Transport for Socket {
    async fn send(&self, request: Request) -> Result<Response> {
        let sandbox = self.sandbox.clone();
        match self.network.send(request).await {
            Ok(Response { status, headers, body: Body::Stream { chunks, length } }) => {
                let chunks = chunks.or_else(move |error| sandbox.clone().explain(error)).boxed();
                Ok(Response { status, headers, body: Body::Stream { chunks, length } })
            }
            Ok(whole) => Ok(whole),
            Err(error) => sandbox.explain(error).await,
        }
    }

    fn close(&self) {
        self.network.close();
    }
}
