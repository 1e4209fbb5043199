//! Cancelling a job, wherever it stands.

use std::assert_matches;
use std::future::pending;
use std::time::Duration;

use anyhow::bail;
use relino::{Cause, Context, Error, Handle, JobId, Status, StepStatus, job, step};

use super::{
    App, DAY, Done, ends_cancelled, failure, in_transaction, noted, output, step_reaches,
    step_status,
};
use crate::support::{Probe, reaches};

#[job(backoff = "1d")]
async fn cancel_parked(ctx: &Context, #[state] probe: &Probe, how: String) -> Done {
    match how.as_str() {
        "sleep" => ctx.sleep("nap", DAY).await?,
        "signal" => ctx.wait_for("go", None).await?.unwrap_or(()),
        "fail" => bail!("not today"),
        _ => {}
    }
    noted(ctx, probe, "finished").await
}

const PARKED: &[&str] = &["cancel_parked"];

#[tokio::test]
async fn a_job_that_is_not_running_is_cancelled_with_no_worker() {
    let mut app = App::running(PARKED).await;
    let mut jobs = Vec::new();
    for (how, status) in
        [("sleep", Status::Waiting), ("signal", Status::Waiting), ("fail", Status::Retrying)]
    {
        let job = app.submit(cancel_parked(how.into())).await;
        reaches(&job, status).await;
        jobs.push(job);
    }
    app.stop().await;
    jobs.push(app.submit(cancel_parked("queued".into())).await);
    for job in &jobs {
        assert!(job.cancel().await.unwrap());
        assert_eq!(job.status().await.unwrap(), Status::Cancelled);
        assert!(job.cancel().await.unwrap(), "cancelling twice is harmless");
        assert!(matches!(job.signal("go", ()).await, Err(Error::Ended(_))));
    }
    app.start().await;
    app.run(cancel_parked("queued".into())).await;
    assert_eq!(app.probe.events(), ["finished"]);
}

#[tokio::test]
async fn a_job_that_has_ended_keeps_its_outcome() {
    let app = App::running(PARKED).await;
    for (how, status) in [("queued", Status::Succeeded), ("fail", Status::Failed)] {
        let job = app.submit(cancel_parked(how.into()).retries(0)).await;
        reaches(&job, status).await;
        assert!(!job.cancel().await.unwrap());
        assert!(!in_transaction!(app, commit, |tx| job.cancel_in(&mut tx).await.unwrap()));
        assert_eq!(job.status().await.unwrap(), status);
    }
    let unknown = app.handle::<()>(JobId::generate()).cancel().await;
    assert_matches!(unknown, Err(Error::NotFound(_)));
}

#[tokio::test]
async fn cancel_in_counts_only_if_the_transaction_commits() {
    let app = App::running(PARKED).await;
    let waiting = || app.submit(cancel_parked("signal".into()));
    let [kept, cancelled] = [waiting().await, waiting().await];
    reaches(&kept, Status::Waiting).await;
    reaches(&cancelled, Status::Waiting).await;
    assert!(in_transaction!(app, rollback, |tx| kept.cancel_in(&mut tx).await.unwrap()));
    assert!(in_transaction!(app, commit, |tx| cancelled.cancel_in(&mut tx).await.unwrap()));
    ends_cancelled(&cancelled).await;
    kept.signal("go", ()).await.unwrap();
    output(&kept).await;
    assert_eq!(app.probe.events(), ["finished"]);
}

/// Ends only after it has seen that its job is cancelled, or never.
#[step(undo = cancel_put_back)]
async fn cancel_take(ctx: &Context, #[state] probe: &Probe, hangs: bool) -> anyhow::Result<u32> {
    probe.note("taking");
    while !ctx.is_cancelled() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    if hangs { pending().await } else { Ok(7) }
}

#[step]
async fn cancel_put_back(_: &Context, #[state] probe: &Probe, taken: u32) -> Done {
    probe.note(format!("put back {taken}"));
    Ok(())
}

#[job]
async fn cancel_busy(ctx: &Context, #[state] probe: &Probe, hangs: bool) -> Done {
    // Ignoring errors does not get a job past its cancellation.
    let _ = cancel_take(ctx, hangs).await;
    let _ = noted(ctx, probe, "next step").await;
    probe.note("returned");
    Ok(())
}

#[tokio::test]
async fn a_step_in_flight_finishes_and_is_recorded_and_no_other_starts() {
    let app = App::running_with(&["cancel_busy"], |worker| worker.cancel_grace(DAY)).await;
    let job = app.submit(cancel_busy(false)).await;
    app.probe.seen("taking").await;
    assert!(in_transaction!(app, commit, |tx| job.cancel_in(&mut tx).await.unwrap()));
    ends_cancelled(&job).await;
    assert_eq!(app.probe.events(), ["taking", "put back 7"]);
    assert_eq!(step_status(&job, "cancel_take").await, Some(StepStatus::Undone));
}

#[tokio::test]
async fn a_step_past_the_deadline_is_dropped_and_its_undo_is_in_doubt() {
    let grace = Duration::from_millis(50);
    let app = App::running_with(&["cancel_busy"], |worker| worker.cancel_grace(grace)).await;
    let job = app.submit(cancel_busy(true)).await;
    app.probe.seen("taking").await;
    assert!(job.cancel().await.unwrap());
    assert_eq!(failure(&job).await.cause(), Cause::InDoubt);

    job.mark_done("cancel_take", 8).await.unwrap();
    ends_cancelled(&job).await;
    assert_eq!(app.probe.events(), ["taking", "put back 8"]);
}

#[job]
async fn cancel_stepless(#[state] probe: &Probe) -> Done {
    probe.note("started");
    pending().await
}

#[job]
fn cancel_blocking(ctx: &Context, #[state] probe: &Probe) -> Done {
    probe.note("started");
    let started = std::time::Instant::now();
    while !ctx.is_cancelled() && started.elapsed() < crate::support::PATIENCE {
        std::thread::sleep(Duration::from_millis(5));
    }
    probe.note("noticed");
    bail!("interrupted")
}

#[tokio::test]
async fn a_running_job_with_no_step_in_flight_stops_without_the_grace() {
    let jobs = &["cancel_stepless", "cancel_blocking"];
    let app = App::running_with(jobs, |worker| worker.cancel_grace(DAY)).await;
    let jobs = app.enqueue_many([cancel_stepless(), cancel_blocking()]).await.unwrap();
    app.probe.seen_times("started", 2).await;
    for job in &jobs {
        assert!(job.cancel().await.unwrap());
    }
    for job in &jobs {
        ends_cancelled(job).await;
    }
    assert_eq!(app.probe.count("noticed"), 1);
}

/// Spawns a child that succeeds, a queued one, a running one, and the next generation.
#[job]
async fn cancel_family(ctx: &Context, generations: u32) -> Done {
    let done = ctx.spawn("done", cancel_parked("queued".into()).key(generations)).await?;
    ctx.join(done).await?;
    let mut requests = vec![cancel_stepless().delay(DAY), cancel_stepless()];
    requests.extend((generations > 1).then(|| cancel_family(generations - 1)));
    let keyed = requests.into_iter().zip(0..).map(|(r, n)| r.key(format!("{generations}.{n}")));
    let children = ctx.spawn_many("live", keyed).await?;
    ctx.join(children).await?;
    Ok(())
}

#[tokio::test]
async fn cancelling_a_parent_cancels_its_live_children_and_theirs() {
    let app = App::running(&["cancel_family", "cancel_parked", "cancel_stepless"]).await;
    let parent = app.submit(cancel_family(2)).await;
    app.probe.seen_times("started", 2).await;
    step_reaches(&parent, "live", StepStatus::Succeeded).await;
    assert!(parent.cancel().await.unwrap());
    ends_cancelled(&parent).await;

    let child = async |name, key| -> Handle<()> { app.find(name, key).await.unwrap().unwrap() };
    ends_cancelled(&child("cancel_family", "2.2").await).await;
    for key in ["2.0", "2.1", "1.0", "1.1"] {
        ends_cancelled(&child("cancel_stepless", key).await).await;
    }
    assert_eq!(child("cancel_parked", "2").await.status().await.unwrap(), Status::Succeeded);
}

#[tokio::test]
async fn a_transaction_that_begins_with_a_signal_or_a_cancel_waits_for_other_writers() {
    let app = App::running(PARKED).await;
    let load = async {
        for _ in 0..200 {
            app.submit(cancel_parked("signal".into())).await;
        }
    };
    let cancels = async {
        for _ in 0..30 {
            let job = app.submit(cancel_parked("signal".into())).await;
            in_transaction!(app, commit, |tx| job.signal_in(&mut tx, "other", ()).await.unwrap());
            assert!(in_transaction!(app, commit, |tx| job.cancel_in(&mut tx).await.unwrap()));
        }
    };
    tokio::join!(load, cancels);
}
