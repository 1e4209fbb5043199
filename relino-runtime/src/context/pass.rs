//! One entry into a job's function, from its claim to its last commit.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use relino_core::commit::{Commit, Fate};
use relino_core::conclude::Outcome;
use relino_core::fault::Fault;
use relino_core::job::{self, Claimed, Losses, Options, State};
use relino_core::json;
use relino_core::record::Record;
use relino_core::spec::JobSpec;
use relino_core::status::StepStatus;
use relino_core::time::Millis;
use tokio::sync::{Notify, OnceCell, OwnedSemaphorePermit};

use super::entry::JobEntry;
use super::flow::{Flow, Stop};
use super::host::{Host, Lease};
use super::journal::Journal;
use crate::store::commit::Receipt;
use crate::store::{Pending, Store};
use crate::tally::{Tally, Token};

/// The most steps in flight that a job's state lists.
const MAX_RUNNING: usize = 100;

/// The code for the jobs of one lane.
#[derive(Clone, Copy)]
pub struct Code {
    pub entry: &'static JobEntry,
    /// The job that a built-in job works for. For any other, the entry's own spec.
    pub subject: &'static JobSpec,
}

pub struct Pass {
    pub host: Arc<Host>,
    pub lease: Arc<Lease>,
    pub code: Code,
    pub job: Claimed,
    pub options: Options,
    pub attempt: u32,
    /// Whether this pass undoes the job's steps, and does not call its function.
    pub is_undoing: bool,
    pub started_at: Millis,
    memory: Mutex<Memory>,
    flow: Mutex<Flow>,
    /// Wakes the task that drives the pass, when the flow may be over.
    pub flow_changed: Notify,
    steps: OnceCell<Box<Steps>>,
    /// How many of its transactions are open that would fail if the job's row were written.
    pub(super) snapshots: AtomicU32,
    /// Writes and threads that the last commit must wait for.
    outstanding: OnceLock<Arc<Tally>>,
}

struct Memory {
    state: State,
    is_dirty: bool,
    /// How many checkpoints have been made.
    saves: i64,
    /// Its place among the node's suspects, while it is on trial.
    trial: Option<OwnedSemaphorePermit>,
}

impl Memory {
    fn add_state(&mut self, commit: &mut Commit) {
        if progress(commit).is_some() && self.state.losses != Losses::default() {
            (self.state.losses, self.is_dirty) = (Losses::default(), true);
        }
        self.saves += 1;
        commit.state_order = self.saves;
        if self.is_dirty {
            commit.state = Some(json::own(&self.state));
        }
    }
}

/// What only a job that has steps needs.
#[derive(Default)]
pub struct Steps {
    pub journal: Mutex<Journal>,
    /// Held while failures are made final, so that no sibling starts before that is stored.
    pub moving_on: tokio::sync::Mutex<()>,
    /// Held from looking for a signal until it is recorded, so that each goes to one wait.
    pub receiving: tokio::sync::Mutex<()>,
}

impl Pass {
    pub fn new(host: Arc<Host>, lease: Arc<Lease>, code: Code, job: Claimed) -> Arc<Self> {
        let mut flow = Flow::default();
        let mut halt = |fault: &Fault| flow.stop(Stop::Halted(fault.clone()));
        let options =
            job::decode(job.options.as_deref()).inspect_err(&mut halt).unwrap_or_default();
        let state: State =
            job::decode(job.state.as_deref()).inspect_err(&mut halt).unwrap_or_default();
        if job.cancelled && state.ending.is_none() {
            flow.stop(Stop::Cancelled);
        }
        Arc::new(Self {
            attempt: state.attempt(),
            is_undoing: state.ending.is_some(),
            started_at: host.relino.store().db.clock().now().max(job.run_at),
            memory: Mutex::new(Memory { state, is_dirty: false, saves: 0, trial: None }),
            flow: Mutex::new(flow),
            flow_changed: Notify::new(),
            steps: OnceCell::new(),
            snapshots: 0.into(),
            outstanding: OnceLock::new(),
            host,
            lease,
            code,
            job,
            options,
        })
    }

    pub fn store(&self) -> &Store {
        self.host.relino.store()
    }

    /// Whether the pass only starts the job's parts, and waits for them.
    pub fn is_split(&self) -> bool {
        self.options.shard.is_none()
            && (self.code.entry.spec.is_split() || self.state(|state| state.is_split))
    }

    /// When the job was first due.
    pub fn scheduled_at(&self) -> Millis {
        self.options.tick.or(self.state(|state| state.scheduled_at)).unwrap_or(self.job.run_at)
    }

    /// A time that the database's clock has reached.
    pub fn now(&self) -> Millis {
        self.store().db.clock().now().max(self.started_at)
    }

    pub fn state<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&self.memory.lock().state)
    }

    /// Lends the state to a caller who sees to saving it.
    pub(super) fn with_state<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        change(&mut self.memory.lock().state)
    }

    /// Changes the state. The job's next commit saves it.
    pub fn change_state<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut memory = self.memory.lock();
        memory.is_dirty = true;
        change(&mut memory.state)
    }

    pub fn flow<T>(&self, read: impl FnOnce(&Flow) -> T) -> T {
        read(&self.flow.lock())
    }

    pub fn change_flow<T>(&self, change: impl FnOnce(&mut Flow) -> T) -> T {
        let mut flow = self.flow.lock();
        let result = change(&mut flow);
        if flow.is_over() {
            self.flow_changed.notify_one();
        }
        result
    }

    /// Whether nothing that the pass does from now on can be recorded.
    pub fn is_void(&self) -> bool {
        self.flow(Flow::is_void) || !self.lease.is_held()
    }

    pub fn stop(&self, stop: Stop) {
        if !(self.is_undoing && matches!(stop, Stop::Cancelled)) {
            self.change_flow(|flow| flow.stop(stop));
        }
    }

    /// Lets nothing more begin. Gives what the pass comes to, or `None` if that is already stored.
    pub fn end_flow(&self, outcome: Outcome) -> Option<Outcome> {
        let mut flow = self.flow.lock();
        let is_settled = matches!(flow.stopped(), Some(Stop::Settled));
        let outcome = flow.overrule(outcome);
        flow.stop(Stop::Over);
        (!is_settled).then_some(outcome)
    }

    /// The job's records, which are loaded on first use. A first pass cannot have any.
    pub async fn steps(&self) -> Result<&Steps, Fault> {
        let load = || async {
            let records = match self.job.pass {
                1 => Vec::new(),
                _ => self
                    .store()
                    .records
                    .call(self.job.id, None)
                    .await
                    .map_err(|error| Fault::of(&error))??,
            };
            Ok(Box::new(Steps { journal: Mutex::new(Journal::new(records)), ..Steps::default() }))
        };
        self.steps.get_or_try_init(load).await.map(Box::as_ref)
    }

    pub(super) fn loaded_steps(&self) -> Option<&Steps> {
        self.steps.get().map(Box::as_ref)
    }

    /// Keeps the pass's last commit back until the token is dropped.
    pub fn hold(&self) -> Token {
        self.outstanding.get_or_init(Arc::default).token()
    }

    /// Waits for the writes and threads of a handler that has returned or been dropped.
    pub async fn drained(&self) {
        if let Some(outstanding) = self.outstanding.get() {
            outstanding.is_zero().await;
        }
    }

    /// Starts the job on trial.
    pub fn begin_trial(&self, place: OwnedSemaphorePermit) {
        self.change_state(|state| state.losses.on_trial = true);
        self.memory.lock().trial = Some(place);
    }

    pub fn is_on_trial(&self) -> bool {
        self.memory.lock().trial.is_some()
    }

    /// A commit that changes nothing yet, and keeps the job.
    pub fn checkpoint(&self) -> Commit {
        Commit::new(self.job.id, self.job.pass, Fate::Stay)
    }

    /// Adds the state to a checkpoint that is about to be written, if it has changed.
    pub fn add_state(&self, commit: &mut Commit) {
        self.memory.lock().add_state(commit);
    }

    /// Stores a checkpoint, which is queued at once. Gives `None` if the job is no longer this
    /// pass's, which is then told to stop.
    pub fn save(&self, mut commit: Commit) -> impl Future<Output = Option<Receipt>> + use<'_> {
        let is_new = self.remember(&commit);
        let progress = progress(&commit).map(str::to_owned);
        // The lock is held until the commit is queued, so that states are queued in their order.
        let mut memory = self.memory.lock();
        memory.add_state(&mut commit);
        memory.is_dirty = false;
        let stored = self.store().checkpoint(Pending { commit, _token: self.hold() }, is_new);
        async move { self.heed(stored.await.ok().flatten(), progress.as_deref()) }
    }

    /// Copies the records of a commit into the journal. Gives whether it had none of them.
    pub fn remember(&self, commit: &Commit) -> bool {
        let Some((steps, effects)) = self.loaded_steps().zip(commit.effects.as_ref()) else {
            return false;
        };
        let mut journal = steps.journal.lock();
        effects.records.iter().filter_map(|record| journal.put(record.clone())).count() == 0
    }

    /// Acts on what came back from a checkpoint, which made [`progress`] or not.
    pub fn heed(&self, receipt: Option<Receipt>, progress: Option<&str>) -> Option<Receipt> {
        #[cfg(feature = "testing")]
        if self.host.probe.as_ref().zip(progress).is_some_and(|(crashes, path)| crashes(path)) {
            self.stop(Stop::Settled);
            return None;
        }
        match &receipt {
            None => self.stop(Stop::Abandoned),
            Some(receipt) if receipt.is_blocked => self.stop(Stop::Settled),
            Some(receipt) if receipt.cancelled => self.stop(Stop::Cancelled),
            Some(_) if progress.is_some() => self.memory.lock().trial = None,
            Some(_) => {}
        }
        receipt
    }

    /// Saves what observers want to see of a long pass, and learns whether it has been cancelled.
    pub async fn check_in(&self) {
        if let Some(steps) = self.loaded_steps() {
            let journal = steps.journal.lock();
            let running = journal.running.iter().take(MAX_RUNNING);
            let running: Vec<_> = running.map(|(path, since)| (path.clone(), *since)).collect();
            drop(journal);
            if self.state(|state| state.running != running) {
                self.change_state(|state| state.running = running);
            }
        }
        let is_dirty = self.memory.lock().is_dirty;
        if is_dirty && self.snapshots.load(Relaxed) == 0 {
            self.save(self.checkpoint()).await;
        } else if let Ok(found) = self.store().find(self.job.id, None).await {
            match found {
                Some(job) if job.cancelled => self.stop(Stop::Cancelled),
                Some(_) => {}
                None => self.stop(Stop::Abandoned),
            }
        }
    }
}

/// The path of the result in a checkpoint that no later pass will have to work for again.
pub fn progress(commit: &Commit) -> Option<&str> {
    let mut records = commit.effects.iter().flat_map(|effects| &effects.records);
    let is_result =
        |record: &&Record| record.detail.status == StepStatus::Succeeded && record.output.is_some();
    records.find(is_result).map(|record| record.path.as_str())
}
