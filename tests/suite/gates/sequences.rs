//! The jobs of a sequence run one at a time, in order.

use futures_util::future::join_all;
use relino::Error;
use relino::admin::Action;

use super::task::*;
use super::*;
use crate::support::{eventually, with_connection};

task_job!(gates_fleeting(task), keep = "1ms");

fn last_in(sequence: &str, number: u64) -> Request<u64> {
    gates_plain(task(sequence, number)).sequence(sequence)
}

async fn position(cluster: &Cluster, job: &Handle<u64>) -> i64 {
    cluster.admin().job(job.id()).await.unwrap().sequence.unwrap().1
}

#[tokio::test]
async fn jobs_run_in_the_order_of_their_enqueues_whatever_their_priority() {
    let cluster = Cluster::start(&[PLAIN]).await;
    let request = |number| last_in("s", number).priority(number as i16);
    let mut jobs = cluster.enqueue_each((1..=10).map(request)).await;
    jobs.extend(cluster.client(0).enqueue_many((11..=20).map(request)).await.unwrap());
    outputs(&jobs).await;
    cluster.stage.assert_in_turn("s", 1..=20);
    cluster.stop().await;
}

#[tokio::test]
async fn producers_that_race_are_given_every_position_once() {
    let cluster = Cluster::start(&[PLAIN]).await;
    let produce = async |producer: u64| {
        let mut placed = Vec::new();
        for number in producer * 10..producer * 10 + 10 {
            let job = cluster.client(producer).enqueue(last_in("s", number)).await.unwrap();
            placed.push((position(&cluster, &job).await, number));
        }
        assert!(placed.is_sorted(), "{placed:?}");
        placed
    };
    let mut placed = join_all((0..3).map(produce)).await.concat();
    placed.sort_unstable();
    assert!(placed.iter().map(|(position, _)| *position).eq(1..=30), "{placed:?}");
    cluster.stage.ended("s", placed[29].1).await;
    cluster.stage.assert_in_turn("s", placed.iter().map(|(_, number)| *number));
    cluster.stop().await;
}

#[tokio::test]
async fn an_enqueue_that_is_rolled_back_leaves_no_gap() {
    let cluster = Cluster::start(&[PLAIN]).await;
    with_connection!(cluster.site, |connection| {
        for number in 1..=4 {
            let mut tx = connection.begin().await.unwrap();
            cluster.client(number).enqueue_in(&mut tx, last_in("s", number)).await.unwrap();
            if number == 2 { tx.rollback().await.unwrap() } else { tx.commit().await.unwrap() }
        }
    });
    cluster.run(last_in("s", 5)).await;
    cluster.stage.assert_in_turn("s", [1, 3, 4, 5]);
    cluster.stop().await;
}

#[tokio::test]
async fn positions_come_in_any_order_and_span_job_names() {
    let cluster = Cluster::start(&[PLAIN, SINGLE]).await;
    let limited = |number| gates_single(task("s", number)).sequence_at("s", number);
    let early = cluster.enqueue_each([limited(4), at("s", 3), limited(2)]).await;
    all_blocked(&early).await;
    assert_eq!(cluster.waits_for(&early[2]).await, [WaitsFor::Turn("s".to_owned())]);
    // A job that waits for its turn holds no permit.
    cluster.run(gates_single(task("s", 0))).await;

    cluster.enqueue(at("s", 1)).await;
    outputs(&early).await;
    cluster.stage.assert_in_turn("s", 0..=4);
    cluster.stop().await;
}

#[tokio::test]
async fn a_position_that_is_given_twice_is_a_duplicate() {
    let cluster = Cluster::start(&[PLAIN, SINGLE]).await;
    let racers = join_all((0..6).map(|turn| cluster.client(turn).enqueue(at("s", 2)))).await;
    let racers: Vec<_> = racers.into_iter().map(Result::unwrap).collect();
    assert_eq!(racers.iter().filter(|job| !job.is_duplicate()).count(), 1);
    assert!(racers.iter().all(|job| job.id() == racers[0].id()));

    let batch = cluster.client(1).enqueue_many([at("s", 1), at("s", 1)]).await.unwrap();
    assert_eq!([batch[0].is_duplicate(), batch[1].is_duplicate()], [false, true]);
    output(&racers[0]).await;

    let late = cluster.enqueue(gates_single(task("s", 99)).sequence_at("s", 2)).await;
    assert_eq!((late.is_duplicate(), late.id()), (true, racers[0].id()));
    cluster.run(at("s", 3)).await;
    cluster.stage.assert_in_turn("s", 1..=3);
    cluster.stop().await;
}

#[tokio::test]
async fn a_duplicate_of_a_key_takes_no_position() {
    let cluster = Cluster::start(&[PLAIN]).await;
    let requests = [last_in("s", 1).key("k"), last_in("s", 9).key("k"), last_in("s", 2)];
    assert_eq!(outputs(&cluster.enqueue_each(requests).await).await, [1, 1, 2]);
    cluster.stage.assert_in_turn("s", 1..=2);
    cluster.stop().await;
}

#[tokio::test]
async fn a_duplicate_of_a_position_takes_no_key() {
    let cluster = Cluster::start(&[PLAIN]).await;
    let requests = |name| [at(name, 1), at(name, 1).key(name), at(name, 2).key(name)];
    assert_eq!(outputs(&cluster.enqueue_each(requests("apart")).await).await, [1, 1, 2]);
    let together = cluster.client(0).enqueue_many(requests("together")).await.unwrap();
    assert_eq!(outputs(&together).await, [1, 1, 2]);

    assert!(cluster.enqueue(at("apart", 1).key("unused")).await.is_duplicate());
    assert_eq!(cluster.site.sql("SELECT count(*) FROM ns_key WHERE job_key = 'unused'").await, [0]);
    cluster.stop().await;
}

#[tokio::test]
async fn the_next_position_is_none_that_the_same_batch_gives() {
    let cluster = Cluster::start(&[PLAIN]).await;
    let requests = [at("s", 1), last_in("s", 2), at("s", 3), last_in("s", 4)];
    let jobs = cluster.client(0).enqueue_many(requests).await.unwrap();
    for (job, expected) in jobs.iter().zip(1..) {
        assert_eq!(position(&cluster, job).await, expected);
    }
    outputs(&jobs).await;
    cluster.stage.assert_in_turn("s", 1..=4);
    cluster.stop().await;
}

#[tokio::test]
async fn a_job_keeps_its_turn_while_it_waits() {
    let cluster = Cluster::start(&[PLAIN]).await;
    let jobs = cluster.enqueue_each([in_place(task("s", 1).that(Act::Wait)), at("s", 2)]).await;
    reaches(&jobs[0], Status::Waiting).await;
    all_blocked(&jobs[1..]).await;
    assert_eq!(cluster.admin().blocked_sequences(None, 10).await.unwrap().items, []);
    jobs[0].signal("go", true).await.unwrap();
    outputs(&jobs).await;
    cluster.stage.assert_in_turn("s", [1, 1, 2]);
    cluster.stop().await;
}

#[tokio::test]
async fn a_retrying_job_holds_up_its_own_sequence_and_starves_no_other() {
    let cluster = Cluster::start_with(&[PLAIN], |node| node.concurrency(10)).await;
    let first = in_place(task("a", 1).that(Act::Fail)).retries(1).backoff(HOUR);
    let first = cluster.enqueue(first).await;
    reaches(&first, Status::Retrying).await;
    let rest = (2..=100).map(|number| at("a", number).priority(10)).chain([at("b", 1)]);
    let rest = cluster.client(0).enqueue_many(rest).await.unwrap();
    output(&rest[99]).await;
    all_blocked(&rest[..99]).await;
    assert_eq!(cluster.stage.starts("a"), [1]);

    cluster.stage.release();
    cluster.admin().change_job(Action::Retry, first.id()).await.unwrap();
    output(&rest[98]).await;
    cluster.stage.assert_in_turn("a", [1].into_iter().chain(1..=100));
    cluster.stop().await;
}

#[tokio::test]
async fn the_head_outlives_pruned_history() {
    let quick = |node: WorkerBuilder| node.heartbeat(Duration::from_millis(100));
    let cluster = Cluster::start_with(&[PLAIN, "gates_fleeting"], quick).await;
    let fleeting = |number| gates_fleeting(task("s", number)).sequence_at("s", number);
    for job in cluster.enqueue_each([fleeting(2), fleeting(1)]).await {
        eventually(async || matches!(job.status().await, Err(Error::NotFound(_)))).await;
    }

    assert!(cluster.enqueue(at("s", 2)).await.is_duplicate());
    let next = cluster.enqueue(last_in("s", 3)).await;
    assert_eq!(position(&cluster, &next).await, 3);
    cluster.run(at("s", 4)).await;
    cluster.stage.assert_in_turn("s", 1..=4);
    cluster.stop().await;
}

#[tokio::test]
async fn names_that_differ_at_all_are_sequences_of_their_own() {
    let cluster = Cluster::start(&[PLAIN]).await;
    let names = ["acme", "ACME", "acmé", "ac%", "'; DROP TABLE x; --", "账本 🧾"];
    let seconds = cluster.enqueue_each(names.map(|name| at(name, 2))).await;
    let firsts = cluster.enqueue_each(names.map(|name| at(name, 1))).await;
    assert!(!firsts.iter().chain(&seconds).any(Handle::is_duplicate));
    outputs(&seconds).await;
    names.iter().for_each(|name| cluster.stage.assert_in_turn(name, 1..=2));
    cluster.stop().await;
}

#[tokio::test]
async fn a_bad_position_is_refused_with_the_cause() {
    let site = Site::new();
    let relino = site.connect().await;
    for (request, cause) in [
        (at("s", 0), "positions count from 1"),
        (at("s", u64::MAX), "positions count from 1"),
        (at("", 1), "sequence"),
        (last_in("s", 1).debounce(HOUR), "`debounce`"),
    ] {
        let error = relino.enqueue(request).await.unwrap_err();
        assert!(matches!(&error, Error::Invalid(why) if why.contains(cause)), "{error}");
    }
}
