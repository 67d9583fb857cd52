//! The tool that searches files.

use std::sync::Arc;

use futures_util::TryStreamExt;
use serde_json::Value;

use super::{MAX_TEXT_BYTES, Param, Tool, files::capped};
use crate::{
    Kind, Result,
    api::{Command, Process, Reading, RunOptions, Sandbox},
    braces,
    model::Fields,
    protocol::{
        Start,
        events::{Channel, ProcessEvent},
    },
    text::excerpt,
};

const MAX_MATCH_CHARS: usize = 300;
const MAX_COMPLAINT_CHARS: usize = 1000;

/// Takes the locale, the pattern, and grep's other arguments. `-E` would read Perl's syntax as something else.
const SEARCH: &str = r#"export LC_ALL=$1; pattern=$2; shift 2
if echo | grep -P '' >/dev/null 2>&1; then exec grep -P -e "$pattern" "$@"; fi
case $pattern in *\\[dDhtxpPAzZKQ]* | *'(?'*)
    echo "This sandbox's grep has no -P: write the pattern for grep -E, such as [0-9] for a digit." >&2; exit 2
esac
exec grep -E -e "$pattern" "$@""#;

pub const GREP: Tool = Tool {
    name: "grep",
    description: "Search the text files under a path in the sandbox, and get the matching lines as `path:line:text`. \
                  It skips .git folders.",
    params: &[
        Param::required("pattern", "string", "A Perl-compatible regular expression, as for `grep -P`."),
        Param::optional("path", "string", "A file or a folder. Default: the home folder."),
        Param::optional("include", "string", "Only files whose names match this glob, such as *.py or *.{js,ts}."),
        Param::optional("ignore_case", "boolean", "Default: false."),
    ],
    read_only: true,
    run: |sandbox, input| Box::pin(grep(sandbox, input)),
};

/// `glob` as grep's `--include` takes it, which knows neither braces nor folders.
fn name_globs(glob: &str) -> Result<Vec<String>> {
    let refuse =
        |problem: &str, advice: &str| Err(Kind::Validation.error(format!("grep.include {problem}")).suggest(advice));
    let Some(globs) = braces::expand(glob) else { return refuse("has too many alternatives", "Use a wider glob.") };
    let mut names = Vec::new();
    for glob in globs {
        let name = glob.trim_start_matches("./").trim_start_matches("**/");
        if name.contains('/') || name.starts_with('!') {
            return refuse(
                "can only choose files by name",
                "Put the folder in path, and a glob such as *.py in include.",
            );
        }
        names.extend((!name.is_empty()).then(|| name.to_owned()));
    }
    Ok(names)
}

async fn grep(sandbox: &Sandbox, input: Fields<'_>) -> Result<Value> {
    let pattern: String = input.read("pattern", None)?;
    // In a UTF-8 locale, grep takes a line in any other encoding for binary.
    let locale = if pattern.is_ascii() { "C" } else { "C.UTF-8" };
    let mut args: Vec<String> = [locale, &pattern, "-rnHI", "--exclude-dir=.git"].map(Into::into).into();
    args.extend(input.read("ignore_case", Some(false))?.then(|| "-i".into()));
    let globs = name_globs(&input.read("include", Some(String::new()))?)?;
    args.extend(globs.iter().map(|glob| format!("--include={glob}")));
    let path: String = input.read("path", Some(".".into()))?;
    // No shell expands it, and commands start in the home folder.
    let path = if path == "~" || path.starts_with("~/") { path.replacen('~', ".", 1) } else { path };
    args.extend(["--".into(), path]);

    let options = RunOptions { deadline: Some(Start::DEFAULT_TIMEOUT), ..RunOptions::default() };
    let search = Command::script(SEARCH, args.iter().map(String::as_str));
    let search = sandbox.commands.launch(search, options, Reading::Chunks)?;
    let matches = Matches::read(&search.process).await?;
    search.process.whole_so_far()?;
    // With more than can be shown, the search is ended and has no exit code. Its complaints so far still count.
    let problem = if matches.is_enough() {
        (!matches.stderr.is_empty()).then(|| "grep said".to_owned())
    } else {
        let code = search.process.wait().await?.exit.code();
        (!matches!(code, 0 | 1)).then(|| format!("grep exited with {code}"))
    };
    let problem = problem.map(|what| format!("{what}: {}", excerpt(matches.stderr.trim_ascii(), MAX_COMPLAINT_CHARS)));
    if let Some(problem) = problem.as_ref().filter(|_| matches.lines.is_empty()) {
        return Err(Kind::Execution.error(problem));
    }
    let mut result = capped("matches", matches.lines.into_iter().map(Value::from));
    if let Some(problem) = problem {
        result["warning"] = problem.into();
    }
    Ok(result)
}

/// What grep has printed, as it will be shown.
#[derive(Default)]
struct Matches {
    lines: Vec<String>,
    shown_bytes: usize,
    /// The start of the line that is arriving.
    unfinished: Vec<u8>,
    stderr: Vec<u8>,
}

impl Matches {
    /// Until grep ends, or has found more than a result holds.
    async fn read(grep: &Arc<Process>) -> Result<Self> {
        let (mut events, mut matches) = (grep.clone().events(), Self::default());
        while !matches.is_enough()
            && let Some(batch) = events.try_next().await?
        {
            for event in batch {
                match event {
                    ProcessEvent::Output(Channel::Stdout, bytes) => matches.add(&bytes),
                    ProcessEvent::Output(_, bytes) => keep_start(&mut matches.stderr, &bytes, MAX_COMPLAINT_CHARS),
                    _ => {}
                }
            }
        }
        Ok(matches)
    }

    fn is_enough(&self) -> bool {
        self.shown_bytes > MAX_TEXT_BYTES
    }

    fn add(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.is_enough() {
                return;
            }
            let ended = piece.strip_suffix(b"\n");
            keep_start(&mut self.unfinished, ended.unwrap_or(piece), MAX_MATCH_CHARS + 1);
            if ended.is_some() {
                let line = std::mem::take(&mut self.unfinished);
                let mut shown = excerpt(&line, MAX_MATCH_CHARS);
                if shown != excerpt(&line, MAX_MATCH_CHARS + 1) {
                    shown += "[... truncated]";
                }
                self.shown_bytes += shown.len();
                self.lines.extend((!shown.is_empty()).then_some(shown));
            }
        }
    }
}

/// Adds no more than `characters` of UTF-8 can take.
fn keep_start(kept: &mut Vec<u8>, more: &[u8], characters: usize) {
    kept.extend(more.iter().take((4 * characters).saturating_sub(kept.len())));
}
