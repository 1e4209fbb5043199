//! What nodes publish, as a process without their code sees it.

use relino::{Route, step};
use serde_json::json;

use super::*;

#[step]
async fn cluster_add_up(_ctx: &Context, amount: u32) -> anyhow::Result<u32> {
    Ok(amount * 2)
}

#[step(name = "cluster_post")]
async fn post_invoice(_ctx: &Context) -> anyhow::Result<()> {
    Ok(())
}

/// Sends one invoice.
#[job(queue = "billing", priority = 3, retries = 2, version = 4, aliases = ["cluster_old_invoice"])]
async fn cluster_invoice(ctx: &Context, customer: String, amount: u32) -> anyhow::Result<String> {
    let total = cluster_add_up(ctx, amount).await?;
    post_invoice(ctx).await?;
    Ok(format!("{customer} owes {total}, by version {}", ctx.version()))
}

#[job(description = "Closes the year.", cron = "0 0 0 1 1 * 2099", shards = 2, route = "hash")]
async fn cluster_year_end(ctx: &Context) -> anyhow::Result<u32> {
    Ok(ctx.shard().index)
}

const INVOICE: &str = "cluster_invoice";
const YEAR_END: &str = "cluster_year_end";

async fn mixed_cluster() -> Cluster {
    let mut cluster = Cluster::without_nodes().await;
    cluster.add("a", &[INVOICE], |worker| worker.version("1.0").queue("billing", 7)).await;
    cluster.add("b", &[INVOICE, YEAR_END], |worker| worker.version("1.1").concurrency(9)).await;
    cluster.add("c", &[ECHO], |worker| worker).await;
    cluster
}

#[tokio::test]
async fn each_node_publishes_itself_until_it_leaves() {
    let mut cluster = mixed_cluster().await;
    let nodes = cluster.admin.nodes().await.unwrap();
    let facts: Vec<_> =
        nodes.iter().map(|n| json!([n.name, n.version, n.queues, n.jobs])).collect();
    let expected = [
        json!(["a", "1.0", {"billing": 7}, [INVOICE]]),
        json!(["b", "1.1", {"billing": 9, "default": 9}, [INVOICE, YEAR_END]]),
        json!(["c", null, {"default": 100}, [ECHO]]),
    ];
    assert_eq!(facts, expected);
    assert!(nodes.iter().all(|node| node.is_live && !node.host.is_empty()), "{nodes:?}");

    cluster.stop_oldest().await;
    cluster.stop_oldest().await;
    assert!(cluster.admin.nodes().await.unwrap().iter().map(|node| &node.name).eq(["c"]));
    assert!(cluster.admin.catalogue().await.unwrap().iter().map(|job| &job.name).eq([ECHO]));
    cluster.stop().await;
}

#[tokio::test]
async fn the_catalogue_describes_each_job_once() {
    let mut cluster = mixed_cluster().await;
    let jobs = cluster.admin.catalogue().await.unwrap();
    let [echo, invoice, year_end] = &jobs[..] else { panic!("{jobs:?}") };
    assert_eq!([&echo.name, &invoice.name, &year_end.name], [ECHO, INVOICE, YEAR_END]);

    assert_eq!(invoice.description, "Sends one invoice.");
    assert_eq!(invoice.params, ["customer", "amount"]);
    assert_eq!(invoice.steps, ["cluster_add_up", "cluster_post"]);
    assert_eq!(invoice.aliases, ["cluster_old_invoice"]);
    assert_eq!((&*invoice.queue, invoice.priority, invoice.retries), ("billing", 3, 2));

    assert_eq!(year_end.description, "Closes the year.");
    assert_eq!(year_end.schedule, Some(Schedule::cron("0 0 0 1 1 * 2099")));
    assert_eq!((year_end.shards, year_end.route), (2, Route::Hash));
    cluster.stop().await;
}

#[tokio::test]
async fn a_job_is_started_by_its_name_alone() {
    let mut cluster = mixed_cluster().await;
    for name in [INVOICE, "cluster_old_invoice"] {
        let request = Request::named(name, r#"{"amount": 21, "customer": "Ada"}"#);
        assert_eq!(cluster.run(request).await, "Ada owes 42, by version 4");
    }
    assert_eq!(output(&cluster.admin.trigger(YEAR_END).await.unwrap()).await, json!([0, 1]));
    assert_refused(cluster.relino.enqueue(Request::named(INVOICE, "[1]")).await, "an object");
    cluster.stop().await;
}

#[tokio::test]
async fn a_job_that_no_node_can_run_is_reported() {
    let mut cluster = mixed_cluster().await;
    cluster.enqueue(Request::named("cluster_unheard_of", "{}")).await;
    cluster.enqueue(echo("later").delay(HOUR)).await;
    let backlogs = cluster.admin.backlogs().await.unwrap();
    let backlogs: Vec<_> = backlogs.iter().map(|b| (b.name.as_str(), b.is_runnable)).collect();
    assert_eq!(backlogs, [(ECHO, true), ("cluster_unheard_of", false)]);
    cluster.stop().await;
}

#[tokio::test]
async fn a_key_is_one_under_every_name_of_a_job() {
    let mut cluster = mixed_cluster().await;
    for [first, second] in [[INVOICE, "cluster_old_invoice"], ["cluster_old_invoice", INVOICE]] {
        let request = |name| Request::named(name, "{}").key(first).delay(HOUR);
        let id = cluster.enqueue(request(first)).await.id();
        assert_eq!(cluster.enqueue(request(second)).await.id(), id);
    }
    cluster.stop().await;
}

#[tokio::test]
async fn a_job_whose_last_node_has_died_waits_for_a_node() {
    let mut cluster = Cluster::without_nodes().await;
    cluster.add("a", &[ECHO], |worker| worker.heartbeat(HOUR).lease(3 * HOUR)).await;
    let job = cluster.enqueue(echo("later").delay(HOUR)).await;
    cluster.site.sql("UPDATE ns_node SET seen_at = 1").await;
    cluster.admin.nodes().await.unwrap();
    let waits_for = cluster.admin.job(job.id()).await.unwrap().waits_for;
    assert!(waits_for.contains(&relino::admin::WaitsFor::Node), "{waits_for:?}");
    cluster.stop().await;
}

#[tokio::test]
async fn a_key_under_a_former_name_follows_a_restart() {
    let mut cluster = mixed_cluster().await;
    let request = |name| Request::named(name, "{}").key("k").delay(HOUR);
    let old = cluster.enqueue(request("cluster_old_invoice")).await;
    assert_eq!(cluster.enqueue(request(INVOICE)).await.id(), old.id());
    old.cancel().await.unwrap();
    let new = cluster.admin.change_job(relino::admin::Action::Restart, old.id()).await.unwrap();
    assert_eq!(cluster.enqueue(request(INVOICE)).await.id(), new);
    assert_eq!(cluster.rows("key WHERE job_key = 'k'").await, 1);
    cluster.stop().await;
}
