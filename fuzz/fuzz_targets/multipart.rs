//! However an upload is cut into reads, it gives the same parts.
#![no_main]

use std::io::{self, BufReader};

#[allow(dead_code, reason = "the parser needs only one of them")]
#[path = "../../crates/daemon/src/limits.rs"]
mod limits;
#[path = "../../crates/daemon/src/files/multipart.rs"]
mod multipart;

fn parts(body: &[u8], read_bytes: usize) -> io::Result<Vec<(Option<String>, Vec<u8>)>> {
    let (mut form, mut parts) = (multipart::Form::new(BufReader::with_capacity(read_bytes, body), "b"), Vec::new());
    while let Some(disposition) = form.next_part()? {
        let mut content = Vec::new();
        form.copy_content(&mut content)?;
        parts.push((multipart::parameter(&disposition, "filename"), content));
    }
    Ok(parts)
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [size, body @ ..] = data else { return };
    assert_eq!(parts(body, usize::from(*size) + 1).ok(), parts(body, data.len()).ok());
    multipart::parameter(&String::from_utf8_lossy(body), "filename");
});
