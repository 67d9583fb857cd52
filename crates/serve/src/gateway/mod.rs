//! The way to envd, and to a sandbox's other ports. The daemon checks no token, so every check is here.

mod forward;
mod route;
mod signature;

use std::sync::Arc;

use abx_confine::Network;
use abx_wire::ENVD_PORT;
use http::{
    HeaderValue, StatusCode,
    header::{CONTENT_SECURITY_POLICY, X_CONTENT_TYPE_OPTIONS},
};
use hyper::body::Body;
use serde_json::json;

pub use self::{
    forward::dial,
    route::{Route, domain},
};
use crate::{
    failure::{Failure, Result},
    fleet::Fleet,
    message::{self, Request, Response},
    sandbox::{DEFAULT_TIMEOUT, Sandbox},
    secrets::KEY_HEADER,
};

const ACCESS_HEADER: &str = "x-access-token";
const TRAFFIC_HEADER: &str = "e2b-traffic-access-token";
/// A body that a client can send whole without waiting for us to read.
const SMALL_BODY_BYTES: u64 = 16 << 10;

struct Admitted {
    sandbox: Arc<Sandbox>,
    /// False for a health check with no token, which wakes nothing.
    proven: bool,
}

pub async fn answer(fleet: Arc<Fleet>, route: Route, mut request: Request) -> Response {
    let Admitted { sandbox, proven } = match admit(&fleet, &route, &request) {
        Ok(admitted) => admitted,
        Err(failure) if failure.is_not_found() => {
            return message::dismiss(request, not_found(&route.id.unwrap_or_default()));
        }
        Err(failure) => return message::dismiss(request, failure.response()),
    };
    match is_awake(&fleet, &sandbox, proven, &request).await {
        Ok(true) => {}
        Err(failure) if !failure.is_not_found() => return message::dismiss(request, failure.response()),
        _ => return message::dismiss(request, not_found(&sandbox.id)),
    }
    let daemon = match dial(&sandbox.socket).await {
        Ok(daemon) => daemon,
        Err(error) => return message::dismiss(request, unreached(fleet, sandbox, error.to_string()).await),
    };
    readdress(&mut request, &fleet, &sandbox, route.port);
    match forward::relay(daemon, request).await {
        Ok(response) if route.port == ENVD_PORT => inert(response),
        Ok(response) => response,
        Err(error) => unreached(fleet, sandbox, error.to_string()).await,
    }
}

fn admit(fleet: &Fleet, route: &Route, request: &Request) -> Result<Admitted> {
    let header = |name| message::header(request.headers(), name);
    let proven = |sandbox| Admitted { sandbox, proven: true };
    let Some(id) = &route.id else { return signature::signer(request, fleet.all()).map(proven) };
    let sandbox = fleet.find(id)?;
    let Sandbox { tokens, terms, .. } = &*sandbox;
    let has_access = tokens.access.is(header(ACCESS_HEADER));
    if route.port == ENVD_PORT {
        return match (request.uri().path(), header(ACCESS_HEADER)) {
            _ if has_access => Ok(proven(sandbox)),
            ("/health", _) => Ok(Admitted { sandbox, proven: false }),
            ("/files", None) => signature::signer(request, vec![sandbox]).map(proven),
            _ => Err(Failure::unauthorized("unauthorized access, please provide a valid access token")),
        };
    }
    let allowed = has_access
        || tokens.traffic.is(header(TRAFFIC_HEADER))
        || (terms.public_traffic && tokens.label.is(route.label.as_deref()));
    if !allowed {
        let remedy = format!("this port needs the sandbox's trafficAccessToken in the header {TRAFFIC_HEADER}");
        return Err(Failure::new(StatusCode::FORBIDDEN, remedy));
    }
    // On the host's network that port is this server, and the request would go round for ever.
    if route.port == fleet.port && terms.grants.network == Network::Host {
        return Err(Failure::invalid("that port is abx-native serve's own"));
    }
    Ok(proven(sandbox))
}

/// Wakes a sandbox that asked for that. Otherwise a pause shows when the daemon hangs up, which is soon enough unless
/// the client is then still sending, and would lose the reply.
async fn is_awake(fleet: &Arc<Fleet>, sandbox: &Arc<Sandbox>, proven: bool, request: &Request) -> Result<bool> {
    let (fleet, sandbox) = (fleet.clone(), sandbox.clone());
    if proven && sandbox.terms.auto_resume {
        fleet.call(move |_| sandbox.resume(sandbox.terms.timeout.max(DEFAULT_TIMEOUT)).map(|_| true)).await
    } else if request.body().size_hint().upper().is_none_or(|length| length > SMALL_BODY_BYTES) {
        fleet.call(move |_| Ok(!sandbox.record()?.paused)).await
    } else {
        Ok(true)
    }
}

/// The daemon goes by the routing headers, so they must say what was checked. Our secrets stay outside.
fn readdress(request: &mut Request, fleet: &Fleet, sandbox: &Sandbox, port: u16) {
    let headers = request.headers_mut();
    headers.insert(route::PORT_HEADER, port.into());
    headers.insert(route::ID_HEADER, sandbox.id.parse().expect("an id is letters and digits"));
    headers.remove(TRAFFIC_HEADER);
    // The user's own server may have a use for headers of these names.
    for (name, secret) in [(ACCESS_HEADER, &sandbox.tokens.access), (KEY_HEADER, &fleet.key)] {
        if secret.is(message::header(headers, name)) {
            headers.remove(name);
        }
    }
}

/// A sandbox's file, opened in a browser by its signed URL, must not run as a page of this server.
fn inert(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

/// E2B's gateway says the same of a paused sandbox as of a dead one.
async fn unreached(fleet: Arc<Fleet>, sandbox: Arc<Sandbox>, cause: String) -> Response {
    let id = sandbox.id.clone();
    match fleet.call(move |_| sandbox.record()).await {
        Ok(record) if !record.paused => bad_gateway(&id, &format!("The sandbox gave no reply: {cause}")),
        Err(failure) if !failure.is_not_found() => failure.response(),
        _ => not_found(&id),
    }
}

fn not_found(id: &str) -> Response {
    bad_gateway(id, "The sandbox was not found")
}

fn bad_gateway(id: &str, message: &str) -> Response {
    message::json(StatusCode::BAD_GATEWAY, &json!({ "sandboxId": id, "message": message, "code": 502 }))
}
