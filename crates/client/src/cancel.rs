//! Cancelling a call, and waiting for what it has to undo.

use std::cell::RefCell;

use tokio::task::JoinHandle;

tokio::task_local! {
    static CLEAN_UPS: RefCell<Vec<JoinHandle<()>>>;
}

/// Runs `work` from a destructor: killing a command that nobody waits for, say.
pub fn clean_up(work: impl Future<Output = ()> + Send + 'static) {
    let task = tokio::spawn(work);
    let _ = CLEAN_UPS.try_with(|tasks| tasks.borrow_mut().push(task));
}

/// Runs `call` until `cancelled` resolves, which gives `None`. Either way it returns once the call's clean-up is done.
pub async fn cancellable<T>(call: impl Future<Output = T>, cancelled: impl Future) -> Option<T> {
    let run = async {
        let outcome = tokio::select! {
            biased;
            _ = cancelled => None,
            outcome = call => Some(outcome),
        };
        for task in CLEAN_UPS.with(RefCell::take) {
            let _ = task.await;
        }
        outcome
    };
    CLEAN_UPS.scope(RefCell::default(), run).await
}
