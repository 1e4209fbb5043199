//! What a node counts of itself, for its heartbeat to publish.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;
use relino_core::time::Millis;
use tokio_util::task::TaskTracker;

use crate::store::sample::Sample;

#[derive(Default)]
pub struct Vitals {
    /// One task for each slot that is in use.
    pub slots: TaskTracker,
    pub succeeded: AtomicI64,
    pub failed: AtomicI64,
    pub retried: AtomicI64,
    /// Each queue that has due jobs, as of the last survey.
    pub backlogs: Mutex<Vec<Backlog>>,
    /// When the fetch loop last began a round.
    pub fetched_at: Mutex<Option<Instant>>,
}

#[derive(Clone)]
pub struct Backlog {
    pub queue: String,
    /// How long its oldest due job has waited.
    pub age: Millis,
    /// The lanes that have due jobs.
    pub lanes: Vec<std::sync::Arc<str>>,
}

impl Vitals {
    /// What has happened since the last sample that was [stored](Vitals::subtract).
    pub fn sample(&self) -> Sample {
        let [succeeded, failed, retried] = self.counters().map(|counter| counter.load(Relaxed));
        let age = self.backlogs.lock().iter().map(|backlog| backlog.age).max().unwrap_or(0);
        Sample { succeeded, failed, retried, age }
    }

    pub fn subtract(&self, stored: Sample) {
        for (counter, count) in
            self.counters().into_iter().zip([stored.succeeded, stored.failed, stored.retried])
        {
            counter.fetch_sub(count, Relaxed);
        }
    }

    fn counters(&self) -> [&AtomicI64; 3] {
        [&self.succeeded, &self.failed, &self.retried]
    }
}
