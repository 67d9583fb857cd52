//! Signed URLs. They name no sandbox, so the signature is tried against each one's token.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use http::Method;
use sha2::{Digest, Sha256};

use crate::{
    failure::{Failure, Result},
    message::{Query, Request},
    sandbox::Sandbox,
    secrets,
};

pub fn signer(request: &Request, candidates: Vec<Arc<Sandbox>>) -> Result<Arc<Sandbox>> {
    let query = Query::of(request.uri());
    let offered = query.get("signature").ok_or_else(|| Failure::unauthorized("missing signature query parameter"))?;
    let invalid = || Failure::unauthorized("invalid signature");
    let operation = match *request.method() {
        Method::GET | Method::HEAD => "read",
        Method::POST => "write",
        _ => return Err(invalid()),
    };
    let [path, user] = ["path", "username"].map(|name| query.get(name).unwrap_or_default());
    let expiry = query.parse::<i64>("signature_expiration")?;
    let suffix = expiry.map(|expiry| format!(":{expiry}")).unwrap_or_default();
    let signed = |sandbox: &Arc<Sandbox>| {
        let digest = Sha256::digest(format!("{path}:{operation}:{user}:{}{suffix}", sandbox.tokens.access.reveal()));
        secrets::same(offered, &format!("v1_{}", BASE64_STANDARD_NO_PAD.encode(digest)))
    };
    let sandbox = candidates.into_iter().find(signed).ok_or_else(invalid)?;
    if expiry.is_some_and(|expiry| expiry < jiff::Timestamp::now().as_second()) {
        return Err(Failure::unauthorized("signature is already expired"));
    }
    Ok(sandbox)
}
