//! The jobs that the benchmarks run. Each reports its number to the probe once.

use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use harness::pad;
use relino::{Context, Request, fatal, job};
use sqlx::{MySqlConnection, PgConnection, SqliteConnection};

use crate::probe::Probe;

include!(concat!(env!("OUT_DIR"), "/named.rs"));

/// The job of the plain drain.
pub fn plain(n: u32) -> Request<()> {
    noop(n, pad(n))
}

/// One of 200 jobs, which have five priorities among them.
pub fn named(n: u32) -> Request<()> {
    NAMED[n as usize % NAMED.len()](n, pad(n))
}

#[job]
pub async fn noop(#[state] probe: &Probe, n: u32, _pad: String) -> Result<()> {
    probe.ran(n)
}

#[job(keep = "100ms")]
pub async fn short_lived(#[state] probe: &Probe, n: u32) -> Result<()> {
    probe.ran(n)
}

#[job(backoff = "0s")]
pub async fn flaky(ctx: &Context, #[state] probe: &Probe, n: u32) -> Result<()> {
    ensure!(!n.is_multiple_of(10) || ctx.attempt() > 1, "every tenth job fails once");
    probe.ran(n)
}

#[job]
pub async fn doomed(#[state] probe: &Probe, n: u32) -> Result<()> {
    probe.ran(n)?;
    if n.is_multiple_of(10) { Err(fatal("every tenth job fails for good")) } else { Ok(()) }
}

#[job]
pub async fn slow(#[state] probe: &Probe, n: u32, millis: u64) -> Result<()> {
    tokio::time::sleep(Duration::from_millis(millis)).await;
    probe.ran(n)
}

#[job(concurrency = 4, concurrency_key = n % 50)]
pub async fn limited(#[state] probe: &Probe, n: u32) -> Result<()> {
    probe.ran(n)
}

/// The limit is checked for every job, but is too high to be reached.
#[job(rate = "10000/s", rate_key = n % 50)]
pub async fn metered(#[state] probe: &Probe, n: u32) -> Result<()> {
    probe.ran(n)
}

#[job]
pub async fn listener(ctx: &Context, #[state] probe: &Probe, n: u32) -> Result<()> {
    probe.waiting.record(n);
    ctx.wait_for::<()>("go", None).await?;
    probe.ran(n)
}

/// Spawns and joins the plain jobs from `first` up to `end`.
#[job]
pub async fn parent(ctx: &Context, first: u32, end: u32) -> Result<()> {
    let children = ctx.spawn_many("children", (first..end).map(plain)).await?;
    Ok(ctx.join(children).await?.into_iter().collect::<Result<(), _>>()?)
}

/// Reports `first` for the tick at `start`, and so on for `ticks` seconds.
#[job]
pub async fn tick(
    ctx: &Context,
    #[state] probe: &Probe,
    first: u32,
    start: SystemTime,
    ticks: u32,
) -> Result<()> {
    match ctx.scheduled_at().duration_since(start).map(|since| since.as_secs() as u32) {
        Ok(second) if second < ticks => probe.ran(first + second),
        _ => Ok(()),
    }
}

/// Keeps a worker busy, and is not counted.
#[job]
pub async fn filler(#[state] probe: &Probe) -> Result<()> {
    probe.room.add_permits(1);
    Ok(())
}

macro_rules! entry_jobs {
    ($($name:ident $connection:ident $insert:literal;)*) => {$(
        #[job]
        pub async fn $name(#[state] probe: &Probe, #[tx] tx: &mut $connection, n: u32) -> Result<()> {
            sqlx::query($insert).bind(i64::from(n)).execute(tx).await?;
            probe.ran(n)
        }
    )*};
}

entry_jobs! {
    sqlite_entry SqliteConnection "INSERT INTO ledger VALUES (?)";
    postgres_entry PgConnection "INSERT INTO ledger VALUES ($1)";
    mysql_entry MySqlConnection "INSERT INTO ledger VALUES (?)";
}
