//! What a node reports through the `metrics` facade, and counts for its heartbeat.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use metrics::{
    Unit, counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram,
};
use relino_core::name::RESERVED;
use relino_core::status::Status;
use relino_core::time;

use super::node::Node;
use crate::context::Pass;
use crate::db::session;
use crate::error::Result;
use crate::store::search::Run;

/// Depth is counted no further than this in each queue.
const MAX_DEPTH: u64 = 1_000_000;

/// How many jobs at the front of a lane are looked at for those that nodes have.
const CLAIMED_WINDOW: i64 = 10_000;

/// The pause after counting [`MAX_DEPTH`] jobs. It goes by their number and not by the time taken,
/// or one stall of the database would freeze the gauge for long after.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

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
    describe_gauge!("relino_due_jobs", "Due jobs that no node has, in the whole cluster");
    describe_gauge!(
        "relino_oldest_due_seconds",
        Unit::Seconds,
        "How long the oldest due job has waited"
    );
}

/// Sets the gauges after each heartbeat.
pub async fn gauge(node: &Node) {
    describe();
    let mut beats = node.beats.clone();
    // When to count each queue next. A gauge keeps its value, so one that empties must be set to zero.
    let mut queues: BTreeMap<_, _> =
        node.registry.jobs().map(|job| (job.spec.queue.to_owned(), Instant::now())).collect();
    while beats.changed().await.is_ok() {
        let slots = node.vitals.slots.len();
        gauge!("relino_running_jobs", "worker" => node.settings.name.clone()).set(slots as f64);
        let backlogs = node.vitals.backlogs.lock().clone();
        for backlog in &backlogs {
            queues.entry(backlog.queue.clone()).or_insert_with(Instant::now);
        }
        for (queue, next_count) in &mut queues {
            let backlog = backlogs.iter().find(|backlog| backlog.queue == *queue);
            let age = time::between(0, backlog.map_or(0, |backlog| backlog.age));
            gauge!("relino_oldest_due_seconds", "queue" => queue.clone()).set(age);
            let lanes = backlog.map_or(&[][..], |backlog| &backlog.lanes);
            if (lanes.is_empty() || Instant::now() >= *next_count)
                && let Ok(depth) = depth(node, lanes).await
            {
                gauge!("relino_due_jobs", "queue" => queue.clone()).set(depth as f64);
                *next_count =
                    Instant::now() + LONGEST_PAUSE.mul_f64(depth as f64 / MAX_DEPTH as f64);
            }
        }
        queues.retain(|queue, _| backlogs.iter().any(|backlog| backlog.queue == *queue));
    }
}

/// How many due jobs of `lanes` no node has.
async fn depth(node: &Node, lanes: &[Arc<str>]) -> Result<u64> {
    let (db, mut depth) = (&node.store().db, 0);
    for lane in lanes {
        // `owner` has no index, so asking it of every due job would read every row.
        depth += session!(db.read(), |session| {
            let claimed = Run::Claimed { lane, window: Some(CLAIMED_WINDOW) };
            let claimed = claimed.count(session, MAX_DEPTH).await?;
            let due = Run::Due { lane }.count(session, MAX_DEPTH - depth + claimed).await?;
            due.saturating_sub(claimed)
        })
        .await?;
    }
    Ok(depth)
}
