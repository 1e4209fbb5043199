//! How much of a backlog one node takes. A row that has ever been claimed has a `pass` above 0.

use relino::job;

use super::*;
use crate::support::{Site, eventually, millis, output, setup, worker};

const JOBS: [&str; 2] = ["proof_batch", ECHO];
const SLOTS: usize = 4;

/// Ends at once, or else when the test has noted the event `waits_for`.
#[job]
async fn proof_batch(#[state] probe: &Probe, waits_for: Option<String>) -> anyhow::Result<()> {
    if let Some(event) = waits_for {
        probe.note("waiting");
        probe.seen(&event).await;
    }
    Ok(())
}

fn waiting(count: usize, event: &str) -> impl Iterator<Item = Request<()>> {
    std::iter::repeat_n(proof_batch(Some(event.to_owned())), count)
}

async fn live(site: &Site, condition: &str) -> usize {
    let count = format!("SELECT count(*) FROM ns_job WHERE lane = 'proof_batch' AND {condition}");
    site.sql(&count).await[0] as usize
}

#[tokio::test]
async fn slow_jobs_are_claimed_only_for_free_slots() {
    let (site, relino, probe) = setup().await;
    relino.enqueue_many(waiting(SLOTS, "first").chain(waiting(100, "rest"))).await.unwrap();
    let worker = worker(&relino, &probe, &JOBS).concurrency(SLOTS).shutdown_grace(millis(0));
    let worker = worker.start().await.unwrap();
    for wave in 1..=2 {
        probe.seen_times("waiting", wave * SLOTS).await;
        // By the end of this job the node has had many chances to claim more.
        output(&relino.enqueue(echo("").queue("other").delay(millis(200))).await.unwrap()).await;
        eventually(async || live(&site, "true").await == 100 + (2 - wave) * SLOTS).await;
        assert_eq!(live(&site, "pass > 0").await, SLOTS);
        probe.note("first");
    }
    worker.shutdown().await;
}

#[tokio::test]
async fn what_is_claimed_ahead_of_quick_jobs_is_bounded_and_given_back_when_they_turn_slow() {
    let (site, relino, probe) = setup().await;
    let quick = (0..500).map(|_| proof_batch(None));
    relino.enqueue_many(quick.chain(waiting(1500, "never"))).await.unwrap();
    let worker = worker(&relino, &probe, &JOBS).concurrency(SLOTS).shutdown_grace(millis(0));
    let worker = worker.start().await.unwrap();
    probe.seen_times("waiting", SLOTS).await;
    eventually(async || live(&site, "owner IS NOT NULL").await == SLOTS).await;
    // No more than had ended before them, since the pace is made of those.
    assert!(live(&site, "pass > 0").await <= 500 + SLOTS);
    assert_eq!(site.sql("SELECT count(*) FROM ns_failure").await, [0], "no attempt was used");
    worker.shutdown().await;
}
