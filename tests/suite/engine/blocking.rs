//! Jobs and steps that are a plain `fn`.

use relino::{Cause, Context, job, step};

use super::*;
use crate::support::PATIENCE;

fn block_until(condition: impl Fn() -> bool) {
    let started = std::time::Instant::now();
    while !condition() && started.elapsed() < PATIENCE {
        std::thread::sleep(millis(2));
    }
}

/// The first call runs past its timeout, until the test notes `release`.
fn overrun(ctx: &Context, probe: &Probe) -> anyhow::Result<()> {
    if probe.note("start") == 1 {
        block_until(|| ctx.is_cancelled());
        probe.note("timed out");
        block_until(|| probe.count("release") > 0);
        probe.note("end");
    }
    Ok(())
}

#[job(timeout = "500ms", backoff = "0s")]
fn engine_overruns(ctx: &Context, #[state] probe: &Probe) -> anyhow::Result<()> {
    overrun(ctx, probe)
}

#[step(timeout = "500ms", retries = 10, backoff = "0s")]
fn overrunning(ctx: &Context, #[state] probe: &Probe) -> anyhow::Result<()> {
    overrun(ctx, probe)
}

#[job]
async fn engine_step_overruns(ctx: &Context) -> anyhow::Result<()> {
    Ok(overrunning(ctx).await?)
}

#[job(backoff = "0s")]
fn engine_blocking_panic(ctx: &Context, words: Vec<String>) -> anyhow::Result<String> {
    assert!(ctx.attempt() > 1, "too soon");
    Ok(words.join(" "))
}

async fn assert_no_overlap(request: Request<()>) {
    let (_site, relino, probe) = setup().await;
    let worker = start(&relino, &probe, &[request.name(), ECHO]).await;
    let job = relino.enqueue(request).await.unwrap();
    probe.seen("timed out").await;
    // The retry would be due before this job, and there are slots for both.
    output(&relino.enqueue(echo("later").delay(millis(300))).await.unwrap()).await;
    probe.note("release");
    output(&job).await;
    worker.shutdown().await;
    assert_eq!(probe.events()[..6], ["start", "timed out", "later", "release", "end", "start"]);
    assert_eq!(job.failures().await.unwrap()[0].cause(), Cause::Timeout);
}

#[tokio::test]
async fn a_timed_out_job_never_overlaps_its_retry() {
    assert_no_overlap(engine_overruns()).await;
}

#[tokio::test]
async fn a_timed_out_step_never_overlaps_its_retry() {
    assert_no_overlap(engine_step_overruns()).await;
}

#[tokio::test]
async fn a_panic_on_the_blocking_pool_is_a_failed_attempt() {
    let run = run(engine_blocking_panic(vec!["a".into(), "b".into()])).await;
    assert_eq!(output(&run.job).await, "a b");
    let first = &run.job.failures().await.unwrap()[0];
    assert_eq!((first.cause(), &*first.message()), (Cause::Panic, "panicked: too soon"));
}
