//! Many producers and consumers at once lose no job and run none twice.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use futures_util::future::{join_all, try_join_all};
use relino::job;

use super::*;
use crate::support::eventually;

#[derive(Clone, Default)]
struct Seen(Arc<Mutex<Vec<u32>>>);

#[job]
async fn engine_number(#[state] seen: &Seen, number: u32) -> anyhow::Result<()> {
    seen.0.lock().unwrap().push(number);
    Ok(())
}

/// Runs a node for each count of `slots` beside `produce`, and asserts that each of `numbers` is run once.
async fn assert_drains(site: &Site, slots: &[usize], numbers: Range<u32>, produce: impl Future) {
    let seen = Seen::default();
    let nodes = join_all(slots.iter().map(|slots| async {
        let node = worker(&site.connect().await, &Probe::default(), &["engine_number"]);
        node.concurrency(*slots).state(seen.clone()).start().await.unwrap()
    }));
    let nodes = nodes.await;
    soon(produce).await;
    eventually(async || seen.0.lock().unwrap().len() >= numbers.len()).await;
    join_all(nodes.into_iter().map(Worker::shutdown)).await;

    assert_eq!(count(site, "history", "engine_number").await, numbers.len() as i64);
    let mut seen = seen.0.lock().unwrap();
    seen.sort_unstable();
    assert!(seen.iter().copied().eq(numbers));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn concurrent_enqueues_and_a_bulk_enqueue_all_run_once() {
    let (site, relino, _) = setup().await;
    let singles = try_join_all((0..100).map(|number| relino.enqueue(engine_number(number))));
    let bulk = relino.enqueue_many((100..10_100).map(engine_number));
    assert_drains(&site, &[100; 2], 0..10_100, async { tokio::try_join!(singles, bulk).unwrap() })
        .await;
}

#[tokio::test]
async fn claims_that_follow_each_other_in_a_flood_run_each_job_once() {
    let (site, relino, _) = setup().await;
    relino.enqueue_many((0..4500).map(engine_number)).await.unwrap();
    // With this many free slots, each claim is as large as a claim can be.
    assert_drains(&site, &[5000], 0..4500, async {}).await;
}

#[tokio::test]
async fn polling_finds_a_job_that_nobody_announced() {
    let (site, relino, probe) = setup().await;
    let job = relino.enqueue(echo("unannounced").delay(HOUR)).await.unwrap();
    let worker = start(&relino, &probe, &[ECHO]).await;
    output(&relino.enqueue(echo("the worker is up")).await.unwrap()).await;
    site.sql("UPDATE ns_job SET run_at = 0 WHERE lane = 'engine_echo'").await;
    assert_eq!(output(&job).await, "unannounced");
    worker.shutdown().await;
}

mod mysql {
    use sqlx::{Connection, MySqlConnection};

    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
    #[ignore = "needs a server"]
    async fn eight_producers_and_eight_consumers_share_a_nearly_empty_table() {
        let site = Site::new();
        let produce = async |producer: u32| {
            let relino = site.connect().await;
            let mut connection = MySqlConnection::connect(&site.url).await.unwrap();
            for first in (producer * 625..).step_by(25).take(25) {
                let requests = (first..first + 25).map(|number| engine_number(number).key(number));
                if producer.is_multiple_of(2) {
                    try_join_all(requests.map(|request| relino.enqueue(request))).await.unwrap();
                } else {
                    // The server's default is REPEATABLE READ.
                    let mut tx = connection.begin().await.unwrap();
                    relino.enqueue_many_in(&mut tx, requests).await.unwrap();
                    tx.commit().await.unwrap();
                }
            }
        };
        assert_drains(&site, &[100; 8], 0..5000, join_all((0..8).map(produce))).await;
    }

    #[tokio::test]
    #[ignore = "needs a server"]
    async fn an_enqueue_is_tried_again_when_the_server_reports_a_broken_connection() {
        let (site, relino, _) = setup().await;
        site.sql("CREATE TABLE ns_outage (id INT PRIMARY KEY, number INT)").await;
        site.sql(
            "CREATE TRIGGER ns_break BEFORE INSERT ON ns_job FOR EACH ROW BEGIN
                 DECLARE next INT DEFAULT (SELECT min(number) FROM ns_outage);
                 IF next IS NOT NULL THEN SIGNAL SQLSTATE '08S01' SET MYSQL_ERRNO = next; END IF;
             END",
        )
        .await;
        for number in [1043, 1159, 1161, 1203] {
            site.sql(&format!("INSERT INTO ns_outage VALUES (1, {number})")).await;
            let mend = async {
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
                site.sql("DELETE FROM ns_outage").await;
            };
            tokio::join!(relino.enqueue(engine_number(number)), mend).0.unwrap();
        }
        assert_eq!(site.sql("SELECT count(*) FROM ns_job").await, [4]);
    }
}
