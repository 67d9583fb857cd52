//! Handles on the layers below `Sandbox`, for `abx-native/protocol` and for modules built by hand.

mod auth;
mod config;
mod helpers;
mod http;
mod link;
mod platform;

pub use auth::AuthArg;
pub use http::{Http, reply_to_js};
pub use link::Link;
pub use platform::Lifecycle;

fn behaviour(called_directly: bool) -> abx_client::protocol::Behaviour {
    use abx_client::protocol::Behaviour::{Contract, Corrected};
    if called_directly { Contract } else { Corrected }
}
