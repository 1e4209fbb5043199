//! Three worker processes, of which one is killed midway.

#![cfg(unix)]

use std::collections::BTreeMap;

use relino::Cause;

use super::*;
use crate::support::process::{Parent, Plan, Process};

/// Declares jobs that wait for the word `go`, and give their node and their part.
macro_rules! held {
    ($($name:ident($($option:tt)*);)*) => {$(
        #[job(retries = 0, $($option)*)]
        async fn $name(ctx: &Context, #[state] parent: &Parent) -> anyhow::Result<(String, u32)> {
            parent.note(&parent.node);
            parent.says("go").await;
            Ok((parent.node.clone(), ctx.shard().index))
        }
    )*};
}

held! {
    cluster_held_parts(shards = 6, route = "round_robin");
    cluster_held_first(route = "first");
    cluster_held_by_all(route = "broadcast");
}

#[job(retries = 0)]
async fn cluster_held_tick(
    ctx: &Context,
    #[state] parent: &Parent,
    tenant: u32,
) -> anyhow::Result<()> {
    parent.note(format_args!("{tenant} {} {}", stamp(ctx.scheduled_at()), ctx.job_id()));
    if tenant == 0 {
        parent.note(&parent.node);
        parent.says("go").await;
    }
    Ok(())
}

#[job]
async fn cluster_letter(#[state] parent: &Parent, number: u32) -> anyhow::Result<()> {
    if number == 0 {
        parent.note("first");
    }
    Ok(())
}

#[job(keep = "1ms")]
async fn cluster_fleeting() -> anyhow::Result<()> {
    Ok(())
}

type Processes = BTreeMap<&'static str, Process>;

/// Starts `a`, `b` and `c` in that order, and returns once each knows the others.
async fn three_processes(jobs: &[&str]) -> (Cluster, Processes) {
    let (cluster, mut processes) = (Cluster::without_nodes().await, Processes::new());
    for name in NAMES {
        processes.insert(name, Plan::new(&cluster.site, jobs).spawn(name, &cluster.probe));
        eventually(async || cluster.admin.nodes().await.unwrap().len() == processes.len()).await;
    }
    // A node routes by a view that is up to half a second old.
    tokio::time::sleep(millis(500)).await;
    (cluster, processes)
}

/// Kills `victim`, and lets the jobs on the others go.
async fn kill(processes: &mut Processes, victim: &str) {
    processes.remove(victim).unwrap().kill().await;
    for process in processes.values_mut() {
        process.tell("go").await;
    }
}

#[tokio::test]
async fn schedules_lose_and_double_no_tick() {
    let (cluster, mut processes) = three_processes(&["cluster_held_tick"]).await;
    for tenant in 0..5 {
        let name = tenant.to_string();
        cluster.relino.schedule(&name, each(500), cluster_held_tick(tenant)).await.unwrap();
    }
    let holder = || NAMES.into_iter().find(|name| cluster.probe.count(name) > 0);
    eventually(async || holder().is_some()).await;
    kill(&mut processes, holder().unwrap()).await;

    // The run that was killed starts again, as the same job.
    let ticks = |tenant: u32| {
        let mut runs = cluster.probe.events();
        runs.retain(|run| run.starts_with(&format!("{tenant} ")));
        runs.dedup();
        Vec::from_iter(
            runs.iter().map(|run| run.split(' ').nth(1).unwrap().parse::<u64>().unwrap()),
        )
    };
    let until = cluster.now().await + 1000;
    eventually(async || (0..5).all(|tenant| ticks(tenant).last() > Some(&until))).await;
    (0..5).for_each(|tenant| assert_unbroken(&ticks(tenant), 500));
    assert_eq!(cluster.count(Status::Failed).await, 0);
}

#[tokio::test]
async fn only_the_parts_of_the_dead_node_run_again() {
    let (cluster, mut processes) = three_processes(&["cluster_held_parts"]).await;
    let job = cluster.enqueue(cluster_held_parts()).await;
    join_all(NAMES.map(|name| cluster.probe.seen_times(name, 2))).await;
    kill(&mut processes, "b").await;

    let parts = output(&job).await;
    assert!(parts.iter().map(|(_, index)| *index).eq(0..6), "{parts:?}");
    assert!(parts.iter().all(|(node, _)| node != "b"), "{parts:?}");
    join_all(processes.into_values().map(Process::terminate)).await;
    assert_eq!(cluster.probe.events().len(), 8);
}

#[tokio::test]
async fn routed_jobs_move_on_whether_they_had_started_or_not() {
    let (cluster, mut processes) =
        three_processes(&["cluster_held_first", "cluster_held_by_all"]).await;
    let started = cluster.enqueue(cluster_held_first()).await;
    let broadcast = cluster.enqueue(cluster_held_by_all()).await;
    cluster.probe.seen_times("a", 2).await;
    kill(&mut processes, "a").await;
    let unstarted = cluster.enqueue(cluster_held_first()).await;

    assert_eq!(output(&started).await.0, "b");
    assert_eq!(output(&unstarted).await.0, "b");
    let failures = started.failures().await.unwrap();
    assert!(failures.iter().map(|failure| failure.cause()).eq([Cause::LostNode]), "{failures:?}");
    assert!(unstarted.failures().await.unwrap().is_empty());

    let parts = output(&broadcast).await;
    assert_ne!(parts[0].0, "a");
    assert_eq!(parts[1..], [("b".to_owned(), 1), ("c".to_owned(), 2)]);
    assert_eq!(cluster.run(cluster_held_by_all()).await.len(), 2);
}

#[tokio::test]
async fn each_row_of_the_inbox_still_becomes_one_job() {
    let (cluster, mut processes) = three_processes(&["cluster_letter"]).await;
    let write = async {
        for first in (0..3000).step_by(250) {
            let row = |number| format!(r#"('cluster_letter', '{{"number": {number}}}')"#);
            let rows = Vec::from_iter((first..first + 250).map(row)).join(", ");
            cluster.site.sql(&format!("INSERT INTO ns_inbox (name, args) VALUES {rows}")).await;
            tokio::time::sleep(millis(30)).await;
        }
    };
    let strike = async {
        cluster.probe.seen("first").await;
        kill(&mut processes, "a").await;
    };
    tokio::join!(write, strike);

    eventually(async || {
        tokio::time::sleep(millis(100)).await;
        cluster.count(Status::Succeeded).await >= 3000
    })
    .await;
    assert_eq!([cluster.rows("inbox").await, cluster.rows("job").await], [0, 0]);
    assert_eq!(cluster.rows("history").await, 3000);
    assert_eq!(cluster.site.sql("SELECT count(DISTINCT args) FROM ns_history").await, [3000]);
}

#[tokio::test]
async fn another_node_takes_over_the_pruning_and_a_pause_stays() {
    let (cluster, mut processes) = three_processes(&["cluster_fleeting"]).await;
    cluster.admin.pause_queue("paused").await.unwrap();
    // The node with the lowest id prunes.
    let ids = cluster.site.sql("SELECT id FROM ns_node ORDER BY name").await;
    let (_, victim) = ids.into_iter().zip(NAMES).min().unwrap();
    kill(&mut processes, victim).await;

    let paused = cluster.enqueue(cluster_fleeting().queue("paused")).await;
    let job = cluster.enqueue(cluster_fleeting()).await;
    eventually(async || matches!(job.status().await, Err(Error::NotFound(_)))).await;
    assert_eq!(paused.status().await.unwrap(), Status::Queued);

    eventually(async || {
        let nodes = cluster.admin.nodes().await.unwrap();
        nodes.iter().any(|node| node.name == victim && !node.is_live && node.lost_at.is_some())
    })
    .await;
}
