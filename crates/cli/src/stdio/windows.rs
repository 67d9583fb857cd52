//! Stdin and the console, on Windows.

use std::{io, os::windows::io::AsRawHandle, time::Duration};

use console::Term;
use futures_util::{Stream, StreamExt, stream};
use windows_sys::Win32::System::Console::{
    CONSOLE_MODE, ENABLE_ECHO_INPUT, ENABLE_LINE_INPUT, ENABLE_PROCESSED_INPUT, ENABLE_VIRTUAL_TERMINAL_INPUT,
    ENABLE_VIRTUAL_TERMINAL_PROCESSING, GetConsoleMode, SetConsoleMode,
};

/// The console announces a new size only among its keys, which are read as bytes.
const SIZE_CHECK: Duration = Duration::from_millis(200);

pub fn may_read_stdin() -> bool {
    true
}

/// Whether a read is known not to wait.
pub fn stdin_is_ready() -> bool {
    false
}

pub fn resizes() -> io::Result<impl Stream<Item = ()> + Unpin> {
    let next = async |last| {
        while Term::stdout().size() == last {
            tokio::time::sleep(SIZE_CHECK).await;
        }
        Some(((), Term::stdout().size()))
    };
    Ok(stream::unfold(Term::stdout().size(), next).boxed())
}

/// Keys such as Ctrl-C go to the sandbox, and its escape sequences are obeyed, until this is dropped.
pub struct RawMode {
    input: CONSOLE_MODE,
    output: Option<CONSOLE_MODE>,
}

impl RawMode {
    pub fn enter() -> Option<Self> {
        let cooked = ENABLE_ECHO_INPUT | ENABLE_LINE_INPUT | ENABLE_PROCESSED_INPUT;
        let input = change_mode(io::stdin(), |mode| mode & !cooked | ENABLE_VIRTUAL_TERMINAL_INPUT)?;
        Some(Self { input, output: change_mode(io::stdout(), |mode| mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) })
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        change_mode(io::stdin(), |_| self.input);
        change_mode(io::stdout(), |mode| self.output.unwrap_or(mode));
    }
}

/// Gives the mode that it had, if it is a console.
fn change_mode(stream: impl AsRawHandle, change: impl FnOnce(CONSOLE_MODE) -> CONSOLE_MODE) -> Option<CONSOLE_MODE> {
    let (handle, mut mode) = (stream.as_raw_handle(), 0);
    // SAFETY: it writes one number, and refuses a handle that is no console's.
    let is_console = unsafe { GetConsoleMode(handle, &mut mode) } != 0;
    // SAFETY: it takes no pointer.
    (is_console && unsafe { SetConsoleMode(handle, change(mode)) } != 0).then_some(mode)
}
