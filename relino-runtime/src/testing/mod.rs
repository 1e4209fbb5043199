//! A test kit: the real worker, on a private SQLite database, with a clock that the test moves.
//!
//! Each [`Kit`] stands alone, so tests run in parallel. It needs only the state of the jobs and steps
//! that the test comes to run. Nothing runs between the kit's calls, so whatever a test asserts
//! there holds still.
//!
//! The virtual clock rules delays, backoffs, sleeps, waits, schedules and keys. A `timeout` is
//! running time, and stays real. History is never pruned.

mod crash;
mod jobs;

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use relino_core::name::RESERVED;
use relino_core::request::Request;
use relino_core::time::{self, Millis, NEVER};
use serde::de::DeserializeOwned;
use sqlx::sqlite::SqliteConnectOptions;
use tempfile::TempDir;

pub use self::crash::{CrashReport, Finding};
pub use self::jobs::Enqueued;
use crate::client::{Handle, Relino};
use crate::db::Clock;
use crate::error::{Error, Result};
use crate::worker::{Settings, Worker};

/// The settings of a [`Kit`].
#[derive(Clone)]
#[must_use = "a builder does nothing until `start` is awaited"]
pub struct KitBuilder {
    settings: Settings,
    now: SystemTime,
}

impl KitBuilder {
    /// Gives handlers a value for their `#[state]` parameters, as on a worker.
    pub fn state<S: Send + Sync + 'static>(mut self, state: S) -> Self {
        self.settings.states.insert(state);
        self
    }

    /// Runs only the jobs with these names. Others stay queued, where [`Kit::enqueued`] shows them.
    pub fn only(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.only = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Lets the jobs' schedules tick. They are off by default, so that a test which moves the clock
    /// by a month does not run every cron job of the program.
    pub fn schedules(mut self) -> Self {
        self.settings.starts_schedules = true;
        self
    }

    /// Sets the time at which the clock starts. The default is the present.
    pub fn now(mut self, time: impl Into<SystemTime>) -> Self {
        self.now = time.into();
        self
    }

    /// Creates the database, and gives the kit.
    pub async fn start(self) -> Result<Kit> {
        let folder = tempfile::tempdir().map_err(sqlx::Error::Io)?;
        let options = SqliteConnectOptions::new().filename(folder.path().join("relino.db"));
        let clock = Clock::Virtual(time::from_system(self.now).into());
        let relino = Relino::builder().connect_with_clock(options.clone().into(), clock).await?;
        Ok(Kit {
            relino,
            options,
            settings: self.settings,
            has_crashed: Arc::default(),
            _folder: folder,
        })
    }
}

/// A private database and a worker for it. It derefs to [`Relino`], so it can enqueue.
pub struct Kit {
    relino: Relino,
    options: SqliteConnectOptions,
    settings: Settings,
    /// Set when a crash test has made a pass vanish.
    has_crashed: Arc<AtomicBool>,
    _folder: TempDir,
}

/// How far the clock may move while the worker runs.
#[derive(Clone, Copy)]
enum Until<'a> {
    Time(Millis),
    Ended(&'a Handle<()>),
}

impl Kit {
    /// A kit with no state and no schedules.
    pub async fn new() -> Result<Self> {
        Self::builder().start().await
    }

    /// Starts from the default settings.
    pub fn builder() -> KitBuilder {
        let mut settings = Settings::default();
        (settings.checks_state, settings.starts_schedules, settings.prunes) = (false, false, false);
        settings.sweeps_at_start = true;
        KitBuilder { settings, now: SystemTime::now() }
    }

    /// How to connect to the kit's database, to create the tables that `#[tx]` handlers use.
    pub fn connect_options(&self) -> SqliteConnectOptions {
        self.options.clone()
    }

    /// The time on the kit's clock.
    pub fn now(&self) -> SystemTime {
        time::to_system(self.clock().now())
    }

    /// Runs jobs until none is running or due. The clock stands still.
    pub async fn run_until_idle(&self) -> Result<()> {
        self.advance(Duration::ZERO).await
    }

    /// Moves the clock on by `duration`. It stops at each time at which something is due, and runs
    /// that first.
    pub async fn advance(&self, duration: Duration) -> Result<()> {
        self.work(Until::Time(time::after(self.clock().now(), duration))).await
    }

    /// Enqueues a job and gives its result, moving the clock on as far as that takes.
    pub async fn run<T: DeserializeOwned>(&self, request: Request<T>) -> Result<T> {
        self.finish(&self.enqueue(request).await?).await
    }

    /// Gives a job's result, moving the clock on as far as that takes. A job that no passing of time
    /// would end is an error.
    pub async fn finish<T: DeserializeOwned>(&self, job: &Handle<T>) -> Result<T> {
        self.work(Until::Ended(&self.handle(job.id()))).await?;
        job.result().await
    }

    fn clock(&self) -> &Clock {
        self.relino.store().db.clock()
    }

    /// Starts a worker, and another after each crash.
    async fn work(&self, until: Until<'_>) -> Result<()> {
        loop {
            let mut worker =
                Running(Some(Worker::start(self.relino.clone(), self.settings.clone()).await?));
            self.move_clock(&worker, until).await?;
            if let Some(worker) = worker.0.take() {
                worker.shutdown().await;
            }
            if !self.has_crashed.swap(false, Relaxed) {
                return Ok(());
            }
        }
    }

    async fn move_clock(&self, worker: &Running, until: Until<'_>) -> Result<()> {
        while !self.has_crashed.load(Relaxed) {
            let mut lanes = jobs::first_due(&self.relino).await?;
            let pauses = self.admin().pauses().await?;
            lanes.retain(|(lane, _)| worker.0.iter().any(|worker| worker.runs(lane, &pauses)));
            // A running job stays due until its end or its wait is stored.
            let next = lanes.iter().map(|(_, due)| *due).min().unwrap_or(NEVER);
            if next <= self.clock().now() {
                tokio::time::sleep(Duration::from_micros(100)).await;
                continue;
            }
            match until {
                Until::Time(end) if next > end || next == NEVER => {
                    self.set_clock(end);
                    break;
                }
                Until::Ended(job) if job.status().await?.has_ended() => break,
                Until::Ended(job)
                    if lanes
                        .iter()
                        .all(|(lane, due)| *due == NEVER || lane.starts_with(RESERVED)) =>
                {
                    let reason =
                        "is paused, or waits for a signal or a job that the kit does not run";
                    return Err(Error::Invalid(format!(
                        "job {} would never end: it {reason}",
                        job.id()
                    )));
                }
                _ => self.set_clock(next),
            }
        }
        Ok(())
    }

    fn set_clock(&self, time: Millis) {
        if let Clock::Virtual(now) = self.clock() {
            now.fetch_max(time, Relaxed);
        }
        self.relino.store().shared.wakeup.hint();
    }
}

/// Stops its worker if the call that started it is dropped or fails.
struct Running(Option<Worker>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.iter().for_each(Worker::abort);
    }
}

impl Deref for Kit {
    type Target = Relino;

    fn deref(&self) -> &Relino {
        &self.relino
    }
}

impl fmt::Debug for Kit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kit").field("now", &self.now()).finish_non_exhaustive()
    }
}

impl fmt::Debug for KitBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KitBuilder").field("now", &self.now).finish_non_exhaustive()
    }
}
