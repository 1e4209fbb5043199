//! [`Context`]: a running job, as its own code sees it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use relino_core::failure::Failure;
use relino_core::id::JobId;
use relino_core::job::Progress;
use relino_core::route::Shard;
use relino_core::spec::JobSpec;
use relino_core::{json, name, time};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::call::Scope;
use super::pass::Pass;
use crate::client::Relino;
use crate::error::{Error, Result};

tokio::task_local! {
    /// The step whose body is being polled. An inline step's future has captured the context from
    /// outside the step, and finds its place through this.
    pub static CURRENT: Context;
}

/// A running job, as its own code sees it.
pub struct Context {
    pub(crate) pass: Arc<Pass>,
    /// The step that it was made for.
    pub(super) scope: Option<Arc<Scope>>,
}

impl Context {
    pub(crate) fn new(pass: Arc<Pass>, scope: Option<Arc<Scope>>) -> Self {
        Self { pass, scope }
    }

    /// The job's id.
    pub fn job_id(&self) -> JobId {
        self.pass.job.id
    }

    /// The attempt, from 1. Waking, a shutdown and a lost node do not start a new one.
    pub fn attempt(&self) -> u32 {
        self.pass.attempt
    }

    /// A UUID for calls to other systems. It is the same on every try of this step, or outside
    /// steps on every attempt of this job, and differs from that of every other step and job.
    pub fn idempotency_key(&self) -> String {
        let job = Uuid::from(self.job_id());
        self.scope()
            .map_or(job, |scope| Uuid::new_v5(&job, scope.record.path.as_bytes()))
            .to_string()
    }

    /// When the job was enqueued.
    pub fn enqueued_at(&self) -> SystemTime {
        time::to_system(self.pass.job.enqueued_at)
    }

    /// When the job was first due. For a run of a schedule, that is its tick.
    pub fn scheduled_at(&self) -> SystemTime {
        time::to_system(self.pass.scheduled_at())
    }

    /// The `version` that the job's code had when the job was enqueued.
    pub fn version(&self) -> u32 {
        self.pass.options.version.unwrap_or(JobSpec::DEFAULT.version)
    }

    /// Which part of the work to do, in a job with `shards` or `route = "broadcast"`. In any other
    /// it is part 0 of 1.
    pub fn shard(&self) -> Shard {
        self.pass.options.shard.unwrap_or(Shard::WHOLE)
    }

    /// The job's latest failed attempt, or the loss of its latest node.
    pub fn last_error(&self) -> Option<Failure> {
        self.pass.state(|state| state.last_error.as_deref().cloned())
    }

    /// Whether to stop early: the job was cancelled or has timed out, or the node must give it up.
    /// An async handler is simply dropped, so this is for a plain `fn`, and for a long step that
    /// would otherwise finish first.
    pub fn is_cancelled(&self) -> bool {
        self.is_unwanted() || self.pass.flow(|flow| flow.stopped().is_some())
    }

    /// Whether nothing that is done here from now on could be recorded.
    pub(super) fn is_unwanted(&self) -> bool {
        self.pass.is_void() || self.scope().is_some_and(|scope| scope.is_over.load(Relaxed))
    }

    /// Reports how far the job has come, for [`Handle::progress`](crate::Handle::progress). It
    /// costs no write of its own, so it can be called for every item.
    pub fn progress(&self, done: u64, total: u64) {
        self.pass.change_state(|state| state.progress = Some(Progress { done, total }));
    }

    /// Sets an attribute, which later passes and attempts can [`get`](Context::get). It is saved
    /// with the job's next checkpoint, wait or failure, and about twice a second.
    pub fn set(&self, name: &str, value: impl Serialize) -> Result<()> {
        name::check("attribute name", name).map_err(Error::Invalid)?;
        let refuse =
            |reason| Error::Invalid(format!("attribute `{name}` cannot be stored: {reason}"));
        let value = json::encode(&value).map_err(refuse)?;
        let value = RawValue::from_string(value).map_err(|error| refuse(error.to_string()))?;
        let limit = self.relino().payload_limit();
        self.pass.change_state(|state| {
            let others = state.attributes.iter().filter(|(other, _)| *other != name);
            let others: usize = others.map(|(name, value)| name.len() + value.get().len()).sum();
            if others + value.get().len() > limit {
                return Err(refuse(format!(
                    "the job's attributes would be over the limit of {limit} bytes"
                )));
            }
            state.attributes.insert(name.to_owned(), value);
            Ok(())
        })
    }

    /// The attribute that was last [`set`](Context::set) under `name`.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let value = self.pass.state(|state| state.attributes.get(name).cloned());
        let value = value.map(|value| serde_json::from_str(value.get())).transpose();
        value.map_err(|error| {
            Error::Invalid(format!("attribute `{name}` has another type: {error}"))
        })
    }

    /// The connection that the job's worker runs on, for enqueueing and signalling other jobs.
    pub fn relino(&self) -> &Relino {
        &self.pass.host.relino
    }

    /// The innermost step around the caller.
    pub(super) fn scope(&self) -> Option<Arc<Scope>> {
        let current = CURRENT
            .try_with(|step| Arc::ptr_eq(&step.pass, &self.pass).then(|| step.scope.clone()));
        current.ok().flatten().unwrap_or_else(|| self.scope.clone())
    }
}

impl Clone for Context {
    /// The clone belongs to the step that it is made in, wherever it is then sent.
    fn clone(&self) -> Self {
        Self { pass: self.pass.clone(), scope: self.scope() }
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Context");
        debug
            .field("job_id", &self.job_id())
            .field("attempt", &self.attempt())
            .finish_non_exhaustive()
    }
}
