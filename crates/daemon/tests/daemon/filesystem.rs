use abx_wire::{Code, Codec, Status, filesystem::*};
use serde_json::json;

use crate::harness::Daemon;

impl Daemon {
    pub async fn on_path(&self, rpc: &str, path: &str) -> Result<Entry, Status> {
        let reply = self
            .call::<PathRequest, EntryResponse>(&format!("/filesystem.Filesystem/{rpc}"), json!({ "path": path }))
            .await;
        reply.map(|reply| reply.entry.unwrap_or_default())
    }

    async fn list(&self, path: &str, depth: u32) -> Result<Vec<String>, Status> {
        let reply = self.call::<ListDirRequest, ListDirResponse>(
            "/filesystem.Filesystem/ListDir",
            json!({ "path": path, "depth": depth }),
        );
        Ok(reply.await?.entries.iter().map(|entry| entry.path.replace(self.home.to_str().unwrap(), "~")).collect())
    }

    async fn rename(&self, source: &str, destination: &str) -> Result<EntryResponse, Status> {
        self.call::<MoveRequest, _>(
            "/filesystem.Filesystem/Move",
            json!({ "source": source, "destination": destination }),
        )
        .await
    }
}

#[tokio::test]
async fn entries_describe_files_links_and_special_files() {
    for daemon in [Codec::Json, Codec::Proto].map(Daemon::new) {
        daemon.sh("printf abc > f; chmod 640 f; touch -d @5 f; ln -s f link; ln -s gone dangling; mkfifo -m600 fifo; mkdir -m1777 d").await;
        for (path, kind, mode, permissions) in [
            ("f", FileType::File, 0o640, "-rw-r-----"),
            ("link", FileType::File, 0o640, "Lrwxrwxrwx"),
            ("dangling", FileType::Unspecified, 0, "Lrwxrwxrwx"),
            ("fifo", FileType::Unspecified, 0o600, "prw-------"),
            ("d", FileType::Directory, 0o777, "dtrwxrwxrwx"),
        ] {
            let entry = daemon.on_path("Stat", path).await.unwrap();
            assert_eq!(
                (&*entry.name, entry.r#type(), entry.mode, &*entry.permissions, &*entry.owner),
                (path, kind, mode, permissions, "user")
            );
        }
        let file = daemon.on_path("Stat", "~/d/../f").await.unwrap();
        assert_eq!((file.size, file.modified_time.unwrap().seconds), (3, 5));
        assert_eq!(daemon.on_path("Stat", "link").await.unwrap().symlink_target, Some(file.path));
    }
}

#[tokio::test]
async fn folders_are_made_listed_moved_and_removed() {
    let daemon = Daemon::new(Codec::Proto);
    daemon.on_path("MakeDir", "top/a/deep/deeper").await.unwrap();
    daemon.sh("touch top/a.txt; ln -s a top/link; ln -s top via").await;
    assert_eq!(daemon.list("top", 0).await.unwrap(), ["~/top/a", "~/top/a.txt", "~/top/link"]);
    assert_eq!(daemon.list("via", 2).await.unwrap(), ["~/via/a", "~/via/a/deep", "~/via/a.txt", "~/via/link"]);
    daemon.rename("top/a.txt", "new/b.txt").await.unwrap();
    assert_eq!(daemon.rename("top/a.txt", "never/made").await.unwrap_err().code, Code::NotFound);
    for path in ["via", "top/a", "missing/too"] {
        daemon.on_path("Remove", path).await.unwrap();
    }
    assert_eq!(daemon.list("", 9).await.unwrap(), ["~/new", "~/new/b.txt", "~/top", "~/top/link"]);
}

#[tokio::test]
async fn each_failure_has_its_code() {
    let daemon = Daemon::new(Codec::Json);
    daemon.sh("touch f; ln -s loop loop; mkdir -m0 closed").await;
    for (rpc, path, code) in [
        ("Stat", "f/x", Code::NotFound),
        ("Stat", &format!("{}/f/", daemon.home.display()), Code::NotFound),
        ("Stat", "closed/x", Code::PermissionDenied),
        ("Stat", "~other", Code::InvalidArgument),
        ("Stat", "a\0b", Code::InvalidArgument),
        ("MakeDir", "closed", Code::AlreadyExists),
        ("MakeDir", "f", Code::InvalidArgument),
        ("MakeDir", "closed/x/y", Code::PermissionDenied),
        ("ListDir", "f", Code::InvalidArgument),
        ("ListDir", "f/x", Code::NotFound),
        ("ListDir", "loop", Code::FailedPrecondition),
        ("ListDir", "closed", Code::PermissionDenied),
        ("Remove", "", Code::InvalidArgument),
    ] {
        assert_eq!(daemon.on_path(rpc, path).await.unwrap_err().code, code, "{rpc} {path}");
    }
    daemon.sh("rmdir closed").await;
}

#[tokio::test]
async fn a_move_crosses_mounts_whole_or_not_at_all() {
    let daemon = Daemon::with_small_disk();
    daemon.sh("mkdir -p t/empty; echo hi > t/f; chmod 750 t/f; ln -s f t/link; mkdir big; head -c 2000000 /dev/zero > big/f").await;
    let survey = "find . -printf '%p %y %m %l %T@\n' | sort; cat link";
    let before = daemon.sh(&format!("cd t; {survey}")).await;
    daemon.rename("t", "small/t").await.unwrap();
    assert_eq!(daemon.sh(&format!("cd small/t; {survey}")).await, before);
    assert_eq!(daemon.rename("big", "small/big").await.unwrap_err().code, Code::ResourceExhausted);
    assert_eq!(daemon.sh("ls -A . big small").await, ".:\nbig\nsmall\n\nbig:\nf\n\nsmall:\nt\n");

    // Only tmpfs takes a time that a timestamp cannot say.
    daemon.sh("touch -d @999999999999 small/late").await;
    assert_eq!(daemon.on_path("Stat", "small/late").await.unwrap().modified_time.unwrap().seconds, 253_402_300_799);
    assert_eq!(daemon.fetch("GET", "/files?path=small/late", &[], "").await.0, 200);
}

#[tokio::test]
async fn no_call_reaches_the_daemons_own_entries_or_follows_a_link_in_proc() {
    let daemon = Daemon::new(Codec::Json);
    let (home, pid) = (daemon.home.display(), daemon.child.id());
    daemon.sh("echo decoy > f; ln -s /proc/self/maps sly; ln -s /proc/self/root door").await;
    let through_root = format!("door{home}/f");
    for path in [
        "/proc/self/mem",
        "/proc/self/exe",
        "/proc/thread-self/maps",
        &format!("/proc/{pid}/maps"),
        "sly",
        &through_root,
    ] {
        let target = format!("/files?path={path}");
        assert_eq!(daemon.fetch("GET", &target, &[], "").await.0, 403, "{path}");
        assert_eq!(daemon.upload(path, &[], "x").await.0, 403, "{path}");
    }
    for (rpc, path) in [
        ("ListDir", "/proc/self/fd"),
        ("ListDir", "door"),
        ("Stat", &through_root),
        ("MakeDir", &through_root),
        ("Remove", &through_root),
    ] {
        assert_eq!(daemon.on_path(rpc, path).await.unwrap_err().code, Code::PermissionDenied, "{rpc} {path}");
    }
    assert_eq!(daemon.rename(&through_root, "g").await.unwrap_err().code, Code::PermissionDenied);
    assert_eq!(daemon.sh("cat f").await, "decoy\n");
    assert!(daemon.fetch("GET", "/files?path=/proc/mounts", &[], "").await.1.contains(" /proc proc "));
}
