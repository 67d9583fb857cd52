//! Directory entries, in every spelling that an envd uses.

use abx_wire::{Codec, filesystem::FileType as WireType};
use prost::Message;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Error, Result,
    http::{Payload, is_too_dense, not_json},
    limits::MAX_LISTING_ENTRIES,
    model::{FileInfo, FileType},
};

const VALUES_PER_ENTRY: usize = 12;

/// Both codecs skip the fields that [`FileInfo`] has no place for, which are most of a listing.
#[derive(Message)]
struct ProtoListing {
    #[prost(message, repeated, tag = 1)]
    entries: Vec<ProtoEntry>,
}

/// Takes no memory, however many entries there are.
#[derive(Message)]
struct ProtoCount {
    #[prost(message, repeated, tag = 1)]
    entries: Vec<()>,
}

#[derive(Message)]
struct ProtoEntry {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(int32, tag = 2)]
    file_type: i32,
    #[prost(string, tag = 3)]
    path: String,
    #[prost(uint64, tag = 4)]
    size: u64,
}

#[derive(Deserialize)]
struct JsonListing {
    entries: Option<Vec<JsonEntry>>,
    result: Option<Box<JsonListing>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JsonEntry {
    name: Option<String>,
    path: Option<String>,
    r#type: Value,
    is_dir: Value,
    size: Value,
}

pub(super) fn listing(rpc_path: &str, reply: Payload) -> Result<Vec<FileInfo>> {
    let is_too_long = match reply.codec {
        Codec::Proto => {
            reply.bytes.len() > MAX_LISTING_ENTRIES
                && ProtoCount::decode(&reply.bytes[..]).is_ok_and(|count| count.entries.len() > MAX_LISTING_ENTRIES)
        }
        Codec::Json => is_too_dense(&reply.bytes, MAX_LISTING_ENTRIES * VALUES_PER_ENTRY, MAX_LISTING_ENTRIES),
    };
    if is_too_long {
        return Err(too_long(rpc_path));
    }
    if reply.codec == Codec::Proto {
        let listing = ProtoListing::decode(&reply.bytes[..]).map_err(|error| Error::malformed(rpc_path, error))?;
        let is_directory = |entry: &ProtoEntry| entry.file_type == WireType::Directory as i32;
        return Ok(listing.entries.into_iter().map(|e| info(is_directory(&e), e.name, e.path, e.size)).collect());
    }
    let body: &[u8] = if reply.bytes.is_empty() { b"{}" } else { &reply.bytes };
    let listing = simdutf8::basic::from_utf8(body).ok().and_then(|text| serde_json::from_str::<JsonListing>(text).ok());
    let listing = listing.ok_or_else(|| not_json(rpc_path, "a listing", body))?;
    let entries = listing.result.map_or(listing.entries, |inner| inner.entries);
    Ok(entries.unwrap_or_default().into_iter().map(FileInfo::from).collect())
}

pub(super) fn too_long(source: &str) -> Error {
    Error::malformed(source, format!("the listing is over the limit of {MAX_LISTING_ENTRIES} entries"))
}

/// `None` for a reply with nothing in it.
pub(super) fn stat(rpc_path: &str, reply: Payload) -> Result<Option<FileInfo>> {
    if reply.codec == Codec::Proto {
        // The one entry has a listing's field number.
        return Ok(listing(rpc_path, reply)?.pop());
    }
    let entry = unwrap_entry(reply.object(rpc_path)?);
    entry.as_object().filter(|fields| !fields.is_empty()).map(|_| file_info(&entry)).transpose()
}

/// The entry in a reply to Stat.
pub fn unwrap_entry(reply: Value) -> Value {
    let mut reply = super::unwrap_result(reply);
    if reply["entry"].is_object() { reply["entry"].take() } else { reply }
}

pub fn file_info(entry: &Value) -> Result<FileInfo> {
    JsonEntry::deserialize(entry).map(FileInfo::from).map_err(|_| Error::malformed("envd", "expected a file's entry"))
}

pub fn name_from_path(path: &str) -> &str {
    path.rsplit(['/', '\\']).find(|segment| !segment.is_empty()).unwrap_or_default()
}

impl From<JsonEntry> for FileInfo {
    fn from(entry: JsonEntry) -> Self {
        let flagged = match &entry.is_dir {
            Value::Bool(flag) => *flag,
            Value::Number(number) => number.as_f64() != Some(0.0),
            Value::String(text) => !text.is_empty(),
            other => !other.is_null(),
        };
        let typed = match &entry.r#type {
            Value::String(name) => {
                ["2", "FILE_TYPE_DIRECTORY", "DIRECTORY"].iter().any(|s| name.trim().eq_ignore_ascii_case(s))
            }
            number => number.as_f64() == Some(2.0),
        };
        // As `parseInt` reads it: the leading digits, or 0.
        let size = match &entry.size {
            Value::String(text) => {
                let digits = text.trim().trim_start_matches('+').split(|c: char| !c.is_ascii_digit()).next();
                digits.and_then(|digits| digits.parse().ok())
            }
            number => number.as_f64().map(|size| size as u64),
        };
        info(flagged || typed, entry.name.unwrap_or_default(), entry.path.unwrap_or_default(), size.unwrap_or(0))
    }
}

fn info(is_directory: bool, name: String, path: String, size: u64) -> FileInfo {
    let name = if name.is_empty() { name_from_path(&path).into() } else { name };
    let r#type = if is_directory { FileType::Directory } else { FileType::File };
    FileInfo { name, path, r#type, size, modified: None }
}
