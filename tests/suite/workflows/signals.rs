//! `wait_for`, `signal` and `signal_in`.

use std::assert_matches;
use std::time::Duration;

use relino::admin::Action;
use relino::{Cause, Context, Error, JobId, Status, StepStatus, job};
use serde_json::{Value, json};

use super::{App, failure, in_transaction, output, step_reaches};
use crate::support::{Probe, reaches};

#[job]
async fn signals_collect(ctx: &Context, count: usize) -> anyhow::Result<Vec<u32>> {
    let mut values = Vec::new();
    for round in 0..count {
        values.extend(ctx.wait_for::<u32>("value", None).key(round).await?);
    }
    Ok(values)
}

const COLLECT: &[&str] = &["signals_collect"];

#[tokio::test]
async fn a_signal_reaches_a_waiting_job_by_id_or_by_name_and_key() {
    let app = App::running_with(COLLECT, |worker| worker.concurrency(1)).await;
    let first = app.submit(signals_collect(1)).await;
    let second = app.submit(signals_collect(1).key("order 7")).await;
    // Both get as far as their wait, in one slot.
    reaches(&first, Status::Waiting).await;
    reaches(&second, Status::Waiting).await;

    let sender = app.site.connect().await;
    let found = sender.find::<Value>("signals_collect", "order 7").await.unwrap().unwrap();
    found.signal("value", 2).await.unwrap();
    assert_eq!(output(&second).await, [2]);
    assert_eq!(first.status().await.unwrap(), Status::Waiting);

    sender.handle::<Value>(first.id()).signal("value", 1).await.unwrap();
    assert_eq!(output(&first).await, [1]);
    assert!(sender.find::<Value>("signals_collect", "Order 7").await.unwrap().is_none());
}

#[tokio::test]
async fn after_a_signal_of_another_type_a_retry_waits_for_the_next() {
    let app = App::running(COLLECT).await;
    let job = app.submit(signals_collect(2)).await;
    for wrong in ["one", "two"] {
        job.signal("value", wrong).await.unwrap();
        let message = failure(&job).await.message();
        assert!(message.contains("another type") && message.contains(wrong), "{message}");
        assert_eq!(job.steps().await.unwrap()[0].status(), StepStatus::Failed);
        app.relino.admin().change_job(Action::Retry, job.id()).await.unwrap();
        reaches(&job, Status::Waiting).await;
    }
    job.signal("value", 1).await.unwrap();
    job.signal("value", 2).await.unwrap();
    assert_eq!(output(&job).await, [1, 2]);
}

#[job]
async fn signals_mended(ctx: &Context, #[state] probe: &Probe) -> anyhow::Result<Option<String>> {
    if probe.count("mended") == 0 {
        ctx.wait_for::<u32>("value", None).await?;
    }
    Ok(ctx.wait_for("value", None).await?)
}

#[tokio::test]
async fn a_signal_that_was_refused_reaches_code_that_has_been_mended() {
    let app = App::running(&["signals_mended"]).await;
    let job = app.submit(signals_mended()).await;
    job.signal("value", "text").await.unwrap();
    assert_eq!(failure(&job).await.step(), Some("value"));
    app.probe.note("mended");
    app.relino.admin().change_job(Action::Retry, job.id()).await.unwrap();
    assert_eq!(output(&job).await.as_deref(), Some("text"));
}

#[job]
async fn signals_tolerant(ctx: &Context) -> anyhow::Result<(bool, Option<u32>)> {
    let was_refused = ctx.wait_for::<u32>("value", None).key(1).await.is_err();
    ctx.sleep("replay", Duration::from_millis(20)).await?;
    Ok((was_refused, ctx.wait_for("value", None).key(2).await?))
}

#[tokio::test]
async fn a_refusal_that_the_job_has_moved_on_from_is_replayed() {
    let app = App::running(&["signals_tolerant"]).await;
    let job = app.submit(signals_tolerant()).await;
    job.signal("value", "text").await.unwrap();
    job.signal("value", 2).await.unwrap();
    assert_eq!(output(&job).await, (true, Some(2)));
}

#[tokio::test]
async fn early_signals_queue_in_order_under_their_exact_name() {
    let mut app = App::stopped(COLLECT).await;
    let job = app.submit(signals_collect(12)).await;
    for value in 0..11 {
        job.signal("value", value).await.unwrap();
        job.signal(["Value", "value ", "välue"][value % 3], 99).await.unwrap();
    }
    app.start().await;
    step_reaches(&job, "value[11]", StepStatus::Waiting).await;
    job.signal("value", 11).await.unwrap();
    assert_eq!(output(&job).await, Vec::from_iter(0..12));
}

#[tokio::test]
async fn a_signal_does_not_start_a_delayed_job_early() {
    let app = App::running(COLLECT).await;
    let delayed = app.submit(signals_collect(1).delay(super::DAY)).await;
    delayed.signal("value", 1).await.unwrap();
    app.run(signals_collect(0)).await;
    assert_eq!(delayed.status().await.unwrap(), Status::Queued);
}

#[tokio::test]
async fn signal_in_counts_only_if_the_transaction_commits() {
    let app = App::running(COLLECT).await;
    let job = app.submit(signals_collect(2)).await;
    reaches(&job, Status::Waiting).await;
    in_transaction!(app, rollback, |tx| job.signal_in(&mut tx, "value", 1).await.unwrap());
    in_transaction!(app, commit, |tx| {
        job.signal_in(&mut tx, "value", 2).await.unwrap();
        job.signal_in(&mut tx, "value", 3).await.unwrap();
    });
    assert_eq!(output(&job).await, [2, 3]);

    let job = in_transaction!(app, commit, |tx| {
        let job = app.enqueue_in(&mut tx, signals_collect(1)).await.unwrap();
        job.signal_in(&mut tx, "value", 4).await.unwrap();
        job
    });
    assert_eq!(output(&job).await, [4]);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn an_open_signal_in_holds_up_no_other_job() {
    let app = App::running(COLLECT).await;
    let [held, other] =
        [app.submit(signals_collect(2)).await, app.submit(signals_collect(1)).await];
    reaches(&held, Status::Waiting).await;
    let behind = in_transaction!(app, commit, |tx| {
        held.signal_in(&mut tx, "value", 1).await.unwrap();
        let held = held.clone();
        let behind = tokio::spawn(async move { held.signal("value", 2).await });
        tokio::task::yield_now().await;
        other.signal("value", 3).await.unwrap();
        assert_eq!(output(&other).await, [3]);
        behind
    });
    behind.await.unwrap().unwrap();
    assert_eq!(output(&held).await, [1, 2]);
}

#[tokio::test]
async fn a_sender_is_told_why_a_signal_was_not_delivered() {
    let app = App::running(COLLECT).await;
    let ended = app.submit(signals_collect(0)).await;
    output(&ended).await;
    let outside = ended.signal("value", 1).await;
    let inside = in_transaction!(app, commit, |tx| ended.signal_in(&mut tx, "value", 1).await);
    for result in [outside, inside] {
        assert_matches!(result, Err(Error::Ended(id)) if id == ended.id());
    }
    let unknown = app.handle::<Value>(JobId::generate()).signal("value", 1).await;
    assert_matches!(unknown, Err(Error::NotFound(_)));

    let live = app.submit(signals_collect(1)).await;
    for refused in [
        live.signal("", 1).await,
        live.signal("value", f64::NAN).await,
        live.signal("value", "x".repeat(2 << 20)).await,
    ] {
        assert_matches!(refused, Err(Error::Invalid(_)));
    }
    live.signal("value", 5).await.unwrap();
    assert_eq!(output(&live).await, [5]);
}

#[tokio::test]
async fn a_signal_of_another_type_fails_the_wait() {
    let app = App::running(COLLECT).await;
    let job = app.submit(signals_collect(1)).await;
    job.signal("value", "seven").await.unwrap();
    let failure = failure(&job).await;
    assert_eq!((failure.cause(), failure.step()), (Cause::Invalid, Some("value[0]")));
}

#[job]
async fn signals_side_by_side(ctx: &Context) -> anyhow::Result<[Option<u32>; 3]> {
    let vote = |seat| ctx.wait_for("vote", None).key(seat);
    let (a, b, chair) = tokio::try_join!(vote("a"), vote("b"), ctx.wait_for("chair", None))?;
    Ok([a.min(b), a.max(b), chair])
}

#[tokio::test]
async fn concurrent_waits_each_take_a_signal_of_their_own() {
    let app = App::running(&["signals_side_by_side"]).await;
    let job = app.submit(signals_side_by_side()).await;
    for (name, value) in [("chair", 3), ("vote", 1), ("vote", 2)] {
        reaches(&job, Status::Waiting).await;
        job.signal(name, value).await.unwrap();
    }
    assert_eq!(output(&job).await, [Some(1), Some(2), Some(3)]);
}

#[job(retries = 0)]
async fn signals_rounds(ctx: &Context, #[state] probe: &Probe) -> anyhow::Result<Vec<String>> {
    let mut rounds = Vec::new();
    for round in 0..4 {
        let timeout = (round < 3).then_some(Duration::from_millis(200));
        let done = ctx.wait_for::<Value>("done", timeout).key(round).await?;
        rounds.push(format!("{done:?}"));
        ctx.step("count", async { anyhow::Ok(probe.note(&rounds[round])) }).key(round).await?;
        ctx.wait_for::<()>("restarted", None).key(round).await?;
    }
    Ok(rounds)
}

#[tokio::test]
async fn timeouts_are_recorded_across_restarts_and_null_is_not_one() {
    let mut app = App::running(&["signals_rounds"]).await;
    let job = app.submit(signals_rounds()).await;
    for round in 0..4 {
        if round == 3 {
            step_reaches(&job, "done[3]", StepStatus::Waiting).await;
            // A wait that had not recorded its timeout would take this on the next pass.
            job.signal("done", json!(null)).await.unwrap();
        }
        step_reaches(&job, &format!("restarted[{round}]"), StepStatus::Waiting).await;
        app.start().await;
        job.signal("restarted", ()).await.unwrap();
    }
    let expected = ["None", "None", "None", "Some(Null)"];
    assert_eq!(output(&job).await, expected);
    assert_eq!(app.probe.events(), expected);
}
