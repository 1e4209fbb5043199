//! Which job gets a slot: priorities, queues and the code that a node has.

use relino::{Context, Status, job};
use sqlx::Executor;

use super::*;
use crate::support::{Kind, with_connection};

#[job(priority = 5)]
async fn engine_urgent(#[state] probe: &Probe) -> anyhow::Result<String> {
    probe.note("urgent");
    Ok(String::new())
}

#[job(queue = "mail")]
async fn engine_mail(#[state] probe: &Probe) -> anyhow::Result<()> {
    probe.note("mail");
    probe.seen("release").await;
    Ok(())
}

#[job(aliases = ["engine_former_name"])]
async fn engine_attempt(ctx: &Context) -> anyhow::Result<u32> {
    Ok(ctx.attempt())
}

async fn claimed(site: &Site) -> i64 {
    let sql = "SELECT count(*) FROM ns_job WHERE owner IS NOT NULL AND lane LIKE 'engine%'";
    site.sql(sql).await[0]
}

#[tokio::test]
async fn a_higher_priority_runs_first_and_equals_run_in_order() {
    let (_site, relino, probe) = setup().await;
    let requests = [
        echo("lowest").priority(i16::MIN),
        echo("plain 1"),
        engine_urgent(),
        echo("low").priority(-1),
        echo("plain 2"),
        echo("highest").priority(i16::MAX),
        echo("plain 3"),
    ];
    let jobs = relino.enqueue_many(requests).await.unwrap();
    let worker = worker(&relino, &probe, &[ECHO, "engine_urgent"]).concurrency(1);
    let worker = worker.start().await.unwrap();
    output(&jobs[0]).await;
    worker.shutdown().await;
    let order = ["highest", "urgent", "plain 1", "plain 2", "plain 3", "low", "lowest"];
    assert_eq!(probe.events(), order);
}

#[tokio::test]
async fn each_queue_has_its_own_slots() {
    let (_site, relino, probe) = setup().await;
    let requests = (0..5).flat_map(|_| [engine_mail(), hold("default")]);
    let jobs = relino.enqueue_many(requests).await.unwrap();
    let worker = worker(&relino, &probe, &[ECHO, HOLD, "engine_mail"]);
    let worker = worker.concurrency(3).queue("mail", 2).start().await.unwrap();
    probe.seen_times("mail", 2).await;
    probe.seen_times("default", 3).await;

    output(&relino.enqueue(echo("free").queue("another")).await.unwrap()).await;
    assert_eq!((probe.count("mail"), probe.count("default")), (2, 3));
    probe.note("release");
    for job in &jobs {
        output(job).await;
    }
    worker.shutdown().await;
}

#[tokio::test]
async fn a_node_leaves_alone_the_queues_that_it_does_not_run() {
    let (_site, relino, probe) = setup().await;
    let left = relino.enqueue(echo("left").queue("Mail").priority(9)).await.unwrap();
    let node = || worker(&relino, &probe, &[ECHO]);
    for node in [node().queue("Mail", 0), node().only_queues(["mail"])] {
        let node = node.start().await.unwrap();
        output(&relino.enqueue(echo("run").queue("mail")).await.unwrap()).await;
        node.shutdown().await;
    }
    assert_eq!(left.status().await.unwrap(), Status::Queued);
    assert_eq!(probe.events(), ["run", "run"]);
}

#[tokio::test]
async fn a_job_waits_for_a_node_that_has_its_code() {
    let (site, relino, probe) = setup().await;
    let job = relino.enqueue(engine_attempt()).await.unwrap();
    site.sql("UPDATE ns_job SET lane = 'engine_former_name'").await;
    output(&finish(&relino, &probe, echo("known")).await).await;
    assert_eq!(job.status().await.unwrap(), Status::Queued);
    assert_eq!(site.sql("SELECT pass FROM ns_job WHERE lane = 'engine_former_name'").await, [0]);

    let worker = start(&relino, &probe, &["engine_attempt"]).await;
    assert_eq!(output(&job).await, 1);
    worker.shutdown().await;
}

#[tokio::test]
async fn stale_statistics_do_not_make_a_claim_exceed_its_limit() {
    let (site, probe) = (Site::new(), Probe::default());
    let (url, analyze) = match site.kind() {
        Kind::Sqlite => (site.url.clone(), "ANALYZE"),
        Kind::MySql => (site.url.clone(), "ANALYZE TABLE ns_job"),
        Kind::Postgres => {
            let plans = ["hashjoin", "mergejoin", "hashagg", "material", "sort"];
            let off = plans.map(|plan| format!("options[enable_{plan}]=off")).join("&");
            (url_with(&site, &off), "ANALYZE ns_job")
        }
    };
    let relino = site.builder().connect(url).await.unwrap();
    relino.enqueue(hold("started")).await.unwrap();
    with_connection!(site, |connection| {
        connection.execute(site.prefixed(analyze)).await.unwrap();
    });
    relino.enqueue_many((0..1000).map(|_| hold("started"))).await.unwrap();

    let worker = worker(&relino, &probe, &[HOLD]).concurrency(1).shutdown_grace(Duration::ZERO);
    let worker = worker.start().await.unwrap();
    probe.seen("started").await;
    assert_eq!(claimed(&site).await, 1);
    worker.shutdown().await;
}
