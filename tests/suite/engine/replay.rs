//! What a later pass does with the records of an earlier one.

use anyhow::ensure;
use relino::{Cause, Context, job, step};

use super::*;

#[step]
async fn plain(_: &Context, #[state] probe: &Probe) -> anyhow::Result<usize> {
    Ok(probe.note("plain"))
}

#[step(reentrant = false)]
async fn once(_: &Context, #[state] probe: &Probe) -> anyhow::Result<usize> {
    Ok(probe.note("once"))
}

#[step(reentrant = true)]
async fn always(_: &Context, #[state] probe: &Probe) -> anyhow::Result<usize> {
    Ok(probe.note("always"))
}

/// Its own retry takes a second pass, and its second failure a third, in a new attempt.
#[step(retries = 1, backoff = "0s")]
async fn third_time(_: &Context, #[state] probe: &Probe) -> anyhow::Result<()> {
    ensure!(probe.note("third time") == 3, "not yet");
    Ok(())
}

async fn three_passes(ctx: &Context) -> anyhow::Result<[usize; 3]> {
    let runs = [plain(ctx).await?, once(ctx).await?, always(ctx).await?];
    third_time(ctx).await?;
    Ok(runs)
}

#[job(backoff = "0s")]
async fn engine_resumes(ctx: &Context) -> anyhow::Result<[usize; 3]> {
    three_passes(ctx).await
}

#[job(backoff = "0s", reentrant = true)]
async fn engine_restarts(ctx: &Context) -> anyhow::Result<[usize; 3]> {
    three_passes(ctx).await
}

#[step]
async fn first_choice(_: &Context, #[state] probe: &Probe) -> anyhow::Result<()> {
    ensure!(probe.note("first choice") > 1, "it is down");
    Ok(())
}

#[job(backoff = "0s")]
async fn engine_falls_back(ctx: &Context, #[state] probe: &Probe) -> anyhow::Result<Vec<String>> {
    let mut errors: Vec<String> = ctx.get("errors")?.unwrap_or_default();
    if let Err(error) = first_choice(ctx).await {
        errors.push(format!("{error:?}"));
        ctx.set("errors", &errors)?;
        let fallback = async {
            ensure!(probe.note("fallback") > 1, "it is down too");
            Ok(())
        };
        ctx.step("fallback", fallback).await?;
    }
    ensure!(ctx.attempt() == 3, "once more");
    Ok(errors)
}

#[step(aliases = ["plain"])]
async fn renamed(_: &Context, #[state] probe: &Probe) -> anyhow::Result<usize> {
    Ok(100 + probe.note("renamed"))
}

/// Its second attempt stands for a deploy that changed the step.
#[job(backoff = "0s")]
async fn engine_redeployed(ctx: &Context, changes_type: bool) -> anyhow::Result<usize> {
    if ctx.attempt() == 1 {
        plain(ctx).await?;
        anyhow::bail!("once more");
    }
    if changes_type {
        return Ok(ctx.step("plain", async { anyhow::Ok("ran again".to_owned()) }).await?.len());
    }
    Ok(renamed(ctx).await?)
}

#[tokio::test]
async fn a_retry_resumes_at_the_first_unfinished_step() {
    let run = run(engine_resumes()).await;
    assert_eq!(output(&run.job).await, [1, 1, 3]);
    let steps = run.job.steps().await.unwrap();
    let always = steps.iter().find(|step| step.name() == "always").unwrap();
    assert_eq!((always.status(), always.output()), (StepStatus::Succeeded, None));
}

#[tokio::test]
async fn a_reentrant_job_starts_again_with_each_attempt_but_not_with_each_pass() {
    let run = run(engine_restarts()).await;
    assert_eq!(output(&run.job).await, [2, 1, 3]);
}

#[tokio::test]
async fn a_fallback_never_flips_back_and_sees_the_same_error_each_time() {
    let run = run(engine_falls_back()).await;
    assert_eq!(output(&run.job).await, ["step `first_choice` failed: it is down (Error)"; 3]);
    assert_eq!(run.probe.events(), ["first choice", "fallback", "fallback"]);
}

#[tokio::test]
async fn a_renamed_step_finds_its_record_by_alias() {
    let run = run(engine_redeployed(false)).await;
    assert_eq!(output(&run.job).await, 1);
}

#[tokio::test]
async fn a_record_that_no_longer_decodes_fails_the_job_and_is_kept() {
    let run = run(engine_redeployed(true)).await;
    let failure = failure(&run.job).await;
    assert_eq!((failure.cause(), failure.attempt()), (Cause::Invalid, 2));
    assert_says(failure, "the recorded output of `plain` does not fit");
    assert_eq!(run.job.steps().await.unwrap()[0].output(), Some("1"));
}
