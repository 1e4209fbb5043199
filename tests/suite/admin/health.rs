//! What a worker tells a liveness probe.

use std::time::Instant;

use relino::{Health, Monitor};

use super::*;
use crate::support::{PATIENCE, millis};

const LEASE: Duration = Duration::from_secs(1);

#[job]
async fn admin_lingers(#[state] probe: &Probe) -> Done {
    probe.note("began");
    probe.seen("release").await;
    Ok(())
}

async fn start(lease: Duration) -> (Site, Probe, Worker) {
    let (site, relino, probe) = setup().await;
    let node = worker(&relino, &probe, &["admin_lingers"]).concurrency(1).lease(lease);
    (site, probe.clone(), node.shutdown_grace(DAY).start().await.unwrap())
}

/// Waits until the worker has `health`, and gives whether a probe would pass then.
async fn becomes(monitor: &Monitor, health: Health) -> bool {
    eventually(async || monitor.health() == health).await;
    health.is_alive()
}

#[tokio::test]
async fn a_worker_is_alive_until_it_has_stopped() {
    let (site, probe, node) = start(PATIENCE).await;
    let monitor = node.monitor();
    assert_eq!(monitor.health(), Health::Working);
    site.connect().await.enqueue(admin_lingers()).await.unwrap();
    probe.seen("began").await;

    let shutdown = tokio::spawn(node.shutdown());
    assert!(becomes(&monitor, Health::Stopping).await);
    probe.note("release");
    soon(shutdown).await.unwrap();
    assert!(!becomes(&monitor, Health::Stopped).await);
}

#[tokio::test]
async fn a_worker_whose_slots_have_been_full_for_longer_than_its_lease_is_working() {
    let (site, probe, node) = start(LEASE).await;
    site.connect().await.enqueue_many([admin_lingers(), admin_lingers()]).await.unwrap();
    probe.seen("began").await;
    tokio::time::sleep(LEASE * 2).await;
    assert!(becomes(&node.monitor(), Health::Working).await);
}

#[tokio::test]
async fn a_worker_whose_runtime_is_blocked_is_stalled_until_it_is_free() {
    let (_site, _, node) = start(LEASE).await;
    let (monitor, began) = (node.monitor(), Instant::now());
    // The test's thread is the runtime's only one.
    while monitor.health() != Health::Stalled {
        assert!(began.elapsed() < PATIENCE, "{monitor:?}");
        std::thread::sleep(millis(10));
    }
    assert!(!Health::Stalled.is_alive() && becomes(&monitor, Health::Working).await);
}

#[tokio::test]
async fn a_worker_that_cannot_renew_its_lease_is_alive_and_recovers() {
    let (site, _, node) = start(LEASE).await;
    let monitor = node.monitor();
    site.sql("ALTER TABLE ns_node RENAME TO ns_away").await;
    assert!(becomes(&monitor, Health::NoDatabase).await);
    tokio::time::sleep(LEASE).await;
    assert_eq!(monitor.health(), Health::NoDatabase);
    site.sql("ALTER TABLE ns_away RENAME TO ns_node").await;
    assert!(becomes(&monitor, Health::Working).await);
}
