//! `at_most_once`, the failure *in doubt*, and the calls that settle it.

use std::assert_matches;
use std::future::pending;
use std::time::Duration;

use anyhow::{bail, ensure};
use relino::{Cause, Context, Error, Handle, Status, StepStatus, job, step};

use super::{App, Done, failure, output, step_status};
use crate::support::Probe;

/// The first try never ends.
#[step(at_most_once)]
async fn send(_: &Context, #[state] probe: &Probe) -> anyhow::Result<String> {
    if probe.note("send") == 1 {
        pending::<()>().await;
    }
    Ok("sent again".to_owned())
}

/// A fallback must not hide a doubt.
#[job(backoff = "0s")]
async fn doubt_letter(ctx: &Context) -> anyhow::Result<String> {
    Ok(send(ctx).await.unwrap_or_else(|_| "fallback".to_owned()))
}

async fn is_in_doubt<T: serde::de::DeserializeOwned>(job: &Handle<T>, step: &str) {
    let failure = failure(job).await;
    assert_eq!((failure.cause(), failure.step()), (Cause::InDoubt, Some(step)), "{failure}");
    assert!(failure.message().contains("mark_done"), "{failure}");
    assert_eq!(step_status(job, step).await, Some(StepStatus::InDoubt));
}

/// A job whose worker stopped in the middle of `send`.
async fn interrupted() -> (App, Handle<String>) {
    let mut app = App::running_with(&["doubt_letter"], |w| w.shutdown_grace(Duration::ZERO)).await;
    let job = app.submit(doubt_letter()).await;
    app.probe.seen("send").await;
    assert_eq!(step_status(&job, "send").await, Some(StepStatus::Running));
    app.start().await;
    is_in_doubt(&job, "send").await;
    assert_eq!(app.probe.count("send"), 1);
    (app, job)
}

#[tokio::test]
async fn mark_done_lets_the_job_go_on_with_the_given_output() {
    let (app, job) = interrupted().await;
    let unknown = job.mark_done("other", "by hand").await;
    assert_matches!(unknown, Err(Error::Invalid(_)));
    assert_eq!(job.status().await.unwrap(), Status::Failed);

    job.mark_done("send", ()).await.unwrap();
    let unfit = failure(&job).await;
    assert!(unfit.message().contains("settle it again"), "{unfit}");
    job.mark_done("send", "by hand").await.unwrap();
    assert_eq!(output(&job).await, "by hand");
    assert_eq!(app.probe.count("send"), 1);
    let settled = job.mark_not_done("send").await;
    assert_matches!(settled, Err(Error::Invalid(_)));
}

#[tokio::test]
async fn mark_not_done_runs_the_step_once_more_though_two_operators_say_it() {
    let (app, job) = interrupted().await;
    let other: Handle = app.site.connect().await.handle(job.id());
    let (first, second) = tokio::join!(job.mark_not_done("send"), other.mark_not_done("send"));
    assert!(first.is_ok() != second.is_ok(), "{first:?} {second:?}");
    assert_eq!(output(&job).await, "sent again");
    assert_eq!(app.probe.count("send"), 2);
}

#[step(at_most_once, timeout = "50ms", retries = 3, backoff = "0s", key = panics)]
async fn cut_short(_: &Context, #[state] probe: &Probe, panics: bool) -> Done {
    probe.note("try");
    assert!(!panics, "half way");
    pending().await
}

#[job(backoff = "0s")]
async fn doubt_cut_short(ctx: &Context, panics: bool) -> Done {
    Ok(cut_short(ctx, panics).await?)
}

#[tokio::test]
async fn a_timeout_or_a_panic_is_in_doubt_whatever_the_retries() {
    let app = App::running(&["doubt_cut_short"]).await;
    for panics in [false, true] {
        let job = app.submit(doubt_cut_short(panics)).await;
        is_in_doubt(&job, &format!("cut_short[{panics}]")).await;
    }
    assert_eq!(app.probe.count("try"), 2);
}

#[job(timeout = "2s", retries = 0)]
async fn doubt_last_attempt(ctx: &Context) -> anyhow::Result<String> {
    Ok(send(ctx).await?)
}

#[tokio::test]
async fn the_timeout_of_a_jobs_last_attempt_leaves_its_step_in_doubt() {
    let app = App::running(&["doubt_last_attempt"]).await;
    let job = app.submit(doubt_last_attempt()).await;
    is_in_doubt(&job, "send").await;
    job.mark_done("send", "by hand").await.unwrap();
    assert_eq!(output(&job).await, "by hand");
}

#[step(at_most_once)]
async fn refused(_: &Context, #[state] probe: &Probe) -> Done {
    probe.note("refused");
    bail!("no answer")
}

#[step(at_most_once, retries = 1, backoff = "0s")]
async fn busy(_: &Context, #[state] probe: &Probe) -> Done {
    ensure!(probe.note("busy") > 1, "the line is busy");
    Ok(())
}

#[job(backoff = "0s", reentrant)]
async fn doubt_errors(ctx: &Context) -> Done {
    busy(ctx).await?;
    ensure!(ctx.attempt() > 1, "once more from the top");
    Ok(refused(ctx).await?)
}

#[tokio::test]
async fn an_error_is_tried_again_only_by_the_steps_own_retries() {
    let app = App::running(&["doubt_errors"]).await;
    let failure = failure(&app.submit(doubt_errors()).await).await;
    assert_eq!((failure.cause(), failure.step()), (Cause::Error, Some("refused")));
    assert_eq!(app.probe.events(), ["busy", "busy", "refused"]);
}
