//! The tools that read, change and list files.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use serde_json::{Value, json};
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::{MAX_TEXT_BYTES, Param, Tool, fitting};
use crate::{Kind, Result, api::Sandbox, model::Fields, transport::Body};

const PATH: Param = Param::required("path", "string", "Absolute, or relative to the home folder.");

pub const READ: Tool = Tool {
    name: "read_file",
    description: "Read a text file in the sandbox. A long one comes in parts: call again with the `next_offset` of the result.",
    params: &[
        PATH,
        Param::optional("encoding", "string", "Default: utf-8."),
        Param::optional("offset", "integer", "The first line to read, from 1."),
    ],
    read_only: true,
    run: |sandbox, input| Box::pin(read(sandbox, input)),
};

pub const WRITE: Tool = Tool {
    name: "write_file",
    description: "Create or replace a text file in the sandbox, and make its folders.",
    params: &[PATH, Param::required("content", "string", "The whole file.")],
    read_only: false,
    run: |sandbox, input| Box::pin(write(sandbox, input)),
};

pub const EDIT: Tool = Tool {
    name: "edit_file",
    description: "Replace exact text in a file in the sandbox. It fails, and changes nothing, unless `old_string` occurs \
                  exactly once or `replace_all` is true.",
    params: &[
        PATH,
        Param::required("old_string", "string", "The text to find, with its indentation."),
        Param::required("new_string", "string", "What takes its place."),
        Param::optional("replace_all", "boolean", "Replace every occurrence. Default: false."),
    ],
    read_only: false,
    run: |sandbox, input| Box::pin(edit(sandbox, input)),
};

pub const LIST: Tool = Tool {
    name: "list_files",
    description: "List a folder in the sandbox: each entry's name, path, type and size in bytes.",
    params: &[Param::optional("path", "string", "Default: /. The home folder is ~.")],
    read_only: true,
    run: |sandbox, input| Box::pin(list(sandbox, input)),
};

/// Models make calls in parallel, and two edits that each read the old file would lose one of them.
/// The turns go by id, since one sandbox may have several handles.
async fn turn_to_change(sandbox: &Sandbox) -> OwnedMutexGuard<()> {
    static TURNS: std::sync::Mutex<BTreeMap<String, Weak<Mutex<()>>>> = std::sync::Mutex::new(BTreeMap::new());
    let turn = {
        let mut turns = crate::lock(&TURNS);
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(&sandbox.id).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(sandbox.id.clone(), Arc::downgrade(&turn));
        turn
    };
    turn.lock_owned().await
}

/// `advice` is for a file in another encoding.
async fn read_text(sandbox: &Sandbox, path: &str, encoding: &str, advice: &str) -> Result<String> {
    sandbox.files.read(path, encoding).await.map_err(|error| match error.kind {
        Kind::UnicodeDecode => {
            Kind::FileOperation.error(format!("{path} is not {encoding} text: {error}")).suggest(advice)
        }
        _ => error,
    })
}

async fn read(sandbox: &Sandbox, input: Fields<'_>) -> Result<Value> {
    let (path, encoding): (String, String) = (input.read("path", None)?, input.read("encoding", Some("utf-8".into()))?);
    let first = input.read::<u32>("offset", Some(1))?.max(1) as usize;
    let text =
        read_text(sandbox, &path, &encoding, r#"Pass its encoding, or encoding "latin-1", which takes any byte."#)
            .await?;
    if text.contains('\0') {
        return Err(Kind::FileOperation
            .error(format!("{path} is binary: it holds NUL bytes"))
            .suggest(r#"Look at it with run_command and od. If it is UTF-16 text, pass encoding "utf-16"."#));
    }
    let rest = &text[text.split_inclusive('\n').take(first - 1).map(str::len).sum()..];
    let part = &rest[..fitting(rest.chars(), MAX_TEXT_BYTES)];
    if part.len() == rest.len() {
        return Ok(json!({ "content": rest }));
    }
    Ok(match part.rfind('\n') {
        Some(end) => {
            json!({ "content": part[..=end], "truncated": true, "next_offset": first + part.matches('\n').count() })
        }
        None => {
            let how = format!("sed -n {first}p FILE | cut -b {}-", part.len() + 1);
            json!({ "content": format!("{part}[... truncated; for the rest of this line, use run_command: {how}]"), "truncated": true, "next_offset": first + 1 })
        }
    })
}

async fn write(sandbox: &Sandbox, input: Fields<'_>) -> Result<Value> {
    let (path, content): (String, String) = (input.read("path", None)?, input.read("content", None)?);
    let (bytes_written, _changing) = (content.len(), turn_to_change(sandbox).await);
    sandbox.files.write(&path, Body::Whole(content.into()), None).await?;
    Ok(json!({ "path": path, "bytes_written": bytes_written }))
}

async fn edit(sandbox: &Sandbox, input: Fields<'_>) -> Result<Value> {
    let (path, replace_all): (String, bool) = (input.read("path", None)?, input.read("replace_all", Some(false))?);
    let mut change: [String; 2] = [input.read("old_string", None)?, input.read("new_string", None)?];
    if change[0].is_empty() {
        return Err(Kind::Validation
            .error("edit_file.old_string is empty")
            .suggest("Use write_file for a whole file."));
    }
    let _changing = turn_to_change(sandbox).await;
    let text = read_text(sandbox, &path, "utf-8", "Change it with run_command or run_code.").await?;
    // A model writes plain newlines, whatever the file has.
    if text.contains("\r\n") && text.matches("\r\n").count() == text.matches('\n').count() {
        change = change.map(|part| part.replace("\r\n", "\n").replace('\n', "\r\n"));
    }
    let [old, new] = change;
    let refused = |problem: &str, advice: &str| {
        Err(Kind::FileOperation.error(format!("old_string {problem} in {path}")).suggest(advice))
    };
    match (text.find(&old), text.rfind(&old)) {
        (None, _) => return refused("was not found", "Read the file, and copy the text exactly."),
        (first, last) if first != last && !replace_all => {
            return refused("occurs more than once", "Add the lines around it, or set replace_all.");
        }
        _ => {}
    }
    sandbox.files.write(&path, Body::Whole(text.replace(&old, &new).into()), None).await?;
    Ok(json!({ "path": path, "replacements": text.matches(&old).count() }))
}

/// As many of `items` as fit in a result, under `key`.
pub(super) fn capped(key: &str, items: impl Iterator<Item = Value>) -> Value {
    let (mut room, mut truncated) = (MAX_TEXT_BYTES, false);
    let fits = |item: &Value| {
        let left = room.checked_sub(item.to_string().len());
        (room, truncated) = (left.unwrap_or(0), left.is_none());
        left.is_some()
    };
    let mut result = json!({ key: items.take_while(fits).collect::<Value>() });
    if truncated {
        result["truncated"] = true.into();
    }
    result
}

async fn list(sandbox: &Sandbox, input: Fields<'_>) -> Result<Value> {
    let entries = sandbox.files.list(&input.read::<String>("path", Some("/".into()))?, 1).await?;
    let entries =
        entries.into_iter().map(|e| json!({ "name": e.name, "path": e.path, "type": e.r#type, "size": e.size }));
    Ok(capped("files", entries))
}
