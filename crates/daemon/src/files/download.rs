//! Sends a file, or a range of it.

use std::{
    fs::File,
    io::{self, Read},
    ops::Range,
    path::Path,
    time::{Duration, SystemTime},
};

use abx_wire::Status;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use http_body_util::StreamBody;
use httpdate::HttpDate;
use hyper::body::Frame;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rustix::buffer::spare_capacity;

use super::{open_regular, requested_path};
use crate::{
    Settings,
    failure::{failed, invalid},
    fs,
    limits::{CHUNK_BYTES, MAX_UNSIZED_FILE_BYTES},
    message::{self, Body, BoxError, Request, Response},
    runtime::{blocking, start_blocking},
};

/// The first moment that an HTTP date cannot express.
const YEAR_10000: Duration = Duration::from_secs(253_402_300_800);
const READ_AHEAD_BYTES: u64 = 4 * CHUNK_BYTES as u64;

enum Content {
    Small(Bytes),
    Large(File),
}

pub async fn download(settings: &'static Settings, request: &Request) -> Result<Response, Status> {
    let path = fs::resolve(settings, &requested_path(settings, request.uri())?.unwrap_or_default())?;
    let disposition = disposition(&fs::base_name(&path));
    let (content, size, modified) = blocking(move || open(&path)).await?;

    let headers = request.headers();
    let date = |name| message::header(headers, name)?.parse::<HttpDate>().ok();
    if modified.zip(date(header::IF_MODIFIED_SINCE)).is_some_and(|(modified, since)| modified <= since) {
        return Ok(message::empty(StatusCode::NOT_MODIFIED));
    }
    let is_same_file =
        !headers.contains_key(header::IF_RANGE) || (modified.is_some() && date(header::IF_RANGE) == modified);
    let range = requested_range(headers, size).filter(|_| is_same_file);
    if range.as_ref().is_some_and(Range::is_empty) {
        let mut response = message::refusal(StatusCode::RANGE_NOT_SATISFIABLE, "invalid range: failed to overlap");
        set(&mut response, header::CONTENT_RANGE, format!("bytes */{size}"));
        return Ok(response);
    }

    let status = if range.is_some() { StatusCode::PARTIAL_CONTENT } else { StatusCode::OK };
    let Range { start, end } = range.unwrap_or(0..size);
    let body = match content {
        Content::Small(bytes) => message::whole(bytes.slice(start as usize..end as usize)),
        Content::Large(file) => stream(file, start..end)?,
    };
    let mut response = message::reply(status, "application/octet-stream", body);
    set(&mut response, header::CONTENT_LENGTH, (end - start).to_string());
    set(&mut response, header::ACCEPT_RANGES, "bytes".to_owned());
    set(&mut response, header::CONTENT_DISPOSITION, disposition);
    if let Some(modified) = modified {
        set(&mut response, header::LAST_MODIFIED, modified.to_string());
    }
    if status == StatusCode::PARTIAL_CONTENT {
        set(&mut response, header::CONTENT_RANGE, format!("bytes {start}-{}/{size}", end - 1));
    }
    Ok(response)
}

fn open(path: &Path) -> Result<(Content, u64, Option<HttpDate>), Status> {
    let (file, metadata) = open_regular(path)?;
    let datable = SystemTime::UNIX_EPOCH..SystemTime::UNIX_EPOCH + YEAR_10000;
    let modified = metadata.modified().ok().filter(|time| datable.contains(time)).map(HttpDate::from);
    if metadata.len() > CHUNK_BYTES as u64 {
        return Ok((Content::Large(file), metadata.len(), modified));
    }
    // Read to its end, because the files of `/proc` and `/sys` misstate their size.
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    let size = file.take(MAX_UNSIZED_FILE_BYTES as u64 + 1).read_to_end(&mut bytes);
    match size.map_err(|error| failed(format_args!("error reading file '{}'", path.display()), error))? {
        size @ ..=MAX_UNSIZED_FILE_BYTES => Ok((Content::Small(bytes.into()), size as u64, modified)),
        _ => Err(invalid(format!("path '{}' has no size, and is over {MAX_UNSIZED_FILE_BYTES} bytes", path.display()))),
    }
}

/// `None` means the whole file, which HTTP allows for a header that is malformed or names several ranges.
fn requested_range(headers: &HeaderMap, size: u64) -> Option<Range<u64>> {
    let range = match message::header(headers, header::RANGE)?.strip_prefix("bytes=")?.trim().split_once('-')? {
        ("", suffix) => size.saturating_sub(suffix.parse().ok()?)..size,
        (first, "") => first.parse().ok()?..size,
        (first, last) => first.parse().ok()?..last.parse::<u64>().ok()?.saturating_add(1).min(size),
    };
    (size > 0).then_some(range)
}

/// Each piece is read while the one before it is being sent.
fn stream(file: File, range: Range<u64>) -> Result<Body, Status> {
    let read = |file: File, range: Range<u64>| {
        start_blocking(move || {
            let mut piece = Vec::with_capacity((range.end - range.start).min(READ_AHEAD_BYTES) as usize);
            match rustix::io::pread(&file, spare_capacity(&mut piece), range.start)? {
                // The file has shrunk. Breaking the connection is the only way left to say so.
                0 => Err(io::Error::from(io::ErrorKind::UnexpectedEof)),
                length => Ok((piece, file, range.start + length as u64..range.end)),
            }
        })
    };
    let pieces = futures_util::stream::try_unfold(Some(read(file, range)?), move |reading| async move {
        let Some(reading) = reading else { return Ok::<_, BoxError>(None) };
        let (piece, file, rest) = reading.await??;
        let next = (!rest.is_empty()).then(|| read(file, rest)).transpose()?;
        Ok(Some((Frame::data(Bytes::from(piece)), next)))
    });
    Ok(Box::pin(StreamBody::new(pieces)))
}

fn disposition(name: &str) -> String {
    if name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte)) {
        format!("inline; filename={name}")
    } else {
        format!("inline; filename*=utf-8''{}", utf8_percent_encode(name, NON_ALPHANUMERIC))
    }
}

fn set(response: &mut Response, name: header::HeaderName, value: String) {
    response.headers_mut().insert(name, HeaderValue::try_from(value).expect("the value is printable ASCII"));
}
