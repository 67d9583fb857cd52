//! Keeps web pages out, and sends every other request to the platform API or to the gateway.

use std::sync::Arc;

use http::{HeaderMap, Method, StatusCode, uri::Authority};

use crate::{
    failure::{Failure, Result},
    fleet::Fleet,
    gateway::{self, Route},
    message::{self, Request, Response},
    platform,
};

pub async fn answer(fleet: Arc<Fleet>, mut request: Request) -> Response {
    let outcome = match route(&request) {
        Ok(Some(route)) => return gateway::answer(fleet, route, request).await,
        Ok(None) => platform::answer(fleet, &mut request).await,
        Err(failure) => Err(failure),
    };
    message::dismiss(request, outcome.unwrap_or_else(|failure| failure.response()))
}

/// `None` for the platform API.
fn route(request: &Request) -> Result<Option<Route>> {
    let forbidden = |message| Failure::new(StatusCode::FORBIDDEN, message);
    if request.method() == Method::CONNECT {
        return Err(Failure::unsupported("CONNECT: it is not a proxy"));
    }
    let authority = message::header(request.headers(), "host").and_then(|host| host.parse::<Authority>().ok());
    let host = authority.map(|authority| authority.host().to_ascii_lowercase()).unwrap_or_default();
    let route = match &*host {
        "127.0.0.1" | "localhost" | "[::1]" => Route::from_request(request)?,
        // Any other name may be a web page's own, which its DNS has turned towards this machine.
        _ => Some(Route::from_host(&host).ok_or_else(|| forbidden("the Host must be 127.0.0.1 or localhost"))?),
    };
    if from_web_page(request.headers()) && !route.as_ref().is_some_and(Route::is_preview) {
        return Err(forbidden("abx-native serve does not answer web pages"));
    }
    Ok(route)
}

/// A browser sends no `Origin` for an image or a link, but says `none` only of what the user opened.
fn from_web_page(headers: &HeaderMap) -> bool {
    headers.contains_key("origin") || headers.get("sec-fetch-site").is_some_and(|site| site != "none")
}
