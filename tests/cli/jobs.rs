//! `jobs`.

use std::collections::BTreeSet;
use std::time::Duration;

use relino::{Context, JobId, Status, job, step};
use serde_json::json;

use crate::app::{App, broken, echo};
use crate::support::{Probe, reaches, soon};

#[tokio::test]
async fn filters_choose_jobs() {
    let app = App::new().await;
    let worker = app.worker(&["broken"]).await;
    let failed = app.job(broken("Disk full".to_owned()), Status::Failed).await.id();
    let queued = echo(json!(1)).key("k-1").tag("eu").queue("mail");
    let queued = app.job(queued, Status::Queued).await.id();
    for (filters, ids) in [
        ("", vec![queued, failed]),
        ("--status failed", vec![failed]),
        ("--status FAILED", vec![failed]),
        ("--name echo", vec![queued]),
        ("--queue mail", vec![queued]),
        ("--key k-1", vec![queued]),
        ("--tag eu", vec![queued]),
        ("--error disk", vec![failed]),
        ("--since 1h", vec![queued, failed]),
        ("--since 2020-01-31 --status failed", vec![failed]),
        ("--until 2020-01-31T14:30:00Z", vec![]),
        ("--name Echo", vec![]),
    ] {
        let listed = app.run(&format!("jobs list --ids {filters}")).await.exits(0).stdout;
        assert_eq!(listed, ids.iter().map(|id| format!("{id}\n")).collect::<String>(), "{filters}");
    }
    let table = app.run("jobs list").await.exits(0);
    table.shows(&[&failed.to_string(), "failed", "Disk full"]).shows(&["echo", r#"{"value":1}"#]);
    app.run("jobs count").await.exits(0).shows(&["queued", "1"]).shows(&["succeeded", "0"]);
    assert_eq!(app.json("jobs count").await["failed"], json!({ "jobs": 1, "is_exact": true }));
    let groups = app.json("failures").await["groups"].take();
    assert_eq!((&groups[0]["pattern"], &groups[0]["jobs"]), (&json!("Disk full"), &json!(1)));
    worker.shutdown().await;
}

#[tokio::test]
async fn a_wrong_command_says_why_and_exits_with_2() {
    let app = App::new().await;
    for (line, reason) in [
        ("jobs list --status dead", "failed"),
        ("jobs list --since 01/02/2027", "the year first"),
        ("jobs list --since 1h --until 2h", "swap them"),
        ("jobs list --limit 0", "from 1"),
        ("jobs list --name=", "it is empty"),
        ("jobs show 42", "--key"),
        ("jobs delete --yes", "--all"),
        ("jobs retry --all --spread 5", "not a duration"),
        ("jobs retyr", "retry"),
    ] {
        assert_eq!(app.run(line).await.exits(2).says(reason).stdout, "");
    }
}

#[tokio::test]
async fn pages_cover_every_job_once() {
    let app = App::new().await;
    app.relino.enqueue_many((0..1005).map(|n| echo(json!(n)))).await.unwrap();
    let first = app.json("jobs list --limit 1002").await;
    let rest = app.json(&format!("jobs list --after {}", first["next"].as_str().unwrap())).await;
    let pages = [&first, &rest].map(|page| page["items"].as_array().unwrap());
    let ids: BTreeSet<_> = pages.into_iter().flatten().map(|job| job["id"].to_string()).collect();
    assert_eq!((pages.map(Vec::len), ids.len(), &rest["next"]), ([1002, 3], 1005, &json!(null)));
    assert_eq!(app.run("jobs list -q").await.says("--limit all").stdout.lines().count(), 50);
    assert_eq!(app.json("jobs count --total").await, json!({ "jobs": 1005 }));
}

#[tokio::test]
async fn an_unknown_job_exits_with_3() {
    let (app, id) = (App::new().await, JobId::generate());
    for command in ["show", "retry", "restart", "cancel", "delete", "settle --done"] {
        app.run(&format!("jobs {command} {id}")).await.exits(3).says("there is no job");
    }
    app.run(&format!("jobs signal {id} go")).await.exits(3).says("there is no job");
}

#[tokio::test]
async fn one_job_is_retried_or_restarted_by_its_id() {
    let app = App::new().await;
    let worker = app.worker(&["broken"]).await;
    let first = app.job(broken("down".to_owned()), Status::Failed).await;
    let second = app.job(broken("down".to_owned()), Status::Failed).await.id();
    app.probe.note("mended");

    let retry = format!("jobs retry {}", first.id());
    let report = json!({ "action": "retry", "is_dry_run": false, "changed": 1, "skipped": {} });
    assert_eq!(app.json(&retry).await, report);
    reaches(&first, Status::Succeeded).await;
    app.run(&retry).await.exits(4).shows(&["Skipped 1 job"]);

    let restart = app.json(&format!("jobs restart {second}")).await;
    let new_id = restart["new_id"].as_str().unwrap();
    reaches(&app.relino.handle::<()>(new_id.parse().unwrap()), Status::Succeeded).await;
    app.run(&format!("jobs show {second}")).await.exits(0).shows(&["restarted as", new_id]);
    // With no status, a filter never runs again what has succeeded.
    app.run("jobs restart --name broken --yes").await.exits(0).shows(&["Restarted 0 jobs"]);
    worker.shutdown().await;
}

#[tokio::test]
async fn cancel_and_delete_change_only_what_is_chosen() {
    let app = App::new().await;
    let tagged = (0..3).map(|n| echo(json!(n)).tag("old"));
    let tagged = app.relino.enqueue_many(tagged).await.unwrap();
    let kept = app.job(echo(json!("kept")), Status::Queued).await;

    app.run("jobs cancel --tag old").await.exits(4).says("cancel 3 live jobs");
    app.run("jobs cancel --tag old --dry-run").await.exits(0).shows(&["Would cancel 3 jobs"]);
    assert_eq!(app.count("--status queued").await, 4);
    app.run("jobs cancel --tag old --yes").await.exits(0).shows(&["Cancelled 3 jobs"]);
    assert_eq!(app.count("--status cancelled").await, 3);

    let partly = app.run(&format!("jobs delete {} {}", tagged[0].id(), JobId::generate())).await;
    partly.exits(4).shows(&["Deleted 1 job"]).shows(&["Skipped 1 job", "does not exist"]);
    app.run("jobs delete --status cancelled -y").await.exits(0).shows(&["Deleted 2 jobs"]);
    assert_eq!((app.count("").await, kept.status().await.unwrap()), (1, Status::Queued));
    app.run("jobs delete --all -y").await.exits(0).shows(&["Deleted 1 job"]);
    app.run("jobs list").await.exits(0).says("There are no jobs");
}

#[job]
pub async fn approval(ctx: &Context) -> anyhow::Result<Option<u64>> {
    ctx.set("reviewer", "ada")?;
    ctx.progress(1, 2);
    Ok(ctx.wait_for("budget", Duration::from_secs(3600)).await?)
}

#[tokio::test]
async fn a_signal_reaches_the_job_that_waits_for_it() {
    let app = App::new().await;
    let worker = app.worker(&["approval"]).await;
    let job = app.job(approval(), Status::Waiting).await;
    let (show, signal) = (format!("jobs show {}", job.id()), format!("jobs signal {}", job.id()));
    let shown = app.run(&show).await.exits(0).shows(&["waits for", "the signal `budget`"]);
    shown.shows(&["progress", "1 of 2"]).shows(&["reviewer", "ada"]);

    app.run(&format!("{signal} budget yes")).await.exits(2).says("a string needs quotes");
    app.run(&format!("{signal} budget {}", u64::MAX)).await.exits(0);
    assert_eq!(soon(job.result()).await.unwrap(), Some(u64::MAX));
    assert_eq!(app.json(&show).await["output"], json!(u64::MAX));
    app.run(&format!("{signal} budget 1")).await.exits(4).says("has already ended");
    worker.shutdown().await;
}

/// Its first try for each account has an unknown end.
#[step(at_most_once)]
async fn wire(_: &Context, #[state] probe: &Probe, account: u32) -> anyhow::Result<String> {
    assert!(probe.note(account) > 1, "the line went dead");
    Ok("wired again".to_owned())
}

#[job]
pub async fn payout(ctx: &Context, account: u32) -> anyhow::Result<String> {
    Ok(wire(ctx, account).await?)
}

#[tokio::test]
async fn a_step_in_doubt_is_settled_either_way() {
    let app = App::new().await;
    let worker = app.worker(&["payout"]).await;
    for (account, verdict, output) in
        [(1, r#"--done --output "receipt""#, "receipt"), (2, "wire --not-done", "wired again")]
    {
        let job = app.job(payout(account), Status::Failed).await;
        let settle = format!("jobs settle {}", job.id());
        app.run(&format!("jobs show {}", job.id()))
            .await
            .shows(&["in doubt", "wire"])
            .says(&settle);
        app.run(&format!("{settle} other --done")).await.exits(2).says("in doubt: wire");
        app.run(&format!("{settle} {verdict}")).await.exits(0);
        assert_eq!(soon(job.result()).await.unwrap(), output);
        app.run(&format!("{settle} --done")).await.exits(4).says("no step in doubt");
    }
    worker.shutdown().await;
}
