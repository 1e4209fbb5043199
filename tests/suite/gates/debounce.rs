//! A burst becomes one run with the last arguments, and no request is dropped.

use std::collections::HashSet;
use std::time::{Instant, SystemTime};

use futures_util::future::join_all;
use relino::admin::Filter;

use super::task::*;
use super::*;
use crate::support::with_connection;

const MOMENT: Duration = Duration::from_millis(1);

fn request(key: &str, number: u64, quiet: Duration) -> Request<u64> {
    gates_plain(task(key, number)).key(key).debounce(quiet)
}

#[tokio::test]
async fn a_burst_becomes_one_run_for_each_key_with_the_last_arguments() {
    let cluster = Cluster::start(&[PLAIN]).await;
    let burst = cluster.enqueue_each((1..=9).map(|number| request("a", number, HOUR))).await;
    let other = cluster.enqueue(request("b", 1, HOUR)).await;
    assert!(!burst[0].is_duplicate() && burst[1..].iter().all(Handle::is_duplicate));

    // The quiet time counts from the last request, and is that request's.
    let (began, quiet) = (SystemTime::now(), Duration::from_millis(200));
    let last = cluster.enqueue(request("a", 10, quiet)).await;
    cluster.stage.started("a", 10).await;
    assert!(began.elapsed().unwrap() + MOMENT >= quiet);
    assert!(burst.iter().all(|job| job.id() == last.id()));
    assert_eq!(output(&burst[0]).await, 10);
    assert_eq!(cluster.stage.starts("a"), [10]);
    assert_eq!(other.status().await.unwrap(), Status::Queued);
    cluster.stop().await;
}

#[tokio::test]
async fn each_request_puts_the_run_off() {
    let cluster = Cluster::start(&[PLAIN]).await;
    let mut dues = Vec::new();
    for number in 1..=3 {
        let job = cluster.enqueue(request("k", number, HOUR)).await;
        dues.push(cluster.admin().job(job.id()).await.unwrap().summary.due_at.unwrap());
        tokio::time::sleep(5 * MOMENT).await;
    }
    assert!(dues.is_sorted_by(|a, b| a < b), "{dues:?}");
    cluster.stop().await;
}

#[tokio::test]
async fn the_last_of_one_call_wins_and_no_key_is_one_key() {
    let cluster = Cluster::start(&[PLAIN]).await;
    let keyless = |number, quiet| gates_plain(task("k", number)).debounce(quiet);
    let first = cluster.enqueue(keyless(1, HOUR)).await;
    let batch = cluster.client(1).enqueue_many((2..=4).map(|n| keyless(n, MOMENT))).await.unwrap();
    assert!(batch.iter().all(|job| job.id() == first.id()));
    assert_eq!(output(&first).await, 4);

    let batch = cluster.client(2).enqueue_many((5..=7).map(|n| keyless(n, MOMENT))).await.unwrap();
    assert_eq!(outputs(&batch).await, [7, 7, 7]);
    assert_eq!(cluster.stage.starts("k"), [4, 7]);
    cluster.stop().await;
}

#[tokio::test]
async fn requests_that_come_mid_run_make_one_more_run() {
    let cluster = Cluster::start(&[PLAIN]).await;
    let running = gates_plain(task("k", 1).that(Act::Hold)).key("k").debounce(MOMENT);
    let running = cluster.enqueue(running).await;
    cluster.stage.started("k", 1).await;
    let later = cluster.enqueue_each([request("k", 2, HOUR), request("k", 3, MOMENT)]).await;
    assert!(!later[0].is_duplicate());
    cluster.stage.release();
    assert_eq!((output(&running).await, outputs(&later).await), (1, vec![3, 3]));
    assert_eq!(cluster.stage.starts("k"), [1, 3]);
    cluster.stop().await;
}

#[tokio::test]
async fn a_limit_of_one_keeps_the_follow_up_behind_the_run() {
    let cluster = Cluster::start(&[SINGLE]).await;
    cluster.enqueue(gates_single(task("k", 1).that(Act::Hold)).debounce(MOMENT)).await;
    cluster.stage.started("k", 1).await;
    let follow_up = cluster.enqueue(gates_single(task("k", 2)).debounce(MOMENT)).await;
    reaches(&follow_up, Status::Blocked).await;
    let last = cluster.enqueue(gates_single(task("k", 3)).debounce(MOMENT)).await;
    cluster.stage.release();
    outputs(&[follow_up, last]).await;
    cluster.stage.assert_in_turn("k", 1..=3);
    cluster.stop().await;
}

#[tokio::test]
async fn a_job_that_failed_or_was_cancelled_swallows_no_request() {
    let cluster = Cluster::start(&[PLAIN]).await;
    let failed = gates_plain(task("k", 1).that(Act::Fail)).key("k").debounce(MOMENT);
    reaches(&cluster.enqueue(failed).await, Status::Failed).await;
    assert_eq!(cluster.run(request("k", 2, MOMENT)).await, 2);

    assert!(cluster.enqueue(request("k", 3, HOUR)).await.cancel().await.unwrap());
    assert_eq!(cluster.run(request("k", 4, MOMENT)).await, 4);
    cluster.stop().await;
}

#[tokio::test]
async fn a_request_in_a_transaction_counts_only_if_that_commits() {
    let cluster = Cluster::start(&[PLAIN]).await;
    let job = cluster.enqueue(request("k", 1, HOUR)).await;
    with_connection!(cluster.site, |connection| {
        for number in 2..=3 {
            let mut tx = connection.begin().await.unwrap();
            cluster.client(1).enqueue_in(&mut tx, request("k", number, MOMENT)).await.unwrap();
            if number == 2 { tx.rollback().await.unwrap() } else { tx.commit().await.unwrap() }
        }
    });
    assert_eq!(output(&job).await, 3);
    assert_eq!(cluster.stage.starts("k"), [3]);
    cluster.stop().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn requests_that_race_claims_are_each_served_by_arguments_no_older() {
    let cluster = Cluster::start_with(&[PLAIN], |node| node.concurrency(4)).await;
    let produce = async |producer: u64| {
        let mut calls = Vec::new();
        for number in producer * 100..producer * 100 + 100 {
            let request = request(&(number % 10).to_string(), number, MOMENT);
            let began = Instant::now();
            let job = cluster.client(producer).enqueue(request).await.unwrap();
            calls.push((began, Instant::now(), job));
        }
        calls
    };
    let calls = join_all((0..4).map(produce)).await.concat();

    let served = join_all(calls.iter().map(|(.., job)| output(job))).await;
    for (number, ((began, ..), served)) in calls.iter().zip(served).enumerate() {
        let (_, returned, _) = &calls[served as usize];
        assert_eq!(served as usize % 10, number % 10);
        assert!(returned > began, "request {number} was served by the older {served}");
    }
    let jobs: HashSet<_> = calls.iter().map(|(.., job)| job.id()).collect();
    let runs: usize = (0..10).map(|key| cluster.stage.starts(&key.to_string()).len()).sum();
    assert_eq!(runs, jobs.len());
    cluster.stop().await;
}

#[tokio::test]
async fn a_job_that_is_replaced_keeps_its_position_and_takes_the_new_tags() {
    let cluster = Cluster::start(&[PLAIN]).await;
    let first = cluster.enqueue(at("s", 1).key("s").tag("old").delay(HOUR)).await;
    let second = cluster.enqueue(at("s", 2)).await;
    cluster.enqueue(request("s", 7, MOMENT).tag("new")).await;
    assert_eq!(outputs(&[first, second]).await, [7, 2]);
    cluster.stage.assert_in_turn("s", [7, 2]);
    assert_eq!(cluster.site.sql("SELECT count(*) FROM ns_tag").await, [1]);
    let tagged = Filter { tag: Some("new".to_owned()), ..Filter::default() };
    assert_eq!(cluster.admin().count(&tagged).await.unwrap(), 1);
    cluster.stop().await;
}
