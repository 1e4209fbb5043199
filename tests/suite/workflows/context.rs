//! Inline steps, attributes, `last_error` and progress.

use anyhow::{bail, ensure};
use relino::{Context, Error, Progress, Status, job};

use super::{App, Done, held, noted, output};
use crate::support::{Probe, eventually, reaches};

#[job(backoff = "0s")]
async fn context_inline(ctx: &Context, #[state] probe: &Probe) -> anyhow::Result<usize> {
    let outer = ctx.step("outer", async {
        noted(ctx, probe, "inner").await?;
        ctx.wait_for::<()>("go", None).await?;
        anyhow::Ok(probe.note("outer"))
    });
    let runs = outer.await?;
    ensure!(ctx.attempt() > 1, "replay it");
    Ok(runs)
}

#[tokio::test]
async fn inline_steps_nest_can_wait_and_are_replayed() {
    let app = App::running(&["context_inline"]).await;
    let job = app.submit(context_inline()).await;
    reaches(&job, Status::Waiting).await;
    job.signal("go", ()).await.unwrap();
    assert_eq!(output(&job).await, 1);
    assert_eq!(app.probe.events(), ["inner", "outer"]);
    let steps = job.steps().await.unwrap();
    let names: Vec<_> = steps.iter().map(|step| step.name()).collect();
    assert_eq!(names, ["outer/inner", "outer/go", "outer"]);
}

/// Each attempt adds what it knows of the last failure to an attribute.
#[job(backoff = "0s")]
async fn context_memory(ctx: &Context) -> anyhow::Result<Vec<String>> {
    let mut seen: Vec<String> = ctx.get("seen")?.unwrap_or_default();
    if seen.len() < ctx.attempt() as usize {
        let last = ctx.last_error();
        seen.push(last.map_or("nothing".to_owned(), |last| {
            format!("{} {:?} {:?}", last.attempt(), last.cause(), last.step())
        }));
        ctx.set("seen", &seen)?;
    }
    match ctx.attempt() {
        1 => bail!("an error"),
        2 => panic!("a panic"),
        3 => ctx.step("call", async { "x".parse::<u8>().map(drop) }).await?,
        _ => ctx.wait_for("go", None).await?.unwrap_or(()),
    }
    Ok(seen)
}

#[tokio::test]
async fn attributes_and_the_last_error_are_carried_over_failures_waits_and_restarts() {
    let mut app = App::running(&["context_memory"]).await;
    let job = app.submit(context_memory()).await;
    reaches(&job, Status::Waiting).await;
    app.start().await;
    job.signal("go", ()).await.unwrap();
    let expected = ["nothing", "1 Error None", "2 Panic None", r#"3 Error Some("call")"#];
    assert_eq!(output(&job).await, expected);
}

#[job(retries = 0)]
async fn context_refusals(ctx: &Context) -> anyhow::Result<Option<u32>> {
    ctx.set("cursor", 7)?;
    for refused in [
        ctx.set("", 1),
        ctx.set("cursor", f32::NAN),
        ctx.set("cursor", "x".repeat(2 << 20)),
        ctx.get::<String>("cursor").map(drop),
    ] {
        ensure!(matches!(refused, Err(Error::Invalid(_))), "{refused:?}");
    }
    Ok(ctx.get("cursor")?)
}

#[tokio::test]
async fn a_refused_attribute_leaves_the_old_value() {
    let app = App::running(&["context_refusals"]).await;
    assert_eq!(app.run(context_refusals()).await, Some(7));
}

#[job]
async fn context_progress(ctx: &Context, #[state] probe: &Probe) -> Done {
    (0..=400).for_each(|done| ctx.progress(done, 1000));
    held(probe, "part way").await?;
    ctx.progress(1000, 1000);
    Ok(())
}

#[tokio::test]
async fn progress_shows_while_the_job_runs_and_after_its_end() {
    let mut app = App::stopped(&["context_progress"]).await;
    let job = app.submit(context_progress()).await;
    assert_eq!(job.progress().await.unwrap(), None);
    app.start().await;
    let of_1000 = |done| Some(Progress { done, total: 1000 });
    eventually(async || job.progress().await.unwrap() == of_1000(400)).await;
    app.probe.note("release");
    output(&job).await;
    assert_eq!(job.progress().await.unwrap(), of_1000(1000));
}
