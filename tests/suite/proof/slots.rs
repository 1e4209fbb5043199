//! A blocking `fn` cannot be stopped, so past its timeout it keeps what it holds.

use std::time::Instant;

use relino::{Cause, Context, Status, job};

use super::*;
use crate::support::{PATIENCE, millis, output, reaches, setup, worker};

#[job(timeout = "100ms", retries = 0, concurrency = 1)]
fn proof_overruns(ctx: &Context, #[state] probe: &Probe) -> anyhow::Result<()> {
    let (is_first, began) = (probe.note("start") == 1, Instant::now());
    let block_until = |condition: &dyn Fn() -> bool| {
        while !condition() && began.elapsed() < PATIENCE {
            std::thread::sleep(millis(2));
        }
    };
    if is_first {
        block_until(&|| ctx.is_cancelled());
        probe.note("timed out");
        block_until(&|| probe.count("release") > 0);
        probe.note("end");
    }
    Ok(())
}

/// Asserts that `rival` has `status`, and does not start, until the overrunning job has returned.
async fn assert_waits<T>(slots: usize, rival: Request<T>, status: Status) {
    let (_site, relino, probe) = setup().await;
    let worker = worker(&relino, &probe, &["proof_overruns", ECHO]).concurrency(slots);
    let worker = worker.start().await.unwrap();
    let job = relino.enqueue(proof_overruns()).await.unwrap();
    probe.seen("timed out").await;
    let rival = relino.enqueue(rival).await.unwrap();
    reaches(&rival, status).await;
    // This is due long after the rival, and its queue has slots of its own.
    output(&relino.enqueue(echo("later").queue("other").delay(millis(300))).await.unwrap()).await;
    assert_eq!(job.status().await.unwrap(), Status::Running);

    probe.note("release");
    assert_eq!(failure(&job).await.cause(), Cause::Timeout);
    probe.seen_times("start", 2).await;
    worker.shutdown().await;
    assert_eq!(probe.events(), ["start", "timed out", "later", "release", "end", "start"]);
}

#[tokio::test]
async fn a_timed_out_blocking_job_keeps_its_slot() {
    assert_waits(1, echo("start"), Status::Queued).await;
}

#[tokio::test]
async fn a_timed_out_blocking_job_keeps_its_permit() {
    assert_waits(10, proof_overruns(), Status::Blocked).await;
}
