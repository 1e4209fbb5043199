//! What a node publishes of itself and its code, so that a process without that code can list and
//! enqueue its jobs.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::new_job::NewJob;
use crate::route::Route;
use crate::schedule::Schedule;
use crate::spec::JobSpec;

/// What does not change while a node lives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Catalogue {
    /// The name of its machine.
    pub host: String,
    /// The version of the application, if it gave one.
    pub version: Option<String>,
    /// The slots of each queue that it was told of, or that its jobs name.
    pub queues: BTreeMap<String, usize>,
    /// The slots of every other queue.
    pub other_queues: usize,
    /// The jobs that it runs, by name.
    pub jobs: Vec<JobInfo>,
}

impl Catalogue {
    /// How many jobs of `queue` the node runs at once.
    pub fn slots(&self, queue: &str) -> usize {
        self.queues.get(queue).copied().unwrap_or(self.other_queues)
    }

    /// The job that has `name` as its name or as an alias.
    pub fn job(&self, name: &str) -> Option<&JobInfo> {
        self.jobs.iter().find(|job| job.name == name || job.aliases.iter().any(|a| a == name))
    }

    /// Whether its code has a schedule of this name.
    pub fn declares(&self, schedule: &str) -> bool {
        self.jobs.iter().any(|job| job.name == schedule && job.schedule.is_some())
    }

    /// Whether the node runs jobs named `name` in `queue`, or else in their own queue.
    pub fn runs(&self, name: &str, queue: Option<&str>) -> bool {
        self.job(name).is_some_and(|job| self.slots(queue.unwrap_or(&job.queue)) > 0)
    }
}

/// One `#[job]`, as a node declares it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default = "JobInfo::blank")]
#[non_exhaustive]
pub struct JobInfo {
    /// Its name.
    pub name: String,
    /// Its former names.
    pub aliases: Vec<String>,
    /// What it is for.
    pub description: String,
    /// The names of its arguments.
    pub params: Vec<String>,
    /// The `#[step]` functions that its own body calls, in the order of the source.
    pub steps: Vec<String>,
    /// Its `version`.
    pub version: u32,
    /// Its queue.
    pub queue: String,
    /// Its priority.
    pub priority: i16,
    /// Its attempts after the first.
    pub retries: u32,
    /// How long it stays once it has succeeded or been cancelled.
    #[serde(with = "crate::time::seconds")]
    pub keep: Duration,
    /// How long a key outlasts it.
    #[serde(with = "crate::time::seconds")]
    pub key_ttl: Duration,
    /// When it runs by itself.
    pub schedule: Option<Schedule>,
    /// The number of its parts.
    pub shards: u32,
    /// How its node is chosen.
    pub route: Route,
}

impl JobInfo {
    #[doc(hidden)]
    pub fn new(spec: &JobSpec, steps: Vec<String>) -> Self {
        let owned = |texts: &[&str]| texts.iter().map(|text| (*text).to_owned()).collect();
        Self {
            name: spec.name.to_owned(),
            aliases: owned(spec.aliases),
            description: spec.description.to_owned(),
            params: owned(spec.params),
            steps,
            version: spec.version,
            queue: spec.queue.to_owned(),
            priority: spec.priority,
            retries: spec.retries,
            keep: spec.keep,
            key_ttl: spec.key_ttl,
            schedule: spec.schedule.clone(),
            shards: spec.shards,
            route: spec.route,
        }
    }

    /// Fills in what a node of another release leaves out.
    fn blank() -> Self {
        Self::new(&JobSpec::DEFAULT, Vec::new())
    }

    /// Does what [`NewJob::stamp`] does, for a job that goes by any of this one's names.
    #[doc(hidden)]
    pub fn stamp(&self, job: &mut NewJob) {
        let (version, keep, key_ttl) = (self.version, self.keep, self.key_ttl);
        job.stamp(&JobSpec { version, keep, key_ttl, ..JobSpec::DEFAULT });
        let names = std::iter::once(&self.name).chain(&self.aliases);
        job.aliases = names.filter(|name| *name != job.name()).cloned().collect();
    }
}
