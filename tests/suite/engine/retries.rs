//! What follows a failed attempt.

use anyhow::{Context as _, anyhow, bail};
use relino::{Backoff, Cause, Context, fatal, job, retry_after};

use super::*;

fn fail(probe: &Probe) -> anyhow::Result<()> {
    bail!("failure {}", stamp(probe))
}

#[job(retries = 2, backoff = "100ms")]
async fn engine_fixed(#[state] probe: &Probe) -> anyhow::Result<()> {
    fail(probe)
}

#[job(retries = 3, backoff = "linear(100ms)")]
async fn engine_linear(#[state] probe: &Probe) -> anyhow::Result<()> {
    fail(probe)
}

#[job(retries = 4, backoff = "exponential(60ms, 1h)")]
async fn engine_exponential(#[state] probe: &Probe) -> anyhow::Result<()> {
    fail(probe)
}

#[job]
async fn engine_default_policy(#[state] probe: &Probe) -> anyhow::Result<()> {
    fail(probe)
}

#[job(backoff = "0s")]
async fn engine_fatal() -> anyhow::Result<()> {
    Err(fatal(anyhow!("no such account"))).context("cannot pay")
}

#[derive(Debug, thiserror::Error)]
enum OwnError {
    #[error(transparent)]
    Other(#[from] anyhow::Error),
}

#[job(retries = 1, backoff = "1h")]
async fn engine_throttled(#[state] probe: &Probe) -> Result<(), OwnError> {
    stamp(probe);
    Err(retry_after(millis(200), "too many requests").into())
}

#[job(retries = 1, backoff = "0s", timeout = "100ms")]
async fn engine_endless() -> anyhow::Result<()> {
    std::future::pending().await
}

#[job(backoff = "0s")]
async fn engine_panics(ctx: &Context) -> Result<String, Box<dyn std::error::Error + Send + Sync>> {
    match ctx.attempt() {
        1 => panic!("index {} is out of range", ctx.attempt()),
        2 => std::panic::panic_any(7),
        _ => Ok(ctx.last_error().ok_or("no last error")?.message()),
    }
}

#[job(backoff = "0s")]
async fn engine_remembers(ctx: &Context, #[state] probe: &Probe) -> anyhow::Result<Vec<u32>> {
    probe.note(format!("{} {} {:?}", ctx.job_id(), ctx.idempotency_key(), ctx.scheduled_at()));
    let mut attempts: Vec<u32> = ctx.get("attempts")?.unwrap_or_default();
    attempts.push(ctx.attempt());
    ctx.set("attempts", &attempts)?;
    anyhow::ensure!(attempts.len() == 3, "not yet");
    Ok(attempts)
}

/// Asserts that the job is retried once for each of `gaps`, after at least that many milliseconds.
async fn assert_retries(request: Request<()>, gaps: &[u64]) {
    let run = run(request).await;
    assert_gaps(&run.probe, gaps);
    assert_eq!(failure(&run.job).await.attempt() as usize, gaps.len() + 1);
    assert_eq!(run.job.failures().await.unwrap().len(), gaps.len() + 1);
}

#[tokio::test]
async fn a_fixed_backoff_waits_before_each_retry() {
    assert_retries(engine_fixed(), &[100, 100]).await;
}

#[tokio::test]
async fn a_linear_backoff_grows_by_its_step() {
    assert_retries(engine_linear(), &[100, 200, 300]).await;
}

#[tokio::test]
async fn an_exponential_backoff_doubles_less_its_jitter() {
    assert_retries(engine_exponential(), &[45, 90, 180, 360]).await;
}

#[tokio::test]
async fn an_exponential_backoff_stops_at_its_cap() {
    // With no cap these would take hours.
    let backoff = Backoff::Exponential { base: millis(4), cap: millis(4) };
    assert_retries(engine_fixed().retries(22).backoff(backoff), &[3; 22]).await;
}

#[tokio::test]
async fn the_default_is_ten_retries_that_start_at_a_second() {
    assert_retries(engine_default_policy().backoff(Duration::ZERO), &[0; 10]).await;
    assert_retries(engine_default_policy().retries(1), &[750]).await;
}

#[tokio::test]
async fn retry_after_replaces_the_backoff_and_uses_a_retry() {
    assert_retries(engine_throttled(), &[200]).await;
}

#[tokio::test]
async fn a_fatal_error_ends_retrying_even_when_wrapped() {
    let run = run(engine_fatal()).await;
    let failure = failure(&run.job).await;
    assert_eq!(failure.attempt(), 1);
    assert_eq!(failure.messages(), ["cannot pay", "no such account"]);
}

#[tokio::test]
async fn each_attempt_has_its_own_timeout() {
    let run = run(engine_endless()).await;
    let failures = run.job.failures().await.unwrap();
    let failures: Vec<_> = failures.iter().map(|f| (f.cause(), f.message())).collect();
    assert_eq!(failures, vec![(Cause::Timeout, "timed out after 100ms".to_owned()); 2]);
}

#[tokio::test]
async fn a_panic_is_a_failed_attempt() {
    let run = run(engine_panics()).await;
    assert_eq!(output(&run.job).await, "panicked: (no message)");
    let first = &run.job.failures().await.unwrap()[0];
    assert_eq!(first.cause(), Cause::Panic);
    assert_eq!(first.message(), "panicked: index 1 is out of range");
}

#[tokio::test]
async fn attempts_share_their_identity_and_attributes() {
    let run = run(engine_remembers()).await;
    assert_eq!(output(&run.job).await, [1, 2, 3]);
    let identity = &run.probe.events()[0];
    assert_eq!(run.probe.count(identity), 3);
    assert_says(identity, &run.job.id().to_string());
}
