//! A folder's contents as a tar archive, and back.

mod pack;
mod unpack;
mod writers;

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
pub use pack::pack;
pub use unpack::unpack;

use crate::{Kind, Result};

/// Patterns as in `.gitignore`.
#[derive(Clone)]
pub struct Exclusions(Gitignore);

impl Exclusions {
    pub fn new(patterns: &[String]) -> Result<Self> {
        let invalid = |error| Kind::Value.error(format!("exclude: {error}"));
        let mut builder = GitignoreBuilder::new(".");
        for pattern in patterns {
            builder.add_line(None, pattern).map_err(invalid)?;
        }
        builder.build().map(Self).map_err(invalid)
    }

    /// As in git, nothing comes back from within a folder that is left out.
    fn hide(&self, relative: &Path, is_dir: bool) -> bool {
        let ancestors = relative.ancestors().filter(|path| !path.as_os_str().is_empty());
        !self.0.is_empty()
            && ancestors.enumerate().any(|(level, path)| self.0.matched(path, is_dir || level > 0).is_ignore())
    }
}
