//! Finds the toolchains on the caller's `PATH`, and shows the parts that they need and no more.
//!
//! A folder on `PATH` is not shown just for being there: `~/bin` and a project's `./bin` are the user's own files.

use std::collections::HashSet;
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, FileType, Mode, OFlags, statat};

use super::{Bind, Entry, HOME, NPM_PREFIX, Origin, View};
use crate::linux::Env;
use crate::linux::state::Grants;

/// The programs that are looked for.
const TOOLS: [&str; 25] = [
    "node", "npm", "npx", "pnpm", "yarn", "bun", "deno", "python", "python3", "uv", "cargo", "rustc", "rustup", "go",
    "java", "mvn", "gradle", "ruby", "perl", "php", "zig", "gcc", "clang", "cmake", "git",
];

/// Tools that are scripts, each with something that only its installation has beside `bin`.
const SCRIPTED: [(&str, &str); 3] = [("mvn", "bin/m2.conf"), ("gradle", "lib/plugins"), ("yarn", "lib/cli.js")];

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

pub fn add(view: &mut View, host_env: &Env, grants: &Grants) {
    let home = host_env.get("HOME").and_then(|home| fs::canonicalize(home).ok());
    let on_path = host_env.get("PATH").into_iter().flat_map(std::env::split_paths);
    let on_path: Vec<_> = on_path.filter_map(|folder| Some((unplanted(&folder, grants)?, folder))).collect();
    let mut finder =
        Finder { view, host_env, grants, home, managers: Vec::new(), personal: Vec::new(), found: HashSet::new() };
    finder.managers = MANAGERS.iter().filter_map(|manager| Some((manager, finder.root_of(manager)?))).collect();
    let personal = on_path.iter().filter(|(real, spelled)| real != spelled && finder.is_spelled_as_personal(spelled));
    finder.personal = personal.map(|(real, _)| real.clone()).collect();
    for prefix in ["/usr", "/usr/local"] {
        finder.hide_secrets(Path::new(prefix));
    }
    let mut seen = Vec::new();
    let mut path = Vec::new();
    for (folder, _) in on_path {
        if !seen.contains(&folder) {
            path.extend(finder.admit(&folder).map(|inside| inside.to_string_lossy().into_owned()));
            seen.push(folder);
        }
    }
    path.extend(SYSTEM_PATH.map(String::from));
    path.extend([".local/bin", ".cargo/bin"].map(|folder| format!("{HOME}/{folder}")));
    path.push(format!("{NPM_PREFIX}/bin"));
    let mut unique = HashSet::new();
    path.retain(|folder| unique.insert(folder.clone()));
    view.env.insert("PATH".into(), path.join(":"));
}

struct Finder<'a> {
    view: &'a mut View,
    host_env: &'a Env,
    grants: &'a Grants,
    home: Option<PathBuf>,
    /// Those that the caller has, with their folders.
    managers: Vec<(&'static Manager, PathBuf)>,
    /// Where folders such as `~/bin` really are. They stay the user's own, wherever that is.
    personal: Vec<PathBuf>,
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
        let followed = |(name, linked)| Some((name, if linked { Some(self.follow(folder, name)?) } else { None }));
        let tools: Vec<_> = tools_in(folder).filter_map(followed).collect();
        let winners: Vec<_> = tools.iter().map(|&(name, _)| name).filter(|name| self.found.insert(name)).collect();
        if self.show_manager_named_in(folder) || self.show_manager_of(folder) {
            return self.view.shows(folder).then(|| folder.into());
        }
        if tools.iter().any(|&(name, _)| name == "rustup")
            && let Some(root) = self.root_of(&RUSTUP)
        {
            self.show_manager(&RUSTUP, &root);
        }
        self.show_install(folder, false);
        let shown = self.view.shows(folder);
        for (name, target) in tools {
            if let Some(target) = &target {
                self.show_target(target);
            }
            if !shown
                && winners.contains(&name)
                && let Some(real) = target.or_else(|| program_at(&folder.join(name)))
            {
                self.view.show(&real);
                self.view.entries.insert(Path::new(PICKED).join(name), Entry::Symlink(real));
            }
        }
        if shown { Some(folder.into()) } else { (!winners.is_empty()).then(|| PICKED.into()) }
    }

    /// A project's environment may have been in a writable mount. Of its links, only the one to Python is needed.
    fn follow(&self, folder: &Path, name: &str) -> Option<PathBuf> {
        let link = folder.join(name);
        let real = program_at(&link)?;
        if real.starts_with(folder) || self.view.shows(&real) {
            return Some(real);
        }
        let suspect = is_venv(folder) || self.grants.planted_link(&link, &[]).is_some();
        (!suspect || name.starts_with("python") && is_python(&real)).then_some(real)
    }

    fn root_of(&self, manager: &Manager) -> Option<PathBuf> {
        let moved = self.host_env.get(manager.variable).map(PathBuf::from).filter(|root| root.is_absolute());
        unplanted(&moved.or_else(|| Some(self.home.as_ref()?.join(manager.default)))?, self.grants)
    }

    /// A manager's shims work under any `HOME`, so for a folder on `PATH` its name is enough.
    fn show_manager_named_in(&mut self, folder: &Path) -> bool {
        let named =
            |manager: &'static Manager| Some((manager, folder.ancestors().find(|it| it.ends_with(manager.default))?));
        MANAGERS.iter().find_map(named).map(|(manager, root)| self.show_manager(manager, root)).is_some()
    }

    /// Shows the caller's manager that `path` belongs to, if any.
    fn show_manager_of(&mut self, path: &Path) -> bool {
        let owner = self.managers.iter().find(|(_, root)| path.starts_with(root)).cloned();
        owner.map(|(manager, root)| self.show_manager(manager, &root)).is_some()
    }

    fn show_manager(&mut self, manager: &Manager, root: &Path) {
        if self.view.env.insert(manager.variable.into(), root.to_string_lossy().into_owned()).is_some() {
            return;
        }
        for part in manager.parts {
            self.show_part(root, part);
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

    /// Shows the installation whose programs are in `folder`, if it is one. It is, if `proven`.
    fn show_install(&mut self, folder: &Path, proven: bool) {
        let prefix = folder.parent().filter(|_| folder.ends_with("bin"));
        if self.view.shows(folder) || self.is_personal(folder) || !(proven || is_installation(folder)) {
            return;
        }
        // Outside /opt, a folder that is not called `bin` could be anything: its tools are picked one by one.
        if prefix.is_some() || folder.starts_with("/opt") {
            self.view.show(folder);
        }
        let Some(prefix) = prefix else { return };
        let marked = MARKED_PARTS.into_iter().filter(|(mark, _)| prefix.join(mark).exists()).map(|(_, part)| part);
        for part in INSTALL_PARTS.into_iter().chain(marked) {
            self.show_part(prefix, part);
        }
    }

    /// `root` may have been in a writable mount, so no link may lead out of it.
    fn show_part(&mut self, root: &Path, part: &str) {
        let part = root.join(part);
        if part.exists() && part.canonicalize().is_ok_and(|real| real.starts_with(root) && real != root) {
            self.view.show(&part);
        }
    }

    /// Shows what a link to a tool leads to.
    fn show_target(&mut self, real: &Path) {
        if self.view.shows(real) || self.show_manager_of(real) {
            return;
        }
        match real.ancestors().find(|folder| folder.parent().is_some_and(|parent| parent.ends_with("node_modules"))) {
            Some(package) => self.view.show(package),
            None => self.show_install(real.parent().unwrap_or(real), is_compiled(real)),
        }
        self.view.show(real);
    }

    /// Whether the real `folder` is one like `~/bin`.
    fn is_personal(&self, folder: &Path) -> bool {
        self.personal.iter().any(|known| known == folder) || self.is_shared(prefix_of(folder))
    }

    fn is_spelled_as_personal(&self, folder: &Path) -> bool {
        let prefix = prefix_of(folder);
        self.is_shared(prefix) || prefix.canonicalize().is_ok_and(|real| self.is_shared(&real))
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

/// Where an absolute `folder` really is, unless a sandbox may have made a link on the way.
fn unplanted(folder: &Path, grants: &Grants) -> Option<PathBuf> {
    let real = Some(folder).filter(|folder| folder.is_absolute())?.canonicalize().ok()?;
    (real == folder || grants.planted_link(folder, &[]).is_none()).then_some(real)
}

fn prefix_of(folder: &Path) -> &Path {
    folder.parent().filter(|_| folder.ends_with("bin")).unwrap_or(folder)
}

/// Each with whether it is a link.
fn tools_in(folder: &Path) -> impl Iterator<Item = (&'static str, bool)> + use<> {
    let folder = rustix::fs::open(folder, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok();
    TOOLS.into_iter().filter_map(move |name| {
        let stat = statat(folder.as_ref()?, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        Some((name, FileType::from_raw_mode(stat.st_mode).is_symlink()))
    })
}

/// Where `path` really is, if that is a program: a link to anything else is no tool, whatever its name.
fn program_at(path: &Path) -> Option<PathBuf> {
    fs::metadata(path).ok().filter(|metadata| metadata.is_file() && metadata.mode() & 0o100 != 0)?;
    path.canonicalize().ok()
}

/// A script that is named after a tool is no evidence, nor is a link: people keep both among their own files.
fn is_installation(folder: &Path) -> bool {
    folder.starts_with("/opt")
        || folder.starts_with("/home/linuxbrew")
        || is_venv(folder)
        || tools_in(folder).any(|(name, _)| {
            // `python3` is usually a link to `python3.12` beside it.
            program_at(&folder.join(name)).is_some_and(|real| real.parent() == Some(folder) && is_compiled(&real))
        })
        || SCRIPTED.iter().any(|(name, mark)| folder.join(name).exists() && folder.with_file_name(mark).exists())
}

fn is_venv(folder: &Path) -> bool {
    folder.with_file_name("pyvenv.cfg").exists()
}

fn is_compiled(program: &Path) -> bool {
    let mut magic = [0; 4];
    File::open(program).and_then(|file| file.read_exact_at(&mut magic, 0)).is_ok() && magic == *b"\x7fELF"
}

/// Whether `program` is an interpreter with its standard library, which Python itself recognises by `os.py`.
fn is_python(program: &Path) -> bool {
    let named = program.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"py"));
    let libraries =
        program.ancestors().nth(2).into_iter().flat_map(|prefix| ["lib", "lib64"].map(|it| prefix.join(it)));
    let mut versions = libraries.flat_map(fs::read_dir).flatten().flatten();
    named && is_compiled(program) && versions.any(|version| version.path().join("os.py").exists())
}
