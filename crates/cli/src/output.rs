//! What the command prints. A sandbox chooses its file names, so no text reaches the terminal raw.

use std::io::{self, Write};

use abx_client::{Error, Result, tools};
use console::{Alignment, Term, measure_text_width, pad_str, style};
use serde::Serialize;

const GAP: &str = "  ";
/// A column is never squeezed below this.
const NARROWEST: usize = 8;

#[derive(Clone, Copy)]
pub struct Printer {
    pub json: bool,
}

/// Control characters, and those that reorder or break a line.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaped(text: &str, escape: impl Fn(char) -> String) -> String {
    // Only these bytes can begin an unsafe character, so most text is never decoded.
    let suspects = text.bytes().enumerate().filter(|(_, byte)| matches!(byte, ..0x20 | 0x7f | 0xc2 | 0xe2));
    let (mut safe, mut copied) = (String::with_capacity(text.len()), 0);
    for (at, _) in suspects {
        if let Some(c) = text[at..].chars().next().filter(|&c| is_unsafe(c)) {
            safe.extend([&text[copied..at], &escape(c)]);
            copied = at + c.len_utf8();
        }
    }
    safe + &text[copied..]
}

pub fn printable(text: &str) -> String {
    escaped(text, |c| c.escape_default().to_string())
}

/// Whoever closed the pipe wants no more, and no complaint.
pub async fn line(text: &str) -> Result<()> {
    crate::stdio::write(&mut tokio::io::stdout(), format!("{text}\n").as_bytes()).await.map(drop)
}

/// The client's advice names an option, where a command has a flag.
pub fn with_flags(text: &str) -> String {
    text.replace(r#"provider: "local""#, "--provider local")
}

/// On stderr, so that stdout holds only results.
pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(text));
}

pub fn json_line(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("a result is plain data");
    escaped(&json, |c| format!("\\u{:04x}", c as u32))
}

impl Printer {
    /// Prints `value` under `--json`, and otherwise `text`.
    pub async fn result(self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        line(&if self.json { json_line(value) } else { text() }).await
    }

    pub fn error(self, error: &Error) {
        let (message, advice) = (with_flags(&tools::plain_message(error)), with_flags(error.advice()));
        if self.json {
            let mut report = tools::report(error);
            report["error"] = format!("[{}] {message}", error.code()).into();
            report["suggestion"] = advice.as_str().into();
            report["code"] = error.code().into();
            match writeln!(io::stdout(), "{}", json_line(&report)) {
                Err(failure) if failure.kind() != io::ErrorKind::BrokenPipe => {}
                _ => return,
            }
        }
        let mut text =
            format!("{} [{}] {}", style("Error:").for_stderr().red().bold(), error.code(), printable(&message));
        if !advice.is_empty() {
            text += &format!("\n  Suggestion: {}", printable(&advice));
        }
        let _ = writeln!(io::stderr(), "{text}");
    }
}

/// On a terminal the widest columns are cut to fit. In a pipe nothing is.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = [header.map(Into::into)]
        .into_iter()
        .chain(rows.into_iter().map(|row| row.map(|cell| printable(&cell))))
        .collect();
    let mut widths: [usize; N] =
        std::array::from_fn(|i| rows.iter().map(|row| measure_text_width(&row[i])).max().unwrap_or(0));
    if let Some((_, columns)) = Term::stdout().size_checked() {
        let room = usize::from(columns).saturating_sub(GAP.len() * (N - 1));
        for _ in room..widths.iter().sum() {
            widths.iter_mut().max().into_iter().filter(|width| **width > NARROWEST).for_each(|width| *width -= 1);
        }
    }
    let render = |(number, row): (usize, &[String; N])| {
        let fit = |(cell, width): (&String, usize)| {
            pad_str(cell, width, Alignment::Left, (measure_text_width(cell) > width).then_some("…")).into_owned()
        };
        let text = row.iter().zip(widths).map(fit).collect::<Vec<_>>().join(GAP);
        if number == 0 { style(text.trim_end()).bold().to_string() } else { text.trim_end().into() }
    };
    rows.iter().enumerate().map(render).collect::<Vec<_>>().join("\n")
}
