//! The workloads, and one run of each.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::ValueEnum;
use harness::protocol::{Enqueued, Role, Stage, Stopped};

use crate::contender::{Contender, RELINO, RELINO_WITHOUT_HISTORY};
use crate::database::Database;
use crate::figure::{Figure, percentile};
use crate::process::Process;
use crate::server::Server;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Workload {
    /// Work off jobs that were enqueued beforehand.
    Drain,
    /// The same, but relino keeps no history.
    NoHistory,
    /// Work off jobs of 5 checkpointed steps.
    Steps,
    /// Run one job of many checkpointed steps.
    Chain,
    /// Enqueue from many tasks, each awaiting one call at a time.
    Single,
    /// Enqueue in large calls.
    Bulk,
    /// Send jobs to an idle worker, and time each from the call to the handler.
    Latency,
}

impl Workload {
    /// The number of jobs, or of steps in a chain.
    pub fn default_size(self) -> u32 {
        match self {
            Self::Drain | Self::NoHistory | Self::Bulk => 200_000,
            Self::Steps | Self::Single => 20_000,
            Self::Chain => 1_000,
            Self::Latency => 200,
        }
    }

    pub fn relino(self) -> &'static Contender {
        if self == Self::NoHistory { &RELINO_WITHOUT_HISTORY } else { &RELINO }
    }

    /// Runs once on an empty database. The first figure is the one that is compared.
    pub async fn run(
        self,
        contender: &Contender,
        server: &Server,
        size: u32,
    ) -> Result<Vec<Figure>> {
        let (jobs, steps) = match self {
            Self::Steps => (size, 5),
            Self::Chain => (1, size),
            _ => (size, 0),
        };
        let units = jobs.checked_mul(steps.max(1)).context("too many steps to count")?;
        let mut run = Run { contender, database: server.empty_database().await?, jobs, units };
        let role = match self {
            Self::Latency => return run.latency().await,
            Self::Single => Role::Single { jobs },
            _ => Role::Bulk { jobs, steps },
        };
        let load = run.enqueue(role).await?.elapsed;
        // Where only the enqueue is timed, the drain proves that each job was stored once.
        let (drain, memory) = run.drain().await?;
        let (figure, memory) = match self {
            Self::Single | Self::Bulk => (Figure::rate("jobs/s", jobs, load), None),
            Self::Chain => (Figure::time("ms a step", drain / units), None),
            Self::Steps => (Figure::rate("steps/s", units, drain), memory),
            _ => (Figure::rate("jobs/s", jobs, drain), memory),
        };
        Ok([figure].into_iter().chain(memory).collect())
    }
}

struct Run<'a> {
    contender: &'a Contender,
    database: Database,
    jobs: u32,
    /// The handlers that will run: one for each step, or else one for each job.
    units: u32,
}

impl Run<'_> {
    async fn enqueue(&self, role: Role) -> Result<Enqueued> {
        Process::spawn(self.contender, &self.database.url, role).await?.finish().await
    }

    /// The time from the worker's start until every completion is stored, and its memory.
    async fn drain(&mut self) -> Result<(Duration, Option<Figure>)> {
        self.database.settle(self.contender.tables.live).await?;
        let mut worker = self.connect(Role::Worker { units: self.units, timed: false }).await?;
        let start = Instant::now();
        worker.proceed().await?;
        worker.reach(Stage::Started).await?;
        let (end, stopped) = self.finish(worker).await?;
        Ok((end - start, stopped.peak_bytes.map(Figure::memory)))
    }

    /// The time from an enqueue call to its handler.
    async fn latency(&mut self) -> Result<Vec<Figure>> {
        let mut worker = self.connect(Role::Worker { units: self.units, timed: true }).await?;
        worker.proceed().await?;
        worker.reach(Stage::Started).await?;
        // Time for the worker to open its connections and fall idle.
        tokio::time::sleep(Duration::from_secs(1)).await;
        let enqueued = self.enqueue(Role::Paced { jobs: self.jobs }).await?;
        let (_, stopped) = self.finish(worker).await?;
        let mut waits = std::iter::zip(enqueued.called_at, stopped.started_at)
            .map(|(called, started)| started.duration_since(called))
            .collect::<Result<Vec<_>, _>>()
            .context("the system's clock went back")?;
        waits.sort();
        let at = |percent| percentile(&waits, percent);
        Ok(vec![Figure::time("ms p50", at(50)), Figure::time("ms p99", at(99))])
    }

    async fn connect(&self, role: Role) -> Result<Process> {
        let mut worker = Process::spawn(self.contender, &self.database.url, role).await?;
        worker.reach(Stage::Connected).await?;
        Ok(worker)
    }

    /// Stops the worker once every completion is stored, and says when that was.
    async fn finish(&mut self, mut worker: Process) -> Result<(Instant, Stopped)> {
        worker.reach(Stage::AllRan).await?;
        let end = self.database.emptied_at(self.contender.tables.unfinished).await?;
        worker.proceed().await?;
        let stopped = worker.finish().await?;
        let kept = if self.contender.keeps_history { self.jobs } else { 0 };
        self.database.check_count(self.contender.tables.succeeded, kept).await?;
        Ok((end, stopped))
    }
}
