//! A failed attempt, as it is kept and shown.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::fault::{Advice, Cause, Fault};
use crate::json::is_default;
use crate::path;
use crate::time::{self, Millis};

/// One failed attempt of a job, or one failed try of a step.
///
/// Its own serde form is the stored one, and may change. Read it through its methods.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Failure {
    #[serde(flatten)]
    pub(crate) fault: Fault,
    pub(crate) attempt: u32,
    pub(crate) node: String,
    pub(crate) started_at: Millis,
    pub(crate) ended_at: Millis,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) step_try: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) undo: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) consecutive_failures: u32,
}

impl Failure {
    /// The kind of failure.
    pub fn cause(&self) -> Cause {
        self.fault.cause
    }

    /// The error's message, then those of its sources.
    pub fn messages(&self) -> &[String] {
        &self.fault.messages
    }

    /// All messages on one line.
    pub fn message(&self) -> String {
        self.fault.message()
    }

    /// The step that the error came from, if it came from one.
    pub fn step(&self) -> Option<&str> {
        self.fault.step.as_deref()
    }

    /// The job's attempt, from 1.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// The step's try, from 1, if only a step failed. `None` if the job's attempt failed.
    pub fn step_try(&self) -> Option<u32> {
        self.step_try
    }

    /// The node that ran it, or that was lost.
    pub fn node(&self) -> &str {
        &self.node
    }

    /// When it started.
    pub fn started_at(&self) -> SystemTime {
        time::to_system(self.started_at)
    }

    /// When it failed.
    pub fn ended_at(&self) -> SystemTime {
        time::to_system(self.ended_at)
    }

    /// Whether it happened while the job's steps were being undone.
    pub fn is_undo(&self) -> bool {
        self.undo
    }

    /// For a scheduled job, how many runs in a row failed for good before this one.
    pub fn consecutive_failures(&self) -> u32 {
        self.consecutive_failures
    }

    /// The message with each word that holds a digit replaced by `#`, cut to 200 bytes. Failures that
    /// differ only in ids, amounts and the keys of steps have the same pattern.
    pub fn pattern(&self) -> String {
        let mut keyless = self.clone();
        for message in &mut keyless.fault.messages {
            if let Some(path) =
                message.strip_prefix("step `").and_then(|m| m.strip_suffix("` failed"))
            {
                *message = format!("step `{}` failed", path::without_keys(path));
            }
        }
        let (message, mut pattern) = (keyless.to_string(), String::new());
        // Short numbers after these words tell failures apart.
        let mut is_code = false;
        for piece in message.split_inclusive(|c: char| !c.is_alphanumeric() && c != '-') {
            let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '-');
            let varies =
                word.contains(|c: char| c.is_ascii_digit()) && !(is_code && word.len() <= 3);
            pattern.push_str(if varies { "#" } else { word });
            pattern
                .extend(piece[word.len()..].chars().map(|c| if c.is_control() { ' ' } else { c }));
            if !word.is_empty() {
                let codes = ["http", "status", "code", "error"];
                is_code = codes.iter().any(|code| word.eq_ignore_ascii_case(code));
            }
        }
        pattern.truncate(pattern.floor_char_boundary(200));
        pattern
    }

    /// The step without its keys, a tab, and the pattern. Failed jobs are grouped by this.
    #[doc(hidden)]
    pub fn group(&self) -> String {
        let step = path::without_keys(self.step().unwrap_or_default());
        let step = if step.starts_with("child ") { "join" } else { &step };
        format!("{}\t{}", &step[..step.floor_char_boundary(500)], self.pattern())
    }

    /// The fault that the failed job's parent is given. A child that has failed stays so, and a
    /// parent that passes its error on would only be given it again.
    #[doc(hidden)]
    pub fn for_parent(&self) -> Fault {
        let cause = if self.cause() == Cause::InDoubt { Cause::Error } else { self.cause() };
        Fault { cause, messages: self.fault.messages.clone(), step: None, advice: Advice::Fatal }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.undo { "could not undo: " } else { "" }, self.message())
    }
}

/// What an `on_error` function wants done about a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// Run the job again at once, whatever its `retries` say.
    RetryNow,
    /// Run the job again after this delay, whatever its `retries` say.
    RetryAfter(Duration),
    /// Fail the job for good.
    GiveUp,
    /// Do what would happen with no `on_error`.
    Default,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_leaves_out_what_differs_from_job_to_job() {
        let group = |step, message| {
            let fault = Fault::new(Cause::Error, message).in_step(step);
            Failure { fault, ..Failure::default() }.group()
        };
        assert_eq!(group("pay[7]/call", "order ord-17: 3.50 due\0"), "pay/call\torder #: #.# due ");
        assert_eq!(group("get", "HTTP 503 for user 503"), "get\tHTTP 503 for user #");
    }
}
