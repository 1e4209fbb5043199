//! How late delayed jobs and cron ticks start.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use bench::figure::percentile;
use bench::server::{Server, name_of};
use clap::ValueEnum;
use harness::tally::Tally;
use relino::{Misfire, Relino, Schedule};

use crate::rig::Rig;
use crate::{Options, jobs, line};

/// The seconds over which jobs come due.
const SECONDS: u32 = 10;
const FILLERS_PER_CALL: u32 = 500;

#[derive(Clone, Copy, ValueEnum)]
pub enum Timer {
    /// 1,000 jobs that come due over 10 s
    Delayed,
    /// The same, while up to 2,000 other jobs wait in their queue
    DelayedBusy,
    /// 10 ticks of 20 schedules that fire every second
    Cron,
    /// The same, while up to 2,000 other jobs wait in their queue
    CronBusy,
}

pub async fn report(timer: Timer, server: &Server, options: &Options) -> Result<()> {
    for _ in 0..options.rounds {
        run(timer, server, options).await?;
    }
    Ok(())
}

async fn run(timer: Timer, server: &Server, options: &Options) -> Result<()> {
    let is_cron = matches!(timer, Timer::Cron | Timer::CronBusy);
    let size = options.size.unwrap_or(if is_cron { 20 } else { 1_000 });
    let jobs = if is_cron { size.saturating_mul(SECONDS) } else { size };
    let rig = Rig::on(server.empty_database().await?, jobs, Tally::new(jobs, true)).await?;
    let worker = rig.worker().start().await?;

    // A client of its own wakes the worker no sooner than another process would.
    let client = Relino::connect(&rig.database.url).await?;
    let lead = 3 + u64::from(if is_cron { size / 100 } else { size / 10_000 });
    let start = UNIX_EPOCH + Duration::from_secs(UNIX_EPOCH.elapsed()?.as_secs() + lead);
    let due = if is_cron {
        cron(&client, size, start).await?
    } else {
        delay(&client, size, start).await?
    };
    ensure!(SystemTime::now() < start, "the first job came due before the last was stored");

    let is_busy = matches!(timer, Timer::DelayedBusy | Timer::CronBusy);
    tokio::select! {
        result = rig.probe.done.all_ran() => result?,
        result = keep_busy(&rig, &client), if is_busy => result?,
    }
    rig.finish([worker]).await?;

    let mut late: Vec<_> =
        rig.probe.done.started_at().into_iter().zip(due).map(millis_late).collect();
    late.sort_by(f64::total_cmp);
    let [least, p50, p99] = [late[0], percentile(&late, 50), percentile(&late, 99)];
    let result = format!("late by {p50:7.1} ms p50 {p99:7.1} ms p99 {least:7.1} ms at least");
    line::print(server.product, &name_of(&timer), size, result);
    Ok(())
}

/// Enqueues jobs for whole milliseconds from `start` on, and gives the time of each.
async fn delay(client: &Relino, jobs: u32, start: SystemTime) -> Result<Vec<SystemTime>> {
    let offset = |n| Duration::from_millis(n * u64::from(SECONDS) * 1_000 / u64::from(jobs));
    let due: Vec<_> = (0..jobs.into()).map(|n| start + offset(n)).collect();
    client.enqueue_many((0..).zip(&due).map(|(n, &due)| jobs::plain(n).at(due))).await?;
    Ok(due)
}

/// Makes schedules, and gives the time of each tick that counts.
async fn cron(client: &Relino, schedules: u32, start: SystemTime) -> Result<Vec<SystemTime>> {
    for n in 0..schedules {
        // A tick that is very late must still run, or it would be missing from the figures.
        let schedule = Schedule::cron("* * * * * *").misfire(Misfire::All);
        client.schedule(&n.to_string(), schedule, jobs::tick(n * SECONDS, start, SECONDS)).await?;
    }
    let due = |n: u32| start + Duration::from_secs((n % SECONDS).into());
    Ok((0..schedules * SECONDS).map(due).collect())
}

/// Enqueues as fast as the worker drains, and ends only with an error.
async fn keep_busy(rig: &Rig, client: &Relino) -> Result<()> {
    loop {
        rig.probe.room.acquire_many(FILLERS_PER_CALL).await?.forget();
        client.enqueue_many((0..FILLERS_PER_CALL).map(|_| jobs::filler())).await?;
    }
}

/// Negative for a job that started early.
fn millis_late((started, due): (SystemTime, SystemTime)) -> f64 {
    let late = started.duration_since(due).map(|late| late.as_secs_f64());
    late.unwrap_or_else(|early| -early.duration().as_secs_f64()) * 1e3
}
