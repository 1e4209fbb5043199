//! A worker's memory does not grow with the jobs that wait. `RELINO_TEST_MANY` sets how many.

#![cfg(target_os = "linux")]

use std::time::Duration;

use relino::{Context, Handle, Relino, Request, Status, job};

use super::{first_row, run};
use crate::support::process::Plan;
use crate::support::{LEASE, Site, reaches, setup};

const BATCH: usize = 1000;

fn many() -> usize {
    crate::support::many(10_000)
}

/// These tests keep the machine busy, and are not about leases.
fn plan(site: &Site, name: &str) -> Plan {
    Plan { lease: LEASE * 10, ..Plan::new(site, &[name]) }
}

/// Enqueues `count` jobs in batches, and gives the last of each batch.
async fn enqueue(
    relino: &Relino,
    count: usize,
    request: impl Fn() -> Request<()>,
) -> Vec<Handle<()>> {
    let mut lasts = Vec::new();
    for _ in 0..count / BATCH {
        lasts.extend(relino.enqueue_many((0..BATCH).map(|_| request())).await.unwrap().pop());
    }
    lasts
}

#[job]
async fn nodes_sleeper(ctx: &Context) -> anyhow::Result<()> {
    Ok(ctx.sleep("a day", Duration::from_secs(24 * 3600)).await?)
}

#[tokio::test]
async fn sleeping_jobs_add_nothing() {
    let (site, relino, probe) = setup().await;
    let node = plan(&site, "nodes_sleeper").spawn("a", &probe);
    let memory_after = async |count| {
        for last in enqueue(&relino, count, nodes_sleeper).await {
            reaches(&last, Status::Waiting).await;
        }
        let awake = format!("status <> {} OR owner IS NOT NULL", Status::Waiting as i64);
        let count = format!("SELECT count(*) FROM ns_job WHERE {awake} HAVING count(*) = 0");
        first_row(&site, &count).await;
        node.memory()
    };
    // The first jobs open the connections, and fill their buffers and caches.
    let (before, after) = (memory_after(2 * BATCH).await, memory_after(many()).await);
    println!("{before} KiB before, {after} KiB with {} more sleeping jobs", many());
    assert!(after < before + 8 * 1024);
}

#[job]
async fn nodes_bulky(_payload: String) -> anyhow::Result<()> {
    Ok(())
}

#[tokio::test]
async fn a_long_backlog_is_drained_in_bounded_memory() {
    let (site, relino, probe) = setup().await;
    let request = || nodes_bulky("x".repeat(4096));
    let lasts = enqueue(&relino, many(), request).await;
    let (node, mut peak) = (plan(&site, "nodes_bulky").spawn("a", &probe), 0);
    let drain = async {
        for last in &lasts {
            reaches(last, Status::Succeeded).await;
        }
        run(&relino, request()).await;
    };
    let watch = async {
        loop {
            peak = node.memory().max(peak);
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::select! { () = drain => {}, () = watch => {} }
    println!("at most {peak} KiB for a backlog of {} jobs of 4 KiB", many());
    assert!(peak < 32 * 1024, "the smallest backlog is 40 MiB");
}
