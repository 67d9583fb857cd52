//! Delivers a watch's events: as a stream, or to a queue that the client polls.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    rc::Rc,
};

use abx_wire::{
    Code, Status,
    filesystem::{watch_frame::Kind, *},
};
use tokio::{
    io::Interest,
    sync::Notify,
    task::{AbortHandle, spawn_local},
    time::Instant,
};

use super::watch::{Watch, broken, overflowed};
use crate::{
    Settings,
    feed::Feed,
    limits::{CHUNK_BYTES, MAX_WATCHER_EVENTS},
    runtime::{blocking, register},
};

type Queue = Rc<RefCell<Result<Vec<Event>, Status>>>;

#[derive(Default)]
pub struct Watchers {
    created: Cell<u64>,
    open: RefCell<HashMap<String, (Queue, AbortHandle)>>,
}

impl Watchers {
    pub(super) async fn create(&self, settings: &'static Settings, request: WatchRequest) -> Result<Watcher, Status> {
        let watch = blocking(|| Watch::open(settings, request)).await?;
        let queue: Queue = Rc::new(RefCell::new(Ok(Vec::new())));
        let task = spawn_local(fill(watch, queue.clone()));
        self.created.update(|count| count + 1);
        let watcher_id = format!("w{}", self.created.get());
        self.open.borrow_mut().insert(watcher_id.clone(), (queue, task.abort_handle()));
        Ok(Watcher { watcher_id })
    }

    pub(super) fn take_events(&self, watcher: Watcher) -> Result<WatcherEvents, Status> {
        let open = self.open.borrow();
        let (queue, _) = open.get(&watcher.watcher_id).ok_or_else(|| not_found(&watcher))?;
        let events = queue.borrow_mut().as_mut().map(std::mem::take).map_err(|status| status.clone())?;
        Ok(WatcherEvents { events })
    }

    pub(super) fn remove(&self, watcher: Watcher) -> Result<Empty, Status> {
        let (_, task) = self.open.borrow_mut().remove(&watcher.watcher_id).ok_or_else(|| not_found(&watcher))?;
        task.abort();
        Ok(Empty {})
    }
}

pub async fn stream(
    settings: &'static Settings,
    request: WatchRequest,
    feed: &Rc<Feed>,
    deadline: Option<Instant>,
) -> Result<(), Status> {
    let watch = blocking(|| Watch::open(settings, request)).await?;
    let (feed, progress) = (feed.clone(), Rc::new(Notify::new()));
    feed.expire_at(deadline);
    feed.report_to(progress.clone());
    feed.send(&WatchFrame { kind: Some(Kind::Start(Empty {})) });
    spawn_local(async move {
        // The client's progress is awaited in one place, since only one waiter is told of it.
        let room = Notify::new();
        let gone = async {
            while !feed.is_closed() {
                progress.notified().await;
                room.notify_one();
            }
        };
        let relay = follow(watch, async |events| {
            events.into_iter().for_each(|event| feed.send(&WatchFrame { kind: Some(Kind::Filesystem(event)) }));
            while feed.backlog() >= CHUNK_BYTES {
                room.notified().await;
            }
            Ok(())
        });
        tokio::select! {
            () = gone => {}
            outcome = relay => feed.finish(outcome.err()),
        }
    });
    Ok(())
}

async fn fill(watch: Watch, queue: Queue) {
    let outcome = follow(watch, async |events| match &mut *queue.borrow_mut() {
        Ok(queued) if queued.len() + events.len() <= MAX_WATCHER_EVENTS => {
            queued.extend(events);
            Ok(())
        }
        _ => Err(overflowed()),
    });
    *queue.borrow_mut() = outcome.await.map(|()| Vec::new());
}

/// Goes on until something fails.
async fn follow(mut watch: Watch, deliver: impl AsyncFn(Vec<Event>) -> Result<(), Status>) -> Result<(), Status> {
    let inotify = watch.inotify.try_clone().and_then(|fd| register(fd, Interest::READABLE)).map_err(broken)?;
    loop {
        let mut ready = inotify.readable().await.map_err(broken)?;
        let events;
        (events, watch) = blocking(move || Ok((watch.read()?, watch))).await?;
        match events {
            Some(events) => deliver(events).await?,
            None => ready.clear_ready(),
        }
    }
}

fn not_found(watcher: &Watcher) -> Status {
    Status::new(Code::NotFound, format!("watcher with id {} not found", watcher.watcher_id))
}
