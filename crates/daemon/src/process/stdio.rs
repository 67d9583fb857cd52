//! Makes a command's pipes, or its terminal.

use std::{io, os::fd::OwnedFd, rc::Rc};

use abx_family::ChildEnds;
use abx_wire::process::{Pty, output::From};
use rustix::{
    pipe::{PipeFlags, pipe_with},
    pty::{self, OpenptFlags},
    termios::{self, InputModes, OptionalActions, Winsize},
};
use tokio::io::Interest;

use super::{input::Stdin, output::Source};
use crate::runtime::register;

pub struct Stdio {
    pub child: ChildEnds,
    pub stdin: Stdin,
    pub sources: Vec<Source>,
}

impl Stdio {
    pub fn pipes(takes_input: bool) -> io::Result<Self> {
        let pipe = || pipe_with(PipeFlags::CLOEXEC);
        let (stdin, writer) = takes_input.then(pipe).transpose()?.unzip();
        let ((out, stdout), (err, stderr)) = (pipe()?, pipe()?);
        Ok(Self {
            child: ChildEnds::Pipes { stdin, stdout, stderr },
            stdin: Stdin::pipe(writer.map(|writer| register(writer, Interest::WRITABLE)).transpose()?),
            sources: vec![
                Source::new(register(out, Interest::READABLE)?.into(), From::Stdout),
                Source::new(register(err, Interest::READABLE)?.into(), From::Stderr),
            ],
        })
    }

    pub fn terminal(pty: Pty) -> io::Result<Self> {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
        pty::unlockpt(&master)?;
        let mut modes = termios::tcgetattr(&master)?;
        // Without it, a backspace erases one byte of a character.
        modes.input_modes |= InputModes::IUTF8;
        termios::tcsetattr(&master, OptionalActions::Now, &modes)?;
        resize(&master, pty)?;
        let child = ChildEnds::Terminal(pty::ptsname(&master, Vec::new())?);
        let master = Rc::new(register(master, Interest::READABLE | Interest::WRITABLE)?);
        Ok(Self { child, stdin: Stdin::terminal(master.clone()), sources: vec![Source::new(master, From::Pty)] })
    }
}

pub fn resize(master: &OwnedFd, pty: Pty) -> io::Result<()> {
    let size = pty.size.unwrap_or_default();
    let [ws_row, ws_col] = [size.rows, size.cols].map(|cells| u16::try_from(cells).unwrap_or(u16::MAX));
    Ok(termios::tcsetwinsize(master, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 })?)
}
