//! Leaving in good order.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use relino::{Context, Status, job};

use super::jobs::{first_attempt_on, nodes_held, nodes_quick};
use super::{causes, output, run};
use crate::support::process::Plan;
use crate::support::{LEASE, Probe, reaches, setup, soon, worker};

#[job(retries = 0)]
async fn nodes_until(ctx: &Context, #[state] probe: &Probe, event: String) -> anyhow::Result<u32> {
    ctx.step("first", async { anyhow::Ok(probe.note(format!("step of {event}"))) }).await?;
    probe.note(format!("waits for {event}"));
    probe.seen(&event).await;
    Ok(ctx.attempt())
}

#[tokio::test]
async fn shutdown_stores_what_finishes_gives_back_the_rest_and_claims_nothing() {
    let (_site, relino, probe) = setup().await;
    let start = || worker(&relino, &probe, &["nodes_until"]).shutdown_grace(LEASE).start();
    let short = relino.enqueue(nodes_until("short".into())).await.unwrap();
    let long = relino.enqueue(nodes_until("long".into())).await.unwrap();
    let first = start().await.unwrap();
    probe.seen("waits for short").await;
    probe.seen("waits for long").await;

    let (began, mut shutdown) = (Instant::now(), pin!(first.shutdown()));
    assert!(shutdown.as_mut().now_or_never().is_none());
    probe.note("short");
    let new = relino.enqueue(nodes_until("new".into())).await.unwrap();
    soon(shutdown).await;
    assert!(began.elapsed() >= LEASE, "the long job had its grace");
    assert_eq!(short.status().await.unwrap(), Status::Succeeded);
    assert_eq!((new.status().await.unwrap(), probe.count("step of new")), (Status::Queued, 0));
    reaches(&long, Status::Queued).await;

    probe.note("long");
    let _second = start().await.unwrap();
    assert_eq!((output(&long).await, causes(&long).await), (1, vec![]));
    assert_eq!(probe.count("step of long"), 1);
}

#[tokio::test]
async fn run_finishes_its_jobs_and_returns_on_either_signal() {
    let (site, relino, probe) = setup().await;
    for signal in ["TERM", "INT"] {
        let job = relino.enqueue(nodes_held()).await.unwrap();
        let mut node = Plan::new(&site, &["nodes_held"]).spawn(signal, &probe);
        probe.seen(&format!("start on {signal}")).await;
        node.signal(signal).await;
        node.tell("go").await;

        assert!(node.exit().await.success());
        assert_eq!(job.status().await.unwrap(), Status::Succeeded);
        assert_eq!(site.sql("SELECT count(*) FROM ns_node").await, [0]);
    }
}

#[tokio::test]
async fn a_second_signal_ends_the_grace_and_uses_no_retry() {
    let (site, relino, probe) = setup().await;
    let plan = Plan::new(&site, &["nodes_held"]);
    let job = relino.enqueue(nodes_held()).await.unwrap();
    let mut a = plan.spawn("a", &probe);
    probe.seen("start on a").await;
    // Two of one kind might be delivered as one.
    a.signal("TERM").await;
    a.signal("INT").await;
    assert!(a.exit().await.success());

    let mut b = plan.spawn("b", &probe);
    b.tell("go").await;
    assert_eq!(output(&job).await, first_attempt_on("b"));
}

#[tokio::test]
#[ignore = "needs a database server"]
async fn run_returns_while_the_database_is_away() {
    let (site, relino, probe) = setup().await;
    let proxy = crate::support::proxy::Proxy::start(&site).await;
    let plan = Plan::new(&proxy.site, &["nodes_held", "nodes_quick"]);
    let a = Plan { shutdown_grace: Duration::from_millis(500), ..plan }.spawn("a", &probe);
    run(&relino, nodes_quick("first".into())).await;
    let job = relino.enqueue(nodes_held()).await.unwrap();
    probe.seen("start on a").await;
    proxy.refuse();
    a.terminate().await;

    let mut b = Plan::new(&site, &["nodes_held"]).spawn("b", &probe);
    b.tell("go").await;
    assert_eq!(output(&job).await, first_attempt_on("b"));
}
