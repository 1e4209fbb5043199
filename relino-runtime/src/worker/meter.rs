//! What a node reports through the `metrics` facade, and counts for its heartbeat.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use metrics::{
    Unit, counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram,
};
use relino_core::name::RESERVED;
use relino_core::status::Status;
use relino_core::time;

use super::Node;
use crate::context::Pass;
use crate::db::session;
use crate::error::Result;
use crate::store::search::Run;

/// Depth is counted no further than this in each queue.
const MAX_DEPTH: u64 = 1_000_000;

/// Counting gets at most this share of the time.
const DEPTH_SHARE: u32 = 200;

/// Notes that a pass ran for `took`, and left its job with `status`.
pub fn note(node: &Node, pass: &Pass, status: Status, took: Duration) {
    let (job, vitals) = (pass.code.entry.spec.name, &node.vitals);
    if job.starts_with(RESERVED) {
        return;
    }
    let count = match status {
        Status::Succeeded => Some(&vitals.succeeded),
        Status::Failed => Some(&vitals.failed),
        Status::Retrying => Some(&vitals.retried),
        _ => None,
    };
    count.map(|count| count.fetch_add(1, Relaxed));
    counter!("relino_passes_total", "job" => job, "status" => status.as_str()).increment(1);
    histogram!("relino_run_seconds", "job" => job).record(took);
    histogram!("relino_wait_seconds", "job" => job)
        .record(time::between(pass.job.run_at, pass.started_at));
}

fn describe() {
    describe_counter!("relino_passes_total", "Entries into jobs, by the status that they left");
    describe_histogram!("relino_run_seconds", Unit::Seconds, "How long a pass held its slot");
    describe_histogram!(
        "relino_wait_seconds",
        Unit::Seconds,
        "How long a pass was due before it began"
    );
    describe_gauge!("relino_running_jobs", "Slots in use on this node");
    describe_gauge!("relino_due_jobs", "Jobs that are due or running, in the whole cluster");
    describe_gauge!(
        "relino_oldest_due_seconds",
        Unit::Seconds,
        "How long the oldest due job has waited"
    );
}

/// Sets the gauges after each heartbeat.
pub async fn gauge(node: &Node) {
    describe();
    let (mut beats, mut next_count) = (node.beats.clone(), Instant::now());
    // A gauge keeps its value, so a queue that had a backlog must be set to zero.
    let mut queues: BTreeSet<_> =
        node.registry.jobs().map(|job| job.spec.queue.to_owned()).collect();
    while beats.changed().await.is_ok() {
        gauge!("relino_running_jobs").set(node.vitals.slots.len() as f64);
        let (backlogs, began) = (node.vitals.backlogs.lock().clone(), Instant::now());
        queues.extend(backlogs.iter().map(|backlog| backlog.queue.clone()));
        for queue in &queues {
            let backlog = backlogs.iter().find(|backlog| backlog.queue == *queue);
            let age = time::between(0, backlog.map_or(0, |backlog| backlog.age));
            gauge!("relino_oldest_due_seconds", "queue" => queue.clone()).set(age);
            let lanes = backlog.map_or(&[][..], |backlog| &backlog.lanes);
            if (lanes.is_empty() || began >= next_count)
                && let Ok(depth) = depth(node, lanes).await
            {
                gauge!("relino_due_jobs", "queue" => queue.clone()).set(depth as f64);
            }
        }
        if began >= next_count {
            next_count = Instant::now() + began.elapsed() * DEPTH_SHARE;
        }
    }
}

async fn depth(node: &Node, lanes: &[std::sync::Arc<str>]) -> Result<u64> {
    let (db, mut depth) = (&node.store().db, 0);
    for lane in lanes {
        depth +=
            session!(db.read(), |s| Run::Due { lane }.count(s, MAX_DEPTH - depth).await?).await?;
    }
    Ok(depth)
}
