//! What a path in a request means.

use std::path::{Component, Path, PathBuf};

use abx_wire::Status;

use crate::{Settings, failure::invalid};

/// `~` and relative paths, the empty one too, start from the home. An absolute path stays as written.
pub fn resolve(settings: &Settings, path: &str) -> Result<PathBuf, Status> {
    let relative = match path.as_bytes() {
        bytes if bytes.contains(&0) => return Err(invalid(format!("the path {path:?} holds a NUL byte"))),
        [b'/', ..] => return Ok(path.into()),
        [b'~'] | [b'~', b'/', ..] => &path[1..],
        [b'~', ..] => {
            let user = &settings.user;
            return Err(invalid(format!(
                "failed to expand path '{path}' for user '{user}': cannot expand user-specific home dir"
            )));
        }
        _ => path,
    };
    let mut resolved = settings.home.clone();
    for component in Path::new(relative).components() {
        match component {
            Component::Normal(name) => resolved.push(name),
            Component::ParentDir => _ = resolved.pop(),
            _ => {}
        }
    }
    Ok(resolved)
}

/// Whether it ends as only a folder's path can. `Path` itself overlooks such an ending.
pub fn names_a_folder(path: &Path) -> bool {
    matches!(path.as_os_str().as_encoded_bytes(), [.., b'/'] | [.., b'/', b'.'])
}

pub fn base_name(path: &Path) -> String {
    path.components().next_back().map(|last| last.as_os_str().to_string_lossy().into_owned()).unwrap_or_default()
}
