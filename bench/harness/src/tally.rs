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
    let tally = TALLY.get().expect("handlers run only in a worker's process");
    if let Some(start) = tally.started_at.get(unit as usize) {
        start.get_or_init(SystemTime::now);
    }
    let is_first_run = tally.runs[unit as usize].fetch_add(1, Relaxed) == 0;
    if is_first_run && tally.missing.fetch_sub(1, Relaxed) == 1 {
        tally.all_ran.notify_one();
    }
}

pub(crate) struct Tally {
    runs: Vec<AtomicU8>,
    /// Empty unless starts are timed.
    started_at: Vec<OnceLock<SystemTime>>,
    missing: AtomicUsize,
    all_ran: Notify,
}

impl Tally {
    pub fn install(units: usize, timed: bool) -> &'static Self {
        TALLY.get_or_init(|| Self {
            runs: (0..units).map(|_| AtomicU8::new(0)).collect(),
            started_at: vec![OnceLock::new(); if timed { units } else { 0 }],
            missing: AtomicUsize::new(units),
            all_ran: Notify::new(),
        })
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
