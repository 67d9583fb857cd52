//! The executable on its own. What a sandbox keeps out is tested through the Node API, in `__test__/local`.

use std::process::Command;

const EXECUTABLE: &str = env!("CARGO_BIN_EXE_abx-native-daemon");

#[test]
fn anything_else_is_a_usage_error() {
    let output = Command::new(EXECUTABLE).arg("frobnicate").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("The command is abx-native"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_sandbox_answers_until_it_is_killed_however_long_the_state_path() {
    use std::io::{Read, Write};
    use std::os::unix::net::UnixStream;

    use abx_confine::{Error, Network, Spec, Store};

    let folder = tempfile::tempdir().unwrap();
    let state = folder.path().join("a long name ".repeat(15));
    let store =
        Store::open(&[("ABX_STATE_DIR".into(), state.display().to_string())].into(), EXECUTABLE.into()).unwrap();
    let spec = Spec {
        template: "base".into(),
        lifetime: std::time::Duration::from_secs(30),
        env: Default::default(),
        metadata: Default::default(),
        mounts: Vec::new(),
        network: Network::None,
        memory_mib: None,
        cpus: None,
    };
    let id = store.create(spec).unwrap().id;

    let socket = store.socket(&id).unwrap();
    let mut daemon = UnixStream::connect(&socket).unwrap();
    daemon.write_all(b"GET /health HTTP/1.1\r\nHost: sandbox\r\n\r\n").unwrap();
    let mut status = [0; 12];
    daemon.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 204");

    store.kill(&id).unwrap();
    assert!(UnixStream::connect(&socket).is_err());
    assert!(matches!(store.get(&id), Err(Error::NotFound(_))));
    assert!(matches!(store.kill("../snapshots"), Err(Error::NotFound(_))));
}
