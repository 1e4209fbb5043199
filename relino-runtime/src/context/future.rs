//! The future that every step, sleep, wait and spawn is.

use std::fmt;
use std::pin::Pin;
use std::task::{self, Poll, ready};

use futures_util::future::BoxFuture;
use relino_core::fault::{Fault, StepError};
use relino_core::record::Record;

use super::call::Interrupt;
use super::flow::Stop;
use super::job::Context;

/// A call of a step, or a sleep, wait or spawn. It does nothing until it is awaited.
///
/// If the job is suspended or must stop, the future never finishes: the job's function is dropped.
#[must_use = "a step does nothing until it is awaited"]
pub struct Step<'a, T> {
    ctx: Context,
    key: Option<String>,
    start: Option<Start<'a>>,
    work: Option<Work<'a>>,
    /// Live or replayed, a value is always read from its record, so the two cannot differ.
    decode: fn(&Record) -> Result<T, Interrupt>,
}

/// Gives the call's record, once that holds a success.
pub(super) type Work<'a> = BoxFuture<'a, Result<Record, Interrupt>>;

type Start<'a> = Box<dyn FnOnce(Context, Option<String>) -> Work<'a> + Send + 'a>;

impl<'a, T> Step<'a, T> {
    pub(super) fn new(
        ctx: &Context,
        decode: fn(&Record) -> Result<T, Interrupt>,
        start: impl FnOnce(Context, Option<String>) -> Work<'a> + Send + 'a,
    ) -> Self {
        Self { ctx: ctx.clone(), key: None, start: Some(Box::new(start)), work: None, decode }
    }

    /// Tells this call from others of the same name in the job, such as those of a loop. The key
    /// must be the same on every pass: take it from the data, as in `.key(user.id)`.
    pub fn key(mut self, key: impl fmt::Display) -> Self {
        self.key = Some(key.to_string());
        self
    }
}

impl<T> Future for Step<'_, T> {
    type Output = Result<T, StepError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Self::Output> {
        if let Some(start) = self.start.take() {
            // A clone is placed inside whichever step is polling.
            self.work = Some(start(self.ctx.clone(), self.key.take()));
        }
        let Some(work) = &mut self.work else { return Poll::Pending };
        let result = ready!(work.as_mut().poll(cx));
        self.work = None;
        result
            .and_then(|record| (self.decode)(&record))
            .map_or_else(|why| interrupt(&self.ctx, why), |value| Poll::Ready(Ok(value)))
    }
}

/// What the job's code sees of a call that gives no value.
pub(super) fn interrupt<T>(ctx: &Context, interrupt: Interrupt) -> Poll<Result<T, StepError>> {
    match interrupt {
        Interrupt::Error(error) => Poll::Ready(Err(error)),
        // Only a task that the handler spawned can outlive the pass, and it must not hang.
        Interrupt::Stop(_) if ctx.pass.flow(|flow| matches!(flow.stopped(), Some(Stop::Over))) => {
            Poll::Ready(Err(StepError::new(
                "",
                Fault::invalid("the job's function has already ended"),
            )))
        }
        Interrupt::Stop(stop) => {
            ctx.pass.stop(stop);
            Poll::Pending
        }
    }
}

impl<T> fmt::Debug for Step<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Step").field("key", &self.key).finish_non_exhaustive()
    }
}
