//! Exit codes, and the errors that carry them.

use std::fmt;

use relino::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Unavailable = 1,
    Invalid = 2,
    NotFound = 3,
    Refused = 4,
    Unhealthy = 5,
}

impl Exit {
    /// An error that ends the program with this code.
    pub fn because(self, reason: impl fmt::Display) -> anyhow::Error {
        Stop(self, reason.to_string()).into()
    }

    pub fn of(error: &anyhow::Error) -> Self {
        match (error.downcast_ref(), error.downcast_ref()) {
            (Some(Stop(exit, _)), _) => *exit,
            (_, Some(Error::Invalid(_))) => Self::Invalid,
            (_, Some(Error::NotFound(_) | Error::NoSchedule(_))) => Self::NotFound,
            (_, Some(Error::Ended(_))) => Self::Refused,
            _ => Self::Unavailable,
        }
    }
}

/// For a call that is invalid because of where things stand, and not because of what was typed.
pub fn refusal(error: Error) -> anyhow::Error {
    match error {
        Error::Invalid(reason) => Exit::Refused.because(reason),
        error => error.into(),
    }
}

#[derive(Debug)]
struct Stop(Exit, String);

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.1)
    }
}

impl std::error::Error for Stop {}
