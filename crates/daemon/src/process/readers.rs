//! The streams attached to one process, and the pace that they set.

use std::{cell::RefCell, rc::Rc};

use abx_wire::{Code, Status, process::EventFrame};
use tokio::{sync::Notify, time::Instant};

use crate::{
    feed::Feed,
    limits::{CHUNK_BYTES, MAX_LAG_BYTES, MAX_STALL},
};

#[derive(Default)]
pub struct Readers {
    feeds: RefCell<Vec<Rc<Feed>>>,
    changed: Rc<Notify>,
}

impl Readers {
    pub fn add(&self, feed: Rc<Feed>) {
        feed.report_to(self.changed.clone());
        self.feeds.borrow_mut().retain(|feed| !feed.is_closed());
        self.feeds.borrow_mut().push(feed);
        self.changed.notify_one();
    }

    pub fn send(&self, event: &EventFrame) {
        self.feeds.borrow().iter().for_each(|feed| feed.send(event));
    }

    pub fn finish(&self) {
        self.feeds.take().iter().for_each(|feed| feed.finish(None));
    }

    /// Waits until more output is wanted: at once with no reader, else when the fastest is ready for it and none
    /// is far behind. One that is far behind and has stopped reading is cut off.
    pub async fn room(&self) {
        loop {
            self.feeds.borrow_mut().retain(|feed| !feed.is_closed());
            let Some(fastest) = self.feeds.borrow().iter().map(|feed| feed.backlog()).min() else { return };
            if fastest >= CHUNK_BYTES {
                self.changed.notified().await;
                continue;
            }
            let Some(laggard) = self.laggard() else { return };
            let patience = laggard.last_read() + MAX_STALL;
            if patience <= Instant::now() {
                let message = "this reader stopped reading while another went on, so it has missed output";
                laggard.cut_off(Status::new(Code::ResourceExhausted, message));
            } else {
                let _ = tokio::time::timeout_at(patience, self.changed.notified()).await;
            }
        }
    }

    fn laggard(&self) -> Option<Rc<Feed>> {
        self.feeds.borrow().iter().find(|feed| feed.backlog() >= MAX_LAG_BYTES).cloned()
    }
}
