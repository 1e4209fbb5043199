//! Fills a database as some days of production would.

use std::time::Duration;

use anyhow::{Result, ensure};
use bench::server::Server;
use relino::admin::Filter;
use relino::{Handle, Request, Schedule, Status, Worker};

use super::orders;
use crate::jobs;
use crate::rig::Rig;
use crate::rows::{self, Copies, MARK};

const CHILDREN: u32 = 1_000;
const SCHEDULES: u32 = 50;
const BLOCKED_SEQUENCES: u32 = 100;

/// Less than `keep`, so that nothing is pruned.
const HISTORY: Duration = Duration::from_hours(5 * 24);
const BACKLOG: Duration = Duration::from_hours(2);

/// Stores `finished` jobs, of which one in 125 has failed, and a fifth as many queued ones. Gives
/// the database's URL, and a node that is live but whose queue is paused.
pub async fn load(server: &Server, finished: u32) -> Result<(String, Worker)> {
    let (failed, queued) = (finished.div_ceil(125), finished.div_ceil(5));
    ensure!(failed < finished, "the size must be at least 2");
    let mut rig = Rig::new(server, CHILDREN).await?;
    let (relino, admin) = (rig.relino.clone(), rig.relino.admin());

    let worker = rig.worker().start().await?;
    let blocked = |n| jobs::filler().sequence_at(format!("account-{n}"), 2);
    relino.enqueue_many((0..BLOCKED_SEQUENCES).map(blocked)).await?;
    relino.enqueue(jobs::parent(0, CHILDREN)).await?.result().await?;
    let successes = run_to_end(&rig, orders::succeeding(MARK)).await?;
    let failures = run_to_end(&rig, orders::failing(MARK)).await?;
    rig.failures = failures.len() as u32;
    rig.finish([worker]).await?;

    admin.pause_queue("default").await?;
    let waiting = relino.enqueue_many(orders::succeeding(MARK)).await?;
    for n in 0..SCHEDULES {
        relino
            .schedule(&format!("report-{n}"), Schedule::cron("0 3 1 1 *"), jobs::filler())
            .await?;
    }
    rows::fill_samples(&mut rig.database).await?;
    let sets = [
        (failures, 0..failed, HISTORY),
        (successes, failed..finished, HISTORY),
        (waiting, finished..finished + queued, BACKLOG),
    ];
    for (originals, numbers, span) in sets {
        let ids: Vec<_> = originals.iter().map(Handle::id).collect();
        Copies { numbers, span }.replace(&mut rig.database, &ids).await?;
    }

    // The parent and its children come on top.
    let succeeded = finished - failed + 1 + CHILDREN;
    let expected =
        [(Status::Failed, failed), (Status::Succeeded, succeeded), (Status::Queued, queued)];
    for (status, jobs) in expected {
        let found = admin.count(&Filter::status(status)).await?;
        ensure!(found == u64::from(jobs), "{found} jobs are {status}, not {jobs}");
    }
    let node = rig.worker().start().await?;
    Ok((rig.database.url, node))
}

async fn run_to_end(
    rig: &Rig,
    requests: impl Iterator<Item = Request<()>>,
) -> Result<Vec<Handle<()>>> {
    let handles = rig.relino.enqueue_many(requests).await?;
    for handle in &handles {
        while !handle.status().await?.has_ended() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
    Ok(handles)
}
