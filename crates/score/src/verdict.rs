//! Finds the judge's own verdict in its reply.

use std::{collections::HashSet, sync::LazyLock};

use regex_lite::Regex;

/// What `\s` matches.
const SPACES: [char; 6] = [' ', '\t', '\n', '\x0B', '\x0C', '\r'];

static VERDICT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^\{\s*"score"\s*:\s*([0-9]*\.?[0-9]+)\s*,\s*"reason"\s*:\s*"([^"]*)"\s*\}"#).expect("a valid pattern")
});

/// What may be a verdict in any spelling, which a judge could tidy into a real one as it quotes it.
static LOOKALIKE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)score(\W|\\[nrt])*[:=]").expect("a valid pattern"));

#[derive(serde::Serialize)]
pub struct Verdict {
    pub score: f64,
    pub reason: String,
}

impl Verdict {
    pub fn zero(reason: impl Into<String>) -> Self {
        Self { score: 0.0, reason: reason.into() }
    }

    /// The first in `reply` that is not a quotation from the `judged` text. Where one might be and the rest disagree,
    /// there is no telling which is the judge's.
    pub(crate) fn find(reply: &str, judged: &str) -> Option<Self> {
        // In quoting one, a model may undo its escapes and change its spacing.
        let unescaped = judged.replace("\\\"", "\"");
        let spellings = [judged].into_iter().chain((unescaped.len() != judged.len()).then_some(&*unescaped));
        let planted: HashSet<_> = spellings.flat_map(Self::all).map(|it| it.likeness()).collect();
        let mut own = Self::all(reply).filter(|verdict| !planted.contains(&verdict.likeness()));
        let first = own.next()?;
        let disputed = own.any(|other| other.score != first.score) && LOOKALIKE.is_match(judged);
        (!disputed).then_some(first)
    }

    fn all(text: &str) -> impl Iterator<Item = Self> {
        // The pattern is slow to pass over text, so it is tried only at a brace that the key follows.
        let mut searched = 0;
        text.match_indices(r#""score""#).filter_map(move |(key, _)| {
            let before =
                text[..key].trim_end_matches(SPACES).strip_suffix('{').filter(|before| before.len() >= searched)?;
            let found = VERDICT.captures(&text[before.len()..])?;
            searched = before.len() + found[0].len();
            let reason = serde_json::from_str(&format!("\"{}\"", &found[2])).unwrap_or_else(|_| found[2].into());
            Some(Self { score: found[1].parse().ok()?, reason })
        })
    }

    fn likeness(&self) -> (u64, String) {
        (self.score.to_bits(), self.reason.to_lowercase().chars().filter(|it| it.is_alphanumeric()).collect())
    }
}
