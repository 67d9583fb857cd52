//! Patterns as in `.gitignore`. The `ignore` crate reads them too, but its regex engine would be a tenth of the addon.

use std::path::Path;

use bstr::BStr;
use gix_ignore::glob::{Pattern, pattern::Case, wildmatch::Mode};

use crate::{Kind, Result, braces};

pub struct Exclusions(Vec<Pattern>);

impl Exclusions {
    pub fn new(lines: &[String]) -> Result<Self> {
        let mut patterns = Vec::new();
        for line in lines.iter().filter(|line| !line.starts_with('#')) {
            let invalid = |problem| Kind::Value.error(format!("exclude: {line:?} has {problem}"));
            for glob in braces::expand(line).ok_or_else(|| invalid("too many alternatives"))? {
                if braces::last_opening(&glob).is_some() {
                    return Err(invalid("a { that is not closed. For the character itself, write \\{"));
                }
                // A file with CRLF endings, split at each LF, leaves a CR that only a whole line sheds.
                patterns.extend(gix_ignore::parse((glob + "\n").as_bytes(), false).map(|(pattern, ..)| pattern));
            }
        }
        Ok(Self(patterns))
    }

    /// Whether any pattern brings back what another leaves out.
    pub fn has_exceptions(&self) -> bool {
        self.0.iter().any(Pattern::is_negative)
    }

    /// As in git, nothing comes back from within a folder that is left out.
    pub(super) fn hide(&self, relative: &Path, is_dir: bool) -> bool {
        let mut ancestors = relative.ancestors().filter(|path| !path.as_os_str().is_empty()).enumerate();
        !self.0.is_empty() && ancestors.any(|(level, path)| self.match_alone(path, is_dir || level > 0))
    }

    /// Whether `relative` itself is left out, whatever its folders are. The last pattern that matches decides.
    pub(super) fn match_alone(&self, relative: &Path, is_dir: bool) -> bool {
        let path = gix_path::to_unix_separators_on_windows(BStr::new(relative.as_os_str().as_encoded_bytes()));
        let name_start = path.iter().rposition(|&byte| byte == b'/').map(|slash| slash + 1);
        let matches = |pattern: &&Pattern| {
            pattern.matches_repo_relative_path(
                &path,
                name_start,
                Some(is_dir),
                Case::Sensitive,
                Mode::NO_MATCH_SLASH_LITERAL,
            )
        };
        self.0.iter().rfind(matches).is_some_and(|pattern| !pattern.is_negative())
    }
}
