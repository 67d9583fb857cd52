//! The tools that read, change and search files.

use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::{MAX_TEXT_BYTES, Param, Tool};
use crate::{
    Kind, Result,
    api::{Command, RunOptions, Sandbox},
    model::Fields,
    protocol::Start,
    text::excerpt,
    transport::Body,
};

const MAX_MATCH_CHARS: usize = 300;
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

pub const GREP: Tool = Tool {
    name: "grep",
    description: "Search the text files under a path in the sandbox, and get the matching lines as `path:line:text`. \
                  It skips .git folders.",
    params: &[
        Param::required("pattern", "string", "An extended regular expression, as for `grep -E`."),
        Param::optional("path", "string", "A file or a folder. Default: the home folder."),
        Param::optional("include", "string", "Only files whose names match this glob, such as *.py."),
        Param::optional("ignore_case", "boolean", "Default: false."),
    ],
    read_only: true,
    run: |sandbox, input| Box::pin(grep(sandbox, input)),
};

/// Models make calls in parallel, and two edits that each read the old file would lose one of them.
static CHANGING: Mutex<()> = Mutex::const_new(());

async fn read(sandbox: &Sandbox, input: Fields<'_>) -> Result<Value> {
    let (path, encoding): (String, String) = (input.read("path", None)?, input.read("encoding", Some("utf-8".into()))?);
    let first = input.read::<u32>("offset", Some(1))?.max(1) as usize;
    let text = sandbox.files.read(&path, &encoding).await?;
    let rest = &text[text.split_inclusive('\n').take(first - 1).map(str::len).sum()..];
    if rest.len() <= MAX_TEXT_BYTES {
        return Ok(json!({ "content": rest }));
    }
    let part = &rest[..rest.floor_char_boundary(MAX_TEXT_BYTES)];
    Ok(match part.rfind('\n') {
        Some(end) => {
            json!({ "content": part[..=end], "truncated": true, "next_offset": first + part.matches('\n').count() })
        }
        None => {
            json!({ "content": format!("{part}[... the rest of this line is truncated ...]"), "truncated": true, "next_offset": first + 1 })
        }
    })
}

async fn write(sandbox: &Sandbox, input: Fields<'_>) -> Result<Value> {
    let (path, content): (String, String) = (input.read("path", None)?, input.read("content", None)?);
    let (bytes_written, _changing) = (content.len(), CHANGING.lock().await);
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
    let _changing = CHANGING.lock().await;
    let text = sandbox.files.read(&path, "utf-8").await?;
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
fn capped(key: &str, items: impl Iterator<Item = Value>, mut truncated: bool) -> Value {
    let mut room = MAX_TEXT_BYTES;
    let fits = |item: &Value| {
        let left = room.checked_sub(item.to_string().len());
        (room, truncated) = (left.unwrap_or(0), truncated || left.is_none());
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
    Ok(capped("files", entries, false))
}

async fn grep(sandbox: &Sandbox, input: Fields<'_>) -> Result<Value> {
    // Room for many long lines, of which only the starts are shown.
    const KEPT_BYTES: usize = 4 << 20;
    let mut argv: Vec<String> = ["grep", "-rnHIE", "--exclude-dir=.git"].map(Into::into).into();
    argv.extend(input.read("ignore_case", Some(false))?.then(|| "-i".into()));
    argv.extend(input.read::<Option<String>>("include", Some(None))?.map(|glob| format!("--include={glob}")));
    let path: String = input.read("path", Some(".".into()))?;
    // No shell expands it, and commands start in the home folder.
    let path = if path == "~" || path.starts_with("~/") { path.replacen('~', ".", 1) } else { path };
    argv.extend(["-e".into(), input.read("pattern", None)?, "--".into(), path]);

    let options = RunOptions {
        deadline: Some(Start::DEFAULT_TIMEOUT),
        max_output_bytes: Some(2 * KEPT_BYTES),
        ..RunOptions::default()
    };
    let found = sandbox.commands.run(Command::Argv(argv), options).await?.whole()?;
    let stdout = &found.output.stdout;
    if stdout.is_empty() && found.exit.code() != 1 {
        return Err(Kind::Execution.error(excerpt(found.output.stderr.trim_ascii(), 1000)));
    }
    let shown = |line: &[u8]| {
        let start = excerpt(line, MAX_MATCH_CHARS);
        Value::from(if start.len() < line.len() { start + "[... truncated]" } else { start })
    };
    let lines = stdout[..stdout.len().min(KEPT_BYTES)].split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
    Ok(capped("matches", lines.map(shown), stdout.len() > KEPT_BYTES))
}
