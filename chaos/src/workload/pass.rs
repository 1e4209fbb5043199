//! How a job's code tells what it does.

use std::time::Duration;

use relino::{Context, JobId, StepError};

use super::{MEANT_TO_FAIL, dawdle};
use crate::history::{Act, Ask, Event, Journal, span};

/// One entry into a job's function. Its steps and the job itself return its number, so every stored
/// value shows who wrote it.
pub struct Pass<'a> {
    journal: &'a Journal,
    job: JobId,
    pub number: u64,
    pub ticket: u64,
}

impl<'a> Pass<'a> {
    pub fn enter(ctx: &Context, journal: &'a Journal, &Ask { kind, ticket, .. }: &Ask) -> Self {
        let pass = Self { journal, job: ctx.job_id(), number: journal.number(), ticket };
        pass.note(Act::Entered { kind, ticket, attempt: ctx.attempt() });
        pass
    }

    pub fn note(&self, act: Act) {
        self.journal.note(Event::Did { job: self.job, pass: self.number, act });
    }

    /// The body of a step, which takes up to `most_millis`.
    pub async fn work(&self, step: &str, most_millis: u64) -> anyhow::Result<u64> {
        self.note(Act::Began(step.to_owned()));
        dawdle(most_millis).await;
        self.note(Act::Ended(step.to_owned()));
        Ok(self.number)
    }

    /// Notes what a call gave the job. An error is taken to end the pass.
    pub fn got(&self, step: &str, result: Result<u64, StepError>) -> anyhow::Result<()> {
        self.note(result.as_ref().map_or(Act::Erred, |value| Act::Got(step.to_owned(), *value)));
        Ok(result.map(drop)?)
    }

    /// Runs an inline step.
    pub async fn step(&self, ctx: &Context, step: &str, most_millis: u64) -> anyhow::Result<()> {
        self.got(step, ctx.step(step, self.work(step, most_millis)).await)
    }

    /// Suspends the job for up to `most_millis`. Every pass chooses the same time.
    pub async fn sleep(&self, ctx: &Context, most_millis: u64) -> anyhow::Result<()> {
        let nap = Duration::from_millis(fastrand::Rng::with_seed(self.ticket).u64(..most_millis));
        self.note(Act::Sleeps(self.journal.now() + span(nap)));
        ctx.sleep("nap", nap).await?;
        self.note(Act::Woke);
        Ok(())
    }

    pub fn succeed(self) -> anyhow::Result<u64> {
        self.note(Act::Returned);
        Ok(self.number)
    }

    pub fn fail(self) -> anyhow::Result<u64> {
        self.note(Act::Erred);
        anyhow::bail!(MEANT_TO_FAIL)
    }

    /// Ends as the request says.
    pub fn end(self, ask: &Ask) -> anyhow::Result<u64> {
        if ask.fails { self.fail() } else { self.succeed() }
    }
}
