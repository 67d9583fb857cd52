//! One frame of Start or Connect, in either codec.

use std::borrow::Cow;

use abx_wire::{
    Codec,
    process::{Ended, EventFrame, event::Kind as Wire, output::From},
};
use bytes::Bytes;
use prost::Message;
use serde::Deserialize;
use serde_json::Value;

use super::{Channel, Exit, ProcessEvent};
use crate::{http::is_too_dense, limits::MAX_JSON_VALUES, model::Field};

/// `None` for a frame that holds nothing.
pub fn from_message(codec: Codec, message: Bytes) -> Result<Option<ProcessEvent>, String> {
    match codec {
        _ if message.is_empty() => Ok(None),
        Codec::Json if is_json_but_no_object(&message) => Ok(None),
        Codec::Json => from_json(&message).map(Some),
        Codec::Proto => from_proto(message).map(Some),
    }
}

fn is_json_but_no_object(message: &[u8]) -> bool {
    !message.trim_ascii_start().starts_with(b"{") && serde_json::from_slice::<serde::de::IgnoredAny>(message).is_ok()
}

fn from_proto(message: Bytes) -> Result<ProcessEvent, String> {
    let frame = EventFrame::decode(message).map_err(|error| error.to_string())?;
    Ok(match frame.event.and_then(|event| event.kind) {
        Some(Wire::Start(start)) => ProcessEvent::Started(start.pid.into()),
        Some(Wire::Data(data)) => match data.from {
            Some(From::Stdout(bytes) | From::Pty(bytes)) => ProcessEvent::Output(Channel::Stdout, bytes),
            Some(From::Stderr(bytes)) => ProcessEvent::Output(Channel::Stderr, bytes),
            None => ProcessEvent::Other,
        },
        Some(Wire::End(end)) => ProcessEvent::Ended(exit(&end)),
        _ => ProcessEvent::Other,
    })
}

/// Borrows the base64 from the frame, since output is the hot path.
#[derive(Deserialize)]
struct JsonFrame<'a> {
    #[serde(borrow)]
    event: Option<JsonEvent<'a>>,
    result: Option<Box<JsonFrame<'a>>>,
}

#[derive(Deserialize)]
struct JsonEvent<'a> {
    start: Option<Value>,
    #[serde(borrow)]
    data: Option<JsonOutput<'a>>,
    end: Option<Value>,
}

#[derive(Deserialize)]
struct JsonOutput<'a> {
    #[serde(borrow)]
    stdout: Option<Base64<'a>>,
    #[serde(borrow)]
    stderr: Option<Base64<'a>>,
    #[serde(borrow)]
    pty: Option<Base64<'a>>,
}

/// Serde does not borrow a `Cow` that sits directly in an `Option`.
#[derive(Deserialize)]
struct Base64<'a>(#[serde(borrow)] Cow<'a, str>);

pub fn from_json(message: &[u8]) -> Result<ProcessEvent, String> {
    if is_too_dense(message, MAX_JSON_VALUES, MAX_JSON_VALUES) {
        return Err(format!("a frame is over the limit of {MAX_JSON_VALUES} values"));
    }
    let text = simdutf8::basic::from_utf8(message).ok().filter(|text| text.trim_start().starts_with('{'));
    let frame: JsonFrame = serde_json::from_str(text.ok_or("a frame is not a JSON object")?)
        .map_err(|error| format!("a frame is not an event: {error}"))?;
    Ok(match frame.result.map_or(frame.event, |inner| inner.event) {
        Some(JsonEvent { start: Some(start), .. }) => {
            u64::read(&start["pid"]).map_or(ProcessEvent::Other, ProcessEvent::Started)
        }
        Some(JsonEvent { data: Some(JsonOutput { stdout, stderr, pty }), .. }) => {
            let outputs = [(Channel::Stdout, stdout), (Channel::Stderr, stderr), (Channel::Stdout, pty)];
            let mut present = outputs.into_iter().filter_map(|(channel, encoded)| Some((channel, encoded?.0)));
            let Some((channel, encoded)) = present.find(|(_, encoded)| !encoded.is_empty()) else {
                return Ok(ProcessEvent::Other);
            };
            let unpadded = encoded.trim_end_matches('=');
            let bytes = base64_simd::STANDARD_NO_PAD.decode_to_vec(unpadded).map_err(|_| "output is not base64")?;
            ProcessEvent::Output(channel, bytes.into())
        }
        Some(JsonEvent { end: Some(end), .. }) => {
            let code = [&end["exitCode"], &end["exit_code"]].into_iter().find(|code| !code.is_null());
            ProcessEvent::Ended(exit(&Ended {
                exit_code: code.map_or(Some(0), i32::read).ok_or("an exit code is not an integer")?,
                exited: end["exited"] == true,
                status: String::read(&end["status"]).unwrap_or_default(),
                error: String::read(&end["error"]),
            }))
        }
        _ => ProcessEvent::Other,
    })
}

fn exit(end: &Ended) -> Exit {
    let error = end.error.as_deref().unwrap_or_default();
    let signal = [&end.status, error].into_iter().find_map(|text| text.strip_prefix("signal: ")).map(signal_name);
    Exit {
        reported_code: end.exit_code,
        abnormal: signal.is_some() || (!end.exited && !error.is_empty()),
        signal,
        out_of_memory: error.contains("out of memory"),
        missed_output: false,
    }
}

/// Go's words for a signal, which envd uses; its name; and its number on Linux.
const SIGNALS: &[(&str, &str, u8)] = &[
    ("hangup", "SIGHUP", 1),
    ("interrupt", "SIGINT", 2),
    ("quit", "SIGQUIT", 3),
    ("illegal instruction", "SIGILL", 4),
    ("trace/breakpoint trap", "SIGTRAP", 5),
    ("aborted", "SIGABRT", 6),
    ("bus error", "SIGBUS", 7),
    ("floating point exception", "SIGFPE", 8),
    ("killed", "SIGKILL", 9),
    ("user defined signal 1", "SIGUSR1", 10),
    ("segmentation fault", "SIGSEGV", 11),
    ("user defined signal 2", "SIGUSR2", 12),
    ("broken pipe", "SIGPIPE", 13),
    ("alarm clock", "SIGALRM", 14),
    ("terminated", "SIGTERM", 15),
    ("stack fault", "SIGSTKFLT", 16),
    ("CPU time limit exceeded", "SIGXCPU", 24),
    ("file size limit exceeded", "SIGXFSZ", 25),
    ("virtual timer expired", "SIGVTALRM", 26),
    ("profiling timer expired", "SIGPROF", 27),
    ("I/O possible", "SIGIO", 29),
    ("power failure", "SIGPWR", 30),
    ("bad system call", "SIGSYS", 31),
];

fn signal_name(description: &str) -> String {
    let description = description.trim_end_matches(" (core dumped)");
    SIGNALS.iter().find(|(words, ..)| *words == description).map_or(description, |(_, name, _)| name).into()
}

impl Exit {
    pub fn signal_number(&self) -> Option<u8> {
        let signal = self.signal.as_deref()?;
        let named = SIGNALS.iter().find(|(_, name, _)| *name == signal).map(|(.., number)| *number);
        // Go has no words for the real-time signals.
        named.or_else(|| signal.strip_prefix("signal ")?.parse().ok())
    }
}
