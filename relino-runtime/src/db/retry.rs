//! Trying again after errors that pass.

use std::time::{Duration, Instant};

use super::{Class, Db};
use crate::error::{Error, Result};

/// The growing pause between tries.
pub struct RetryDelay(Duration);

impl RetryDelay {
    const FIRST: Duration = Duration::from_millis(2);
    const LONGEST: Duration = Duration::from_secs(1);

    pub fn new() -> Self {
        Self(Self::FIRST)
    }

    /// Waits before the next try after `error`. Only errors that last are worth a warning.
    pub async fn after(&mut self, error: &Error) {
        if self.0 < Self::LONGEST {
            tracing::debug!(%error, "a database call failed and will be tried again");
        } else {
            tracing::warn!(%error, "a database call keeps failing and will be tried again");
        }
        tokio::time::sleep(self.0.mul_f32(0.5 + fastrand::f32() / 2.0)).await;
        self.0 = (self.0 * 2).min(Self::LONGEST);
    }
}

impl Db {
    /// Whether to try again after `error`. With no `deadline` the answer is always yes: a worker
    /// has nobody to report to, and even a full disk is mended in time.
    pub fn should_retry(&self, error: &Error, deadline: Option<Instant>) -> bool {
        deadline.is_none_or(|end| self.classify(error) != Class::Permanent && Instant::now() < end)
    }

    /// Runs `work` until it succeeds or [`Db::should_retry`] says no.
    pub async fn retry<T, F: Future<Output = Result<T>>>(
        &self,
        deadline: Option<Instant>,
        mut work: impl FnMut() -> F,
    ) -> Result<T> {
        let mut pause = RetryDelay::new();
        loop {
            match work().await {
                Err(error) if self.should_retry(&error, deadline) => pause.after(&error).await,
                result => return result,
            }
        }
    }
}

/// Evaluates `$body` with a session from `$db.read()`, `$db.write()` or `$db.write_once(…)`, and
/// then commits. With a deadline, that is tried as [`Db::retry`] does.
macro_rules! session {
    ($db:ident.$open:ident($($arg:expr)?), |$session:ident| $body:expr) => {
        async {
            let mut link = $db.$open($($arg)?).await?;
            let $session = &mut link.session();
            let output = $body;
            link.finish().await.map(|()| output)
        }
    };
    ($db:ident.$open:ident($($arg:expr)?), $deadline:expr, |$session:ident| $body:expr) => {
        $db.retry($deadline, || $crate::db::session!($db.$open($($arg)?), |$session| $body))
    };
}

pub(crate) use session;
