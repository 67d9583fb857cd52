//! This package's own files, which the next `create` runs unconfined.

use std::fs;
use std::path::{Path, PathBuf};

const NAME: &str = "abx-native";
/// The JavaScript that chooses the binaries. After a build from source, they are here too.
const CODE: &str = "dist";
/// Where each package has a `node_modules` of its own, in which a link leads to each dependency.
const STORES: [&str; 2] = [".pnpm", ".bun"];

/// Every path is real, with no link in it.
pub struct Package {
    /// The folders whose files are run.
    pub code: Vec<PathBuf>,
    /// The folders around those, whose manifests and links lead to them.
    pub roots: Vec<PathBuf>,
}

impl Package {
    /// Found from the executable alone, since the command has nothing else to go by.
    pub fn of(executable: &Path) -> Self {
        let binaries = executable.parent().unwrap_or(executable);
        let roots = match binaries.parent() {
            Some(root) if binaries.ends_with(CODE) && root.join("package.json").exists() => vec![root.into()],
            Some(modules) if modules.ends_with("node_modules") => dependents(modules),
            _ => Vec::new(),
        };
        let code = roots.iter().map(|root| root.join(CODE)).filter(|code| is_real_folder(code));
        Self { code: code.chain([binaries.into()]).collect(), roots }
    }
}

/// Where a package manager puts the main package, when the platform's package is in `modules`.
fn dependents(modules: &Path) -> Vec<PathBuf> {
    let mut found = vec![modules.join(NAME)];
    found.extend(
        modules.parent().filter(|outer| outer.ends_with(Path::new("node_modules").join(NAME))).map(PathBuf::from),
    );
    let store = modules.ancestors().nth(2).filter(|store| STORES.iter().any(|name| store.ends_with(name)));
    for entry in store.into_iter().flat_map(fs::read_dir).flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(&format!("{NAME}@")) {
            found.extend([entry.path().join("node_modules").join(NAME), entry.path()]);
        }
    }
    found.retain(|folder| is_real_folder(folder));
    found
}

/// A sandbox may have made a link of that name, and guarding it would show what it leads to.
fn is_real_folder(path: &Path) -> bool {
    path.is_dir() && path.canonicalize().is_ok_and(|real| real == path)
}
