//! The slots of one queue on this node, and the jobs that are claimed ahead for them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use relino_core::job::Claimed;

use crate::context::{Code, Lease};

/// A node claims ahead what it would start within this long at its present pace.
const HORIZON: Duration = Duration::from_millis(40);

/// The most jobs that one claim takes for a queue.
pub const MAX_CLAIM: usize = 2000;

const MAX_AHEAD: usize = 2 * MAX_CLAIM;
const MAX_AHEAD_BYTES: usize = 2 << 20;

/// A job that has waited this long for a slot is given back, for another node to take.
pub const STALE: Duration = Duration::from_millis(200);

/// A job that is claimed, and has not started.
pub struct Ready {
    pub job: Claimed,
    pub code: Code,
    pub lease: Arc<Lease>,
}

pub struct Queue {
    slots: usize,
    inner: Mutex<Inner>,
}

struct Inner {
    running: usize,
    ahead: VecDeque<(Ready, Instant)>,
    /// How many quick jobs have lately ended per [`HORIZON`] of time in which any was running.
    pace: f32,
    paced_at: Instant,
    /// The size of the largest job in the latest claim.
    job_bytes: usize,
}

impl Inner {
    fn update_pace(&mut self, now: Instant) {
        if self.running > 0 {
            self.pace *=
                (-now.saturating_duration_since(self.paced_at).div_duration_f32(HORIZON)).exp();
        }
        self.paced_at = now;
    }

    fn target(&self) -> usize {
        (self.pace as usize).min(MAX_AHEAD).min(MAX_AHEAD_BYTES / self.job_bytes)
    }

    /// Claims are topped up in halves, so that none is tiny while plenty is at hand.
    fn is_low(&self) -> bool {
        self.ahead.len() <= self.target() / 2
    }
}

impl Queue {
    pub fn new(slots: usize) -> Self {
        let inner = Inner {
            running: 0,
            ahead: VecDeque::new(),
            pace: 0.0,
            paced_at: Instant::now(),
            job_bytes: 1,
        };
        Self { slots, inner: Mutex::new(inner) }
    }

    /// How many jobs to claim now.
    pub fn room(&self) -> usize {
        let mut inner = self.inner.lock();
        inner.update_pace(Instant::now());
        let room = (self.slots - inner.running)
            .saturating_add(inner.target())
            .saturating_sub(inner.ahead.len());
        if inner.is_low() { room.min(MAX_CLAIM) } else { 0 }
    }

    /// Takes in claimed jobs. Gives those for which a slot was free; each now holds one.
    pub fn admit(&self, mut jobs: Vec<Ready>) -> Vec<Ready> {
        let (mut inner, now) = (self.inner.lock(), Instant::now());
        inner.update_pace(now);
        let bytes =
            |ready: &Ready| ready.job.args.len() + ready.job.state.as_ref().map_or(0, String::len);
        inner.job_bytes = jobs.iter().map(bytes).max().unwrap_or(inner.job_bytes).max(1);
        let starting = jobs.len().min(self.slots - inner.running);
        inner.running += starting;
        inner.ahead.extend(jobs.drain(starting..).map(|job| (job, now)));
        jobs
    }

    /// Hands the slot of a job that began at `began` to the next job, or frees it. Also gives
    /// whether it is time to claim more.
    pub fn next(&self, began: Instant, now: Instant) -> (Option<Ready>, bool) {
        let mut inner = self.inner.lock();
        inner.update_pace(now);
        // Slow jobs that end together say nothing about when the next will end.
        if now - began < HORIZON {
            inner.pace += 1.0;
        }
        let next = inner.ahead.pop_front().map(|(job, _)| job);
        inner.running -= usize::from(next.is_none());
        (next, inner.is_low())
    }

    /// Takes out the jobs that have waited for a slot for `age` or longer.
    pub fn evict(&self, age: Duration) -> Vec<Ready> {
        let mut inner = self.inner.lock();
        let stale = inner.ahead.iter().take_while(|(_, since)| since.elapsed() >= age).count();
        inner.ahead.drain(..stale).map(|(job, _)| job).collect()
    }

    pub fn has_waiting(&self) -> bool {
        !self.inner.lock().ahead.is_empty()
    }

    pub fn is_idle(&self) -> bool {
        self.inner.lock().running == 0
    }
}
