//! Counts how often each unit of work, a job or a step, has run in this process.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicUsize};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use tokio::sync::Notify;
use tokio::time::timeout;

const STALL: Duration = Duration::from_secs(60);

static TALLY: OnceLock<Tally> = OnceLock::new();

/// Notes that a unit has run. This is all that a handler does.
pub fn record(unit: u32) {
    TALLY.get().expect("handlers run only in a worker's process").record(unit);
}

/// Makes `tally` the one that [`record`] writes to.
pub(crate) fn install(tally: Tally) -> &'static Tally {
    TALLY.get_or_init(|| tally)
}

pub struct Tally {
    runs: Vec<AtomicU8>,
    /// Empty unless starts are timed.
    started_at: Vec<OnceLock<SystemTime>>,
    missing: AtomicUsize,
    all_ran: Notify,
}

impl Tally {
    /// If `timed`, it notes when each unit first starts.
    pub fn new(units: u32, timed: bool) -> Self {
        let units = units as usize;
        Self {
            runs: (0..units).map(|_| AtomicU8::new(0)).collect(),
            started_at: vec![OnceLock::new(); if timed { units } else { 0 }],
            missing: AtomicUsize::new(units),
            all_ran: Notify::new(),
        }
    }

    pub fn record(&self, unit: u32) {
        if let Some(start) = self.started_at.get(unit as usize) {
            start.get_or_init(SystemTime::now);
        }
        let is_first_run = self.runs[unit as usize].fetch_add(1, Relaxed) == 0;
        if is_first_run && self.missing.fetch_sub(1, Relaxed) == 1 {
            self.all_ran.notify_one();
        }
    }

    /// Waits until every unit has run, and fails if progress stops.
    pub async fn all_ran(&self) -> Result<()> {
        let mut before = self.runs.len();
        while timeout(STALL, self.all_ran.notified()).await.is_err() {
            let missing = self.missing.load(Relaxed);
            ensure!(missing < before, "nothing ran for {STALL:?}, with {missing} still to run");
            before = missing;
        }
        Ok(())
    }

    pub fn check_each_ran_once(&self) -> Result<()> {
        let wrong = self.runs.iter().filter(|runs| runs.load(Relaxed) != 1).count();
        ensure!(wrong == 0, "{wrong} of {} did not run exactly once", self.runs.len());
        Ok(())
    }

    pub fn started_at(&self) -> Vec<SystemTime> {
        self.started_at.iter().filter_map(OnceLock::get).copied().collect()
    }
}
