//! Events as the text chunks that readers see.

use encoding_rs::{Decoder, UTF_8};

use super::{Channel, ProcessEvent};
use crate::{
    model::{ChunkType, ProcessChunk},
    protocol::Behaviour,
};

/// Decodes each output stream on its own, so that a character split across frames survives.
pub struct ChunkDecoder {
    decoders: [Decoder; 2],
    behaviour: Behaviour,
}

impl ChunkDecoder {
    pub fn new(behaviour: Behaviour) -> Self {
        Self { decoders: [(); 2].map(|()| UTF_8.new_decoder_without_bom_handling()), behaviour }
    }

    pub fn decode(&mut self, event: ProcessEvent, chunks: &mut Vec<ProcessChunk>) {
        match event {
            ProcessEvent::Started(pid) => chunks.push(ProcessChunk { pid: Some(pid), ..empty(ChunkType::Stdout) }),
            ProcessEvent::Output(channel, bytes) => {
                let chunk = self.text(channel, &bytes, false);
                chunks.extend((bytes.is_empty() || !chunk.data.is_empty()).then_some(chunk));
            }
            ProcessEvent::Ended(exit) => {
                let unfinished = [Channel::Stdout, Channel::Stderr].map(|channel| self.text(channel, &[], true));
                chunks.extend(unfinished.into_iter().filter(|chunk| !chunk.data.is_empty()));
                *self = Self::new(self.behaviour);
                let code = if self.behaviour == Behaviour::Contract { exit.reported_code } else { exit.code() };
                chunks.push(ProcessChunk {
                    exit_code: Some(code),
                    truncated: exit.missed_output,
                    ..empty(ChunkType::Exit)
                });
            }
            ProcessEvent::Other => chunks.push(empty(ChunkType::Stdout)),
            ProcessEvent::Gap => {}
        }
    }

    /// One event with nothing after it to complete a character.
    pub fn decode_alone(mut self, event: ProcessEvent) -> Option<ProcessChunk> {
        if let ProcessEvent::Output(channel, bytes) = &event {
            return Some(self.text(*channel, bytes, true));
        }
        let mut chunks = Vec::new();
        self.decode(event, &mut chunks);
        chunks.pop()
    }

    fn text(&mut self, channel: Channel, bytes: &[u8], last: bool) -> ProcessChunk {
        let decoder = &mut self.decoders[channel as usize];
        let mut data = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _ = decoder.decode_to_string(bytes, &mut data, last);
        ProcessChunk { data, ..empty(channel.into()) }
    }
}

fn empty(r#type: ChunkType) -> ProcessChunk {
    ProcessChunk { r#type, data: String::new(), exit_code: None, pid: None, truncated: false, timestamp: None }
}

impl From<Channel> for ChunkType {
    fn from(channel: Channel) -> Self {
        match channel {
            Channel::Stdout => Self::Stdout,
            Channel::Stderr => Self::Stderr,
        }
    }
}

impl ProcessChunk {
    /// The events that a chunk from someone else's protocol stands for.
    pub fn into_events(self) -> Vec<ProcessEvent> {
        let output = |channel| ProcessEvent::Output(channel, self.data.clone().into());
        let event = match self.r#type {
            ChunkType::Exit => Some(ProcessEvent::Ended(super::Exit {
                reported_code: self.exit_code.unwrap_or(0),
                ..Default::default()
            })),
            _ if self.pid.is_some() && self.data.is_empty() => None,
            ChunkType::Stdout => Some(output(Channel::Stdout)),
            ChunkType::Stderr => Some(output(Channel::Stderr)),
        };
        self.pid.map(ProcessEvent::Started).into_iter().chain(event).collect()
    }
}
