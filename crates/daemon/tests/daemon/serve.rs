//! Runs the daemon unconfined, for its tests: `serve HOME`, with the listening socket as stdin.

use std::{io, os::fd::AsFd, path::PathBuf};

fn main() -> io::Result<()> {
    let home = PathBuf::from(std::env::args_os().nth(1).ok_or_else(|| io::Error::other("usage: serve HOME"))?);
    let listener = io::stdin().as_fd().try_clone_to_owned()?.into();
    let env = [("PATH".to_owned(), "/usr/local/bin:/usr/bin:/bin".to_owned())].into();
    abx_daemon::serve(
        listener,
        abx_daemon::Settings { user: "user".to_owned(), home, env, ends_background_jobs: false },
    )
}
