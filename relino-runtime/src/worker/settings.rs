//! The settings of a worker: their defaults, and their checks.

use std::collections::HashMap;
use std::time::Duration;

use relino_core::catalogue::{Catalogue, JobInfo};
use relino_core::name;

use crate::context::States;

#[derive(Clone)]
pub(crate) struct Settings {
    pub states: States,
    pub concurrency: usize,
    pub queues: HashMap<String, usize>,
    pub only: Option<Vec<String>>,
    pub only_queues: Option<Vec<String>>,
    pub name: String,
    pub version: Option<String>,
    pub(super) heartbeat: Option<Duration>,
    pub lease: Duration,
    pub poll_interval: Duration,
    pub shutdown_grace: Duration,
    pub cancel_grace: Duration,
    /// Whether missing state is found at the start, rather than by the job that needs it.
    pub checks_state: bool,
    pub starts_schedules: bool,
    pub prunes: bool,
    /// Whether jobs with no owner are looked for at once, rather than after a heartbeat.
    pub sweeps_at_start: bool,
    #[cfg(feature = "testing")]
    pub probe: Option<crate::context::Probe>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            states: States::default(),
            concurrency: 100,
            queues: HashMap::new(),
            only: None,
            only_queues: None,
            name: gethostname::gethostname().to_string_lossy().into_owned(),
            version: None,
            heartbeat: None,
            lease: Duration::from_secs(30),
            poll_interval: Duration::from_millis(250),
            shutdown_grace: Duration::from_secs(25),
            cancel_grace: Duration::from_secs(25),
            checks_state: true,
            starts_schedules: true,
            prunes: true,
            sweeps_at_start: false,
            #[cfg(feature = "testing")]
            probe: None,
        }
    }
}

impl Settings {
    pub fn heartbeat(&self) -> Duration {
        self.heartbeat.unwrap_or(self.lease / 6)
    }

    /// How many jobs of `queue` may run at once, if the worker runs that queue.
    pub fn slots(&self, queue: &str) -> Option<usize> {
        let is_chosen =
            self.only_queues.as_ref().is_none_or(|only| only.iter().any(|name| name == queue));
        Some(self.queues.get(queue).copied().unwrap_or(self.concurrency))
            .filter(|slots| is_chosen && *slots > 0)
    }

    /// What a node with these settings and `jobs` publishes.
    pub(super) fn catalogue(&self, jobs: Vec<JobInfo>) -> Catalogue {
        let named = self.queues.keys().chain(self.only_queues.iter().flatten());
        let named = named.chain(jobs.iter().map(|job| &job.queue));
        Catalogue {
            host: gethostname::gethostname().to_string_lossy().into_owned(),
            version: self.version.clone(),
            queues: named.map(|queue| (queue.clone(), self.slots(queue).unwrap_or(0))).collect(),
            other_queues: if self.only_queues.is_some() { 0 } else { self.concurrency },
            jobs,
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        name::check("worker name", &self.name)?;
        self.queues
            .keys()
            .chain(self.only_queues.iter().flatten())
            .try_for_each(|queue| name::check("queue", queue))?;
        if self.concurrency == 0 && self.queues.values().all(|slots| *slots == 0) {
            return Err("with a `concurrency` of 0 the worker would run nothing".to_owned());
        }
        if self.poll_interval.is_zero() || self.heartbeat() < Duration::from_millis(10) {
            return Err("`heartbeat` must be at least 10 ms, `lease` at least 60 ms, and `poll_interval` above zero".to_owned());
        }
        if self.lease < self.heartbeat() * 3 {
            let (lease, heartbeat) = (self.lease, self.heartbeat());
            return Err(format!(
                "a `lease` of {lease:?} is less than three times the `heartbeat` of {heartbeat:?}, so one \
                 slow write would lose it; lengthen the lease or shorten the heartbeat"
            ));
        }
        Ok(())
    }
}
