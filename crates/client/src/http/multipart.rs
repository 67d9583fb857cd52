use crate::{transport::Body, unique_name};

/// One file of a `multipart/form-data` body.
pub struct Part {
    pub field: String,
    pub filename: String,
    pub content: Body,
}

/// The content type, and the body. Its length is known if the parts' are.
pub fn encode(parts: Vec<Part>) -> (String, Body) {
    let boundary = unique_name();
    let text = |text: String| Body::Whole(text.into());
    let quoted = |name: &str| name.replace('\\', "\\\\").replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
    let mut pieces = Vec::with_capacity(parts.len() * 2 + 1);
    let mut separator = "";
    for Part { field, filename, content } in parts {
        let (field, filename) = (quoted(&field), quoted(&filename));
        pieces.push(text(format!(
            "{separator}--{boundary}\r\nContent-Disposition: form-data; name=\"{field}\"; filename=\"{filename}\"\r\n\
             Content-Type: application/octet-stream\r\n\r\n"
        )));
        pieces.push(content);
        separator = "\r\n";
    }
    pieces.push(text(format!("{separator}--{boundary}--\r\n")));
    (format!("multipart/form-data; boundary={boundary}"), Body::concat(coalesce(pieces)))
}

/// Joins runs of small pieces, so that many small files do not cost a write each.
fn coalesce(pieces: Vec<Body>) -> Vec<Body> {
    const SMALL: usize = 512 << 10;
    let (mut joined, mut run) = (Vec::new(), bytes::BytesMut::new());
    for piece in pieces {
        match piece {
            Body::Whole(bytes) if bytes.len() <= SMALL => run.extend_from_slice(&bytes),
            large => joined.extend([Body::Whole(run.split().freeze()), large]),
        }
    }
    joined.push(Body::Whole(run.freeze()));
    joined
}
