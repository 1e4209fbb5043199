//! `sleep` and `sleep_until`, and what suspension means for slots and siblings.

use std::time::{Duration, SystemTime};

use futures_util::future::try_join_all;
use relino::{Cause, Context, Status, StepKind, StepStatus, job};

use super::{App, DAY, Done, failure, held, noted, output, step_reaches, step_status};
use crate::support::{Probe, reaches};

const NAP: Duration = Duration::from_millis(300);

#[job(retries = 0)]
async fn sleeps_for(ctx: &Context, #[state] probe: &Probe, time: Duration) -> anyhow::Result<u32> {
    noted(ctx, probe, "before").await?;
    ctx.sleep("nap", time).await?;
    noted(ctx, probe, "after").await?;
    Ok(ctx.attempt())
}

#[tokio::test]
async fn a_sleep_lasts_its_time_and_uses_no_attempt() {
    let app = App::running(&["sleeps_for"]).await;
    let job = app.submit(sleeps_for(NAP)).await;
    assert_eq!(output(&job).await, 1);
    assert_eq!(app.probe.events(), ["before", "after"]);
    assert_eq!(job.failures().await.unwrap(), []);

    let steps = job.steps().await.unwrap();
    let [before, nap, after] = &steps[..] else { panic!("{steps:?}") };
    assert_eq!((nap.name(), nap.kind()), ("nap", StepKind::Sleep));
    assert!(after.started_at() >= before.started_at() + NAP);
}

#[tokio::test]
async fn sleeping_jobs_hold_no_slot() {
    let app = App::running_with(&["sleeps_for"], |worker| worker.concurrency(1)).await;
    let sleepers = app.enqueue_many([DAY, DAY, Duration::MAX].map(sleeps_for)).await.unwrap();
    for sleeper in &sleepers {
        reaches(sleeper, Status::Waiting).await;
    }
    assert_eq!(app.run(sleeps_for(Duration::ZERO)).await, 1);
    assert_eq!(app.probe.count("after"), 1);
}

/// Each pass asks for another time.
#[job]
async fn sleeps_until(ctx: &Context, #[state] probe: &Probe) -> anyhow::Result<bool> {
    ctx.sleep_until("past", SystemTime::UNIX_EPOCH).await?;
    let first = ctx.step("time", async { anyhow::Ok(SystemTime::now() + NAP) }).await?;
    let time = if probe.note("pass") == 1 { first } else { first + DAY };
    ctx.sleep_until("future", time).await?;
    Ok(SystemTime::now() >= first)
}

#[tokio::test]
async fn the_first_pass_fixes_the_end_of_a_sleep() {
    let app = App::running(&["sleeps_until"]).await;
    assert!(app.run(sleeps_until()).await, "it woke early");
}

#[job]
async fn sleeps_carelessly(ctx: &Context, #[state] probe: &Probe) -> Done {
    let _ = ctx.sleep("nap", DAY).await;
    probe.note("went on");
    Ok(())
}

#[tokio::test]
async fn ignoring_the_result_of_a_sleep_does_not_skip_it() {
    let app = App::running(&["sleeps_carelessly"]).await;
    reaches(&app.submit(sleeps_carelessly()).await, Status::Waiting).await;
    assert_eq!(app.probe.count("went on"), 0);
}

#[job]
async fn sleeps_beside_a_step(ctx: &Context, #[state] probe: &Probe) -> Done {
    let work = async {
        ctx.step("slow", held(probe, "slow")).await?;
        noted(ctx, probe, "next").await
    };
    let (slept, worked) = tokio::join!(ctx.sleep("nap", DAY), work);
    worked.and(slept.map_err(Into::into))
}

#[tokio::test]
async fn steps_beside_a_sleep_finish_before_the_job_is_suspended() {
    let app = App::running(&["sleeps_beside_a_step"]).await;
    let job = app.submit(sleeps_beside_a_step()).await;
    app.probe.seen("slow").await;
    step_reaches(&job, "nap", StepStatus::Waiting).await;
    assert_eq!(job.status().await.unwrap(), Status::Running);

    app.probe.note("release");
    reaches(&job, Status::Waiting).await;
    assert_eq!(app.probe.events(), ["slow", "release", "next"]);
    assert_eq!(step_status(&job, "next").await, Some(StepStatus::Succeeded));
}

/// More branches than `try_join_all` polls in one go.
#[job(retries = 0)]
async fn sleeps_in_branches(ctx: &Context) -> anyhow::Result<Vec<u32>> {
    let branch = async |n: u32| {
        ctx.sleep("nap", NAP * (n % 3)).key(n).await?;
        ctx.step("square", async { anyhow::Ok(n * n) }).key(n).await
    };
    Ok(try_join_all((0..100).map(branch)).await?)
}

#[tokio::test]
async fn every_one_of_many_concurrent_sleeps_ends() {
    let app = App::running(&["sleeps_in_branches"]).await;
    assert_eq!(app.run(sleeps_in_branches()).await, Vec::from_iter((0..100).map(|n| n * n)));
}

#[job]
async fn sleeps_without_keys(ctx: &Context) -> Done {
    loop {
        ctx.sleep("nap", Duration::ZERO).await?;
    }
}

#[tokio::test]
async fn a_loop_of_sleeps_without_keys_fails_and_says_how_to_mend_it() {
    let app = App::running(&["sleeps_without_keys"]).await;
    let failure = failure(&app.submit(sleeps_without_keys()).await).await;
    assert_eq!((failure.cause(), failure.step()), (Cause::Invalid, Some("nap")));
    assert!(failure.message().contains(".key("), "{failure}");
}
