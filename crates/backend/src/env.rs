//! Which of the caller's variables a command on the host receives.

const CORE: [&str; 11] =
    ["PATH", "HOME", "SHELL", "LANG", "LC_ALL", "LC_CTYPE", "TMPDIR", "TMP", "TEMP", "USER", "LOGNAME"];
/// Windows's own, without which few programs start.
const WINDOWS_CORE: [&str; 5] = ["SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "PATHEXT", "USERPROFILE"];

const SECRET_WORDS: [&str; 14] = [
    "KEY",
    "SECRET",
    "TOKEN",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIAL",
    "PRIVATE",
    "_AUTH",
    "_PWD",
    "-PWD",
    "DSN",
    "WEBHOOK",
    "COOKIE",
];

/// Their addresses carry passwords.
const STORES: [&str; 19] = [
    "DATABASE",
    "DB",
    "REDIS",
    "MONGO",
    "MONGODB",
    "POSTGRES",
    "POSTGRESQL",
    "MYSQL",
    "MARIADB",
    "AMQP",
    "RABBITMQ",
    "CLICKHOUSE",
    "ELASTIC",
    "ELASTICSEARCH",
    "CASSANDRA",
    "COUCHDB",
    "MEMCACHED",
    "NATS",
    "KAFKA",
];
const ADDRESSES: [&str; 3] = ["URL", "URI", "CONNECTION"];
const SEPARATORS: [char; 2] = ['_', '-'];

#[derive(Clone, Copy)]
pub enum EnvPolicy {
    All,
    Core,
    Scrubbed,
}

impl EnvPolicy {
    pub fn passes(self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Core if cfg!(windows) => CORE.iter().chain(&WINDOWS_CORE).any(|core| core.eq_ignore_ascii_case(name)),
            Self::Core => CORE.contains(&name),
            Self::Scrubbed => !names_a_secret(&name.to_ascii_uppercase()),
        }
    }
}

fn names_a_secret(name: &str) -> bool {
    let mut from_each_word = [name].into_iter().chain(name.match_indices(SEPARATORS).map(|(at, _)| &name[at + 1..]));
    SECRET_WORDS.iter().any(|word| name.contains(word))
        || name.split("CONNECTION").skip(1).any(|rest| goes_on_with(rest, &["STRING"]))
        || from_each_word.any(|tail| {
            STORES.iter().filter_map(|store| tail.strip_prefix(store)).any(|rest| goes_on_with(rest, &ADDRESSES))
        })
}

fn goes_on_with(rest: &str, words: &[&str]) -> bool {
    let rest = rest.strip_prefix(SEPARATORS).unwrap_or(rest);
    words.iter().any(|word| rest.starts_with(word))
}
