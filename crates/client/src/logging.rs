//! Which log lines a front end should show.

use log::{LevelFilter, Metadata};

/// Other crates' lines can hold URLs and headers.
pub fn is_ours(metadata: &Metadata) -> bool {
    metadata.target().starts_with("abx_")
}

/// What `ABX_LOG` asks for: a level by name, or every request for anything else that means "on".
pub fn level_of(variable: Option<&str>) -> LevelFilter {
    match variable.map(str::trim) {
        None | Some("" | "0" | "false") => LevelFilter::Off,
        Some(word) => word.parse().unwrap_or(LevelFilter::Debug),
    }
}
