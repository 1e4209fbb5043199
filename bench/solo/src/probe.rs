//! What handlers report to, as their `#[state]`.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use harness::tally::Tally;
use tokio::sync::Semaphore;

/// The most filler jobs that are queued or running at once.
const FILLERS: usize = 2_000;

#[derive(Clone)]
pub struct Probe {
    /// Each job that has done its work.
    pub done: Arc<Tally>,
    /// Each job that has come as far as its wait for a signal.
    pub waiting: Arc<Tally>,
    /// Room for filler jobs. Each gives a permit back.
    pub room: Arc<Semaphore>,
    /// How many of the jobs this node has done.
    share: Arc<AtomicU32>,
}

impl Probe {
    pub fn new(done: Tally, jobs: u32) -> Self {
        Self {
            done: Arc::new(done),
            waiting: Arc::new(Tally::new(jobs, false)),
            room: Arc::new(Semaphore::new(FILLERS)),
            share: Arc::default(),
        }
    }

    /// The same tallies, with a share of its own.
    pub fn for_another_node(&self) -> Self {
        Self { share: Arc::default(), ..self.clone() }
    }

    pub fn ran(&self, n: u32) -> Result<()> {
        self.share.fetch_add(1, Relaxed);
        self.done.record(n);
        Ok(())
    }

    pub fn share(&self) -> u32 {
        self.share.load(Relaxed)
    }
}
