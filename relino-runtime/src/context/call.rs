//! What steps, sleeps, waits, spawns and joins have in common: an identity, a record, and a place
//! in the pass's flow.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use relino_core::commit::Commit;
use relino_core::fault::{Fault, StepError};
use relino_core::record::{Detail, Record};
use relino_core::replay::Turn;
use relino_core::spec::StepSpec;
use relino_core::status::{StepKind, StepStatus};
use relino_core::time::{self, Millis};

use super::flow::Stop;
use super::journal::Identity;
use super::pass::{Pass, Steps};
use crate::client::transaction::check_writer_is_free;
use crate::store::commit::Receipt;

/// How often a wait looks again while a sibling keeps its pass from being suspended.
const RECHECK: Duration = Duration::from_millis(250);

/// The inside of a running step.
pub struct Scope {
    pub spec: &'static StepSpec,
    /// The step's record as its try began.
    pub record: Record,
    /// The round of the calls inside it.
    pub round: u32,
    /// Set once `#[tx]` has stored the step's success.
    pub is_committed: AtomicBool,
    /// Set once nobody waits for the step's body any more.
    pub is_over: AtomicBool,
    open_calls: AtomicUsize,
}

impl Scope {
    pub fn new(spec: &'static StepSpec, record: Record, round: u32) -> Arc<Self> {
        let (is_committed, is_over) = (false.into(), false.into());
        Arc::new(Self { spec, record, round, is_committed, is_over, open_calls: 0.into() })
    }
}

/// Why a call gives no result.
pub enum Interrupt {
    /// The job's code is given this error.
    Error(StepError),
    /// The pass is over. The job's code is given nothing, and is dropped.
    Stop(Stop),
}

impl From<Fault> for Interrupt {
    fn from(fault: Fault) -> Self {
        Self::Stop(Stop::Halted(fault))
    }
}

/// Keeps a pass from being suspended, as long as nothing inside it waits.
pub struct Open<'a> {
    pub pass: &'a Pass,
    parent: Option<&'a Scope>,
}

impl<'a> Open<'a> {
    pub fn new(pass: &'a Pass, parent: Option<&'a Scope>) -> Self {
        pass.change_flow(|flow| {
            // The first call inside a step takes that step's place as a leaf.
            let is_first =
                parent.is_some_and(|parent| parent.open_calls.fetch_add(1, Relaxed) == 0);
            flow.add_busy((!is_first).into());
        });
        Self { pass, parent }
    }

    /// Lets the pass be suspended until `due`, or until the job's wake counter reaches `wake_on`.
    /// If something else keeps the pass going, this returns when it is worth looking again.
    pub async fn wait(&self, due: Millis, wake_on: Option<i64>) -> Result<(), Interrupt> {
        let _waiting = Waiting::new(self.pass, due, wake_on);
        let left = time::between(self.pass.now(), due);
        tokio::time::sleep(left.clamp(Duration::from_millis(1), RECHECK)).await;
        self.check_is_owner()
    }

    pub async fn wait_until(&self, due: Millis) -> Result<(), Interrupt> {
        while self.pass.now() < due {
            self.wait(due, None).await?;
        }
        Ok(())
    }

    /// Waits for the pass to be suspended, and due again at `due`.
    pub async fn suspend(&self, due: Millis) -> Interrupt {
        loop {
            let _waiting = Waiting::new(self.pass, due, None);
            tokio::time::sleep(RECHECK).await;
            if let Err(interrupt) = self.check_is_owner() {
                return interrupt;
            }
        }
    }

    pub fn check_is_owner(&self) -> Result<(), Interrupt> {
        if self.pass.is_void() { Err(Interrupt::Stop(Stop::Abandoned)) } else { Ok(()) }
    }

    /// Stores a checkpoint.
    pub async fn save(&self, commit: Commit) -> Result<Receipt, Interrupt> {
        self.pass.save(commit).await.ok_or(Interrupt::Stop(Stop::Abandoned))
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.pass.change_flow(|flow| {
            let was_last =
                self.parent.is_some_and(|parent| parent.open_calls.fetch_sub(1, Relaxed) == 1);
            flow.add_busy(if was_last { 0 } else { -1 });
        });
    }
}

struct Waiting<'a>(&'a Pass, u64);

impl<'a> Waiting<'a> {
    fn new(pass: &'a Pass, due: Millis, wake_on: Option<i64>) -> Self {
        Self(pass, pass.change_flow(|flow| flow.begin_wait(due, wake_on)))
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.change_flow(|flow| flow.end_wait(self.1));
    }
}

/// An open call that has found its record, or that it has none.
pub struct Call<'a> {
    pub open: &'a Open<'a>,
    pub pass: &'a Pass,
    pub steps: &'a Steps,
    pub path: String,
    pub record: Option<Record>,
    pub turn: Turn,
    kind: StepKind,
}

impl<'a> Call<'a> {
    /// Finds the record of `identity`.
    pub async fn new(open: &'a Open<'a>, identity: Identity<'_>) -> Result<Self, Interrupt> {
        check_writer_is_free().map_err(Fault::invalid)?;
        let pass = open.pass;
        let steps = pass.steps().await?;
        let (path, record) = steps.journal.lock().call(parent_path(open), &identity)?;
        let turn = Turn {
            attempt: pass.attempt,
            round: open.parent.map_or(pass.attempt, |parent| parent.round),
            job_is_reentrant: pass.code.entry.spec.reentrant && !pass.is_undoing,
        };
        Ok(Self { open, pass, steps, path, record, turn, kind: identity.kind })
    }

    /// Comes before anything new is done or recorded. Once it returns, the failures that the job
    /// has moved on from are stored as final, so a fallback can never flip back.
    pub async fn begin(&self) -> Result<(), Interrupt> {
        self.check_may_begin().await?;
        let _moving_on = self.steps.moving_on.lock().await;
        let closed = self.steps.journal.lock().close_failures(parent_path(self.open));
        if !closed.is_empty() {
            let mut commit = self.pass.checkpoint();
            commit.effects().records = closed;
            self.open.save(commit).await?;
        }
        self.check_may_begin().await
    }

    /// A step in flight may always go on to the steps inside it.
    async fn check_may_begin(&self) -> Result<(), Interrupt> {
        self.open.check_is_owner()?;
        let is_outermost = self.open.parent.is_none();
        let is_stopping = self.pass.flow(|flow| flow.stopped().is_some())
            || self.pass.host.is_closing.load(Relaxed);
        if is_outermost && is_stopping {
            Err(self.open.suspend(self.pass.now()).await)
        } else {
            Ok(())
        }
    }

    /// A record for something that begins now.
    pub fn draft(&self, status: StepStatus) -> Record {
        let detail = Detail {
            kind: self.kind,
            status,
            attempt: self.turn.attempt,
            round: self.turn.round,
            tries: self.record.as_ref().map_or(0, |record| record.detail.tries),
            started_at: self.pass.now(),
            ..Detail::default()
        };
        Record { path: self.path.clone(), output: None, detail }
    }

    /// A checkpoint that writes `record`.
    pub fn commit(&self, record: Record) -> Commit {
        checkpoint(self.pass, self.steps, record)
    }

    /// Stores `record`.
    pub async fn save(&self, record: &Record) -> Result<Receipt, Interrupt> {
        self.open.save(self.commit(record.clone())).await
    }

    /// Gives the job's code the error of `record`.
    pub async fn fail(&self, record: &Record) -> Interrupt {
        self.deliver_failure().await;
        Interrupt::Error(record.error())
    }

    /// Comes before the job's code is given a recorded failure.
    pub async fn deliver_failure(&self) {
        // Siblings that are polled with this call must begin first, or they would count as the job
        // moving on from it.
        tokio::task::yield_now().await;
        self.steps.journal.lock().open_failure(parent_path(self.open), &self.path);
    }
}

/// A checkpoint that writes `record` as the job's newest.
pub fn checkpoint(pass: &Pass, steps: &Steps, mut record: Record) -> Commit {
    record.detail.order = steps.journal.lock().next_order();
    if !matches!(record.detail.status, StepStatus::Running | StepStatus::Waiting) {
        record.detail.ended_at = Some(pass.now());
    }
    let mut commit = pass.checkpoint();
    commit.effects().records.push(record);
    commit
}

fn parent_path<'a>(open: &Open<'a>) -> &'a str {
    open.parent.map_or("", |parent| &parent.record.path)
}
