//! Handlers cannot starve the heartbeat, and the table of nodes holds nothing of the jobs'.

use relino::{Context, Request, job};

use super::jobs::{Ran, block_until_go, first_attempt_on, nodes_quick, ran, wait_for_go, write};
use super::{beats_on, causes, first_row, output, registered};
use crate::support::process::{Parent, Plan};
use crate::support::setup;

/// Lets `count` jobs hold up a node with one thread for three leases, beside a node that would
/// gladly take them.
async fn keeps_its_jobs(request: fn() -> Request<Ran>, count: usize) {
    let (site, relino, probe) = setup().await;
    let plan = Plan { threads: 1, tx_connections: count, ..Plan::new(&site, &[request().name()]) };
    let jobs = relino.enqueue_many((0..count).map(|_| request())).await.unwrap();
    let mut a = plan.spawn("a", &probe);
    probe.seen_times("start on a", count).await;
    let mut b = plan.spawn("b", &probe);
    b.tell("go").await;

    first_row(
        &site,
        "SELECT id FROM ns_node WHERE name = 'b' AND seen_at > started_at + 3 * lease",
    )
    .await;
    a.tell("go").await;
    for job in &jobs {
        assert_eq!(output(job).await, first_attempt_on("a"));
        assert_eq!(causes(job).await, []);
    }
    assert_eq!(probe.count("start on a"), count);
}

#[job(retries = 0)]
async fn nodes_hog_thread(ctx: &Context, #[state] parent: &Parent) -> anyhow::Result<Ran> {
    block_until_go(ctx, parent)
}

#[tokio::test]
async fn a_handler_that_blocks_the_whole_runtime_keeps_its_job() {
    keeps_its_jobs(nodes_hog_thread, 1).await;
}

#[job(retries = 0)]
async fn nodes_hog_midway(ctx: &Context, #[state] parent: &Parent) -> anyhow::Result<Ran> {
    let write = ctx.relino().enqueue_many((0..2000).map(|n| nodes_quick(n.to_string())));
    // The write goes on in the background.
    let _ = tokio::time::timeout(std::time::Duration::from_millis(5), write).await;
    block_until_go(ctx, parent)
}

#[tokio::test]
async fn a_runtime_that_is_blocked_in_the_middle_of_a_write_still_renews_its_lease() {
    keeps_its_jobs(nodes_hog_midway, 1).await;
}

#[job(retries = 0)]
async fn nodes_hog_connection(ctx: &Context, #[state] parent: &Parent) -> anyhow::Result<Ran> {
    write(ctx, parent, "hog", "SELECT 1", wait_for_go(parent)).await?;
    ran(ctx, parent)
}

#[tokio::test]
#[ignore = "needs a database server"]
async fn handlers_that_hold_every_connection_keep_their_jobs() {
    keeps_its_jobs(nodes_hog_connection, 4).await;
}

#[tokio::test]
async fn history_outlasts_heartbeats_and_the_row_of_its_node() {
    let (site, relino, probe) = setup().await;
    let jobs = relino.enqueue_many((0..100).map(|n| nodes_quick(n.to_string()))).await.unwrap();
    let a = Plan::new(&site, &["nodes_quick"]).spawn("a", &probe);
    for job in &jobs {
        output(job).await;
    }
    beats_on(&site, "a").await;
    site.sql("DELETE FROM ns_node").await;
    registered(&site, "a").await;
    a.terminate().await;

    assert_eq!(site.sql("SELECT count(*) FROM ns_node WHERE lost_at IS NULL").await, [0]);
    for job in &jobs {
        assert_eq!(output(job).await, first_attempt_on("a"));
    }
    assert_eq!(probe.events().len(), 100);
}
