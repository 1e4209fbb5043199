//! The soak's application. Its jobs note nothing, and all that they leave is soon pruned.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use relino::{Context, Error, Relino, job};

use super::SIGNAL;

pub const JOBS: [&str; 5] =
    ["steady_plain", "steady_flow", "steady_flaky", "steady_limited", "steady_paced"];

/// A sequence is stored for good, so the rounds share a few.
const SEQUENCES: u64 = 50;

#[job(keep = "10s")]
async fn steady_plain(round: u64) -> Result<u64> {
    Ok(round)
}

#[job(keep = "10s", key = round, key_ttl = "10s")]
async fn steady_flow(ctx: &Context, round: u64) -> Result<u64> {
    ctx.step("first", async { anyhow::Ok(round) }).await?;
    ctx.sleep("nap", Duration::from_millis(50)).await?;
    ctx.wait_for::<u64>(SIGNAL, None).await?;
    let child = ctx.spawn("child", steady_plain(round)).await?;
    Ok(ctx.join(child).await?)
}

#[job(keep = "10s", backoff = "50ms")]
async fn steady_flaky(ctx: &Context, round: u64) -> Result<u64> {
    ensure!(ctx.attempt() > 1, "the first attempt fails");
    Ok(round)
}

#[job(keep = "10s", concurrency = 1, concurrency_key = round)]
async fn steady_limited(round: u64) -> Result<u64> {
    Ok(round)
}

#[job(keep = "10s", rate = "10/s", rate_key = round)]
async fn steady_paced(round: u64) -> Result<u64> {
    Ok(round)
}

/// Enqueues `bulk` plain jobs, and others that between them write to every table that is pruned.
/// Waits for the others and the last plain one, and gives how many jobs there were.
pub async fn play(relino: &Relino, round: u64, bulk: usize) -> Result<usize> {
    let mut requests = vec![
        steady_flow(round).tag(format!("round {round}")),
        steady_flaky(round),
        steady_limited(round),
        steady_limited(round),
        steady_paced(round),
        steady_plain(round).sequence(round % SEQUENCES),
    ];
    let others = requests.len();
    requests.extend((0..bulk).map(|_| steady_plain(round)));
    let jobs = relino.enqueue_many(requests).await?;
    jobs[0].signal(SIGNAL, round).await?;
    let awaited = jobs[..others].iter().chain(jobs.last()).map(|job| async {
        match job.result().await {
            Ok(_) | Err(Error::NotFound(_)) => Ok(()),
            Err(error) => Err(error),
        }
    });
    try_join_all(awaited).await?;
    // The flow has a child.
    Ok(jobs.len() + 1)
}
