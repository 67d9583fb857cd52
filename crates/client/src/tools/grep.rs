//! The tool that searches files.

use serde_json::Value;

use super::{Param, Tool, files::capped};
use crate::{
    Kind, Result,
    api::{Command, RunOptions, Sandbox},
    model::Fields,
    protocol::Start,
    text::excerpt,
};

const MAX_MATCH_CHARS: usize = 300;
/// Room for many long lines, of which only the starts are shown.
const KEPT_BYTES: usize = 4 << 20;
const MAX_GLOBS: usize = 100;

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
    let (mut names, mut pending) = (Vec::new(), vec![glob.to_owned()]);
    while let Some(glob) = pending.pop() {
        if names.len() + pending.len() > MAX_GLOBS {
            return refuse("has too many alternatives", "Use a wider glob.");
        }
        if let Some((before, rest)) = glob.rsplit_once('{')
            && let Some((choices, after)) = rest.split_once('}')
        {
            pending.extend(choices.split(',').map(|choice| [before, choice, after].concat()));
            continue;
        }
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

    let options = RunOptions {
        deadline: Some(Start::DEFAULT_TIMEOUT),
        max_output_bytes: Some(2 * KEPT_BYTES),
        ..RunOptions::default()
    };
    let search = Command::script(SEARCH, args.iter().map(String::as_str));
    let found = sandbox.commands.run(search, options).await?.whole()?;
    let (stdout, code) = (&found.output.stdout, found.exit.code());
    let problem = (!matches!(code, 0 | 1))
        .then(|| format!("grep exited with {code}: {}", excerpt(found.output.stderr.trim_ascii(), 1000)));
    if let Some(problem) = problem.as_ref().filter(|_| stdout.is_empty()) {
        return Err(Kind::Execution.error(problem));
    }
    let shown = |line: &[u8]| {
        let start = excerpt(line, MAX_MATCH_CHARS);
        Value::from(if start == excerpt(line, MAX_MATCH_CHARS + 1) { start } else { start + "[... truncated]" })
    };
    let lines = stdout[..stdout.len().min(KEPT_BYTES)].split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
    let mut result = capped("matches", lines.map(shown), stdout.len() > KEPT_BYTES);
    if let Some(problem) = problem {
        result["warning"] = problem.into();
    }
    Ok(result)
}
