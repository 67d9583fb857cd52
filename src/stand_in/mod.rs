//! JS objects in the place of the client's traits. These convert values and decide nothing.

mod http;
mod protocols;
mod transport;

use abx_client::{Kind, auth::Auth, limits::MAX_BUFFERED_BYTES, transport::Body};
use async_trait::async_trait;
pub use http::{JsHttp, JsResponse};
pub use protocols::JsProtocol;
pub use transport::Seam;

use crate::{
    bridge::Callback,
    convert::{Arg, Headers, Js},
};

pub struct JsAuth {
    pub get_headers: Callback,
    pub is_ak_sk: bool,
}

#[async_trait]
impl Auth for JsAuth {
    async fn headers(&self) -> abx_client::Result<::http::HeaderMap> {
        let mut headers = self.get_headers.call::<Headers>("What getHeaders() returns", Vec::new()).await?.0;
        // Any but the gateway's routing headers may be the credential.
        headers.iter_mut().for_each(|(name, value)| value.set_sensitive(!name.as_str().starts_with("e2b-sandbox-")));
        Ok(headers)
    }

    fn is_ak_sk(&self) -> bool {
        self.is_ak_sk
    }
}

/// Calls a stand-in's method, through the JS function that holds the object.
fn invoke<T: Arg + Send + 'static>(
    object: &Callback,
    method: &'static str,
    args: impl IntoIterator<Item = Js>,
) -> impl Future<Output = abx_client::Result<T>> + Send + 'static {
    object.call("What the stand-in returns", [Js::of(method)].into_iter().chain(args).collect())
}

/// A stand-in takes a body as one Buffer.
async fn whole(body: Body) -> abx_client::Result<bytes::Bytes> {
    let too_large =
        || Kind::FileOperation.error(format!("A stand-in takes at most {} MiB at once.", MAX_BUFFERED_BYTES >> 20));
    body.collect(MAX_BUFFERED_BYTES).await?.ok_or_else(too_large)
}
