//! A request's body, for a thread that may block.

use std::io::{self, BufRead, Read};

use bytes::{Buf, Bytes};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::runtime::Handle;

use crate::{limits::CHUNK_BYTES, message};

pub struct Source {
    chunk: Bytes,
    /// `None` once it has ended.
    rest: Option<Incoming>,
}

impl Source {
    /// Waits for a short body, so that it takes a thread only for as long as the disk needs one.
    pub async fn new(body: Incoming) -> hyper::Result<Self> {
        Ok(match body.size_hint().exact() {
            Some(size) if size <= CHUNK_BYTES as u64 => Self { chunk: body.collect().await?.to_bytes(), rest: None },
            _ => Self { chunk: Bytes::new(), rest: Some(body) },
        })
    }
}

impl BufRead for Source {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.chunk.is_empty()
            && let Some(body) = &mut self.rest
        {
            match Handle::current().block_on(body.frame()) {
                Some(frame) => self.chunk = frame.map_err(io::Error::other)?.into_data().unwrap_or_default(),
                None => self.rest = None,
            }
        }
        Ok(&self.chunk)
    }

    fn consume(&mut self, amount: usize) {
        self.chunk.advance(amount);
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let amount = self.fill_buf()?.read(buffer)?;
        self.consume(amount);
        Ok(amount)
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        if let Some(body) = self.rest.take() {
            message::discard(body);
        }
    }
}
