use abx_wire::{
    Code, Codec,
    filesystem::{watch_frame::Kind, *},
};
use serde_json::json;

use crate::harness::{Daemon, Stream, soon};

async fn expect(stream: &mut Stream, events: &[(EventType, &str)]) {
    for &(kind, name) in events {
        let Some(Kind::Filesystem(event)) = stream.next::<WatchFrame>().await.unwrap().kind else { panic!("no event") };
        assert_eq!((event.r#type(), &*event.name), (kind, name));
    }
}

#[tokio::test]
async fn a_recursive_watch_follows_new_and_moved_folders_and_sees_an_upload_as_a_write() {
    use EventType::*;
    for daemon in [Codec::Json, Codec::Proto].map(Daemon::new) {
        daemon.sh("mkdir -p w/old tree tree/in").await;
        let request = [json!({ "path": "w", "recursive": true })];
        let stream = &mut daemon.stream::<WatchRequest>("/filesystem.Filesystem/WatchDir", &[], &request).await;
        assert_eq!(stream.next::<WatchFrame>().await.unwrap().kind, Some(Kind::Start(Empty {})));
        daemon.upload("w/old/f", &[], "1").await;
        daemon.upload("w/old/f", &[], "2").await;
        expect(stream, &[(Create, "old/f"), (Write, "old/f"), (Write, "old/f")]).await;
        daemon.sh("mv tree w/old; mv w/old w/new").await;
        expect(stream, &[(Create, "old/tree"), (Rename, "old"), (Create, "new")]).await;
        daemon.sh("chmod 600 w/new/f; mkdir w/new/tree/in/x; rm w/new/f").await;
        expect(stream, &[(Chmod, "new/f"), (Create, "new/tree/in/x"), (Remove, "new/f")]).await;
    }
}

#[tokio::test]
async fn a_watcher_queues_events_until_it_is_removed() {
    let daemon = Daemon::new(Codec::Json);
    let create = async |path| {
        let request = json!({ "path": path, "includeEntry": true });
        daemon.call::<WatchRequest, Watcher>("/filesystem.Filesystem/CreateWatcher", request).await
    };
    assert_eq!(create("gone").await.unwrap_err().code, Code::NotFound);
    daemon.sh("mkdir d").await;
    let watcher = json!(create("~").await.unwrap());
    let take = async || {
        daemon.call::<Watcher, WatcherEvents>("/filesystem.Filesystem/GetWatcherEvents", watcher.clone()).await
    };
    daemon.sh("mkdir d/unseen seen").await;
    let events = soon(async {
        loop {
            if let events @ [_, ..] = &*take().await.unwrap().events {
                break events.to_vec();
            }
        }
    });
    let entry = daemon.on_path("Stat", "seen").await.ok();
    assert_eq!(events.await, [Event { name: "seen".into(), r#type: EventType::Create.into(), entry }]);
    assert_eq!(take().await.unwrap().events, []);
    daemon.call::<Watcher, Empty>("/filesystem.Filesystem/RemoveWatcher", watcher.clone()).await.unwrap();
    assert_eq!(take().await.unwrap_err().code, Code::NotFound);
}
