//! Connections to the sandbox's servers, kept between requests that come close together.

use std::{cell::RefCell, time::Duration};

use bytes::Bytes;
use http_body_util::{Either, Empty};
use hyper::{body::Incoming, client::conn::http1::SendRequest};
use tokio::task::spawn_local;

type Connection = SendRequest<Either<Incoming, Empty<Bytes>>>;

/// Short, since a server that takes one client at a time serves nobody else meanwhile.
const KEPT_FOR: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Idle(RefCell<Vec<Kept>>);

struct Kept {
    port: u16,
    until: tokio::time::Instant,
    connection: Connection,
}

impl Idle {
    pub fn take(&self, port: u16) -> Option<Connection> {
        let mut kept = self.0.borrow_mut();
        let latest = kept.iter().rposition(|kept| kept.port == port && kept.connection.is_ready())?;
        Some(kept.remove(latest).connection)
    }

    /// From when its reply has been read, unless that closes it.
    pub fn keep(&'static self, port: u16, mut connection: Connection) {
        spawn_local(async move {
            if connection.ready().await.is_ok() {
                let until = tokio::time::Instant::now() + KEPT_FOR;
                self.0.borrow_mut().push(Kept { port, until, connection });
                tokio::time::sleep_until(until).await;
                self.0.borrow_mut().retain(|kept| kept.until > until);
            }
        });
    }
}
