//! The one retry policy: what may be sent again, and after how long.

use std::time::Duration;

use http::{HeaderMap, header::RETRY_AFTER};
use jiff::{Timestamp, fmt::rfc2822};

use crate::{Error, config::TransportConfig, transport::Fault};

/// The most that one call waits between its attempts, in all.
const MAX_WAIT: Duration = Duration::from_secs(10);

/// The default retries nothing.
#[derive(Clone, Copy, Default)]
pub struct Retry {
    pub max_retries: u32,
    base_delay: Duration,
}

/// What sending a request twice would do.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Repeat {
    /// Perhaps its work twice, as with a start, an input, a move or a removal.
    #[default]
    Harmful,
    Harmless,
    /// No harm, but the second may not find what the first has ended.
    Ends,
    /// Make a second sandbox. A 429 may then mean that the account is full, which waiting does not mend.
    Creates,
}

/// One call's progress through its attempts.
pub struct Attempts {
    policy: Retry,
    repeat: Repeat,
    /// An attempt failed in a way that leaves its outcome unknown.
    may_have_worked: bool,
    retries: u32,
    waited: Duration,
}

impl Retry {
    pub fn of(config: &TransportConfig) -> Self {
        let base_delay = Duration::from_secs_f64(config.retry_base_delay.clamp(0.0, MAX_WAIT.as_secs_f64()));
        Self { max_retries: config.max_retries, base_delay }
    }

    /// The wait after this many retries, with jitter.
    pub fn backoff(self, retries: u32) -> Duration {
        self.base_delay.saturating_mul(2u32.saturating_pow(retries)).min(MAX_WAIT).mul_f64(0.5 + fastrand::f64() / 2.0)
    }

    pub fn begin(self, repeat: Repeat) -> Attempts {
        Attempts { policy: self, repeat, may_have_worked: false, retries: 0, waited: Duration::ZERO }
    }
}

impl Attempts {
    pub fn any_left(&self) -> bool {
        self.retries < self.policy.max_retries
    }

    /// Whether `error` only shows that an earlier attempt did the work.
    pub fn is_done_despite(&self, error: &Error) -> bool {
        self.repeat == Repeat::Ends && self.may_have_worked && error.status() == Some(404)
    }

    /// How long to wait before trying again, or `None` to give up.
    pub fn after(&mut self, error: &Error) -> Option<Duration> {
        let asked = error.reply().and_then(|reply| retry_after(&reply.headers));
        let harmless = matches!(self.repeat, Repeat::Harmless | Repeat::Ends);
        let worth_it = match (error.fault(), error.reply()) {
            // Nothing was sent. Only a certificate's failure has advice, and it would fail again.
            (Some(Fault::ConnectError), _) => error.suggestion.is_none(),
            // A timeout is the caller's own limit.
            (Some(fault), _) => harmless && !fault.is_timeout(),
            (_, Some(reply)) => match reply.status {
                429 => self.repeat != Repeat::Creates || asked.is_some(),
                // A 500 is the server's own answer, such as "not a directory". These are a gateway's.
                502..=504 => harmless && !super::says_sandbox_is_gone(&reply.body),
                _ => false,
            },
            _ => false,
        };
        let left = MAX_WAIT.saturating_sub(self.waited);
        let delay = asked.unwrap_or_default().max(self.policy.backoff(self.retries).min(left));
        if !worth_it || !self.any_left() || delay > left || left.is_zero() {
            return None;
        }
        self.may_have_worked |= error.fault() != Some(Fault::ConnectError) && error.status() != Some(429);
        (self.retries, self.waited) = (self.retries + 1, self.waited + delay);
        Some(delay)
    }
}

/// Seconds, or a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until = || Some(rfc2822::parse(text).ok()?.timestamp().duration_since(Timestamp::now()).as_secs_f64().max(0.0));
    Duration::try_from_secs_f64(text.parse().ok().or_else(until)?).ok()
}
