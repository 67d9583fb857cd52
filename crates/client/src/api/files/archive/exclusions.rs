//! Patterns as in `.gitignore`. The `ignore` crate reads them too, but its regex engine is a tenth of the addon.

use std::path::Path;

use crate::{Kind, Result};

#[derive(Clone)]
pub struct Exclusions(Vec<Rule>);

#[derive(Clone)]
struct Rule {
    glob: String,
    is_exception: bool,
    only_folders: bool,
    /// It is matched against the whole path, and not the name alone.
    is_anchored: bool,
}

impl Exclusions {
    pub fn new(patterns: &[String]) -> Result<Self> {
        patterns
            .iter()
            .filter(|line| !line.starts_with('#'))
            .map(|line| Rule::parse(line))
            .collect::<Result<_>>()
            .map(Self)
    }

    /// As in git, the last pattern that matches decides, and nothing comes back from within a folder that is left out.
    pub(super) fn hide(&self, relative: &Path, is_dir: bool) -> bool {
        let is_left_out = |(level, path)| {
            let decisive = self.0.iter().rfind(|rule| rule.matches(path, is_dir || level > 0));
            decisive.is_some_and(|rule| !rule.is_exception)
        };
        !self.0.is_empty() && relative.ancestors().enumerate().any(is_left_out)
    }
}

impl Rule {
    fn parse(line: &str) -> Result<Self> {
        let pattern = if line.ends_with("\\ ") { line } else { line.trim_end() };
        let (is_exception, pattern) = pattern.strip_prefix('!').map_or((false, pattern), |rest| (true, rest));
        let (only_folders, pattern) = pattern.strip_suffix('/').map_or((false, pattern), |rest| (true, rest));
        let is_anchored = pattern.contains('/');
        let pattern = pattern.strip_prefix('/').unwrap_or(pattern);
        // The matcher would take it for a negation of its own.
        let glob = if pattern.starts_with('!') { format!("\\{pattern}") } else { pattern.into() };
        fast_glob::validate(&glob).map_err(|error| Kind::Value.error(format!("exclude: {line:?}: {error}")))?;
        Ok(Self { glob, is_exception, only_folders, is_anchored })
    }

    fn matches(&self, path: &Path, is_dir: bool) -> bool {
        let subject = path.file_name().map(|name| if self.is_anchored { path.as_os_str() } else { name });
        (is_dir || !self.only_folders)
            && subject.is_some_and(|subject| fast_glob::glob_match(&self.glob, subject.as_encoded_bytes()))
    }
}
