//! The workloads, and one run of each.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use harness::protocol::{Enqueued, Role, Stage, Stopped};

use crate::contender::Contender;
use crate::database::Database;
use crate::process::Process;
use crate::report::{Figure, percentile};

#[derive(Clone, Copy, ValueEnum)]
pub enum Workload {
    /// Enqueue 200,000 jobs in calls of 5,000, then work them off
    Drain,
    /// Work off 20,000 jobs of 5 checkpointed steps
    Steps,
    /// Run one job of 1,000 checkpointed steps
    Chain,
    /// Enqueue 20,000 jobs from 64 tasks, each awaiting one call at a time
    Single,
    /// Send 200 jobs to an idle worker, and time each from the call to the handler
    Latency,
}

impl Workload {
    pub fn default_jobs(self) -> u32 {
        match self {
            Self::Drain => 200_000,
            Self::Steps | Self::Single => 20_000,
            Self::Chain => 1,
            Self::Latency => 200,
        }
    }

    /// The number of steps in each job.
    pub fn steps(self) -> u32 {
        match self {
            Self::Steps => 5,
            Self::Chain => 1_000,
            Self::Drain | Self::Single | Self::Latency => 0,
        }
    }

    /// Runs once on fresh tables, and drops them afterwards.
    pub async fn run(
        self,
        contender: &Contender,
        database: &mut Database,
        jobs: u32,
    ) -> Result<Vec<Figure>> {
        let steps = self.steps();
        let units = jobs.checked_mul(steps.max(1)).context("too many steps to count")?;
        database.clear().await?;
        let mut run = Run { contender, database, jobs, units };
        let figures = match self {
            Self::Drain => {
                let load = run.enqueue(Role::Bulk { jobs, steps }).await?.elapsed;
                let (drain, memory) = run.drain().await?;
                let rates =
                    [Figure::rate("drain/s", jobs, drain), Figure::rate("bulk/s", jobs, load)];
                rates.into_iter().chain(memory).collect()
            }
            Self::Steps => {
                run.enqueue(Role::Bulk { jobs, steps }).await?;
                let (drain, memory) = run.drain().await?;
                [Figure::rate("steps/s", units, drain)].into_iter().chain(memory).collect()
            }
            Self::Chain => {
                run.enqueue(Role::Bulk { jobs, steps }).await?;
                let (drain, _) = run.drain().await?;
                vec![Figure::time("ms a step", drain / units)]
            }
            Self::Single => {
                let load = run.enqueue(Role::Single { jobs }).await?.elapsed;
                // The drain proves that each call stored one job.
                run.drain().await?;
                vec![Figure::rate("single/s", jobs, load)]
            }
            Self::Latency => {
                let waits = run.waits().await?;
                let at = |percent| percentile(&waits, percent);
                vec![Figure::time("ms p50", at(50)), Figure::time("ms p99", at(99))]
            }
        };
        database.clear().await?;
        Ok(figures)
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

struct Run<'a> {
    contender: &'a Contender,
    database: &'a mut Database,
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
        self.database.settle(self.contender.live_table).await?;
        let mut worker = self.connect(Role::Worker { units: self.units, timed: false }).await?;
        let start = Instant::now();
        worker.proceed().await?;
        worker.reach(Stage::Started).await?;
        let (end, stopped) = self.finish(worker).await?;
        Ok((end - start, stopped.peak_bytes.map(Figure::memory)))
    }

    /// Each job's time from the enqueue call to its handler, shortest first.
    async fn waits(&mut self) -> Result<Vec<Duration>> {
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
        Ok(waits)
    }

    async fn connect(&self, role: Role) -> Result<Process> {
        let mut worker = Process::spawn(self.contender, &self.database.url, role).await?;
        worker.reach(Stage::Connected).await?;
        Ok(worker)
    }

    /// Stops the worker once every completion is stored, and says when that was.
    async fn finish(&mut self, mut worker: Process) -> Result<(Instant, Stopped)> {
        worker.reach(Stage::AllRan).await?;
        let end = self.database.emptied_at(self.contender.live_table).await?;
        worker.proceed().await?;
        let stopped = worker.finish().await?;
        if let Some(table) = self.contender.history_table {
            let kept = self.database.count(table).await?;
            ensure!(kept == i64::from(self.jobs), "{table} holds {kept} of {} jobs", self.jobs);
        }
        Ok((end, stopped))
    }
}
