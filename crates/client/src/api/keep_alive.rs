//! Renews a sandbox's lifetime for as long as anything uses it.

use std::{
    sync::{Arc, Weak},
    time::{Duration, SystemTime},
};

use tokio::{sync::watch, task::AbortHandle, time::sleep};

use crate::{
    Kind,
    model::{Lifetime, SandboxStatus},
    protocol::{Envd, SandboxProtocol},
};

pub struct KeepAlive {
    lifetime: watch::Sender<Lifetime>,
    task: AbortHandle,
}

impl KeepAlive {
    /// `in_use` lives as long as the sandbox, one of its modules, or a call through them.
    pub fn start(lifecycle: Arc<dyn SandboxProtocol>, id: String, lifetime: Lifetime, in_use: Weak<Envd>) -> Self {
        let (lifetime, current) = watch::channel(lifetime);
        Self { lifetime, task: tokio::spawn(renew(lifecycle, id, current, in_use)).abort_handle() }
    }

    pub fn change(&self, lifetime: Lifetime) {
        self.lifetime.send_replace(lifetime);
    }

    pub fn stop(&self) {
        self.task.abort();
    }
}

async fn renew(
    lifecycle: Arc<dyn SandboxProtocol>,
    id: String,
    mut current: watch::Receiver<Lifetime>,
    in_use: Weak<Envd>,
) {
    while in_use.strong_count() > 0 {
        let lifetime = *current.borrow_and_update();
        let attempt = async {
            let info = lifecycle.get_info(&id).await?;
            // Setting a lifetime may shorten it, and someone else may have asked for a longer one.
            let ends_later =
                info.end_at.is_some_and(|end| SystemTime::from(end.0) > SystemTime::now() + lifetime.duration());
            if ends_later || info.status != SandboxStatus::Running {
                Ok(())
            } else {
                lifecycle.set_timeout(&id, lifetime).await
            }
        };
        match attempt.await {
            Err(error) if matches!(error.kind, Kind::SandboxNotFound) => return,
            Err(error) => log::warn!("Could not renew sandbox {id}: {error}"),
            Ok(()) => {}
        }
        // Two renewals in a row may fail before it matters.
        let pause: Duration = lifetime.duration() / 3;
        tokio::select! {
            () = sleep(pause) => {}
            Ok(()) = current.changed() => {}
        }
    }
}
