use std::sync::Arc;

use http::Method;
use serde_json::Value;

use super::items;
use crate::{
    Result,
    http::{Http, PlatformCall, refuse_web_page, segment},
};

/// The platform's templates, as its own JSON.
#[derive(Clone)]
pub struct Templates(pub Arc<dyn Http>);

impl Templates {
    pub async fn list(&self) -> Result<Vec<Value>> {
        let reply = self.0.platform_request(PlatformCall::new(Method::GET, "/templates")).await?;
        items("/templates", reply.json()?, &["data", "templates"])
    }

    pub async fn get(&self, id: &str) -> Result<Value> {
        self.0.platform_request(call(Method::GET, id)?).await?.json()
    }

    pub async fn delete(&self, id: &str) -> Result<()> {
        match self.0.platform_request(call(Method::DELETE, id)?).await {
            Err(error) if error.status() == Some(404) => log::warn!("Template {id} not found (already deleted?)"),
            other => other.and_then(|reply| refuse_web_page("the Platform API", &reply.headers, &reply.body))?,
        }
        Ok(())
    }
}

fn call(method: Method, id: &str) -> Result<PlatformCall> {
    Ok(PlatformCall::new(method, format!("/templates/{}", segment("The template id", id)?)))
}
