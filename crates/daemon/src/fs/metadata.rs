//! A file's metadata, which envd keeps in extended attributes.

use std::{collections::BTreeMap, fs::File, io, os::fd::AsFd, path::Path};

use abx_wire::Status;
use http::HeaderMap;
use rustix::{buffer::spare_capacity, fs::XattrFlags};

use super::guard;
use crate::{failure::invalid, limits::MAX_METADATA_BYTES};

pub type Metadata = BTreeMap<String, String>;

const PREFIX: &str = "user.e2b.";
/// The kernel's limit on a name, less the prefix.
const MAX_KEY_BYTES: usize = 255 - PREFIX.len();
/// The kernel's limit on a value, and on the list of names.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

pub fn from_headers(headers: &HeaderMap) -> Result<Metadata, Status> {
    let refuse = |why: String| invalid(format!("invalid metadata: {why}"));
    let mut metadata = Metadata::new();
    for name in headers.keys() {
        let Some(key) = name.as_str().strip_prefix("x-metadata-").filter(|key| !key.is_empty()) else { continue };
        if key.len() > MAX_KEY_BYTES {
            return Err(refuse(format!("metadata key {key:?} exceeds {MAX_KEY_BYTES} bytes")));
        }
        let value = headers[name].to_str().ok().filter(|value| !value.contains('\t'));
        let value = value
            .ok_or_else(|| refuse(format!("metadata value for key {key:?} contains a non-printable-ASCII byte")))?;
        metadata.insert(key.to_owned(), value.to_owned());
    }
    match metadata.iter().map(|(key, value)| PREFIX.len() + key.len() + value.len()).sum() {
        0..=MAX_METADATA_BYTES => Ok(metadata),
        total => Err(refuse(format!("total metadata size {total} exceeds {MAX_METADATA_BYTES} bytes"))),
    }
}

/// Whether the file has attributes of any kind. Unguarded, so only a hint of whether `read` is worth calling.
pub fn may_exist(path: &Path) -> bool {
    rustix::fs::llistxattr_query(path).is_ok_and(|length| length > 0)
}

pub fn read(handle: &impl AsFd) -> Metadata {
    let path = guard::handle_path(handle);
    let mut names = Vec::with_capacity(MAX_ATTRIBUTE_BYTES);
    // A filesystem without attributes has no metadata.
    let _ = rustix::fs::listxattr(&path, spare_capacity(&mut names));
    let pair = |name: &[u8]| {
        let key = std::str::from_utf8(name).ok()?.strip_prefix(PREFIX)?;
        let mut value = Vec::with_capacity(MAX_ATTRIBUTE_BYTES);
        rustix::fs::getxattr(&path, name, spare_capacity(&mut value)).ok()?;
        Some((key.to_owned(), std::str::from_utf8(&value).ok()?.to_owned()))
    };
    names.split(|&byte| byte == 0).filter_map(pair).collect()
}

pub fn write(file: &File, metadata: &Metadata) -> io::Result<()> {
    for (key, value) in metadata {
        rustix::fs::fsetxattr(file, format!("{PREFIX}{key}"), value.as_bytes(), XattrFlags::empty())?;
    }
    Ok(())
}

pub fn clear(file: &File) -> io::Result<()> {
    read(file).keys().try_for_each(|key| Ok(rustix::fs::fremovexattr(file, format!("{PREFIX}{key}"))?))
}
