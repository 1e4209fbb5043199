//! Why a handler did not succeed, and how that travels through the user's own error types.
//!
//! A wrapper such as `anyhow` or `#[error(transparent)]` hides the type of the error that it
//! wraps, but never that error's sources. So what relino must find again rides on the sources.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::json::is_default;

/// Any error that a handler may return.
pub type BoxError = Box<dyn Error + Send + Sync>;

const MAX_MESSAGES: usize = 16;
const MAX_MESSAGE_BYTES: usize = 4096;

/// The kind of a failure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// The handler returned an error.
    #[default]
    Error,
    /// The handler panicked.
    Panic,
    /// The handler ran past its timeout.
    Timeout,
    /// The node that had the job stopped answering.
    LostNode,
    /// A step may or may not have taken effect.
    InDoubt,
    /// A limit or a rule was broken, or stored data does not fit the code. Retrying cannot help.
    Invalid,
    /// A child job was cancelled.
    Cancelled,
}

/// What an error asks of the retry policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Advice {
    /// Nothing: the policy decides.
    #[default]
    None,
    /// Do not retry.
    Fatal,
    /// If there is a retry, let it come after this delay.
    RetryAfter(Duration),
}

/// An error, panic or timeout, reduced to what can be stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fault {
    /// Its kind.
    pub cause: Cause,
    /// The error's message, then those of its sources.
    pub messages: Vec<String>,
    /// The innermost step that it came from.
    #[serde(skip_serializing_if = "is_default")]
    pub step: Option<String>,
    /// What it asks of the retry policy.
    #[serde(skip_serializing_if = "is_default")]
    pub advice: Advice,
}

impl Fault {
    /// A fault that relino itself found.
    pub fn new(cause: Cause, message: impl fmt::Display) -> Self {
        let advice = match cause {
            Cause::InDoubt | Cause::Invalid | Cause::Cancelled => Advice::Fatal,
            Cause::Error | Cause::Panic | Cause::Timeout | Cause::LostNode => Advice::None,
        };
        Self { cause, messages: vec![cut(message.to_string())], step: None, advice }
    }

    /// A fault that no retry can mend.
    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::new(Cause::Invalid, message)
    }

    /// The fault of a handler that ran for longer than `limit`.
    pub fn timeout(limit: Duration) -> Self {
        let limit = humantime::format_duration(limit);
        Self::new(Cause::Timeout, format_args!("timed out after {limit}"))
    }

    /// The fault of a handler that panicked with `payload`.
    pub fn panic(payload: Box<dyn Any + Send>) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("(no message)");
        Self::new(Cause::Panic, format_args!("panicked: {text}"))
    }

    /// The fault of a handler that returned `error`.
    pub fn of(error: &(dyn Error + 'static)) -> Self {
        let mut carried = None;
        let mut messages = Vec::new();
        // Bounded, because nothing stops an error from naming itself as its source.
        for error in std::iter::successors(Some(error), |&error| error.source()).take(256) {
            let link = error.downcast_ref::<Link>();
            carried = carried.or(link.map(|link| &*link.fault));
            if messages.len() < MAX_MESSAGES && link.is_none_or(|link| !link.is_note) {
                messages.push(cut(error.to_string()));
            }
        }
        Self { messages, ..carried.cloned().unwrap_or_default() }
    }

    /// Names `step` as the origin, unless a step inside it is already named.
    pub fn in_step(mut self, step: &str) -> Self {
        self.step.get_or_insert_with(|| step.to_owned());
        self
    }

    /// All messages on one line.
    pub fn message(&self) -> String {
        self.messages.join(": ")
    }
}

fn cut(mut text: String) -> String {
    if text.len() > MAX_MESSAGE_BYTES {
        text.truncate(text.floor_char_boundary(MAX_MESSAGE_BYTES));
        text.push('…');
    }
    text
}

/// One message of a stored chain, made an error again.
#[derive(Clone)]
struct Link {
    text: String,
    /// A note carries the fault for an error with no other source. It is not stored.
    is_note: bool,
    fault: Arc<Fault>,
    source: Option<Box<Link>>,
}

impl Link {
    fn chain(fault: &Arc<Fault>, note: Option<String>) -> Self {
        let link = |text, is_note, source: Option<Self>| Self {
            text,
            is_note,
            fault: fault.clone(),
            source: source.map(Box::new),
        };
        let last = note.map(|note| link(note, true, None));
        let messages = fault.messages.iter().rev();
        let first = messages.fold(last, |source, text| Some(link(text.clone(), false, source)));
        first.unwrap_or_else(|| link(String::new(), true, None))
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.fault.message())
    }
}

impl Error for Link {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.source.as_deref().map(|link| link as _)
    }
}

/// Marks an error as one that no retry can mend. A step that returns it is not tried again, nor
/// is a job that returns it or passes it on.
///
/// The result converts with `?` or `into()` to any error type that takes an [`anyhow::Error`] or
/// a `Box<dyn Error + Send + Sync>`.
pub fn fatal(error: impl Into<BoxError>) -> anyhow::Error {
    advise(&error.into(), Advice::Fatal, "not to be retried".to_owned())
}

/// Sets the delay before the next try, in place of the backoff. The retry still counts against
/// the budget.
///
/// The result converts as that of [`fatal`] does.
pub fn retry_after(delay: Duration, error: impl Into<BoxError>) -> anyhow::Error {
    let note = format!("to be retried after {}", humantime::format_duration(delay));
    advise(&error.into(), Advice::RetryAfter(delay), note)
}

fn advise(error: &BoxError, advice: Advice, note: String) -> anyhow::Error {
    let fault = Arc::new(Fault { advice, ..Fault::of(&**error) });
    anyhow::Error::new(Link::chain(&fault, Some(note)))
}

/// The error of a step. It is the same when the step has just failed and when it is replayed, so
/// it holds the messages of the step's error and not that error's type.
///
/// `{}` names the step, and `{:#}` adds the messages, which are also its sources.
#[derive(Clone)]
pub struct StepError {
    step: String,
    source: Box<Link>,
}

impl StepError {
    #[doc(hidden)]
    pub fn new(step: &str, fault: Fault) -> Self {
        let source = Box::new(Link::chain(&Arc::new(fault.in_step(step)), None));
        Self { step: step.to_owned(), source }
    }

    /// The step, as in `charge`, `notify[42]` or `outer/inner`.
    pub fn step(&self) -> &str {
        &self.step
    }

    /// What made the step fail.
    pub fn cause(&self) -> Cause {
        self.source.fault.cause
    }

    /// The message of the step's error, then those of its sources.
    pub fn messages(&self) -> &[String] {
        &self.source.fault.messages
    }

    /// All messages on one line.
    pub fn message(&self) -> String {
        self.source.fault.message()
    }
}

impl fmt::Display for StepError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "step `{}` failed", self.step)?;
        if f.alternate() {
            write!(f, ": {}", self.message())?;
        }
        Ok(())
    }
}

impl fmt::Debug for StepError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:#} ({:?})", self.cause())
    }
}

impl PartialEq for StepError {
    fn eq(&self, other: &Self) -> bool {
        self.step == other.step && self.source.fault == other.source.fault
    }
}

impl Error for StepError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&*self.source)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, thiserror::Error)]
    enum Own {
        #[error(transparent)]
        Any(#[from] anyhow::Error),
        #[error(transparent)]
        Step(#[from] StepError),
    }

    fn fault(error: impl Into<BoxError>) -> Fault {
        Fault::of(&*error.into())
    }

    #[test]
    fn advice_survives_every_wrapper() {
        let wrapped =
            [fault(fatal("no")), fault(Own::from(fatal("no"))), fault(BoxError::from(fatal("no")))];
        for fault in wrapped {
            assert_eq!((fault.advice, fault.message()), (Advice::Fatal, "no".to_owned()));
        }
        let delay = Duration::from_secs(3);
        let fault = fault(retry_after(delay, "busy").context("calling the bank"));
        assert_eq!(fault.advice, Advice::RetryAfter(delay));
        assert_eq!(fault.messages, ["calling the bank", "busy"]);
    }

    #[test]
    fn a_step_error_keeps_its_step_and_kind() {
        let error = StepError::new("charge", Fault::timeout(Duration::from_secs(1)));
        for fault in [fault(Own::from(error.clone())), fault(anyhow::Error::from(error))] {
            assert_eq!((fault.cause, fault.step.as_deref()), (Cause::Timeout, Some("charge")));
            assert_eq!(fault.message(), "step `charge` failed: timed out after 1s");
        }
    }

    #[test]
    fn long_messages_are_cut_between_characters() {
        let fault = fault("€".repeat(10_000));
        assert_eq!(fault.message(), "€".repeat(MAX_MESSAGE_BYTES / 3) + "…");
    }
}
