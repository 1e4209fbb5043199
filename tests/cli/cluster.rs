//! Nodes, pauses, schedules, sequences, `stats` and `doctor`.

use relino::{Schedule, Status, job};
use serde_json::json;

use crate::app::{App, broken, echo};
use crate::support::{eventually, reaches, soon, worker};

#[tokio::test]
async fn nodes_and_their_jobs_are_listed() {
    let app = App::new().await;
    app.run("nodes").await.exits(0).says("No node is running");
    assert_eq!(app.json("nodes").await, json!([]));
    let worker = worker(&app.relino, &app.probe, &["echo"]).name("web-1").version("v7");
    let worker = worker.concurrency(12).start().await.unwrap();
    app.run("nodes").await.exits(0).shows(&["web-1", "live", "v7", "default=12"]);
    assert_eq!(app.json("nodes").await[0]["jobs"], json!(["echo"]));
    app.run("catalogue").await.exits(0).shows(&["echo", "value", "Gives its argument back."]);
    assert_eq!(app.json("catalogue").await[0]["params"], json!(["value"]));
    assert_eq!(app.json("catalogue").await[0]["keep"], 7.0 * 24.0 * 3600.0);
    worker.shutdown().await;
}

#[tokio::test]
async fn nodes_that_are_silent_or_lost_are_shown_as_such() {
    let app = App::new().await;
    app.site
        .sql(
            "INSERT INTO ns_node (id, started_at, seen_at, lease, lost_at, name, catalogue)
             VALUES (1, 1, 1, 1, NULL, 'web-1', '{}'), (2, 1, 1, 1, 2, 'web-2', '{}')",
        )
        .await;
    app.run("nodes").await.exits(0).shows(&["web-1", "silent"]).shows(&["web-2", "lost"]);
    app.run("doctor").await.exits(5).shows(&["lost without a shutdown", "web-1", "web-2"]);
}

#[tokio::test]
async fn a_pause_holds_jobs_until_it_is_ended() {
    let app = App::new().await;
    for (what, list) in [("job echo", "jobs"), ("queue default", "queues")] {
        app.run(&format!("pause {what}")).await.exits(0).shows(&["is paused"]);
        let worker = app.worker(&["echo"]).await;
        let job = app.job(echo(json!(1)), Status::Queued).await;
        app.run(&format!("jobs show {}", job.id())).await.shows(&["waits for", "to be resumed"]);
        app.run("stats").await.exits(0).shows(&["echo", "default", "paused"]);
        app.run("doctor").await.exits(0).shows(&["warning", what]);
        assert_eq!(app.json("stats").await["pauses"][list].as_array().unwrap().len(), 1);

        assert_eq!(app.json(&format!("resume {what}")).await["is_paused"], false);
        reaches(&job, Status::Succeeded).await;
        app.run(&format!("resume {what}")).await.exits(0).shows(&["was not paused"]);
        worker.shutdown().await;
    }
    let worker = app.worker(&["echo"]).await;
    app.run("pause job Echo").await.exits(0).says(r#"did you mean "echo"?"#);
    worker.shutdown().await;
}

#[tokio::test]
async fn stats_add_up_what_the_nodes_did() {
    let app = App::new().await;
    let worker = worker(&app.relino, &app.probe, &["echo", "broken"]);
    let worker = worker.heartbeat(std::time::Duration::from_millis(100)).start().await.unwrap();
    app.job(echo(json!(1)), Status::Succeeded).await;
    app.job(broken("down".to_owned()), Status::Failed).await;
    let sums = json!({ "seconds": 600.0, "succeeded": 1, "failed": 1, "retried": 0 });
    eventually(async || app.json("stats --last 10m").await["throughput"] == sums).await;
    assert_eq!(app.json("stats").await["counts"]["succeeded"]["jobs"], 1);
    worker.shutdown().await;
}

#[tokio::test]
async fn doctor_exits_with_5_until_a_node_can_run_the_jobs() {
    let app = App::new().await;
    let job = app.job(echo(json!(1)), Status::Queued).await;
    let report = app.run("doctor").await.exits(5).shows(&["problem", "no node is live"]);
    report.shows(&["problem", "no live node can run echo"]);
    assert_eq!(app.run("doctor --json").await.exits(5).json()["is_healthy"], false);
    let worker = app.worker(&["echo"]).await;
    reaches(&job, Status::Succeeded).await;
    assert_eq!(app.json("doctor").await["is_healthy"], true);
    worker.shutdown().await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn doctor_tells_of_a_wrong_clock_or_a_late_schedule() {
    use crate::app::{BINARY, output};
    use crate::support::{HOUR, Kind};

    let app = App::new().await;
    app.relino.schedule("hourly", Schedule::every(HOUR), echo(json!(1))).await.unwrap();
    let worker = app.worker(&["echo"]).await;
    eventually(async || {
        app.site.sql("SELECT count(*) FROM ns_job WHERE state IS NOT NULL").await == [1]
    })
    .await;
    worker.shutdown().await;
    let mut command = app.command("faketime");
    let report = output(command.args(["-f", "+3h", BINARY, "doctor"]), b"").await.exits(5);
    // SQLite has no clock but that of the process.
    report.shows(match app.site.kind() {
        Kind::Sqlite => &["problem", "late: hourly by"],
        _ => &["warning", "behind this machine's"],
    });
}

#[job(cron = "0 3 1 1 *", timezone = "Asia/Shanghai")]
async fn yearly() -> anyhow::Result<()> {
    Ok(())
}

#[tokio::test]
async fn schedules_are_listed_paused_triggered_and_deleted() {
    let app = App::new().await;
    app.run("schedules").await.exits(0).says("There are no schedules");
    let worker = app.worker(&["echo", "yearly"]).await;
    app.relino.schedule("leap", Schedule::cron("0 0 29 2 *"), echo(json!(29))).await.unwrap();
    eventually(async || app.relino.admin().schedule("yearly").await.is_ok()).await;
    let list = app.run("schedules").await.exits(0).shows(&["yearly", "Shanghai", "-12-31 19:00"]);
    list.shows(&["leap", "echo", "active", "-02-29 00:00"]);
    app.run("schedules show leap").await.exits(0).shows(&["arguments", r#"{"value":29}"#]);

    app.run("schedules pause leap").await.exits(0);
    assert_eq!(app.json("schedules list").await["items"][0]["is_paused"], true);
    let run = app.run("schedules trigger leap").await.exits(0).stdout.trim().parse().unwrap();
    assert_eq!(soon(app.relino.handle::<u32>(run).result()).await.unwrap(), 29);
    app.run("schedules resume leap").await.exits(0);
    assert_eq!(app.json("schedules show leap").await["is_paused"], false);

    app.run("schedules delete yearly").await.exits(4).says("code declares");
    app.run("schedules delete leap").await.exits(0);
    for command in ["show", "pause", "resume", "trigger", "delete"] {
        app.run(&format!("schedules {command} leap")).await.exits(3).says("no schedule");
    }
    worker.shutdown().await;
}

#[tokio::test]
async fn a_blocked_sequence_goes_on_after_a_skip() {
    let app = App::new().await;
    let worker = app.worker(&["echo", "broken"]).await;
    let first = app.job(broken("down".to_owned()).sequence("ledger"), Status::Failed).await;
    let second = app.job(echo(json!(2)).sequence("ledger"), Status::Blocked).await;
    app.run("sequences").await.exits(0).shows(&["ledger", "failed", &first.id().to_string()]);
    app.run("doctor").await.exits(5).shows(&["problem", "ledger"]);
    app.run("sequences skip ledger 2").await.exits(4).says("its next position is 1");
    app.run("sequences skip ledger 1").await.exits(0);
    reaches(&second, Status::Succeeded).await;
    assert_eq!(app.json("sequences").await["items"], json!([]));
    worker.shutdown().await;
}
