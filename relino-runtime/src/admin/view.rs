//! A job as an operator sees it.

use std::collections::BTreeMap;
use std::time::SystemTime;

use relino_core::failure::Failure;
use relino_core::id::JobId;
use relino_core::job::Progress;
use relino_core::lane::Lane;
use relino_core::record::StepInfo;
use relino_core::route::Shard;
use relino_core::spec::JobSpec;
use relino_core::status::Status;
use relino_core::time;
use serde::Serialize;
use serde_json::value::RawValue;

use super::json::show;
use crate::store::cluster::Members;
use crate::store::node;
use crate::store::search::Stored;

/// The most characters of a job's arguments that a summary has.
pub(super) const PREVIEW: usize = 200;

/// Some items of a list.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Page<T> {
    /// The items.
    pub items: Vec<T>,
    /// What to pass as `after` for the next page, unless the list is known to end here.
    pub next: Option<String>,
    /// Whether the search stopped before the page was full, to answer quickly. The next page
    /// searches on.
    pub is_partial: bool,
}

/// One job in a list.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct JobSummary {
    /// Its id.
    pub id: JobId,
    /// Its name.
    pub name: String,
    /// Its queue.
    pub queue: String,
    /// Its priority.
    pub priority: i16,
    /// Where it stands.
    pub status: Status,
    /// Its present or last attempt, from 1.
    pub attempt: u32,
    /// Its idempotency key.
    pub key: Option<String>,
    /// Its labels.
    pub tags: Vec<String>,
    /// The job that spawned it.
    pub parent: Option<JobId>,
    /// The part of its parent's work that it does.
    pub shard: Option<Shard>,
    /// The node that has it.
    pub node: Option<String>,
    /// The start of the JSON of its arguments.
    pub args_preview: String,
    /// What it last reported.
    pub progress: Option<Progress>,
    /// When it was enqueued.
    #[serde(serialize_with = "show")]
    pub enqueued_at: SystemTime,
    /// When it is or was next due, unless it has ended or only a wake-up can start it.
    #[serde(serialize_with = "show")]
    pub due_at: Option<SystemTime>,
    /// When its last attempt began. That of a first pass is stored only once the pass is over.
    #[serde(serialize_with = "show")]
    pub started_at: Option<SystemTime>,
    /// When it ended.
    #[serde(serialize_with = "show")]
    pub ended_at: Option<SystemTime>,
    /// Its latest failed attempt.
    #[serde(serialize_with = "show")]
    pub last_error: Option<Failure>,
    #[serde(skip)]
    pub(super) has_known_queue: bool,
}

impl JobSummary {
    /// The time that says most about it now, after a word for it: `ended`, `started`, `due` or
    /// `enqueued`.
    pub fn milestone(&self) -> (&'static str, SystemTime) {
        match (self.ended_at, self.due_at, self.started_at) {
            (Some(at), ..) => ("ended", at),
            (.., Some(at)) if self.status == Status::Running => ("started", at),
            (_, Some(at), _) => ("due", at),
            _ => ("enqueued", self.enqueued_at),
        }
    }

    /// Its `last_error`, unless it has since succeeded or come to a wait.
    pub fn open_error(&self) -> Option<&Failure> {
        let has_moved_on = matches!(self.status, Status::Succeeded | Status::Waiting);
        self.last_error.as_ref().filter(|_| !has_moved_on)
    }

    pub(super) fn new(job: &Stored, members: &Members) -> Self {
        let (lane, state, options) = (Lane::parse(&job.lane), &job.state, &job.options);
        let own_priority = members.job(lane.name).map(|job| job.priority);
        let name_of = |id| node::label(members.get(id).map_or("", |node| &node.name), id);
        let last_error = state.last_error.as_deref().cloned();
        let last_attempt = last_error.as_ref().filter(|_| job.status == Status::Failed);
        Self {
            id: job.id,
            name: lane.name.to_owned(),
            queue: members.queue(lane).to_owned(),
            priority: lane.priority.or(own_priority).unwrap_or(JobSpec::DEFAULT.priority),
            status: job.status,
            attempt: last_attempt.map_or(state.attempt(), Failure::attempt),
            key: options.key.clone(),
            tags: options.tags.clone(),
            parent: options.parent,
            shard: options.shard,
            node: job.owner.map(name_of),
            args_preview: job.args.chars().take(PREVIEW).collect(),
            progress: state.progress,
            enqueued_at: time::to_system(job.enqueued_at),
            due_at: job.run_at.and_then(time::unless_never),
            started_at: job.started_at.or(state.started_at).map(time::to_system),
            ended_at: job.ended_at.map(time::to_system),
            last_error,
            has_known_queue: members.known_queue(lane).is_some(),
        }
    }
}

/// One job in full.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct JobDetail {
    /// What a list shows of it.
    #[serde(flatten)]
    pub summary: JobSummary,
    /// Its arguments, as the JSON that was stored.
    #[serde(serialize_with = "show")]
    pub args: String,
    /// Its output, as the JSON that was stored, if it has succeeded.
    #[serde(serialize_with = "show")]
    pub output: Option<String>,
    /// The `version` that it was enqueued with.
    pub version: u32,
    /// Its sequence, and its position there.
    pub sequence: Option<(String, i64)>,
    /// The job that took its place, if it had failed or been cancelled and was restarted.
    pub restarted_as: Option<JobId>,
    /// Whether it has been asked to cancel, and has not ended yet.
    pub is_cancelling: bool,
    /// Why it is not running, if it is live.
    pub waits_for: Vec<WaitsFor>,
    /// Its steps, sleeps, waits, spawns and joins, in the order in which they last changed.
    pub steps: Vec<StepInfo>,
    /// The steps that must be marked done or not done before it can go on.
    pub in_doubt: Vec<String>,
    /// Its latest 1,000 failed attempts and failed tries of steps, oldest first.
    #[serde(serialize_with = "show")]
    pub failures: Vec<Failure>,
    /// How many jobs it has spawned. A [`Filter`](super::Filter) by `parent` lists them.
    pub children: usize,
    /// What `ctx.set` stored.
    pub attributes: BTreeMap<String, Box<RawValue>>,
    /// Its latest `tracing` events, if it has `log = true`.
    pub log: Vec<LogLine>,
    /// How many older events have made room for those.
    pub log_dropped: u64,
}

/// One `tracing` event of a job.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LogLine {
    /// When it happened.
    #[serde(serialize_with = "show")]
    pub at: SystemTime,
    /// Its level, as in `INFO`.
    pub level: String,
    /// The job's attempt.
    pub attempt: u32,
    /// The step that it happened in.
    pub step: Option<String>,
    /// Its message, then its fields.
    pub text: String,
}

/// One reason why a live job is not running. `{}` gives it in words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", content = "name", rename_all = "snake_case")]
#[non_exhaustive]
pub enum WaitsFor {
    /// Its delay or its backoff to end.
    Time,
    /// A free slot.
    Slot,
    /// A live node that has its code and runs its queue.
    Node,
    /// Its name or its queue to be resumed.
    Resume,
    /// Its turn in this sequence.
    Turn(String),
    /// A permit of its `concurrency` limit.
    Permit,
    /// Room under a `rate` limit.
    Rate,
    /// The end of this sleep.
    Sleep(String),
    /// This signal.
    Signal(String),
    /// The next try of this step.
    Step(String),
    /// Its children to end.
    Children,
}

impl std::fmt::Display for WaitsFor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Time => f.write_str("its due time"),
            Self::Slot => f.write_str("a free slot"),
            Self::Node => f.write_str("a live node that can run it"),
            Self::Resume => f.write_str("its name or queue to be resumed"),
            Self::Turn(sequence) => write!(f, "its turn in the sequence `{sequence}`"),
            Self::Permit => f.write_str("room under its concurrency limit"),
            Self::Rate => f.write_str("room under a rate limit"),
            Self::Sleep(name) => write!(f, "the end of the sleep `{name}`"),
            Self::Signal(name) => write!(f, "the signal `{name}`"),
            Self::Step(name) => write!(f, "the next try of the step `{name}`"),
            Self::Children => f.write_str("its children to end"),
        }
    }
}
