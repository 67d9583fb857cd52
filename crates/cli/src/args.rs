//! The command line's grammar: the `abx` CLI's, and our own additions.

use std::path::{self, PathBuf};

use abx_client::{
    Error,
    providers::{Mount, NetworkPolicy},
};
use clap::{Args, Parser, Subcommand};

/// Run commands and move files in a sandbox: on Alibaba's Agent Sandbox, on E2B, or confined on this machine.
#[derive(Parser)]
#[command(name = "abx-native", version)]
pub struct Cli {
    /// Print results and errors as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// [default: ABX_PROVIDER, else alicloud-express; local for a new `run` or `shell`]
    #[arg(long, global = true, value_parser = ["alicloud-express", "e2b", "local"])]
    pub provider: Option<String>,
    /// Alibaba's region
    #[arg(long, global = true)]
    pub region: Option<String>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a command in a new sandbox, then remove the sandbox
    Run {
        #[command(flatten)]
        sandbox: NewSandbox,
        /// Kill the command once it has printed nothing for this many seconds, plus 5 [default: no limit]
        #[arg(short, long)]
        timeout: Option<f64>,
        #[command(flatten)]
        program: Program,
    },
    /// Open a shell: in a sandbox that exists, or in a new one that is removed after
    Shell {
        #[arg(conflicts_with_all = ["template", "env", "upload", "mount", "network", "allow", "memory", "cpu"])]
        id: Option<String>,
        #[command(flatten)]
        sandbox: NewSandbox,
    },
    /// Create a sandbox, and print its id
    Create(Create),
    /// List sandboxes
    List {
        #[arg(short, long, value_parser = ["creating", "running", "paused", "stopping", "stopped", "error"])]
        status: Option<String>,
        /// The most to show
        #[arg(short, long, default_value_t = 20)]
        limit: usize,
    },
    /// Run a command in a sandbox, and exit with its code
    Exec(Exec),
    /// Copy a file or a folder to or from a sandbox
    Cp {
        /// PATH on this machine, or ID:PATH in a sandbox. End a folder with /. to copy only what is in it
        source: String,
        /// The same; an existing folder is copied into
        destination: String,
        /// Leave out what matches this .gitignore pattern
        #[arg(long, value_name = "PATTERN")]
        exclude: Vec<String>,
    },
    /// End a sandbox, and delete its files
    Kill {
        #[arg(required_unless_present = "all")]
        id: Option<String>,
        /// Every sandbox of the provider
        #[arg(long, conflicts_with = "id")]
        all: bool,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
    /// A sandbox's files and processes
    #[command(subcommand)]
    Sandbox(Inside),
    /// Offer E2B's API on loopback, over local sandboxes
    Serve {
        /// 0 picks a free one
        #[arg(long, default_value_t = 3000)]
        port: u16,
        /// [default: a random one]
        #[arg(long)]
        api_key: Option<String>,
        #[command(flatten)]
        grants: Grants,
    },
    /// Offer sandboxes to a model, as an MCP server on stdin and stdout
    Mcp {
        #[command(flatten)]
        grants: Grants,
    },
    /// Show what works on this machine, and where each setting comes from
    Doctor,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Create {
    #[command(flatten)]
    pub sandbox: NewSandbox,
    /// The sandbox's lifetime, in seconds
    #[arg(short, long, default_value_t = 300.0)]
    pub timeout: f64,
    /// Seconds to wait for the platform [default: the larger of 120 and http_timeout]
    #[arg(long)]
    pub request_timeout: Option<f64>,
    /// A label to find it by
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = pair)]
    pub metadata: Vec<(String, String)>,
}

#[derive(Args)]
pub struct Exec {
    pub id: String,
    /// A variable for the command
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = pair)]
    pub env: Vec<(String, String)>,
    /// Kill the command once it has printed nothing for this many seconds, plus 5
    #[arg(short, long, default_value_t = 60.0)]
    pub timeout: f64,
    /// With --json, print a line for each chunk. Plain output always streams
    #[arg(long)]
    pub stream: bool,
    /// Print the pid, and leave the command running
    #[arg(long, conflicts_with = "stream")]
    pub background: bool,
    #[command(flatten)]
    pub program: Program,
}

#[derive(Args)]
pub struct Program {
    /// The folder to run in [default: the home folder]
    #[arg(long)]
    pub cwd: Option<String>,
    /// One word is a line for sh; several are a program and its arguments. Put -- before any that start with -
    #[arg(required = true, value_name = "CMD")]
    pub words: Vec<String>,
}

#[derive(Args, Default)]
pub struct NewSandbox {
    /// A template, or a snapshot's id [default: base]
    #[arg(short = 'T', long)]
    pub template: Option<String>,
    /// A variable for every command
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = pair)]
    pub env: Vec<(String, String)>,
    /// Copy a file or a folder into the home folder
    #[arg(short, long, value_name = "PATH")]
    pub upload: Vec<String>,
    #[command(flatten)]
    pub grants: Grants,
}

/// What a sandbox may use of this machine.
#[derive(Args, Clone, Default)]
pub struct Grants {
    /// Show a folder or file inside, read-only unless :rw [default PATH: its name, in the home folder]
    #[arg(long, value_name = "HOST[:PATH][:rw]", value_parser = mount)]
    pub mount: Vec<Mount>,
    /// [default: none, for a local sandbox]
    #[arg(long, value_parser = ["none", "host"])]
    network: Option<String>,
    /// Let it reach this host, such as example.com or '*.example.org', and no other
    #[arg(long, value_name = "HOST", conflicts_with = "network")]
    allow: Vec<String>,
    /// The most memory that it may use, in MiB
    #[arg(long, value_name = "MIB")]
    pub memory: Option<u64>,
    /// How many cores it may use
    #[arg(long, value_name = "CORES")]
    pub cpu: Option<u32>,
}

impl Grants {
    /// For a server, which makes its first sandbox long after the person who started it has looked away.
    pub fn check_mounts(&self) -> Result<(), Error> {
        let check =
            |Mount { host, .. }: &Mount| host.metadata().map(drop).map_err(|error| Error::local_file(host, &error));
        self.mount.iter().try_for_each(check)
    }

    pub fn network(&self) -> Option<NetworkPolicy> {
        match self.network.as_deref() {
            Some("host") => Some(NetworkPolicy::Host),
            Some(_) => Some(NetworkPolicy::None),
            None => (!self.allow.is_empty()).then(|| NetworkPolicy::Allow(self.allow.clone())),
        }
    }
}

#[derive(Subcommand)]
pub enum Inside {
    /// List, inspect and change files
    #[command(subcommand)]
    Files(FilesCommand),
    /// List and signal commands
    #[command(subcommand)]
    Process(ProcessCommand),
}

#[derive(Args)]
pub struct Place {
    pub id: String,
    #[arg(short, long)]
    pub path: String,
}

#[derive(Subcommand)]
pub enum FilesCommand {
    /// List a folder
    List {
        id: String,
        #[arg(short, long, default_value = "/home/user")]
        path: String,
        #[arg(short, long)]
        recursive: bool,
    },
    /// Show a file's name, path, type and size
    Stat(Place),
    /// Make a folder, and its parents
    Mkdir(Place),
    /// Remove a file, or a folder and all in it
    Rm {
        #[command(flatten)]
        place: Place,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
    /// Move or rename
    Mv {
        id: String,
        #[arg(short, long, alias = "src")]
        source: String,
        #[arg(short, long, aliases = ["dest", "dst"])]
        destination: String,
    },
    /// Find files by name
    Search {
        #[command(flatten)]
        place: Place,
        /// A glob, for names, such as '*.py'; with a /, for the ends of paths, such as 'src/*.py'
        #[arg(long)]
        pattern: String,
        #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
        max_depth: u32,
    },
}

#[derive(Subcommand)]
pub enum ProcessCommand {
    /// List the commands that are running
    List { id: String },
    /// Send a signal to a command
    Signal {
        id: String,
        /// A pid, or a tag
        pid: String,
        /// 15 (SIGTERM) or 9 (SIGKILL)
        #[arg(short, long, default_value = "15", allow_negative_numbers = true)]
        signal: String,
    },
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("write it as KEY=VALUE")?;
    Ok((key.into(), value.into()))
}

fn mount(text: &str) -> Result<Mount, String> {
    let (text, writable) = match text.rsplit_once(':') {
        Some((rest, mode @ ("rw" | "ro"))) => (rest, mode == "rw"),
        _ => (text, false),
    };
    let (host, path) = text.rsplit_once(':').map_or((text, None), |(host, path)| (host, Some(PathBuf::from(path))));
    let host = path::absolute(host).map_err(|error| error.to_string())?;
    let in_home = || Some(PathBuf::from("/home/user").join(host.file_name()?));
    let path = path.or_else(in_home).ok_or("it has no name; write it as HOST:PATH")?;
    Ok(Mount { host, path, writable, writable_git: false })
}
