use crate::{
    Kind, Result,
    api::{Command, Commands, RunOptions},
};

/// Linux takes 128 KiB in one argument, and commonly 2 MiB in all.
const ARGUMENT_BYTES: usize = 100_000;
const ARGUMENTS_PER_PROCESS: usize = 8;

/// The code's file in the sandbox, which is removed however the run ends.
pub struct Snippet {
    /// Taken by whoever removes the file.
    commands: Option<Commands>,
    pub path: String,
}

impl Snippet {
    pub fn at(path: String, commands: &Commands) -> Self {
        Self { commands: Some(commands.clone()), path }
    }

    /// Through arguments, since a process protocol is all that there may be.
    pub async fn write(&self, commands: &Commands, mut code: &str) -> Result<()> {
        loop {
            let mut args = vec![&*self.path];
            while !code.is_empty() && args.len() <= ARGUMENTS_PER_PROCESS {
                let piece;
                (piece, code) = code.split_at(code.floor_char_boundary(ARGUMENT_BYTES));
                args.push(piece);
            }
            let append = Command::script(r#"file=$1; shift; printf %s "$@" >>"$file""#, args);
            let written = commands.run(append, RunOptions::default()).await?;
            if written.exit.code() != 0 {
                let said = String::from_utf8_lossy(written.output.stderr.trim_ascii());
                return Err(Kind::CodeExecution.error(format!("Could not write the code to {}: {said}", self.path)));
            }
            if code.is_empty() {
                return Ok(());
            }
        }
    }

    pub fn remove(&mut self) -> impl Future<Output = ()> + use<> {
        let (commands, argv) = (self.commands.take(), vec!["rm".into(), "-f".into(), self.path.clone()]);
        async move {
            if let Some(commands) = commands
                && let Err(error) = commands.run(Command::Argv(argv), RunOptions::default()).await
            {
                log::debug!("Could not remove a snippet's file: {error}");
            }
        }
    }
}

impl Drop for Snippet {
    fn drop(&mut self) {
        if self.commands.is_some() {
            crate::clean_up(self.remove());
        }
    }
}
