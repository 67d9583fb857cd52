//! The events of a process's stream.

use abx_wire::process::{Empty, Ended, Event, EventFrame, Output, Started, event::Kind, output};
use rustix::process::WaitStatus;

/// How envd, which is written in Go, describes signals 1 to 31.
const SIGNALS: [&str; 31] = [
    "hangup",
    "interrupt",
    "quit",
    "illegal instruction",
    "trace/breakpoint trap",
    "aborted",
    "bus error",
    "floating point exception",
    "killed",
    "user defined signal 1",
    "segmentation fault",
    "user defined signal 2",
    "broken pipe",
    "alarm clock",
    "terminated",
    "stack fault",
    "child exited",
    "continued",
    "stopped (signal)",
    "stopped",
    "stopped (tty input)",
    "stopped (tty output)",
    "urgent I/O condition",
    "CPU time limit exceeded",
    "file size limit exceeded",
    "virtual timer expired",
    "profiling timer expired",
    "window changed",
    "I/O possible",
    "power failure",
    "bad system call",
];

/// How a command ended.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub status: WaitStatus,
    /// It, or a descendant, was killed for passing the sandbox's memory limit.
    pub out_of_memory: bool,
}

pub fn started(pid: u32) -> EventFrame {
    frame(Kind::Start(Started { pid }))
}

pub fn data(from: output::From) -> EventFrame {
    frame(Kind::Data(Output { from: Some(from) }))
}

pub fn keepalive() -> EventFrame {
    frame(Kind::Keepalive(Empty {}))
}

pub fn ended(Outcome { status, out_of_memory }: Outcome) -> EventFrame {
    let exit_code = status.exit_status().unwrap_or(-1);
    let text = match status.terminating_signal() {
        None => format!("exit status {exit_code}"),
        Some(number) => match SIGNALS.get(number as usize - 1) {
            Some(words) => format!("signal: {words}"),
            None => format!("signal: signal {number}"),
        },
    };
    let error =
        if out_of_memory { Some(format!("{text} (out of memory)")) } else { (exit_code != 0).then(|| text.clone()) };
    frame(Kind::End(Ended { exit_code, exited: status.exited(), status: text, error }))
}

fn frame(kind: Kind) -> EventFrame {
    EventFrame { event: Some(Event { kind: Some(kind) }) }
}
