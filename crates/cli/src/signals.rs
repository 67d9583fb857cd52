//! How a signal ends the command: first its clean-up, then the signal's own effect.

use std::{env, io, process, thread, time::Duration};

use futures_util::{Stream, StreamExt, stream};
use tokio::sync::oneshot;

/// Until then a second signal is the first one again: a terminal and `bin.js` each deliver it.
const PATIENCE: Duration = Duration::from_secs(1);
/// Set by `bin.js`, which cannot pass on a SIGKILL.
const PARENT: &str = "ABX_PARENT_PID";

/// Has the death of `bin.js` arrive as SIGTERM, on Linux.
///
/// # Safety
/// Call it while the process has one thread.
pub unsafe fn follow_parent() {
    #[cfg(unix)]
    let Some(parent) = env::var(PARENT).ok().and_then(|pid| pid.parse::<u32>().ok()) else { return };
    // SAFETY: no other thread can be reading the environment.
    unsafe { env::remove_var(PARENT) };
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::TERM));
    #[cfg(unix)]
    if std::os::unix::process::parent_id() != parent {
        die_of(libc::SIGTERM);
    }
}

/// Gives the first signal. It listens on a thread of its own, so that nothing that stalls the command stalls this.
pub fn listen() -> io::Result<oneshot::Receiver<i32>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut signals = {
        let _inside = runtime.enter();
        arrivals()?
    };
    let (report, first) = oneshot::channel();
    let watch = async move {
        // With nobody to tell, nothing is left to clean up.
        report.send(signals.next().await?).unwrap_or_else(|number| die_of(number));
        let _ = tokio::time::timeout(PATIENCE, signals.by_ref().count()).await;
        // Stderr may be what is stalled.
        thread::spawn(|| {
            crate::output::note("Still cleaning up. Press Ctrl-C again to stop now, which may leave things behind.")
        });
        if let Some(number) = signals.next().await {
            die_of(number);
        }
        Some(())
    };
    thread::Builder::new().spawn(move || runtime.block_on(watch))?;
    Ok(first)
}

#[cfg(unix)]
fn arrivals() -> io::Result<impl Stream<Item = i32> + Unpin> {
    use tokio::signal::unix::{SignalKind, signal};
    let of = |number| {
        let mut listener = signal(SignalKind::from_raw(number))?;
        Ok(stream::poll_fn(move |cx| listener.poll_recv(cx)).map(move |()| number))
    };
    let ending = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];
    Ok(stream::select_all(ending.into_iter().map(of).collect::<io::Result<Vec<_>>>()?))
}

#[cfg(windows)]
fn arrivals() -> io::Result<impl Stream<Item = i32> + Unpin> {
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
    let (mut interrupt, mut broken, mut closed) = (ctrl_c()?, ctrl_break()?, ctrl_close()?);
    let interrupts = stream::poll_fn(move |cx| interrupt.poll_recv(cx)).map(|()| libc::SIGINT);
    let (breaks, closes) =
        (stream::poll_fn(move |cx| broken.poll_recv(cx)), stream::poll_fn(move |cx| closed.poll_recv(cx)));
    Ok(stream::select(interrupts, stream::select(breaks, closes).map(|()| libc::SIGTERM)))
}

/// A shell stops a loop only if its command died of the signal. SIGQUIT would dump core, so it is just a code.
pub fn die_of(number: i32) -> ! {
    #[cfg(unix)]
    if number != libc::SIGQUIT {
        // SAFETY: the default action runs no code of ours.
        unsafe { libc::signal(number, libc::SIG_DFL) };
        // SAFETY: it takes no pointer, and ends the process.
        unsafe { libc::raise(number) };
    }
    process::exit(128 + number)
}
