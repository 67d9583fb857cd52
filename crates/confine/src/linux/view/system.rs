//! The host's programs and libraries, and an `/etc` built from a list: hiding known secrets would miss the others.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::{Bind, Entry, HOME, HOSTNAME, Origin, PROGRAM, USER, USER_ID, View};

const FOLDERS: [&str; 9] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store"];

const ETC: [&str; 24] = [
    "alternatives",
    "ca-certificates/extracted",
    "crypto-policies",
    "debian_version",
    "fonts",
    "inputrc",
    "java",
    "ld.so.cache",
    "localtime",
    "maven/logging",
    "maven/m2.conf",
    "mime.types",
    "os-release",
    "pki/ca-trust",
    "pki/java",
    "pki/tls/cert.pem",
    "pki/tls/certs",
    "pki/tls/openssl.cnf",
    "protocols",
    "services",
    "ssl/cert.pem",
    "ssl/certs",
    "ssl/openssl.cnf",
    "terminfo",
];

/// Folders of `/etc` whose names carry a version, and which the runtime's own files link to.
const VERSIONED_ETC: [&str; 3] = ["java-", "python3", "ld-musl-"];

pub fn shell() -> &'static str {
    if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" }
}

pub fn add(view: &mut View, executable: &Path) {
    for folder in FOLDERS.map(Path::new) {
        match fs::read_link(folder) {
            Ok(target) => drop(view.entries.insert(folder.into(), Entry::Symlink(target))),
            Err(_) => view.show(folder),
        }
    }
    view.hide(Path::new("/usr/local/etc"));
    add_etc(view);

    let public = fs::metadata(executable).is_ok_and(|metadata| metadata.mode() & 0o005 == 0o005);
    let origin = if public { Origin::System } else { Origin::Granted };
    let program = Bind { source: executable.into(), folder: false, writable: false, origin };
    view.entries.insert(PROGRAM.into(), Entry::Bind(program));
}

fn add_etc(view: &mut View) {
    let etc = Path::new("/etc");
    for name in ETC {
        view.show(&etc.join(name));
    }
    for entry in fs::read_dir(etc).into_iter().flatten().flatten() {
        if VERSIONED_ETC.iter().any(|prefix| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())) {
            view.show(&entry.path());
        }
    }
    let shell = shell();
    let passwd = format!(
        "root:x:0:0::/root:/bin/false\n{USER}:x:{USER_ID}:{USER_ID}::{HOME}:{shell}\nnobody:x:65534:65534::/:/bin/false\n"
    );
    let mut hosts = format!("127.0.0.1 localhost {HOSTNAME}\n::1 ip6-localhost\n");
    if view.host_network {
        view.show(&etc.join("resolv.conf"));
        hosts += &fs::read_to_string(etc.join("hosts")).unwrap_or_default();
    }
    let files = [
        ("passwd", passwd),
        ("group", format!("root:x:0:\n{USER}:x:{USER_ID}:\nnogroup:x:65534:\n")),
        ("gitconfig", format!("[user]\n\tname = {USER}\n\temail = {USER}@{HOSTNAME}.invalid\n")),
        ("hostname", format!("{HOSTNAME}\n")),
        ("hosts", hosts),
        ("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n".into()),
        // The host's profile would reset PATH, and lose the toolchains.
        ("profile", format!("[ -n \"$PS1\" ] && [ -n \"$BASH\" ] && PS1='{USER}@{HOSTNAME}:\\w\\$ '\n:\n")),
    ];
    view.entries.extend(files.map(|(name, text)| (etc.join(name), Entry::File(text))));
    view.entries.insert(etc.join("mtab"), Entry::Symlink("../proc/self/mounts".into()));
}
