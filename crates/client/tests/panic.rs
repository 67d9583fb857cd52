//! A panic in the task that follows a command fails whatever waits on that command, and nothing else.

use std::{sync::Arc, time::Duration};

use abx_client::{
    Batches, Result, Seconds,
    api::{Command, Commands, Reading, RunOptions},
    model::ProcessInfo,
    protocol::{
        Inlet, ProcessProtocol, Selector, Signal, Start,
        events::{Channel, Exit, ProcessEvent},
    },
};
use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use serde_json::{Map, Value};

/// The program `early` panics before it has started, and `late` after its output.
struct Panicking;

#[async_trait]
impl ProcessProtocol for Panicking {
    fn start(self: Arc<Self>, start: Start) -> Result<Batches<ProcessEvent>> {
        let output = ProcessEvent::Output(Channel::Stdout, "so far".into());
        let events = stream::iter([ProcessEvent::Started(7), output, ProcessEvent::Ended(Exit::default())]);
        let batches = events.map(move |event| match (&*start.cmd, event) {
            ("early", _) | ("late", ProcessEvent::Ended(_)) => panic!("on purpose"),
            (_, event) => Ok(vec![event]),
        });
        Ok(batches.boxed())
    }

    fn connect(self: Arc<Self>, _: Selector) -> Result<Batches<ProcessEvent>> {
        unreachable!()
    }

    async fn list(&self) -> Result<Vec<ProcessInfo>> {
        unreachable!()
    }

    async fn update(&self, _: &Selector, _: Map<String, Value>) -> Result<()> {
        unreachable!()
    }

    async fn send_input(&self, _: &Selector, _: Inlet, _: bytes::Bytes) -> Result<()> {
        unreachable!()
    }

    async fn close_stdin(&self, _: &Selector) -> Result<()> {
        unreachable!()
    }

    async fn send_signal(&self, _: &Selector, _: Signal, _: Option<Seconds>) -> Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn a_panic_fails_those_who_wait_and_later_commands_run() {
    let commands = Commands::new(Arc::new(Panicking));
    let line = |program: &str| Command::Line(program.into());
    let checks = async {
        let error = commands.start(line("early"), RunOptions::default(), Reading::Later).await.err().unwrap();
        assert!(error.to_string().contains("a panic"), "{error}");

        let error = commands.run(line("late"), RunOptions::default()).await.err().unwrap();
        assert!(error.to_string().contains("a panic"), "{error}");
        assert_eq!(error.output.as_ref().unwrap().stdout, b"so far");

        assert!(commands.run(line("sound"), RunOptions::default()).await.is_ok());
    };
    tokio::time::timeout(Duration::from_secs(30), checks).await.expect("a waiter hangs");
}
