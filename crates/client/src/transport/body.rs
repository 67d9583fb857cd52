use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures_util::{
    FutureExt, StreamExt, TryStreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};

use crate::{Error, Result, memory};

pub type ByteStream = BoxStream<'static, Result<Bytes>>;

/// Told the bytes moved so far and, if known, the total.
pub type OnProgress = Arc<dyn Fn(u64, Option<u64>) -> BoxFuture<'static, Result<()>> + Send + Sync>;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

pub enum Body {
    Whole(Bytes),
    Stream { chunks: ByteStream, length: Option<u64> },
}

impl Default for Body {
    fn default() -> Self {
        Self::Whole(Bytes::new())
    }
}

impl Body {
    pub fn length(&self) -> Option<u64> {
        match self {
            Self::Whole(bytes) => Some(bytes.len() as u64),
            Self::Stream { length, .. } => *length,
        }
    }

    pub fn into_stream(self) -> ByteStream {
        match self {
            Self::Whole(bytes) => stream::iter([Ok(bytes)]).boxed(),
            Self::Stream { chunks, .. } => chunks,
        }
    }

    /// The bodies one after another.
    pub fn concat(mut parts: Vec<Self>) -> Self {
        if parts.len() == 1 {
            return parts.remove(0);
        }
        let length = parts.iter().map(Self::length).sum();
        Self::Stream { chunks: stream::iter(parts).flat_map(Self::into_stream).boxed(), length }
    }

    pub fn map_err(self, map: impl Fn(Error) -> Error + Send + 'static) -> Self {
        match self {
            Self::Stream { chunks, length } => Self::Stream { chunks: chunks.map_err(map).boxed(), length },
            whole => whole,
        }
    }

    /// A stream that came all in one chunk needs no more waiting, by us or by JS.
    pub(super) fn whole_if_arrived(self) -> Self {
        let Self::Stream { mut chunks, length: Some(length) } = self else { return self };
        let mut arrived = Vec::new();
        while arrived.len() < 2 {
            match (chunks.next().now_or_never(), &mut arrived[..]) {
                (Some(None), []) => return Self::default(),
                (Some(None), [Ok(only)]) => return Self::Whole(std::mem::take(only)),
                (Some(Some(chunk)), _) => arrived.push(chunk),
                _ => break,
            }
        }
        Self::Stream { chunks: stream::iter(arrived).chain(chunks).boxed(), length: Some(length) }
    }

    /// Read whole if it is within `limit`, and otherwise still a stream.
    pub async fn buffered(self, limit: usize) -> Result<Self> {
        let Self::Stream { mut chunks, length } = self else { return Ok(self) };
        if length.is_some_and(|length| length > limit as u64) {
            return Ok(Self::Stream { chunks, length });
        }
        let mut bytes = memory::about_to_fill(length.unwrap_or(0) as usize);
        while let Some(chunk) = chunks.try_next().await? {
            if bytes.len() + chunk.len() > limit {
                // Of unknown length, but too long.
                let chunks = stream::iter([Ok(bytes.into()), Ok(chunk)]).chain(chunks).boxed();
                return Ok(Self::Stream { chunks, length: Some(u64::MAX) });
            }
            memory::append(&mut bytes, &chunk);
        }
        Ok(Self::Whole(bytes.into()))
    }

    /// The whole body, or `None` as soon as it is known to be over `limit`.
    pub async fn collect(self, limit: usize) -> Result<Option<Bytes>> {
        Ok(match self.buffered(limit).await? {
            Self::Whole(bytes) if bytes.len() <= limit => Some(bytes),
            _ => None,
        })
    }

    /// As much of the first `limit` bytes as arrives.
    pub async fn prefix(self, limit: usize) -> Vec<u8> {
        let (mut chunks, mut bytes) = (self.into_stream(), Vec::new());
        while bytes.len() < limit
            && let Some(Ok(chunk)) = chunks.next().await
        {
            bytes.extend_from_slice(&chunk[..chunk.len().min(limit - bytes.len())]);
        }
        bytes
    }

    /// Reports the first chunk, the last, and a few each second between.
    pub fn observed(self, report: Option<OnProgress>) -> Self {
        let Some(report) = report else { return self };
        let length = self.length();
        let start = (self.into_stream(), 0, None::<(u64, Instant)>);
        let chunks = stream::try_unfold(start, move |(mut chunks, moved, mut last)| {
            let report = report.clone();
            async move {
                let chunk = chunks.try_next().await?;
                let moved = moved + chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
                let done = chunk.is_none() || Some(moved) == length;
                if last.is_none_or(|(told, at)| told != moved && (done || at.elapsed() >= PROGRESS_INTERVAL)) {
                    report(moved, length).await?;
                    last = Some((moved, Instant::now()));
                }
                Ok(chunk.map(|chunk| (chunk, (chunks, moved, last))))
            }
        });
        Self::Stream { chunks: chunks.boxed(), length }
    }
}
