//! Records: what a job remembers of each step, sleep, wait, spawn and join.

use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

use crate::fault::{Cause, Fault, StepError};
use crate::id::JobId;
use crate::job::State;
use crate::json::{self, is_default};
use crate::name;
use crate::path::without_keys;
use crate::status::{StepKind, StepStatus};
use crate::time::{self, Millis};

/// The most records in one job, and the most children in one spawn.
pub const MAX_RECORDS: usize = 100_000;

/// One row of a job's memory.
#[derive(Clone, Debug, Default)]
pub struct Record {
    /// Its identity inside the job.
    pub path: String,
    /// Its result, as JSON.
    pub output: Option<String>,
    /// Everything else.
    pub detail: Detail,
}

/// The part of a record that is stored as one JSON object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Detail {
    /// What made it.
    #[serde(skip_serializing_if = "is_default")]
    pub kind: StepKind,
    /// Where it stands.
    pub status: StepStatus,
    /// The job's attempt when it was written.
    pub attempt: u32,
    /// The try of the enclosing step, or else the job's attempt, when it was written.
    #[serde(skip_serializing_if = "is_default")]
    pub round: u32,
    /// Tries that have ended, over the job's whole life.
    pub tries: u32,
    /// Failed tries that count against the step's present budget.
    #[serde(skip_serializing_if = "is_default")]
    pub failures: u32,
    /// Its place among the job's records, by when each was last written.
    pub order: u32,
    /// When its latest try began.
    pub started_at: Millis,
    /// When that try ended.
    #[serde(skip_serializing_if = "is_default")]
    pub ended_at: Option<Millis>,
    /// When its sleep, wait or backoff ends.
    #[serde(skip_serializing_if = "is_default")]
    pub due: Option<Millis>,
    /// Why its latest try failed.
    #[serde(skip_serializing_if = "is_default")]
    pub fault: Option<Fault>,
    /// Whether the job has moved on from the failure, which is then replayed for good.
    #[serde(skip_serializing_if = "is_default")]
    pub is_final: bool,
    /// Whether a try may have taken effect unseen, and none has succeeded since.
    #[serde(skip_serializing_if = "is_default")]
    pub unknown_end: bool,
    /// Whether the step may not run again unless its end is known.
    #[serde(skip_serializing_if = "is_default")]
    pub at_most_once: bool,
    /// Whether an operator gave its output.
    #[serde(skip_serializing_if = "is_default")]
    pub is_settled: bool,
    /// The name of the step, if it has an undo step.
    #[serde(skip_serializing_if = "is_default")]
    pub undo: Option<String>,
    /// The name and number of the signal that it took.
    #[serde(skip_serializing_if = "is_default")]
    pub signal: Option<(String, i64)>,
}

impl Record {
    /// Whether it is of an `at_most_once` step that has started, and has no recorded end.
    pub fn is_unaccounted_for(&self) -> bool {
        self.detail.at_most_once && self.detail.status == StepStatus::Running
    }

    /// Whether the job must do something about this record if it fails or is cancelled.
    pub fn needs_cleanup(&self) -> bool {
        self.detail.undo.is_some() || self.detail.kind == StepKind::Spawn
    }

    /// If it is that of a spawn, the children that did not exist before.
    pub fn own_children(&self) -> Vec<JobId> {
        let is_spawn = self.detail.kind == StepKind::Spawn;
        let children = is_spawn.then(|| self.decode::<Children>().unwrap_or_default());
        let own = children.into_iter().flatten().filter(|(_, is_duplicate)| !is_duplicate);
        own.map(|(id, _)| id).collect()
    }

    /// The recorded output.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        serde_json::from_str(self.output.as_deref().unwrap_or("null")).map_err(|error| {
            if self.detail.is_settled {
                let message = format!(
                    "the output that `{}` was settled with does not fit its type: {error}; settle \
                     it again",
                    self.path
                );
                return Fault::new(Cause::InDoubt, message).in_step(&self.path);
            }
            let message = format!(
                "the recorded output of `{}` does not fit the type that the code now expects: \
                 {error}",
                self.path
            );
            Fault::invalid(message).in_step(&self.path)
        })
    }

    /// The error that the job's code sees for this failed record.
    pub fn error(&self) -> StepError {
        StepError::new(&self.path, self.detail.fault.clone().unwrap_or_default())
    }
}

/// The output of a spawn's record: each child, and whether it already existed under its key.
pub type Children = Vec<(JobId, bool)>;

/// One step, sleep, wait, spawn or join of a job, as it stands. It serializes with times in RFC 3339.
#[derive(Clone, Debug)]
pub struct StepInfo(Record);

impl StepInfo {
    /// A job's records and its steps in flight, in the order in which they last changed.
    #[doc(hidden)]
    pub fn list(mut records: Vec<Record>, state: &State) -> Vec<Self> {
        for (path, started_at) in state.running.iter().cloned() {
            let (status, attempt) = (StepStatus::Running, state.attempt());
            let detail =
                Detail { status, attempt, started_at, order: u32::MAX, ..Detail::default() };
            match records.iter_mut().find(|record| record.path == path) {
                None => records.push(Record { path, output: None, detail }),
                Some(earlier) if earlier.detail.started_at < started_at => {
                    earlier.detail = Detail { tries: earlier.detail.tries, ..detail };
                }
                Some(_) => {}
            }
        }
        records.sort_by_key(|record| record.detail.order);
        records.into_iter().map(Self).collect()
    }

    /// Its name as it was given, without its key and the steps around it.
    #[doc(hidden)]
    pub fn own_name(&self) -> String {
        name::unescape(without_keys(&self.0.path).rsplit('/').next().unwrap_or_default())
    }

    /// Its name, with its key and the steps around it, as in `notify[42]` or `outer/inner`.
    pub fn name(&self) -> &str {
        &self.0.path
    }

    /// What it is.
    pub fn kind(&self) -> StepKind {
        self.0.detail.kind
    }

    /// Where it stands.
    pub fn status(&self) -> StepStatus {
        self.0.detail.status
    }

    /// How many of its tries have ended.
    pub fn tries(&self) -> u32 {
        self.0.detail.tries
    }

    /// Its recorded output, as JSON.
    pub fn output(&self) -> Option<&str> {
        self.0.output.as_deref()
    }

    /// The error of its latest try, if that failed.
    pub fn error(&self) -> Option<StepError> {
        self.0.detail.fault.is_some().then(|| self.0.error())
    }

    /// When its latest try began.
    pub fn started_at(&self) -> SystemTime {
        time::to_system(self.0.detail.started_at)
    }

    /// The job's attempt in which it last changed.
    pub fn attempt(&self) -> u32 {
        self.0.detail.attempt
    }

    /// When its sleep, wait or backoff ends, if it is in one that has an end.
    pub fn due_at(&self) -> Option<SystemTime> {
        let waits = matches!(self.status(), StepStatus::Waiting | StepStatus::Retrying);
        self.0.detail.due.filter(|_| waits).and_then(time::unless_never)
    }

    /// When its latest try ended.
    pub fn ended_at(&self) -> Option<SystemTime> {
        self.0.detail.ended_at.map(time::to_system)
    }
}

impl Serialize for StepInfo {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut step = serializer.serialize_struct("StepInfo", 10)?;
        step.serialize_field("name", self.name())?;
        step.serialize_field("kind", &self.kind())?;
        step.serialize_field("status", &self.status())?;
        step.serialize_field("attempt", &self.attempt())?;
        step.serialize_field("tries", &self.tries())?;
        step.serialize_field("error", &self.error().map(|error| error.message()))?;
        step.serialize_field("started_at", &time::format(self.started_at()))?;
        step.serialize_field("ended_at", &self.ended_at().map(time::format))?;
        step.serialize_field("due_at", &self.due_at().map(time::format))?;
        step.serialize_field("output", &self.output().map(json::shown))?;
        step.end()
    }
}
