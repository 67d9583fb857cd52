//! Whole folders, which move as archives: envd has no call that keeps modes and links.

mod download;
mod spool;
mod upload;

use super::Files;
use crate::{
    Error, Kind, Result, Seconds,
    api::{Commands, Finished, RunOptions},
    model::FileType,
    text::excerpt,
    transport::OnProgress,
};

#[derive(Default)]
pub struct FolderOptions {
    pub exclude: Vec<String>,
    pub on_progress: Option<OnProgress>,
}

impl Files {
    fn commands(&self) -> Result<&Commands> {
        self.commands.as_ref().ok_or_else(|| Error::unsupported("folders", "these files belong to no Sandbox"))
    }

    /// The absolute path, as envd resolves it: a command would take a relative one from another folder.
    async fn resolve_folder(&self, path: &str) -> Result<String> {
        let info = self.get_info(path).await?;
        if info.r#type != FileType::Directory {
            return Err(Kind::FileOperation.error(format!("Not a directory in the sandbox: {path}")));
        }
        Ok(if info.path.starts_with('/') { info.path } else { path.into() })
    }
}

/// `tar` prints nothing while it works.
fn patient() -> RunOptions {
    RunOptions { timeout: Some(Seconds::FOREVER), ..RunOptions::default() }
}

fn succeeded(tar: &Finished, remote: &str) -> Result<()> {
    let said = excerpt(tar.output.stderr.trim_ascii(), 500);
    match tar.exit.code() {
        0 => Ok(()),
        // A file was being written, and is copied as it was at some moment.
        1 if tar.output.stderr.trim_ascii().split(|&byte| byte == b'\n').all(|line| line.ends_with(b"we read it")) => {
            Ok(())
        }
        127 => Err(Error::unsupported("folders", "the sandbox has no tar program")),
        _ if said.contains("Permission denied") => {
            Err(Kind::PermissionDenied.error(format!("Permission denied in the sandbox: {remote} ({said})")))
        }
        code => {
            Err(Kind::FileOperation
                .error(format!("Copying the folder {remote} failed (tar exited with {code}): {said}")))
        }
    }
}
