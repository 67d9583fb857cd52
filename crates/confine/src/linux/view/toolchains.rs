//! Finds the toolchains on the caller's `PATH`, and shows the parts that they need and no more.
//!
//! A folder on `PATH` is not shown just for being there: `~/bin` and a project's `./bin` are the user's own files.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Bind, Entry, HOME, Origin, View};
use crate::linux::Env;

/// A folder that has one of these is a toolchain's.
const TOOLS: [&str; 25] = [
    "node", "npm", "npx", "pnpm", "yarn", "bun", "deno", "python", "python3", "uv", "cargo", "rustc", "rustup", "go",
    "java", "mvn", "gradle", "ruby", "perl", "php", "zig", "gcc", "clang", "cmake", "git",
];

/// What stands beside a toolchain's `bin`. Never `etc`, nor files such as `.npmrc`.
const INSTALL_PARTS: [&str; 17] = [
    "lib",
    "lib64",
    "libexec",
    "include",
    "share",
    "pyvenv.cfg",
    "ssl/cacert.pem",
    "go.env",
    "VERSION",
    "pkg/tool",
    "pkg/include",
    "conf/security",
    "conf/logging.properties",
    "jmods",
    "release",
    "boot",
    "Cellar",
];

/// Parts whose names are too common to go by: the first path marks Go or Homebrew, and the second is then shown.
const MARKED_PARTS: [(&str, &str); 2] = [("pkg/tool", "src"), ("Cellar", "opt")];

/// Settings of an installation that can hold a registry's password.
const INSTALL_SECRETS: [&str; 3] = ["etc/npmrc", "pip.conf", ".condarc"];

/// A program that picks among installed versions at run time.
struct Manager {
    /// The variable that moves its folder. It is set inside, where the home folder differs.
    variable: &'static str,
    /// Its folder by default, under the home folder.
    default: &'static str,
    parts: &'static [&'static str],
}

const SHIMMED: &[&str] = &["bin", "libexec", "shims", "versions", "version"];
const MANAGERS: [Manager; 7] = [
    Manager { variable: "PYENV_ROOT", default: ".pyenv", parts: SHIMMED },
    Manager { variable: "RBENV_ROOT", default: ".rbenv", parts: SHIMMED },
    Manager { variable: "NODENV_ROOT", default: ".nodenv", parts: SHIMMED },
    Manager { variable: "GOENV_ROOT", default: ".goenv", parts: SHIMMED },
    Manager { variable: "JENV_ROOT", default: ".jenv", parts: SHIMMED },
    Manager { variable: "VOLTA_HOME", default: ".volta", parts: &["bin", "tools", "layout.v3", "layout.v4"] },
    Manager { variable: "ASDF_DATA_DIR", default: ".asdf", parts: &["bin", "lib", "shims", "installs", "plugins"] },
];
const ASDF_VERSIONS: &str = ".tool-versions";
/// Its programs are in Cargo's folder, which stays the sandbox's own so that builds can write there.
const RUSTUP: Manager =
    Manager { variable: "RUSTUP_HOME", default: ".rustup", parts: &["toolchains", "settings.toml", "update-hashes"] };

/// Holds the tools that were picked out of a folder which is not shown.
const PICKED: &str = "/run/abx/bin";
const SYSTEM_PATH: [&str; 4] = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin"];

pub fn add(view: &mut View, host_env: &Env) {
    let home = host_env.get("HOME").and_then(|home| fs::canonicalize(home).ok());
    let mut finder = Finder { view, host_env, home, found: HashSet::new() };
    for prefix in ["/usr", "/usr/local"] {
        finder.hide_secrets(Path::new(prefix));
    }
    let mut seen = Vec::new();
    let mut path = Vec::new();
    for folder in host_env.get("PATH").into_iter().flat_map(std::env::split_paths).filter(|folder| folder.is_absolute())
    {
        if let Some(folder) = folder.canonicalize().ok().filter(|folder| !seen.contains(folder)) {
            path.extend(finder.admit(&folder).map(|inside| inside.to_string_lossy().into_owned()));
            seen.push(folder);
        }
    }
    path.extend(SYSTEM_PATH.map(String::from));
    path.extend([".local/bin", ".cargo/bin"].map(|folder| format!("{HOME}/{folder}")));
    let mut unique = HashSet::new();
    path.retain(|folder| unique.insert(folder.clone()));
    view.env.insert("PATH".into(), path.join(":"));
}

struct Finder<'a> {
    view: &'a mut View,
    host_env: &'a Env,
    home: Option<PathBuf>,
    /// The tools that an earlier folder has, and which a later one must not shadow.
    found: HashSet<&'static str>,
}

impl Finder<'_> {
    /// Shows what a folder on `PATH` needs. Returns what stands for it on the sandbox's `PATH`.
    fn admit(&mut self, folder: &Path) -> Option<PathBuf> {
        // mise's shims need its settings, which can hold secrets. `mise activate` puts the real folders on PATH.
        if folder.ends_with("node_modules/.bin") || folder.ends_with("mise/shims") {
            return None;
        }
        let present = |name| Some((name, fs::symlink_metadata(folder.join(name)).ok()?.is_symlink()));
        let tools: Vec<_> = TOOLS.into_iter().filter_map(present).collect();
        let winners: Vec<_> = tools.iter().copied().filter(|&(name, _)| self.found.insert(name)).collect();
        if self.show_manager_of(folder) {
            return self.view.shows(folder).then(|| folder.into());
        }
        if tools.iter().any(|&(name, _)| name == "rustup")
            && let Some(root) = self.root_of(&RUSTUP)
        {
            self.show_manager(&RUSTUP, &root);
        }
        // A folder that only links to tools is somebody's own, unless it is a Python environment or under /opt.
        let installed = tools.iter().any(|&(_, linked)| !linked) || folder.with_file_name("pyvenv.cfg").exists();
        if installed || folder.starts_with("/opt") || folder.starts_with("/home/linuxbrew") {
            self.show_install(folder);
        }
        let shown = self.view.shows(folder);
        for &(name, linked) in &tools {
            let Some(real) = (linked || !shown).then(|| program_at(&folder.join(name))).flatten() else { continue };
            if linked {
                self.show_target(&real);
            }
            if !shown && winners.contains(&(name, linked)) {
                self.view.show(&real);
                self.view.entries.insert(Path::new(PICKED).join(name), Entry::Symlink(real));
            }
        }
        if shown { Some(folder.into()) } else { (!winners.is_empty()).then(|| PICKED.into()) }
    }

    fn root_of(&self, manager: &Manager) -> Option<PathBuf> {
        let moved = self.host_env.get(manager.variable).map(PathBuf::from).filter(|root| root.is_absolute());
        moved.or_else(|| Some(self.home.as_ref()?.join(manager.default)))?.canonicalize().ok()
    }

    /// Shows the manager that `path` belongs to, if any. Its shims work under any `HOME`, so its name counts too.
    fn show_manager_of(&mut self, path: &Path) -> bool {
        let owner = MANAGERS.iter().find_map(|manager| {
            let named = path.ancestors().find(|folder| folder.ends_with(manager.default)).map(PathBuf::from);
            Some((manager, named.or_else(|| self.root_of(manager).filter(|root| path.starts_with(root)))?))
        });
        owner.map(|(manager, root)| self.show_manager(manager, &root)).is_some()
    }

    fn show_manager(&mut self, manager: &Manager, root: &Path) {
        if self.view.env.insert(manager.variable.into(), root.to_string_lossy().into_owned()).is_some() {
            return;
        }
        for part in manager.parts {
            self.view.show(&root.join(part));
        }
        // asdf looks for the chosen versions in the home folder, wherever that is.
        if let Some(source) = self.home.as_ref().map(|home| home.join(ASDF_VERSIONS))
            && manager.default == ".asdf"
            && let Ok(source) = source.canonicalize()
        {
            let bind = Bind { source, folder: false, writable: false, origin: Origin::System };
            self.view.entries.insert(Path::new(HOME).join(ASDF_VERSIONS), Entry::Bind(bind));
        }
        let children = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        for version in children(root.join("versions")).chain(children(root.join("installs")).flat_map(children)) {
            self.hide_secrets(&version);
        }
    }

    /// Shows the installation whose programs are in `folder`.
    fn show_install(&mut self, folder: &Path) {
        let prefix = folder.parent().filter(|_| folder.ends_with("bin"));
        if self.view.shows(folder) || self.is_shared(prefix.unwrap_or(folder)) {
            return;
        }
        // Outside /opt, a folder that is not called `bin` could be anything: its tools are picked one by one.
        if prefix.is_some() || folder.starts_with("/opt") {
            self.view.show(folder);
        }
        let Some(prefix) = prefix else { return };
        let marked = MARKED_PARTS.into_iter().filter(|(mark, _)| prefix.join(mark).exists()).map(|(_, part)| part);
        for part in INSTALL_PARTS.into_iter().chain(marked).map(|part| prefix.join(part)) {
            // A project's own environment may have been in a writable mount, so no link may lead out of it.
            if part.exists() && part.canonicalize().is_ok_and(|real| real.starts_with(prefix) && real != prefix) {
                self.view.show(&part);
            }
        }
    }

    /// Shows what a link to a tool leads to.
    fn show_target(&mut self, real: &Path) {
        if self.view.shows(real) || self.show_manager_of(real) {
            return;
        }
        match real.ancestors().find(|folder| folder.parent().is_some_and(|parent| parent.ends_with("node_modules"))) {
            Some(package) => self.view.show(package),
            None => self.show_install(real.parent().unwrap_or(real)),
        }
        self.view.show(real);
    }

    /// Whether `prefix` holds much besides one toolchain.
    fn is_shared(&self, prefix: &Path) -> bool {
        ["/", "/tmp", "/opt", "/root"].map(Path::new).contains(&prefix)
            || prefix.ends_with(".local")
            || prefix.parent() == Some(Path::new("/home"))
            || self.home.as_ref().is_some_and(|home| home.starts_with(prefix))
    }

    fn hide_secrets(&mut self, prefix: &Path) {
        for secret in INSTALL_SECRETS {
            self.view.hide(&prefix.join(secret));
        }
    }
}

/// Where `path` really is, if that is a program: a link to anything else is no tool, whatever its name.
fn program_at(path: &Path) -> Option<PathBuf> {
    fs::metadata(path).ok().filter(|metadata| metadata.is_file() && metadata.mode() & 0o100 != 0)?;
    path.canonicalize().ok()
}
