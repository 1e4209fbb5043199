//! Long lines. `RELINO_TEST_MANY` sets how many jobs they have, and `--nocapture` shows the times.

use std::time::Instant;

use futures_util::future::join_all;
use relino::admin::Filter;

use super::task::*;
use super::*;
use crate::support::eventually;

const POSITIONS: u64 = 100;

fn many() -> u64 {
    crate::support::many(500) as u64
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn shuffled_positions_all_run_in_order() {
    let cluster = Cluster::start(&[PLAIN]).await;
    let names: Vec<_> = (0..many().div_ceil(POSITIONS)).map(|n| format!("s{n}")).collect();
    let mut places: Vec<_> =
        names.iter().flat_map(|name| (1..=POSITIONS).map(move |n| (name, n))).collect();
    fastrand::shuffle(&mut places);

    let began = Instant::now();
    let produce = async |(share, producer): (&[(&String, u64)], u64)| {
        for batch in share.chunks(50) {
            let requests = batch.iter().map(|(name, position)| at(name, *position));
            cluster.client(producer).enqueue_many(requests).await.unwrap();
        }
    };
    join_all(places.chunks(places.len().div_ceil(3)).zip(0..).map(produce)).await;
    // Patience is for each position, so that it does not bound the size.
    for position in 1..POSITIONS {
        cluster.stage.ended(&names[0], position).await;
    }
    for name in &names {
        cluster.stage.ended(name, POSITIONS).await;
        cluster.stage.assert_in_turn(name, 1..=POSITIONS);
    }
    println!("{} sequences of {POSITIONS} ran in {:?}", names.len(), began.elapsed());
    cluster.stop().await;
}

/// Runs plain jobs, then limited ones with keys of their own, and prints how long each kind took.
async fn run_others(cluster: &Cluster, when: &str) {
    let count = (many() / 50).max(20);
    for (kind, job) in [("plain", gates_plain as fn(_) -> _), ("limited", gates_single)] {
        let began = Instant::now();
        let keys: Vec<_> = (0..count).map(|n| format!("{kind} {when} {n}")).collect();
        let requests = keys.iter().map(|key| job(task(key, 1)));
        let jobs = cluster.client(0).enqueue_many(requests).await.unwrap();
        for key in &keys {
            cluster.stage.ended(key, 1).await;
        }
        join_all(jobs.iter().map(output)).await;
        println!("{count} {kind} jobs {when}: {:?}", began.elapsed());
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn jobs_that_are_parked_behind_a_limit_stay_put_while_others_run() {
    let cluster = Cluster::start(&[PLAIN, SINGLE]).await;
    cluster.enqueue(gates_single(task("full", 0).that(Act::Hold))).await;
    cluster.stage.started("full", 0).await;
    run_others(&cluster, "to warm up").await;
    run_others(&cluster, "with none parked").await;

    let began = Instant::now();
    for batch in Vec::from_iter(1..=many()).chunks(5000) {
        let requests = batch.iter().map(|number| gates_single(task("full", *number)));
        let jobs = cluster.client(0).enqueue_many(requests).await.unwrap();
        all_blocked(&jobs[jobs.len() - 1..]).await;
    }
    let blocked = Filter::status(Status::Blocked);
    eventually(async || cluster.admin().count(&blocked).await.unwrap() == many()).await;
    println!("{} jobs were enqueued and parked in {:?}", many(), began.elapsed());

    // Each claim raises `pass`.
    let passes = format!("SELECT max(pass) FROM ns_job WHERE lane = '{SINGLE}'");
    let before = cluster.site.sql(&passes).await;
    run_others(&cluster, "with all parked").await;
    assert_eq!(cluster.site.sql(&passes).await, before);
    assert_eq!(cluster.stage.starts("full"), [0]);

    cluster.stage.release();
    eventually(async || cluster.stage.starts("full").len() > 10).await;
    assert_eq!(cluster.stage.peak("full"), 1);
    cluster.stop().await;
}
