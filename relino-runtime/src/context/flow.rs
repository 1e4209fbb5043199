//! Tells when a pass can do no more.
//!
//! A wait is a future that stays pending, never an error that user code could swallow. So the pass
//! is watched from outside: its open calls form a tree, and it is over once every leaf waits.

use std::collections::HashMap;

use relino_core::commit::Wait;
use relino_core::conclude::Outcome;
use relino_core::fault::Fault;
use relino_core::new_job::Due;
use relino_core::time::Millis;

#[derive(Default)]
pub struct Flow {
    /// Open calls that have no open call inside them, and do not wait.
    busy: isize,
    /// What each waiting call waits for: a time, and perhaps a count of wakes.
    waits: HashMap<u64, (Millis, Option<i64>)>,
    /// Grows with every change, and so also numbers the waits.
    changes: u64,
    stop: Option<Stop>,
}

/// Why a pass must start nothing more. A later reason overrides an earlier one only if it is graver.
#[derive(Clone, Debug)]
pub enum Stop {
    /// The job was cancelled. Steps in flight finish first.
    Cancelled,
    /// The job must fail, whatever its code would make of an error. Steps in flight finish first.
    Halted(Fault),
    /// This node may no longer own the job, or cannot tell what it has stored.
    Abandoned,
    /// The job's row needs nothing more from this pass.
    Settled,
    /// The handler has returned or been dropped.
    Over,
}

impl Stop {
    fn gravity(&self) -> u8 {
        match self {
            Self::Cancelled => 0,
            Self::Halted(_) => 1,
            Self::Abandoned => 2,
            Self::Settled => 3,
            Self::Over => 4,
        }
    }

    fn outcome(&self) -> Outcome {
        match self {
            Self::Cancelled => Outcome::Cancelled,
            Self::Halted(fault) => Outcome::Failed(fault.clone()),
            Self::Abandoned | Self::Settled | Self::Over => Outcome::GivenBack,
        }
    }
}

impl Flow {
    /// Notes that `leaves` more calls are busy, or fewer.
    pub fn add_busy(&mut self, leaves: isize) {
        self.busy += leaves;
        self.changes += 1;
    }

    /// Notes that a busy call has begun to wait. Gives the ticket for [`Flow::end_wait`].
    pub fn begin_wait(&mut self, due: Millis, wake_on: Option<i64>) -> u64 {
        self.add_busy(-1);
        self.waits.insert(self.changes, (due, wake_on));
        self.changes
    }

    pub fn end_wait(&mut self, ticket: u64) {
        self.add_busy(1);
        self.waits.remove(&ticket);
    }

    pub fn stop(&mut self, stop: Stop) {
        if self.stop.as_ref().is_none_or(|earlier| earlier.gravity() < stop.gravity()) {
            self.stop = Some(stop);
        }
    }

    pub fn stopped(&self) -> Option<&Stop> {
        self.stop.as_ref()
    }

    /// Whether nothing that the pass does from now on can be recorded.
    pub fn is_void(&self) -> bool {
        matches!(self.stop, Some(Stop::Abandoned | Stop::Settled | Stop::Over))
    }

    pub fn changes(&self) -> u64 {
        self.changes
    }

    /// Whether [`Flow::verdict`] would give one.
    pub fn is_over(&self) -> bool {
        match &self.stop {
            Some(_) if self.is_void() => true,
            Some(_) => self.busy <= 0,
            None => self.busy <= 0 && !self.waits.is_empty(),
        }
    }

    /// The outcome of a pass whose handler is pending, if it can do no more.
    pub fn verdict(&self) -> Option<Outcome> {
        if !self.is_over() {
            return None;
        }
        let due = self.waits.values().map(|(due, _)| *due).min();
        let wake_on = self.waits.values().filter_map(|(_, wake_on)| *wake_on).min();
        let suspended = due.map(|due| Outcome::Suspended(Wait { due: Due::At(due), wake_on }));
        self.stop.as_ref().map(Stop::outcome).or(suspended)
    }

    /// The outcome of a pass that ended with `outcome`, given why it was told to stop.
    pub fn overrule(&self, outcome: Outcome) -> Outcome {
        match (&self.stop, outcome) {
            (Some(Stop::Cancelled), done @ Outcome::Returned(_)) | (None, done) => done,
            (Some(stop), _) => stop.outcome(),
        }
    }
}
