//! Turns what a caller wants to run into a program and its arguments.

use crate::{Kind, Result};

/// First words that only a shell can run. `kill` is here because small images have no such program.
const SHELL_WORDS: &[&str] = &[
    "!", "{", "}", "case", "do", "done", "elif", "else", "esac", "fi", "for", "function", "if", "in", "select", "then",
    "time", "until", "while", ".", ":", "alias", "bg", "break", "cd", "chdir", "command", "continue", "declare",
    "eval", "exec", "exit", "export", "fc", "fg", "getopts", "hash", "jobs", "kill", "let", "local", "read",
    "readonly", "return", "set", "shift", "source", "times", "trap", "type", "typeset", "ulimit", "umask", "unalias",
    "unset", "wait",
];

pub enum Command {
    /// Means what it means to `sh`.
    Line(String),
    /// Meets no shell.
    Argv(Vec<String>),
}

impl Command {
    /// Runs `script` under `sh`, with `args` as `$1` and on, where they stay text.
    pub(crate) fn script<'a>(script: &'a str, args: impl IntoIterator<Item = &'a str>) -> Self {
        Self::Argv(["sh", "-c", script, "sh"].into_iter().chain(args).map(Into::into).collect())
    }

    /// A line goes to `sh` only if `shell` asks for that or the line needs it.
    pub fn into_parts(self, shell: bool) -> Result<(String, Vec<String>)> {
        let mut words = match self {
            Self::Argv(_) if shell => return Err(Kind::Type.error("shell: true needs a command string, not an array")),
            Self::Argv(words) => words,
            Self::Line(line) if line.trim().is_empty() => Vec::new(),
            Self::Line(line) => plain_words(&line).filter(|_| !shell).unwrap_or_else(|| {
                // `sh -c` would read a leading sign as an option of its own.
                let guard = if line.starts_with(['-', '+']) { " " } else { "" };
                vec!["sh".into(), "-c".into(), [guard, &line].concat()]
            }),
        };
        if words.first().is_none_or(String::is_empty) {
            return Err(Kind::Value.error("The command is empty"));
        }
        if words.iter().any(|word| word.contains('\0')) {
            return Err(Kind::Value.error("The command holds a NUL character, which no program can be given"));
        }
        Ok((words.remove(0), words))
    }
}

/// The words of `line`, if a shell would do nothing to it but split it and remove the quotes.
fn plain_words(line: &str) -> Option<Vec<String>> {
    let (mut words, mut word) = (Vec::new(), None::<String>);
    let mut chars = line.chars();
    let unless_newline = |c: Option<char>| c.filter(|&c| c != '\n');
    while let Some(c) = chars.next() {
        match c {
            ' ' | '\t' => words.extend(word.take()),
            '(' | ')' | ';' | '<' | '>' | '|' | '&' | '$' | '`' | '*' | '?' | '[' | '\n' => return None,
            '~' | '#' if word.is_none() => return None,
            '=' if words.is_empty() => return None,
            '\\' => word.get_or_insert_default().push(unless_newline(chars.next())?),
            '\'' => {
                let (quoted, rest) = chars.as_str().split_once('\'')?;
                word.get_or_insert_default().push_str(quoted);
                chars = rest.chars();
            }
            '"' => {
                let word = word.get_or_insert_default();
                loop {
                    match chars.next()? {
                        '"' => break,
                        '$' | '`' => return None,
                        '\\' => match unless_newline(chars.next())? {
                            escaped @ ('"' | '\\' | '$' | '`') => word.push(escaped),
                            other => word.extend(['\\', other]),
                        },
                        other => word.push(other),
                    }
                }
            }
            other => word.get_or_insert_default().push(other),
        }
    }
    words.extend(word);
    let first = words.first()?;
    (!first.is_empty() && !SHELL_WORDS.contains(&first.as_str())).then_some(words)
}
