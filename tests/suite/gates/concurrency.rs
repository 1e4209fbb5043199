//! `concurrency` holds for the whole cluster, and every permit comes back.

use futures_util::future::join_all;
use relino::admin::{Action, Filter};

use super::task::*;
use super::*;
use crate::support::{eventually, with_connection};

task_job!(gates_four(task), concurrency = 4);
task_job!(gates_hasty(task), concurrency = 1, retries = 0, timeout = "100ms");

fn single(key: &str, number: u64) -> Request<u64> {
    gates_single(task(key, number))
}

/// Takes the only permit of `key` until the release, with the task 0.
async fn saturate(cluster: &Cluster, key: &str) -> Handle<u64> {
    let job = cluster.enqueue(gates_single(task(key, 0).that(Act::Hold))).await;
    cluster.stage.started(key, 0).await;
    job
}

#[tokio::test]
async fn a_limit_is_reached_across_nodes_and_never_passed() {
    // No node has slots for all four.
    let cluster = Cluster::start_with(&["gates_four"], |node| node.concurrency(2)).await;
    let jobs = cluster.enqueue_each((0..30).map(|n| gates_four(task("k", n).that(Act::Hold))));
    let jobs = jobs.await;
    let blocked = Filter::status(Status::Blocked);
    eventually(async || cluster.admin().count(&blocked).await.unwrap() == 26).await;
    eventually(async || cluster.stage.peak("k") == 4).await;

    cluster.stage.release();
    outputs(&jobs).await;
    assert_eq!((cluster.stage.peak("k"), cluster.stage.starts("k").len()), (4, 30));
    cluster.stop().await;
}

#[tokio::test]
async fn a_saturated_key_starves_no_other() {
    let cluster = Cluster::start_with(&[SINGLE], |node| node.concurrency(10)).await;
    saturate(&cluster, "a").await;
    let rest = (1..100).map(|number| single("a", number).priority(10)).chain([single("b", 1)]);
    let rest = cluster.client(0).enqueue_many(rest).await.unwrap();
    output(&rest[99]).await;
    all_blocked(&rest[..99]).await;
    assert_eq!(cluster.waits_for(&rest[0]).await, [WaitsFor::Permit]);
    assert_eq!(cluster.stage.starts("a"), [0]);

    cluster.stage.release();
    outputs(&rest).await;
    assert_eq!((cluster.stage.peak("a"), cluster.stage.starts("a").len()), (1, 100));
    cluster.stop().await;
}

#[tokio::test]
async fn keys_that_differ_at_all_have_a_limit_each() {
    let cluster = Cluster::start(&[SINGLE]).await;
    let long = "x".repeat(5000);
    let mut holders = Vec::new();
    for key in ["", "k", "K", "k ", "k\t", "k\0", "ḱ", "'; --", &long, &format!("{long}y")] {
        holders.push(saturate(&cluster, key).await);
        let next = cluster.enqueue(single(key, 1)).await;
        reaches(&next, Status::Blocked).await;
        holders.push(next);
    }
    cluster.stage.release();
    outputs(&holders).await;
    cluster.stop().await;
}

#[tokio::test]
async fn the_line_moves_by_priority_and_then_by_age() {
    let cluster = Cluster::start(&[SINGLE]).await;
    saturate(&cluster, "k").await;
    let due = |seconds| std::time::UNIX_EPOCH + Duration::from_secs(seconds);
    let places = [(4, -1, 10), (3, 0, 30), (2, 0, 20), (1, 5, 40)];
    let line = places.map(|(n, priority, time)| single("k", n).priority(priority).at(due(time)));
    let line = cluster.enqueue_each(line).await;
    all_blocked(&line).await;
    cluster.stage.release();
    outputs(&line).await;
    cluster.stage.assert_in_turn("k", 0..=4);
    cluster.stop().await;
}

#[tokio::test]
async fn a_job_that_waits_or_backs_off_holds_no_permit_and_needs_one_again() {
    let cluster = Cluster::start(&[SINGLE]).await;
    let waiting = cluster.enqueue(gates_single(task("k", 1).that(Act::Wait))).await;
    reaches(&waiting, Status::Waiting).await;
    let failing = gates_single(task("k", 2).that(Act::Fail)).retries(1).backoff(HOUR);
    let failing = cluster.enqueue(failing).await;
    reaches(&failing, Status::Retrying).await;

    saturate(&cluster, "k").await;
    waiting.signal("go", true).await.unwrap();
    cluster.admin().change_job(Action::Retry, failing.id()).await.unwrap();
    let jobs = [waiting, failing];
    all_blocked(&jobs).await;
    assert_eq!(cluster.stage.starts("k"), [1, 2, 0]);
    cluster.stage.release();
    outputs(&jobs).await;
    assert_eq!(cluster.stage.peak("k"), 1);
    cluster.stop().await;
}

#[tokio::test]
async fn a_permit_comes_back_after_a_failure_a_panic_or_a_timeout() {
    let cluster = Cluster::start(&["gates_hasty"]).await;
    let acts = [Act::Fail, Act::Panic, Act::Hold, Act::Fail].into_iter().zip(1..);
    for job in cluster.enqueue_each(acts.map(|(act, n)| gates_hasty(task("k", n).that(act)))).await
    {
        reaches(&job, Status::Failed).await;
    }
    assert_eq!((cluster.stage.peak("k"), cluster.stage.starts("k").len()), (1, 4));
    cluster.stop().await;
}

#[tokio::test]
async fn the_line_moves_past_jobs_that_were_cancelled_or_deleted() {
    let impatient = |node: WorkerBuilder| node.cancel_grace(Duration::from_millis(10));
    let cluster = Cluster::start_with(&[SINGLE], impatient).await;
    let holder = saturate(&cluster, "k").await;
    let line = cluster.enqueue_each((1..=8).map(|number| single("k", number))).await;
    all_blocked(&line).await;
    for (job, action) in line[..7].iter().zip([Action::Cancel, Action::Delete].iter().cycle()) {
        cluster.admin().change_job(*action, job.id()).await.unwrap();
    }
    assert!(holder.cancel().await.unwrap());
    output(&line[7]).await;
    cluster.stage.assert_in_turn("k", [0, 8]);
    cluster.stop().await;
}

#[tokio::test]
async fn a_permit_survives_the_shutdown_of_its_node() {
    let brisk = |node: WorkerBuilder| node.shutdown_grace(Duration::from_millis(10));
    let mut cluster = Cluster::start_with(&[SINGLE], brisk).await;
    let holder = saturate(&cluster, "k").await;
    let next = cluster.enqueue(single("k", 1).priority(-1)).await;
    reaches(&next, Status::Blocked).await;
    join_all(cluster.workers.drain(..).map(Worker::shutdown)).await;

    cluster.stage.release();
    let node = worker(cluster.client(0), &Probe::default(), &[SINGLE]).state(cluster.stage.clone());
    cluster.workers.push(node.start().await.unwrap());
    assert_eq!(outputs(&[holder, next]).await, [0, 1]);
    assert_eq!(cluster.stage.peak("k"), 1);
    cluster.stop().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_thousand_enqueues_that_race_a_completion_leave_no_job_blocked() {
    let cluster = Cluster::start(&[SINGLE]).await;
    // Each job is enqueued as the one before it starts, so it asks as that one ends.
    let race = async |key: u64| {
        let key = &key.to_string();
        for number in 0..25 {
            cluster.enqueue(single(key, number)).await;
            cluster.stage.started(key, number).await;
        }
        cluster.run(single(key, 25)).await;
        cluster.stage.assert_in_turn(key, 0..=25);
    };
    join_all((0..40).map(race)).await;
    cluster.stop().await;
}

#[tokio::test]
async fn a_line_that_drains_follows_the_limit_of_the_code_that_runs_now() {
    let cluster = Cluster::start(&[SINGLE]).await;
    saturate(&cluster, "k").await;
    let line = cluster.enqueue_each((1..=10).map(|number| single("k", number))).await;
    all_blocked(&line).await;
    // The gate is left with no permits, so only the limit in the code can move the line.
    let lower = r#"UPDATE ns_gate SET state = replace(state, '"permits":1', '"permits":0')"#;
    cluster.site.sql(lower).await;
    cluster.stage.release();
    outputs(&line).await;
    assert_eq!(cluster.stage.peak("k"), 1);
    cluster.stop().await;
}

#[tokio::test]
#[ignore = "needs a server"]
async fn an_open_transaction_on_the_first_in_line_holds_up_no_other() {
    let cluster = Cluster::start(&[SINGLE]).await;
    saturate(&cluster, "k").await;
    let line = cluster.enqueue_each((1..=3).map(|number| single("k", number))).await;
    all_blocked(&line).await;
    with_connection!(cluster.site, |connection| {
        let mut tx = connection.begin().await.unwrap();
        line[0].signal_in(&mut tx, "note", ()).await.unwrap();
        cluster.stage.release();
        outputs(&line[1..]).await;
        tx.commit().await.unwrap();
    });
    output(&line[0]).await;
    cluster.stage.assert_in_turn("k", [0, 2, 3, 1]);
    cluster.stop().await;
}
