//! A step's own budget, and its identity inside a job.

use std::collections::HashSet;

use anyhow::ensure;
use futures_util::future::try_join_all;
use relino::StepStatus::{Failed, Succeeded};
use relino::{Cause, Context, fatal, job, retry_after, step};

use super::*;

#[step(retries = 2, backoff = "linear(80ms)")]
async fn flaky(_: &Context, #[state] probe: &Probe, succeeds_at: usize) -> anyhow::Result<()> {
    let count = stamp(probe);
    ensure!(count == succeeds_at, "try {count}");
    Ok(())
}

#[job(retries = 0)]
async fn engine_flaky_step(ctx: &Context, succeeds_at: usize) -> anyhow::Result<u32> {
    flaky(ctx, succeeds_at).await?;
    Ok(ctx.attempt())
}

#[step(retries = 5, backoff = "1h")]
async fn advised(_: &Context, #[state] probe: &Probe) -> anyhow::Result<()> {
    Err(if stamp(probe) == 1 { retry_after(millis(100), "busy") } else { fatal("gone") })
}

#[job(backoff = "0s")]
async fn engine_advised_step(ctx: &Context) -> anyhow::Result<()> {
    Ok(advised(ctx).await?)
}

#[step(timeout = "50ms", retries = 1, backoff = "0s")]
async fn hangs(_: &Context) -> anyhow::Result<()> {
    std::future::pending().await
}

#[step]
async fn panics(_: &Context) -> anyhow::Result<()> {
    panic!("oh no")
}

#[job(retries = 0)]
async fn engine_broken_steps(ctx: &Context) -> anyhow::Result<Vec<(String, Cause)>> {
    let errors = [hangs(ctx).await.unwrap_err(), panics(ctx).await.unwrap_err()];
    Ok(errors.iter().map(|error| (error.step().to_owned(), error.cause())).collect())
}

#[step(key = user)]
async fn greet(_: &Context, #[state] probe: &Probe, user: &str) -> anyhow::Result<String> {
    probe.note(user);
    Ok(format!("hello {user}"))
}

#[job(backoff = "0s")]
async fn engine_reordered(ctx: &Context) -> anyhow::Result<Vec<String>> {
    let users: &[_] = if ctx.attempt() == 1 { &["a", "b"] } else { &["c", "b", "a"] };
    let mut greetings = Vec::new();
    for user in users {
        greetings.push(greet(ctx, user).await?);
    }
    ensure!(ctx.attempt() > 1, "once more");
    Ok(greetings)
}

#[job(backoff = "0s")]
async fn engine_called_twice(ctx: &Context) -> anyhow::Result<()> {
    greet(ctx, "a").await?;
    let _ignored = greet(ctx, "a").await;
    Ok(())
}

#[step(key = team, retries = 1, backoff = "0s")]
async fn welcome(ctx: &Context, #[state] probe: &Probe, team: &str) -> anyhow::Result<String> {
    let greeting = greet(ctx, "a").await?;
    ensure!(probe.note(team) > 1, "once more");
    Ok(greeting)
}

#[job(retries = 0)]
async fn engine_nested(ctx: &Context) -> anyhow::Result<String> {
    welcome(ctx, "red").await?;
    Ok(ctx.step("inline", greet(ctx, "a")).await?)
}

#[step(retries = 1, backoff = "0s")]
async fn meet(ctx: &Context, #[state] probe: &Probe, number: u32) -> anyhow::Result<u32> {
    let tries = probe.note(ctx.idempotency_key());
    probe.note("arrived");
    probe.seen_times("arrived", 10).await;
    ensure!(number != 3 || tries > 1, "once more");
    Ok(number * number)
}

#[job(retries = 0)]
async fn engine_concurrent(ctx: &Context) -> anyhow::Result<Vec<u32>> {
    Ok(try_join_all((0..10).map(|number| meet(ctx, number).key(number))).await?)
}

#[tokio::test]
async fn a_steps_retries_use_none_of_the_jobs() {
    let run = run(engine_flaky_step(3)).await;
    assert_eq!(output(&run.job).await, 1);
    assert_gaps(&run.probe, &[80, 160]);
    assert_steps(&run.job, &[("flaky", Succeeded, 3)]).await;
    let failures = run.job.failures().await.unwrap();
    assert_eq!(failures.iter().map(Failure::step_try).collect::<Vec<_>>(), [Some(1), Some(2)]);
}

#[tokio::test]
async fn a_spent_budget_fails_the_attempt_and_the_next_attempt_has_a_new_one() {
    let run = run(engine_flaky_step(0).retries(1).backoff(Duration::ZERO)).await;
    assert_eq!(failure(&run.job).await.message(), "step `flaky` failed: try 6");
    assert_steps(&run.job, &[("flaky", Failed, 6)]).await;
}

#[tokio::test]
async fn retry_after_and_fatal_work_in_a_step() {
    let run = run(engine_advised_step()).await;
    let failure = failure(&run.job).await;
    assert_eq!((failure.attempt(), &*failure.message()), (1, "step `advised` failed: gone"));
    assert_gaps(&run.probe, &[100]);
}

#[tokio::test]
async fn a_steps_timeout_or_panic_is_an_error_for_the_jobs_code() {
    let run = run(engine_broken_steps()).await;
    let expected = [("hangs".to_owned(), Cause::Timeout), ("panics".to_owned(), Cause::Panic)];
    assert_eq!(output(&run.job).await, expected);
    assert_steps(&run.job, &[("hangs", Failed, 2), ("panics", Failed, 1)]).await;
}

#[tokio::test]
async fn records_are_matched_by_key_and_not_by_position() {
    let run = run(engine_reordered()).await;
    assert_eq!(output(&run.job).await, ["hello c", "hello b", "hello a"]);
    assert_eq!(run.probe.events(), ["a", "b", "c"]);
}

#[tokio::test]
async fn a_second_call_with_one_identity_fails_the_job_even_if_ignored() {
    let run = run(engine_called_twice()).await;
    let failure = failure(&run.job).await;
    assert_eq!((failure.cause(), failure.attempt()), (Cause::Invalid, 1));
    assert_says(&failure, "step `greet[a]`: it was called twice");
    assert_says(&failure, ".key(");
    assert_eq!(run.probe.events(), ["a"]);
}

#[tokio::test]
async fn an_inner_step_is_named_under_its_parent_and_survives_the_parents_retry() {
    let run = run(engine_nested()).await;
    assert_eq!(output(&run.job).await, "hello a");
    assert_eq!(run.probe.events(), ["a", "red", "red", "a"]);
    let expected = [
        ("welcome[red]/greet[a]", Succeeded, 1),
        ("welcome[red]", Succeeded, 2),
        ("inline/greet[a]", Succeeded, 1),
        ("inline", Succeeded, 1),
    ];
    assert_steps(&run.job, &expected).await;
}

#[tokio::test]
async fn concurrent_steps_each_keep_their_result_and_idempotency_key() {
    let run = run(engine_concurrent()).await;
    assert_eq!(output(&run.job).await, (0..10).map(|n| n * n).collect::<Vec<_>>());
    assert_eq!(run.probe.count("arrived"), 11);
    let keys: HashSet<_> = run.probe.events().into_iter().filter(|e| e != "arrived").collect();
    assert_eq!(keys.len(), 10);
}
