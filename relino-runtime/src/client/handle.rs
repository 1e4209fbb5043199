//! One stored job, seen from outside.

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use futures_util::future::BoxFuture;
use relino_core::failure::Failure;
use relino_core::id::JobId;
use relino_core::job::{Progress, State};
use relino_core::new_job::Enqueued;
use relino_core::record::StepInfo;
use relino_core::status::Status;
use relino_core::{json, name};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Relino, Transaction, with};
use crate::db::Connection;
use crate::error::{Error, Result};
use crate::store::query::{self, Ended};
use crate::store::remedy;
use crate::store::wake::{self, Kind, Message, Signal};

/// How often [`Handle::result`] looks for a job that another process runs.
const FIRST_POLL: Duration = Duration::from_millis(5);
const LONGEST_POLL: Duration = Duration::from_millis(250);

/// A stored job. `T` is its output. Dropping the handle does nothing to the job.
pub struct Handle<T = serde_json::Value> {
    relino: Relino,
    job: Enqueued,
    output: PhantomData<fn() -> T>,
}

impl<T> Handle<T> {
    pub(crate) fn new(relino: &Relino, job: Enqueued) -> Self {
        Self { relino: relino.clone(), job, output: PhantomData }
    }

    /// The job's id.
    pub fn id(&self) -> JobId {
        self.job.id
    }

    /// Whether the request's key was taken, so that this is the handle of an earlier job.
    pub fn is_duplicate(&self) -> bool {
        self.job.is_duplicate
    }

    /// Where the job stands.
    pub async fn status(&self) -> Result<Status> {
        let found = self.relino.store().find(self.id(), self.relino.deadline()).await?;
        found.map(|job| job.status).ok_or(Error::NotFound(self.id()))
    }

    /// The job's steps, sleeps, waits, spawns and joins, in the order in which they last changed.
    /// A step shows as running once it has run for about a second.
    pub async fn steps(&self) -> Result<Vec<StepInfo>> {
        let state = self.state().await?;
        let records = self.relino.store().records.call(self.id(), self.relino.deadline()).await?;
        Ok(StepInfo::list(records.map_err(|fault| Error::Schema(fault.message()))?, &state))
    }

    /// Every failed attempt of the job and every failed try of its steps, oldest first.
    pub async fn failures(&self) -> Result<Vec<Failure>> {
        let failures =
            with!(self.relino, read, |s| query::failures(s, self.id(), i64::MAX).await?)?;
        if failures.is_empty() {
            // There may be no such job.
            self.status().await?;
        }
        Ok(failures)
    }

    /// What the job last reported with `ctx.progress`. It is saved about twice a second.
    pub async fn progress(&self) -> Result<Option<Progress>> {
        Ok(self.state().await?.progress)
    }

    /// Waits until the job has ended, and gives its output.
    ///
    /// A job that failed for good gives [`Error::Failed`], and one that was cancelled gives
    /// [`Error::Cancelled`].
    pub async fn result(&self) -> Result<T>
    where
        T: DeserializeOwned,
    {
        let (store, id) = (self.relino.store(), self.id());
        let (mut end, mut pause) = (store.shared.watchers.watch(id), FIRST_POLL);
        loop {
            if self.status().await?.has_ended() {
                match store.outcomes.call(vec![id], self.relino.deadline()).await?.pop().flatten() {
                    Some(Ended::Succeeded(output)) => {
                        let mismatch =
                            |error| format!("the output of job {id} has another type: {error}");
                        return serde_json::from_str(&output)
                            .map_err(|error| Error::Invalid(mismatch(error)));
                    }
                    Some(Ended::Failed(failure)) => return Err(Error::Failed(failure)),
                    Some(Ended::Cancelled) => return Err(Error::Cancelled),
                    // It has just been brought back.
                    None => {}
                }
            }
            let _ = tokio::time::timeout(pause, end.told()).await;
            pause = (pause * 2).min(LONGEST_POLL);
        }
    }

    /// Cancels the job and its children, and undoes its steps. Gives `false` if it had already
    /// succeeded or failed.
    ///
    /// A running job starts no further step, and those in flight finish first. A job that reaches
    /// its own end before it notices keeps that outcome.
    pub async fn cancel(&self) -> Result<bool> {
        was_live(self.send(Kind::Cancel).await)
    }

    /// Cancels the job if the caller's transaction commits.
    pub async fn cancel_in(&self, tx: &mut impl Transaction) -> Result<bool> {
        was_live(self.send_in(tx, Kind::Cancel).await)
    }

    /// Sends a value to the job's `ctx.wait_for(name, …)`. Signals that come early wait their turn,
    /// in order. A job that has already ended gives [`Error::Ended`].
    pub async fn signal(&self, name: &str, value: impl Serialize) -> Result<()> {
        self.send(self.prepare_signal(name, value)?).await
    }

    /// Sends a signal if the caller's transaction commits.
    pub async fn signal_in(
        &self,
        tx: &mut impl Transaction,
        name: &str,
        value: impl Serialize,
    ) -> Result<()> {
        self.send_in(tx, self.prepare_signal(name, value)?).await
    }

    /// Settles a step that is in doubt, or an `at_most_once` step whose error failed the job: it took
    /// effect, and gave `output`. The job goes on.
    pub async fn mark_done(&self, step: &str, output: impl Serialize) -> Result<()> {
        self.settle(step, Some(&self.encode("output", output)?)).await
    }

    /// Settles a step that is in doubt: it did not take effect. The job goes on, and runs the step
    /// again unless it is undoing its steps.
    pub async fn mark_not_done(&self, step: &str) -> Result<()> {
        self.settle(step, None).await
    }

    async fn settle(&self, step: &str, output: Option<&str>) -> Result<()> {
        with!(self.relino, write, |session| remedy::settle(session, self.id(), step, output)
            .await?)
    }

    async fn state(&self) -> Result<State> {
        let state = with!(self.relino, read, |session| query::state(session, self.id()).await?)?;
        state.ok_or(Error::NotFound(self.id()))
    }

    fn encode(&self, what: &str, value: impl Serialize) -> Result<String> {
        let refuse = |reason| Error::Invalid(format!("the {what} cannot be stored: {reason}"));
        let payload = json::encode(&value).map_err(refuse)?;
        json::check_size(what, &payload, self.relino.payload_limit()).map_err(Error::Invalid)?;
        Ok(payload)
    }

    fn prepare_signal(&self, name: &str, value: impl Serialize) -> Result<Kind> {
        name::check("signal name", name).map_err(Error::Invalid)?;
        let payload = self.encode("signal", value)?;
        Ok(Kind::Signal(Signal { name: name.to_owned(), payload }))
    }

    async fn send(&self, kind: Kind) -> Result<()> {
        let message = Message { job: self.id(), kind };
        self.relino.store().messages.call(message, self.relino.write_deadline()?).await?
    }

    async fn send_in(&self, tx: &mut impl Transaction, kind: Kind) -> Result<()> {
        deliver_in(&self.relino, tx.connection(), Message { job: self.id(), kind }).await
    }
}

fn deliver_in<'a>(
    relino: &'a Relino,
    tx: &'a mut dyn Connection,
    message: Message,
) -> BoxFuture<'a, Result<()>> {
    Box::pin(async {
        let (mut session, job) = (relino.inside(tx).await?, message.job);
        // The gap after the newest job is where every enqueue goes. The caller's snapshot may be
        // older than the job, so only relino's own connection can tell that it has no live row.
        if session.dialect().locks_gaps() && query::find(&mut session, &[job]).await?.is_empty() {
            let found = relino.store().find(job, relino.deadline()).await?;
            if found.as_ref().is_none_or(|job| job.status.has_ended()) {
                return message.answer_if_gone(found.as_ref());
            }
        }
        let results = wake::deliver(&mut session, &[message]).await?;
        relino.store().shared.wakeup.hint_soon();
        results.into_iter().collect()
    })
}

fn was_live(result: Result<()>) -> Result<bool> {
    match result {
        Err(Error::Ended(_)) => Ok(false),
        result => result.map(|()| true),
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        Self::new(&self.relino, self.job)
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Handle");
        debug.field("id", &self.id()).field("is_duplicate", &self.is_duplicate()).finish()
    }
}
