//! Receives one file as a bare body, or several as a form.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, BufRead, BufReader, Write},
};

use abx_wire::Status;
use flate2::bufread::MultiGzDecoder;
use http::{
    StatusCode,
    header::{CONTENT_ENCODING, CONTENT_TYPE},
    request::Parts,
};

use super::{
    Written,
    multipart::{Form, parameter},
    requested_path,
    source::Source,
};
use crate::{
    Settings,
    failure::{failed, invalid},
    fs::{
        self,
        metadata::{self, Metadata},
        staging,
    },
    limits::{CHUNK_BYTES, MAX_UPLOAD_FILES},
    message::{self, Request, Response},
    runtime::blocking,
};

pub async fn upload(settings: &'static Settings, request: Request) -> Result<Response, Status> {
    let (head, body) = request.into_parts();
    let source = Source::new(body).await.map_err(message::unreadable)?;
    let written = blocking(move || receive(settings, &head, source)).await?;
    let mut response = message::json(StatusCode::OK, &written);
    // envd labels this JSON as text, and its clients may count on that.
    response.headers_mut().insert(CONTENT_TYPE, http::HeaderValue::from_static("text/plain; charset=utf-8"));
    Ok(response)
}

fn receive(settings: &Settings, head: &Parts, source: Source) -> Result<Vec<Written>, Status> {
    let path = requested_path(settings, &head.uri)?;
    let metadata = metadata::from_headers(&head.headers)?;
    let mut input: Box<dyn BufRead> =
        match message::header(&head.headers, CONTENT_ENCODING).map(str::to_ascii_lowercase).as_deref() {
            None | Some("" | "identity") => Box::new(source),
            Some("gzip") => Box::new(BufReader::with_capacity(CHUNK_BYTES, MultiGzDecoder::new(source))),
            Some(other) => {
                return Err(invalid(format!(
                    "error decompressing request body: unsupported Content-Encoding: {other}, supported: [gzip]"
                )));
            }
        };
    let content_type = message::header(&head.headers, CONTENT_TYPE).unwrap_or_default();
    let essence = content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    if essence == "application/octet-stream" {
        let path = fs::resolve(
            settings,
            &path.ok_or_else(|| invalid("path query parameter is required for raw body upload"))?,
        )?;
        staging::write(settings, &path, &metadata, |file| copy(&mut input, file))?;
        Ok(vec![Written::new(&path, metadata)])
    } else if essence.starts_with("multipart/") {
        let boundary = parameter(content_type, "boundary").filter(|boundary| !boundary.is_empty());
        let boundary = boundary.ok_or_else(|| invalid("error parsing multipart form: it has no boundary"))?;
        receive_form(settings, Form::new(input, &boundary), path, &metadata)
    } else {
        Err(invalid(format!(
            "unsupported content type: {content_type}, expected multipart/form-data or application/octet-stream"
        )))
    }
}

fn receive_form(
    settings: &Settings,
    mut form: Form<impl BufRead>,
    path: Option<String>,
    metadata: &Metadata,
) -> Result<Vec<Written>, Status> {
    let (mut written, mut seen) = (Vec::new(), HashSet::new());
    while let Some(disposition) = form.next_part().map_err(|error| failed("error reading form", error))? {
        if parameter(&disposition, "name").as_deref() != Some("file") {
            continue;
        }
        if written.len() == MAX_UPLOAD_FILES {
            return Err(invalid(format!("one upload takes at most {MAX_UPLOAD_FILES} files; those were written")));
        }
        let path = path.clone().or_else(|| parameter(&disposition, "filename"));
        let path =
            fs::resolve(settings, &path.ok_or_else(|| invalid("a part has no filename, and the query no path"))?)?;
        if !seen.insert(path.clone()) {
            return Err(invalid(format!(
                "you cannot upload multiple files to the same path '{}' in one upload request, only the first specified file was uploaded",
                path.display()
            )));
        }
        staging::write(settings, &path, metadata, |file| form.copy_content(file))?;
        written.push(Written::new(&path, metadata.clone()));
    }
    Ok(written)
}

/// Writes each chunk as it is, where `io::copy` would pass it through a small buffer.
fn copy(input: &mut impl BufRead, file: &mut File) -> io::Result<()> {
    while let chunk @ [_, ..] = input.fill_buf()? {
        file.write_all(chunk)?;
        let length = chunk.len();
        input.consume(length);
    }
    Ok(())
}
