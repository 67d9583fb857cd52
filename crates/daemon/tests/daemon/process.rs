use abx_wire::{
    Code, Codec, Status,
    process::{event::Kind, *},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::harness::{Daemon, Stream, sh};

impl Daemon {
    async fn input(&self, pid: u32, kind: &str, text: &str) -> Result<Empty, Status> {
        let request = json!({ "process": { "pid": pid }, "input": { kind: BASE64_STANDARD.encode(text) } });
        self.call::<SendInputRequest, _>("/process.Process/SendInput", request).await
    }

    async fn close(&self, pid: u32) -> Result<Empty, Status> {
        self.call::<SelectRequest, _>("/process.Process/CloseStdin", json!({ "process": { "pid": pid } })).await
    }

    async fn signal(&self, pid: u32, signal: i32) -> Result<Empty, Status> {
        self.call::<SendSignalRequest, _>(
            "/process.Process/SendSignal",
            json!({ "process": { "pid": pid }, "signal": signal }),
        )
        .await
    }

    async fn attach(&self, selector: Value) -> Stream {
        self.stream::<SelectRequest>("/process.Process/Connect", &[], &[json!({ "process": selector })]).await
    }

    async fn spawn(&self, script: &str) -> (u32, Stream) {
        let mut stream = self.start(&[], json!({ "process": sh(script) })).await;
        (stream.pid().await, stream)
    }

    /// Returns once the process is gone, and reaped.
    async fn outlive(&self, pid: &str) {
        self.sh(&format!("timeout 20 tail -s 0.01 --pid {} -f /dev/null", pid.trim())).await;
    }
}

#[tokio::test]
async fn a_command_gets_its_folder_and_variables_and_reports_its_exit() {
    for daemon in [Codec::Json, Codec::Proto].map(Daemon::new) {
        daemon.sh("mkdir in").await;
        let config = json!({ "cmd": "sh", "args": ["-c", "pwd; echo $A $USER >&2; exit 3"], "envs": { "A": "é" }, "cwd": "~/in" });
        let outcome = daemon.start(&[], json!({ "process": config })).await.outcome().await;
        assert_eq!((outcome.stdout, outcome.stderr), (format!("{}/in\n", daemon.home.display()), "é user\n".into()));
        let status = "exit status 3".to_owned();
        assert_eq!(
            (outcome.end, outcome.error),
            (Ended { exit_code: 3, exited: true, error: Some(status.clone()), status }, None)
        );
    }
}

#[tokio::test]
async fn a_command_inherits_no_session_signal_state_or_descriptor() {
    let daemon = Daemon::new(Codec::Proto);
    let run = async |cmd: &str, args: &[&str]| {
        daemon.start(&[], json!({ "process": { "cmd": cmd, "args": args } })).await.outcome().await.stdout
    };
    assert_eq!(run("grep", &["-Ec", "^Sig(Blk|Ign):.0+$", "/proc/self/status"]).await, "2\n");
    assert_eq!(run("ls", &["/proc/self/fd"]).await, "0\n1\n2\n3\n", "3 is the listing itself");
    daemon.sh(r#"test "$(cut -d' ' -f5,6 /proc/$$/stat)" = "$$ $$""#).await;
}

#[tokio::test]
async fn programs_are_found_and_refused_as_a_shell_would() {
    let daemon = Daemon::new(Codec::Json);
    daemon.sh("mkdir bin; echo 'exit $1' > bin/bare; cp bin/bare plain; chmod +x bin/bare").await;
    for (cmd, code, complains) in [("bare", 7, false), ("ls", 127, true), ("./plain", 126, true), ("./bin", 126, true)]
    {
        let request = json!({ "process": { "cmd": cmd, "args": ["7"], "envs": { "PATH": "/nowhere:bin" } } });
        let outcome = daemon.start(&[], request).await.outcome().await;
        assert_eq!((outcome.end.exit_code, outcome.stderr.contains(cmd)), (code, complains), "{cmd}");
    }
    for config in
        [json!({ "cmd": "ls", "cwd": "gone" }), json!({ "cmd": "a\0b" }), json!({ "cmd": "ls", "envs": { "A=B": "" } })]
    {
        assert_eq!(
            daemon.start(&[], json!({ "process": config })).await.outcome().await.error.unwrap().code,
            Code::InvalidArgument
        );
    }
}

#[tokio::test]
async fn the_end_does_not_wait_for_a_background_child_which_may_still_write() {
    let daemon = Daemon::new(Codec::Proto);
    let script =
        "mkfifo go; (timeout 20 cat go; head -c 1000000 /dev/zero && touch survived) & echo $! > pid; seq 50000";
    assert_eq!(daemon.sh(script).await.lines().count(), 50_000);
    daemon.outlive(&daemon.sh("echo > go; cat pid").await).await;
    assert!(daemon.home.join("survived").exists());
}

#[tokio::test]
async fn signals_and_the_deadline_reach_children_in_other_groups_and_sessions() {
    let daemon = Daemon::new(Codec::Json);
    let script = "timeout 60 setsid -w sh -c 'echo $$; exec sleep 60'; exit";
    for (signal, status) in [(9, "signal: killed"), (15, "signal: terminated")] {
        let (pid, mut stream) = daemon.spawn(script).await;
        let child = stream.until("\n").await;
        assert_eq!(daemon.signal(pid, 0).await.unwrap_err().code, Code::Unimplemented);
        daemon.signal(pid, signal).await.unwrap();
        assert_eq!(
            stream.outcome().await.end,
            Ended { exit_code: -1, exited: false, status: status.into(), error: Some(status.into()) }
        );
        daemon.outlive(&child).await;
        assert_eq!(daemon.signal(pid, signal).await.unwrap_err().code, Code::NotFound);
    }
    let outcome =
        daemon.start(&[("connect-timeout-ms", "1000")], json!({ "process": sh(script) })).await.outcome().await;
    assert_eq!(outcome.error.unwrap().code, Code::DeadlineExceeded);
    daemon.outlive(&outcome.stdout).await;
}

#[tokio::test]
async fn a_process_outlives_its_stream_and_its_exit_is_kept() {
    let daemon = Daemon::new(Codec::Proto);
    let request = json!({ "process": sh("read line; head -c 20000000 /dev/zero; exit 4"), "tag": "job" });
    let mut stream = daemon.start(&[("keepalive-ping-interval", "1")], request).await;
    let pid = stream.pid().await;
    assert_eq!(stream.event().await, Ok(Kind::Keepalive(Empty {})));
    drop(stream);

    let select = [json!({ "process": { "tag": "job" } })];
    let brief =
        daemon.stream::<SelectRequest>("/process.Process/Connect", &[("connect-timeout-ms", "20")], &select).await;
    assert_eq!(brief.outcome().await.error.unwrap().code, Code::DeadlineExceeded);
    let list = daemon.call::<Empty, ListResponse>("/process.Process/List", json!({})).await.unwrap().processes;
    assert_eq!(list.iter().map(|listed| (listed.pid, listed.tag())).collect::<Vec<_>>(), [(pid, "job")]);

    daemon.input(pid, "stdin", "\n").await.unwrap();
    daemon.outlive(&pid.to_string()).await;
    assert_eq!(daemon.attach(json!({ "tag": "job" })).await.outcome().await.end.exit_code, 4);
    assert_eq!(daemon.attach(json!({ "tag": "other" })).await.outcome().await.error.unwrap().code, Code::NotFound);
}

#[tokio::test]
async fn streamed_input_keeps_its_order_and_does_not_deadlock_with_output() {
    for daemon in [Codec::Json, Codec::Proto].map(Daemon::new) {
        let (pid, stream) = daemon.spawn("cat").await;
        let pieces = ["a", "b", "c", "d", "e"].map(|letter| letter.repeat(1 << 20));
        let mut steps = vec![json!({ "start": { "process": { "pid": pid } } }), json!({ "keepalive": {} })];
        steps.extend(
            pieces.iter().map(|piece| json!({ "data": { "input": { "stdin": BASE64_STANDARD.encode(piece) } } })),
        );
        let send = async |steps| {
            daemon.stream::<StreamInputRequest>("/process.Process/StreamInput", &[], steps).await.next::<Empty>().await
        };
        let (outcome, ()) = tokio::join!(stream.outcome(), async {
            assert_eq!(send(&steps[2..]).await.unwrap_err().unwrap().code, Code::InvalidArgument);
            assert_eq!(daemon.input(pid, "pty", "x").await.unwrap_err().code, Code::Internal);
            send(&steps).await.unwrap();
            daemon.close(pid).await.unwrap();
        });
        assert!(outcome.stdout == pieces.concat());
    }
}

#[tokio::test]
async fn a_terminal_controls_its_session_resizes_and_knows_utf8() {
    let daemon = Daemon::new(Codec::Proto);
    let script = r#"stty size </dev/tty; read word; echo "<$word> $(stty size)"; exec cat"#;
    let mut stream =
        daemon.start(&[], json!({ "process": sh(script), "pty": { "size": { "cols": 80, "rows": 24 } } })).await;
    let pid = stream.pid().await;
    stream.until("24 80\r\n").await;
    let resize = json!({ "process": { "pid": pid }, "pty": { "size": { "cols": 100, "rows": 30 } } });
    daemon.call::<UpdateRequest, Empty>("/process.Process/Update", resize).await.unwrap();
    daemon.input(pid, "pty", "aé\x7fb\n").await.unwrap();
    stream.until("<ab> 30 100\r\n").await;
    assert_eq!(daemon.close(pid).await.unwrap_err().code, Code::Unknown);
    daemon.input(pid, "pty", "\x03").await.unwrap();
    assert_eq!(stream.outcome().await.end.status, "signal: interrupt");

    let outcome = daemon.start(&[], json!({ "process": sh("seq 50000"), "pty": {} })).await.outcome().await;
    assert_eq!(outcome.stdout.lines().count(), 50_000);
}

#[tokio::test]
async fn one_reader_sets_the_pace_but_of_two_the_stalled_one_is_cut_off() {
    let daemon = Daemon::new(Codec::Proto);
    let script =
        "read line; timeout 0.5 head -c 30000000 /dev/zero; echo $? > status; read line; head -c 30000000 /dev/zero";
    daemon.sh("mkfifo status").await;
    let (pid, stalled) = daemon.spawn(script).await;
    daemon.input(pid, "stdin", "\n").await.unwrap();
    assert_eq!(daemon.sh("cat status").await, "124\n", "the writer was held up until its time ran out");

    let second = daemon.attach(json!({ "pid": pid })).await;
    daemon.input(pid, "stdin", "\n").await.unwrap();
    let outcome = second.outcome().await;
    assert!(outcome.stdout.len() >= 30_000_000 && outcome.end.exited);
    assert_eq!(stalled.outcome().await.error.unwrap().code, Code::ResourceExhausted);
}
