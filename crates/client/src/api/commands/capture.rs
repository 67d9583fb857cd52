//! A command's output, kept within a limit.

use std::collections::VecDeque;

use bytes::Bytes;

use crate::{
    Output,
    memory::append,
    protocol::events::{Channel, ProcessEvent},
};

pub struct Capture {
    streams: [Ends; 2],
    /// The most that each stream keeps.
    limit: usize,
    /// Cuts fall between UTF-8 characters.
    text: bool,
    /// The chunks as they came, for a reader who may yet start.
    order: Option<Vec<(Channel, u32)>>,
}

/// All of a stream in `head`, until it outgrows the limit; then its first half and its latest.
#[derive(Clone, Default)]
struct Ends {
    head: Vec<u8>,
    tail: Option<VecDeque<u8>>,
}

impl Capture {
    pub fn new(limit: usize, text: bool, replayable: bool) -> Self {
        Self { streams: Default::default(), limit, text, order: replayable.then(Vec::new) }
    }

    pub fn push(&mut self, channel: Channel, bytes: &[u8]) {
        self.streams[channel as usize].push(bytes, self.limit);
        if !self.truncated()
            && let Some(order) = &mut self.order
        {
            order.push((channel, bytes.len() as u32));
        }
    }

    pub fn held_bytes(&self) -> usize {
        self.streams.iter().map(|ends| ends.head.len() + ends.tail.as_ref().map_or(0, VecDeque::len)).sum()
    }

    pub fn truncated(&self) -> bool {
        self.streams.iter().any(|ends| ends.tail.is_some())
    }

    pub fn lower_limit(&mut self, limit: usize) {
        self.limit = self.limit.min(limit);
        self.streams.iter_mut().for_each(|ends| ends.push(&[], self.limit));
    }

    /// What has been kept, as events: in the order they came, unless some were cut.
    pub fn replay(&mut self) -> Vec<ProcessEvent> {
        const PIECE: usize = 64 << 10;
        let Output { stdout, stderr, .. } = self.output();
        let mut kept = [Bytes::from(stdout), Bytes::from(stderr)];
        let pieces =
            |channel: Channel| kept[channel as usize].chunks(PIECE).map(move |piece| (channel, piece.len() as u32));
        let order = self.order.take().filter(|_| !self.truncated());
        let order = order.unwrap_or_else(|| pieces(Channel::Stdout).chain(pieces(Channel::Stderr)).collect());
        let event = |(channel, length)| ProcessEvent::Output(channel, kept[channel as usize].split_to(length as usize));
        order.into_iter().map(event).collect()
    }

    pub fn output(&self) -> Output {
        Self::join(self.streams.clone(), self.text)
    }

    pub fn take_output(&mut self) -> Output {
        Self::join(std::mem::take(&mut self.streams), self.text)
    }

    fn join(streams: [Ends; 2], text: bool) -> Output {
        let truncated = streams.iter().any(|ends| ends.tail.is_some());
        let [stdout, stderr] = streams.map(|ends| ends.join(text));
        Output { stdout, stderr, truncated }
    }
}

impl Ends {
    fn push(&mut self, bytes: &[u8], limit: usize) {
        match &mut self.tail {
            Some(tail) => tail.extend(bytes),
            None => append(&mut self.head, bytes),
        }
        if self.tail.is_none() && self.head.len() <= limit {
            return;
        }
        let (head_limit, tail_limit) = (limit / 2, limit - limit / 2);
        let tail = self.tail.get_or_insert_with(|| self.head[self.head.len() - tail_limit..].to_vec().into());
        tail.drain(..tail.len().saturating_sub(tail_limit));
        if self.head.len() > head_limit {
            self.head.truncate(head_limit);
            self.head.shrink_to_fit();
            tail.shrink_to_fit();
        }
    }

    fn join(self, text: bool) -> Vec<u8> {
        let Self { mut head, tail } = self;
        let Some(tail) = tail else { return head };
        let mut broken_start = 0;
        if text {
            let continues = |byte: &&u8| **byte & 0xC0 == 0x80;
            let last_start = head.len().saturating_sub(1 + head.iter().rev().take(3).take_while(continues).count());
            if str::from_utf8(&head[last_start..]).is_err_and(|error| error.error_len().is_none()) {
                head.truncate(last_start);
            }
            broken_start = tail.iter().take(3).take_while(continues).count();
        }
        head.extend(tail.range(broken_start..));
        head
    }
}
