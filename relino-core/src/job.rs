//! A stored job: what its request fixed, and what its passes carry from one to the next.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::backoff::Backoff;
use crate::failure::Failure;
use crate::fault::Fault;
use crate::gate::Position;
use crate::id::JobId;
use crate::json::{self, is_default};
use crate::log::Log;
use crate::route::Shard;
use crate::time::Millis;

/// What a request stores beside its arguments. A plain job stores none of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// The idempotency key.
    #[serde(skip_serializing_if = "is_default")]
    pub key: Option<String>,
    /// Overrides the job's `retries`.
    #[serde(skip_serializing_if = "is_default")]
    pub retries: Option<u32>,
    /// Overrides the job's `backoff`.
    #[serde(skip_serializing_if = "is_default")]
    pub backoff: Option<Backoff>,
    /// The request's labels.
    #[serde(skip_serializing_if = "is_default")]
    pub tags: Vec<String>,
    /// The job's `version` when it was enqueued, unless that was 1.
    #[serde(skip_serializing_if = "is_default")]
    pub version: Option<u32>,
    /// How long to keep the job if a process without its code cancels it, unless the default.
    #[serde(skip_serializing_if = "is_default")]
    pub keep: Option<Millis>,
    /// The job that spawned it, which is woken at its end and needs its result.
    #[serde(skip_serializing_if = "is_default")]
    pub parent: Option<JobId>,
    /// The schedule that started it, if that must be woken at its end.
    #[serde(skip_serializing_if = "is_default")]
    pub schedule: Option<JobId>,
    /// The tick that it is the run of.
    #[serde(skip_serializing_if = "is_default")]
    pub tick: Option<Millis>,
    /// How many runs of its schedule had failed in a row when it was started.
    #[serde(skip_serializing_if = "is_default")]
    pub consecutive_failures: u32,
    /// Its place in a sequence.
    #[serde(skip_serializing_if = "is_default")]
    pub position: Option<Box<Position>>,
    /// The part of its parent's work that it does.
    #[serde(skip_serializing_if = "is_default")]
    pub shard: Option<Shard>,
    /// The trace that it was enqueued in, as W3C headers.
    #[serde(skip_serializing_if = "is_default")]
    pub trace: BTreeMap<String, String>,
}

impl Options {
    /// The JSON that is stored, if there is anything to store.
    pub fn encode(&self) -> Option<String> {
        (!is_default(self)).then(|| json::own(self))
    }

    /// Whether other rows, or other jobs, need the job's row in history until it is pruned.
    pub fn needs_history(&self) -> bool {
        self.parent.is_some()
            || self.position.is_some()
            || self.key.is_some()
            || !self.tags.is_empty()
    }

    /// The job to wake when this one ends.
    pub fn watcher(&self) -> Option<JobId> {
        self.parent.or(self.schedule)
    }
}

/// What a job carries from one pass to the next. Only its owner writes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// Attempts that have failed.
    #[serde(skip_serializing_if = "is_default")]
    pub failures: u32,
    /// How many of those came before the present budget of retries was granted.
    #[serde(skip_serializing_if = "is_default")]
    pub forgiven: u32,
    /// When the job was first due.
    #[serde(skip_serializing_if = "is_default")]
    pub scheduled_at: Option<Millis>,
    /// When the present attempt began, if it has had an earlier pass.
    #[serde(skip_serializing_if = "is_default")]
    pub started_at: Option<Millis>,
    /// The running time of the present attempt's earlier passes.
    #[serde(skip_serializing_if = "is_default")]
    pub spent: Millis,
    /// Its record with lost nodes.
    #[serde(skip_serializing_if = "is_default")]
    pub losses: Losses,
    /// Its latest failed attempt.
    #[serde(skip_serializing_if = "is_default")]
    pub last_error: Option<Box<Failure>>,
    /// How it will end, once its steps are undone.
    #[serde(skip_serializing_if = "is_default")]
    pub ending: Option<Ending>,
    /// What `ctx.set` stored.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: BTreeMap<String, Box<RawValue>>,
    /// What `ctx.progress` stored.
    #[serde(skip_serializing_if = "is_default")]
    pub progress: Option<Progress>,
    /// The steps in flight and their start times, when the state was last saved.
    #[serde(skip_serializing_if = "is_default")]
    pub running: Vec<(String, Millis)>,
    /// When its `rate` told it to come back.
    #[serde(skip_serializing_if = "is_default")]
    pub rate_due: Option<Millis>,
    /// Whether its work is done by parts, whatever its code now says.
    #[serde(skip_serializing_if = "is_default")]
    pub is_split: bool,
    /// The job that an operator has put in its place.
    #[serde(skip_serializing_if = "is_default")]
    pub restarted_as: Option<JobId>,
    /// Its latest `tracing` events.
    #[serde(skip_serializing_if = "is_default")]
    pub log: Log,
}

impl State {
    /// Whether nothing has happened to the job that a later pass or an operator must know.
    pub fn is_empty(&self) -> bool {
        let has_history = self.last_error.is_some() || self.scheduled_at.is_some();
        let has_reports = self.progress.is_some() || !self.log.lines.is_empty();
        !has_history && !has_reports && self.attributes.is_empty()
    }

    /// The present attempt, from 1.
    pub fn attempt(&self) -> u32 {
        self.failures.saturating_add(1)
    }

    /// The attempts that count against the present budget of retries.
    pub fn counted_failures(&self) -> u32 {
        self.failures.saturating_sub(self.forgiven)
    }

    /// Grants a fresh budget of retries.
    pub fn forgive(&mut self) {
        self.forgiven = self.failures;
    }
}

/// The outcome that a job reaches once its steps are undone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// It failed for good, like this.
    Failed(Box<Failure>),
    /// It was cancelled.
    Cancelled,
}

/// How far a job says it has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// Units of work that are done.
    pub done: u64,
    /// Units of work in all.
    pub total: u64,
}

/// Tells a job that kills its node from those that merely ran beside it.
///
/// A job that is lost twice with no checkpoint between is a suspect. A node tries only a few
/// suspects at a time and records that it does. One that is lost on trial is from then on tried
/// alone, so a further loss points at that job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Losses {
    count: u8,
    strikes: u8,
    /// Whether the job was last started on trial.
    pub on_trial: bool,
}

impl Losses {
    /// The places that a node has for suspects.
    pub const PLACES: u32 = 16;

    /// Notes that the job's node was lost.
    pub fn note(&mut self) {
        self.count = self.count.saturating_add(1);
        self.strikes = self.strikes.saturating_add(std::mem::take(&mut self.on_trial).into());
    }

    /// Whether the job may only start on trial.
    pub fn is_suspect(&self) -> bool {
        self.count >= 2
    }

    /// How many of its node's [`PLACES`](Self::PLACES) the job's trial takes.
    pub fn places(&self) -> u32 {
        if self.strikes == 0 { 1 } else { Self::PLACES }
    }

    /// Whether the job has been lost on trial too often to start again.
    pub fn is_poison(&self) -> bool {
        self.strikes >= 3
    }
}

/// A job as a claim returns it.
#[derive(Debug)]
pub struct Claimed {
    /// Its id.
    pub id: JobId,
    /// Its lane, as stored.
    pub lane: Arc<str>,
    /// The fence: every write for this claim names it, and is refused once it has moved on.
    pub pass: i64,
    /// When it became due. The database's clock is known to have reached this.
    pub run_at: Millis,
    /// When it was enqueued.
    pub enqueued_at: Millis,
    /// Whether someone has asked to cancel it.
    pub cancelled: bool,
    /// Whether it has children or steps to undo.
    pub cleanup: bool,
    /// The gate whose permit it holds.
    pub permit: Option<String>,
    /// Its last owner, if that node was lost.
    pub lost_by: Option<String>,
    /// Its arguments.
    pub args: String,
    /// Its [`Options`], as stored.
    pub options: Option<String>,
    /// Its [`State`], as stored.
    pub state: Option<String>,
}

/// Reads a column that holds [`Options`] or a [`State`].
pub fn decode<T: DeserializeOwned + Default>(column: Option<&str>) -> Result<T, Fault> {
    let Some(text) = column else { return Ok(T::default()) };
    serde_json::from_str(text)
        .map_err(|error| Fault::invalid(format_args!("the job's row is damaged: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_that_always_kills_its_node_starts_five_times_and_at_last_alone() {
        let mut losses = Losses::default();
        let mut places = Vec::new();
        while !losses.is_poison() {
            losses.on_trial = losses.is_suspect();
            places.push(if losses.on_trial { losses.places() } else { 0 });
            losses.note();
        }
        assert_eq!(places, [0, 0, 1, Losses::PLACES, Losses::PLACES]);
    }

    #[test]
    fn losses_off_trial_never_condemn_a_job() {
        let mut losses = Losses::default();
        (0..1000).for_each(|_| losses.note());
        assert!(losses.is_suspect() && !losses.is_poison());
    }
}
