//! Many small records as one string and one array of numbers, which JS cuts up faster than napi builds objects.

use abx_client::{
    Batches,
    api::Finished,
    model::{ChunkType, FileInfo, FileType, ProcessChunk},
    protocol::{
        Behaviour,
        events::{Channel, ChunkDecoder, ProcessEvent},
    },
};
use futures_util::TryStreamExt;
use napi::{bindgen_prelude::*, sys};

use super::{Js, Text, buffer};
use crate::bridge::Reader;

/// What the second number of each pair means: the data's length, the exit code, or the pid.
const STDOUT: f64 = 0.0;
const STDERR: f64 = 1.0;
const EXIT: f64 = 2.0;
const STARTED: f64 = 3.0;
const EXIT_AFTER_GAP: f64 = 4.0;

fn exit_kind(missed_output: bool) -> f64 {
    if missed_output { EXIT_AFTER_GAP } else { EXIT }
}

/// Up to this many, a plain array is quicker to make and to collect than a typed one.
const FEW_NUMBERS: usize = 10;

pub struct Numbers(Vec<f64>);

impl ToNapiValue for Numbers {
    unsafe fn to_napi_value(env: sys::napi_env, Self(numbers): Self) -> Result<sys::napi_value> {
        let env = &Env::from_raw(env);
        let is_few = numbers.len() <= FEW_NUMBERS;
        Ok(if is_few { numbers.into_unknown(env) } else { Float64Array::from(numbers).into_unknown(env) }?.raw())
    }
}

/// Strings end to end, in the narrower of V8's two forms that will hold them.
#[derive(Default)]
struct Joined {
    ascii: Vec<u8>,
    /// Takes over from `ascii` at the first other character.
    wide: Vec<u16>,
}

impl Joined {
    /// Gives the length of `part`, as JS counts it.
    fn push(&mut self, part: &str) -> f64 {
        if self.wide.is_empty() && part.is_ascii() {
            self.ascii.extend_from_slice(part.as_bytes());
            return part.len() as f64;
        }
        self.wide.extend(self.ascii.drain(..).map(u16::from));
        let start = self.wide.len();
        self.wide.resize(start + part.len(), 0);
        let length = encoding_rs::mem::convert_str_to_utf16(part, &mut self.wide[start..]);
        self.wide.truncate(start + length);
        length as f64
    }

    fn into_text(self) -> Text {
        if self.wide.is_empty() { Text::Latin1(self.ascii) } else { Text::Utf16(self.wide) }
    }
}

/// Five numbers an entry: the lengths of its name and path, whether it is a folder, its size, and its time or NaN.
pub fn listing(entries: Vec<FileInfo>) -> (Text, Numbers) {
    let (mut text, mut numbers) = (Joined::default(), Vec::with_capacity(entries.len() * 5));
    for FileInfo { name, path, r#type, size, modified } in entries {
        let modified = modified.map_or(f64::NAN, |time| time.0.as_millisecond() as f64);
        let lengths = [text.push(&name), text.push(&path)];
        numbers.extend(lengths.into_iter().chain([(r#type == FileType::Directory).into(), size as f64, modified]));
    }
    (text.into_text(), Numbers(numbers))
}

pub fn chunk_reader(events: Batches<ProcessEvent>, behaviour: Behaviour) -> Reader {
    let mut decoder = ChunkDecoder::new(behaviour);
    Reader::new(events.map_ok(move |events| {
        let mut chunks = Vec::with_capacity(events.len());
        events.into_iter().for_each(|event| decoder.decode(event, &mut chunks));
        let (mut text, mut numbers) = (Joined::default(), Vec::with_capacity(chunks.len() * 2));
        for ProcessChunk { r#type, data, exit_code, pid, truncated, .. } in chunks {
            numbers.extend(match (r#type, pid) {
                (_, Some(pid)) => [STARTED, pid as f64],
                (ChunkType::Stdout, _) => [STDOUT, text.push(&data)],
                (ChunkType::Stderr, _) => [STDERR, text.push(&data)],
                (ChunkType::Exit, _) => [exit_kind(truncated), exit_code.unwrap_or_default().into()],
            });
        }
        (text.into_text(), Numbers(numbers))
    }))
}

/// The same, with a Buffer in place of the string.
pub fn raw_chunk_reader(events: Batches<ProcessEvent>) -> Reader {
    Reader::new(events.map_ok(|events| {
        let (mut bytes, mut numbers) = (Vec::new(), Vec::with_capacity(events.len() * 2));
        for event in events {
            numbers.extend(match event {
                ProcessEvent::Started(pid) => [STARTED, pid as f64],
                ProcessEvent::Ended(exit) => [exit_kind(exit.missed_output), exit.code().into()],
                ProcessEvent::Gap | ProcessEvent::Other => continue,
                ProcessEvent::Output(channel, data) => {
                    bytes.extend_from_slice(&data);
                    [if channel == Channel::Stdout { STDOUT } else { STDERR }, data.len() as f64]
                }
            });
        }
        (buffer(bytes), Numbers(numbers))
    }))
}

/// The fields of a `ProcessResult`.
pub fn finished(finished: Finished, binary: bool) -> Js {
    let Finished { output, exit, elapsed } = finished;
    let data = |bytes: Vec<u8>| Some(if binary { buffer(bytes) } else { Js::of(Text::new(bytes)) });
    Js::object([
        ("stdout", data(output.stdout)),
        ("stderr", data(output.stderr)),
        ("exit_code", Some(Js::of(exit.code()))),
        ("execution_time", Some(Js::of(elapsed.as_secs_f64()))),
        ("signal", exit.signal.map(Js::of)),
        ("truncated", output.truncated.then(|| Js::of(true))),
        ("out_of_memory", exit.out_of_memory.then(|| Js::of(true))),
    ])
}
