//! `#[step(undo = …)]`.

use std::future::pending;

use anyhow::{bail, ensure};
use relino::{Cause, Context, Handle, Status, StepStatus, fatal, job, step};

use super::{App, Done, ends_cancelled, failure, held, output, step_status};
use crate::support::{Probe, reaches};

/// The name of an item says how booking it, or releasing it, goes wrong.
#[step(key = item, undo = undo_release)]
async fn undo_book(_: &Context, #[state] probe: &Probe, item: &str) -> anyhow::Result<String> {
    probe.note(format!("book {item}"));
    if item == "sold out" {
        return Err(fatal("none left"));
    }
    Ok(item.to_uppercase())
}

#[step(retries = 2, backoff = "0s")]
async fn undo_release(_: &Context, #[state] probe: &Probe, ticket: String) -> Done {
    let tries = probe.note(format!("release {ticket}"));
    match ticket.as_str() {
        "FLAKY" if tries < 5 => bail!("try again"),
        "STUCK" => Err(fatal("no refunds")),
        "SLOW" if tries == 1 => held(probe, "held").await,
        _ => Ok(()),
    }
}

#[step(undo = undo_release, timeout = "50ms")]
async fn undo_book_unanswered(_: &Context) -> anyhow::Result<String> {
    pending().await
}

#[job(retries = 0, backoff = "0s")]
async fn undo_trip(ctx: &Context, items: Vec<String>) -> Done {
    for item in &items {
        match item.as_str() {
            "unanswered" => drop(undo_book_unanswered(ctx).await?),
            "wait" => drop(ctx.wait_for::<()>("never", None).await?),
            "stumble" => ensure!(ctx.attempt() > 1, "a passing fault"),
            _ => drop(undo_book(ctx, item).await?),
        }
    }
    Ok(())
}

const TRIP: &[&str] = &["undo_trip"];

fn trip(items: &[&str]) -> relino::Request<()> {
    undo_trip(items.iter().map(|item| item.to_string()).collect())
}

fn released(app: &App) -> Vec<String> {
    let events = app.probe.events();
    events.iter().filter_map(|event| event.strip_prefix("release ")).map(Into::into).collect()
}

#[tokio::test]
async fn finished_steps_are_undone_newest_first_with_their_outputs() {
    let app = App::running(TRIP).await;
    let job = app.submit(trip(&["hotel", "car", "train", "sold out"])).await;
    let failure = failure(&job).await;
    assert_eq!(released(&app), ["TRAIN", "CAR", "HOTEL"]);
    assert_eq!((failure.step(), failure.is_undo()), (Some("undo_book[sold out]"), false));
    assert_eq!(step_status(&job, "undo_book[car]").await, Some(StepStatus::Undone));
    assert_eq!(step_status(&job, "undo_book[sold out]").await, Some(StepStatus::Failed));
}

#[tokio::test]
async fn a_failed_attempt_that_is_retried_undoes_nothing() {
    let app = App::running(TRIP).await;
    output(&app.submit(trip(&["hotel", "stumble", "car"]).retries(1)).await).await;
    assert_eq!(app.probe.events(), ["book hotel", "book car"]);
}

#[tokio::test]
async fn cancelling_undoes_the_steps_and_an_undo_is_retried() {
    let app = App::running(TRIP).await;
    let job = app.submit(trip(&["hotel", "flaky", "car", "wait"])).await;
    reaches(&job, Status::Waiting).await;
    assert!(job.cancel().await.unwrap());
    ends_cancelled(&job).await;
    // Three tries are the step's own. The others come though the job has `retries = 0`.
    assert_eq!(released(&app), ["CAR", "FLAKY", "FLAKY", "FLAKY", "FLAKY", "FLAKY", "HOTEL"]);
    let failures = job.failures().await.unwrap();
    assert_eq!(Vec::from_iter(failures.iter().map(|failure| failure.is_undo())), [true; 5]);
}

#[tokio::test]
async fn a_failing_undo_is_the_jobs_failure_and_stops_the_older_ones() {
    let app = App::running(TRIP).await;
    let job = app.submit(trip(&["hotel", "stuck", "car", "sold out"])).await;
    let failure = failure(&job).await;
    assert!(failure.is_undo());
    let text = failure.to_string();
    assert!(text.starts_with("could not undo") && text.ends_with("no refunds"), "{text}");
    assert_eq!(released(&app), ["CAR", "STUCK"]);
    assert_eq!(step_status(&job, "undo_book[stuck]").await, Some(StepStatus::Succeeded));
    let failures = job.failures().await.unwrap();
    assert!(failures.iter().any(|first| first.message().ends_with("none left")), "{failures:?}");
}

#[tokio::test]
async fn undoing_survives_a_cancel_and_goes_on_where_a_stopped_worker_left_it() {
    let mut app = App::running_with(TRIP, |w| w.shutdown_grace(Default::default())).await;
    let job = app.submit(trip(&["hotel", "slow", "car", "sold out"])).await;
    app.probe.seen("held").await;
    app.stop().await;
    assert_eq!(job.status().await.unwrap(), Status::Undoing);
    job.cancel().await.unwrap();
    app.start().await;
    assert!(failure(&job).await.message().ends_with("none left"));
    assert_eq!(released(&app), ["CAR", "SLOW", "SLOW", "HOTEL"]);
}

/// A job that failed with the end of its newest step unknown.
async fn in_doubt() -> (App, Handle<()>) {
    let app = App::running(TRIP).await;
    let job = app.submit(trip(&["hotel", "unanswered"])).await;
    let doubt = failure(&job).await;
    assert_eq!((doubt.cause(), doubt.step()), (Cause::InDoubt, Some("undo_book_unanswered")));
    assert!(doubt.is_undo() && released(&app).is_empty());
    (app, job)
}

#[tokio::test]
async fn a_step_with_an_unknown_end_is_undone_once_it_is_marked_done() {
    let (app, job) = in_doubt().await;
    job.mark_done("undo_book_unanswered", "FOUND").await.unwrap();
    assert_eq!(failure(&job).await.cause(), Cause::Timeout);
    assert_eq!(released(&app), ["FOUND", "HOTEL"]);
}

#[tokio::test]
async fn a_step_with_an_unknown_end_is_left_out_once_it_is_marked_not_done() {
    let (app, job) = in_doubt().await;
    job.mark_not_done("undo_book_unanswered").await.unwrap();
    assert_eq!(failure(&job).await.cause(), Cause::Timeout);
    assert_eq!(released(&app), ["HOTEL"]);
}
