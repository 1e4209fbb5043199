//! Code that changes while a job is under way: `version`, `aliases`, and reshaped steps.
//!
//! One program cannot hold two jobs of one name. So each worker is told which release it is, and a
//! stored job is given its former name with SQL.

use relino::{Cause, Context, Handle, Status, StepStatus, job, step};

use super::{App, Done, ends_cancelled, failure, noted, output, step_reaches, step_status};
use crate::support::{Probe, reaches};

#[derive(PartialEq)]
enum Release {
    Old,
    New,
}

/// Runs the job on the old release until it waits, and starts the new release.
async fn deploy_during<T>(
    jobs: &'static [&'static str],
    request: relino::Request<T>,
) -> (App, Handle<T>) {
    let mut app = App::running_with(jobs, |worker| worker.state(Release::Old)).await;
    let job = app.submit(request).await;
    reaches(&job, Status::Waiting).await;
    deploy(&mut app).await;
    (app, job)
}

async fn deploy(app: &mut App) {
    app.stop().await;
    app.worker = Some(app.node().await.state(Release::New).start().await.unwrap());
}

#[step(key = id)]
async fn bill(ctx: &Context, #[state] probe: &Probe, id: u32) -> anyhow::Result<String> {
    probe.note(format!("bill {id}"));
    Ok(ctx.idempotency_key())
}

#[step(key = id, aliases = ["bill"])]
async fn invoice(ctx: &Context, #[state] probe: &Probe, id: u32) -> anyhow::Result<String> {
    probe.note(format!("invoice {id}"));
    Ok(ctx.idempotency_key())
}

#[job]
async fn deploys_reshaped(ctx: &Context, #[state] probe: &Probe, #[state] code: &Release) -> Done {
    if *code == Release::Old {
        noted(ctx, probe, "removed").await?;
        bill(ctx, 1).await?;
        noted(ctx, probe, "moved").await?;
    } else {
        noted(ctx, probe, "moved").await?;
        noted(ctx, probe, "added").await?;
        invoice(ctx, 1).await?;
        invoice(ctx, 2).await?;
    }
    ctx.wait_for::<()>("go", None).await?;
    Ok(())
}

#[tokio::test]
async fn steps_can_be_added_removed_moved_and_renamed_with_an_alias() {
    let (app, job) = deploy_during(&["deploys_reshaped"], deploys_reshaped()).await;
    job.signal("go", ()).await.unwrap();
    output(&job).await;
    assert_eq!(app.probe.events(), ["removed", "bill 1", "moved", "added", "invoice 2"]);
}

#[job]
async fn deploys_retyped(ctx: &Context, #[state] probe: &Probe, #[state] code: &Release) -> Done {
    if *code == Release::Old {
        ctx.step("total", async { anyhow::Ok(probe.note("total")) }).await?;
    } else {
        let _ = ctx.step("total", async { anyhow::Ok(probe.note("total").to_string()) }).await;
    }
    ctx.wait_for::<()>("go", None).await?;
    Ok(())
}

#[tokio::test]
async fn an_output_whose_type_has_changed_fails_the_job_and_is_not_made_again() {
    let (app, job) = deploy_during(&["deploys_retyped"], deploys_retyped()).await;
    job.signal("go", ()).await.unwrap();
    let failure = failure(&job).await;
    assert_eq!((failure.cause(), failure.step()), (Cause::Invalid, Some("total")));
    assert_eq!(app.probe.count("total"), 1);
}

#[job]
async fn deploys_retyped_signal(ctx: &Context, #[state] code: &Release) -> Done {
    match code {
        Release::Old => _ = ctx.wait_for::<u32>("total", None).await?,
        Release::New => _ = ctx.wait_for::<String>("total", None).await,
    }
    ctx.wait_for::<()>("go", None).await?;
    Ok(())
}

#[tokio::test]
async fn a_signal_whose_type_has_changed_since_it_was_taken_fails_the_job() {
    let jobs = &["deploys_retyped_signal"];
    let mut app = App::running_with(jobs, |worker| worker.state(Release::Old)).await;
    let job = app.submit(deploys_retyped_signal()).await;
    job.signal("total", 7).await.unwrap();
    step_reaches(&job, "go", StepStatus::Waiting).await;
    deploy(&mut app).await;
    job.signal("go", ()).await.unwrap();
    let failure = failure(&job).await;
    assert_eq!((failure.cause(), failure.step()), (Cause::Invalid, Some("total")));
}

#[step(undo = deploys_free, aliases = ["deploys_hold"])]
async fn deploys_reserve(_: &Context) -> anyhow::Result<u32> {
    Ok(3)
}

#[step]
async fn deploys_free(_: &Context, #[state] probe: &Probe, seat: u32) -> Done {
    probe.note(format!("freed {seat}"));
    Ok(())
}

#[job(version = 2, aliases = ["deploys_former"])]
async fn deploys_renamed(ctx: &Context) -> anyhow::Result<u32> {
    deploys_reserve(ctx).await?;
    ctx.wait_for::<()>("go", None).await?;
    Ok(ctx.version())
}

#[tokio::test]
async fn a_job_stored_under_a_former_name_and_version_runs_and_knows_its_version() {
    let mut app = App::stopped(&["deploys_renamed"]).await;
    let old = app.submit(deploys_renamed()).await;
    app.site.sql("UPDATE ns_job SET lane = 'deploys_former', options = NULL").await;
    let new = app.submit(deploys_renamed()).await;
    app.start().await;
    for (job, version) in [(old, 1), (new, 2)] {
        job.signal("go", ()).await.unwrap();
        assert_eq!(output(&job).await, version);
    }
}

#[tokio::test]
async fn a_key_taken_under_a_former_name_still_counts() {
    let app = App::stopped(&["deploys_renamed"]).await;
    let old = app.submit(deploys_renamed().key(7)).await;
    app.site.sql("UPDATE ns_job SET lane = 'deploys_former'").await;
    app.site.sql("UPDATE ns_key SET name = 'deploys_former'").await;
    let repeat = app.submit(deploys_renamed().key(7)).await;
    assert_eq!((repeat.id(), repeat.is_duplicate()), (old.id(), true));
}

#[tokio::test]
async fn a_step_recorded_under_a_former_name_is_undone() {
    let app = App::running(&["deploys_renamed"]).await;
    let job = app.submit(deploys_renamed()).await;
    reaches(&job, Status::Waiting).await;
    let rename =
        |column| format!("{column} = REPLACE({column}, 'deploys_reserve', 'deploys_hold')");
    app.site.sql(&format!("UPDATE ns_record SET {}, {}", rename("path"), rename("detail"))).await;
    job.cancel().await.unwrap();
    ends_cancelled(&job).await;
    assert_eq!(app.probe.events(), ["freed 3"]);
    assert_eq!(step_status(&job, "deploys_hold").await, Some(StepStatus::Undone));
}
