//! Rows that move to history and out of it while others read. `RELINO_TEST_MANY` sets how many.

use std::cell::Cell;

use futures_util::future::join_all;
use relino::admin::{Action, Filter};
use relino::{Status, job};
use sqlx::Row;

use super::*;
use crate::support::{
    HOUR, Kind, LEASE, Site, eventually, many, output, setup, with_connection, worker,
};

#[tokio::test]
async fn a_job_that_moves_between_the_tables_is_never_missed_or_seen_twice() {
    let (site, relino, _) = setup().await;
    let (id, is_over) = (relino.enqueue(echo("")).await.unwrap().id(), Cell::new(false));
    let reader = site.connect().await;
    let (job, admin) = (reader.handle::<()>(id), reader.admin());
    let moves = async {
        for _ in 0..20 {
            relino.admin().change_job(Action::Cancel, id).await.unwrap();
            relino.admin().change_job(Action::Retry, id).await.unwrap();
        }
        is_over.set(true);
    };
    let reads = async |way| {
        let mut count = 0;
        while !is_over.get() {
            match way {
                0 => _ = job.status().await.unwrap(),
                1 => _ = job.steps().await.unwrap(),
                2 => _ = admin.job(id).await.unwrap(),
                _ => assert_eq!(
                    admin.jobs(&Filter::ids([id]), None, 9).await.unwrap().items.len(),
                    1
                ),
            }
            count += 1;
        }
        count
    };
    let ((), counts) = soon(async { tokio::join!(moves, join_all((0..4).map(reads))) }).await;
    assert!(counts.iter().all(|count| *count > 1), "{counts:?}");
}

#[job]
async fn proof_double(number: usize) -> anyhow::Result<usize> {
    Ok(2 * number)
}

#[tokio::test]
async fn an_old_snapshot_holds_up_no_job() {
    let (site, relino, probe) = setup().await;
    let begin = match site.kind() {
        Kind::Sqlite => "BEGIN",
        Kind::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ",
        Kind::MySql => "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION",
    };
    let rows = "SELECT (SELECT count(*) FROM ns_job) + (SELECT count(*) FROM ns_history)";
    let (rounds, worker) = (many(1000) / 250, worker(&relino, &probe, &["proof_double"]));
    with_connection!(site, |connection| {
        let mut tx = connection.begin_with(begin).await.unwrap();
        let mut seen = async || {
            sqlx::query(site.prefixed(rows)).fetch_one(&mut *tx).await.unwrap().get::<i64, _>(0)
        };
        assert_eq!(seen().await, 0);
        let worker = worker.start().await.unwrap();
        for _ in 0..rounds {
            let jobs = relino.enqueue_many((0..250).map(proof_double)).await.unwrap();
            assert!(join_all(jobs.iter().map(output)).await.into_iter().eq((0..500).step_by(2)));
        }
        worker.shutdown().await;
        assert_eq!(seen().await, 0, "the snapshot was held throughout");
    });
    let ran = site.sql("SELECT count(*) FROM ns_history WHERE lane = 'proof_double'").await;
    assert_eq!(ran, [rounds as i64 * 250]);
}

/// Copies the one row of history until there are `count` or more, all ended long ago. The original
/// is the youngest, and a foreign key keeps it from being deleted.
async fn fill_history(site: &Site, count: usize) {
    let (id_type, new_id) = match site.kind() {
        Kind::Sqlite => ("blob", "randomblob(16)"),
        Kind::Postgres => ("uuid", "gen_random_uuid()"),
        Kind::MySql => ("binary(16)", "UNHEX(REPLACE(UUID(), '-', ''))"),
    };
    let double = (0..count.next_power_of_two().ilog2()).map(|power| {
        format!(
            "INSERT INTO ns_history (id, shelf, enqueued_at, ended_at, keep, pass, status, lane, args)
             SELECT {new_id}, shelf, 0, ended_at - {}, keep, pass, status, lane, args FROM ns_history;",
            1 << power
        )
    });
    site.sql(&format!(
        "CREATE TABLE ns_pin (job {id_type}, FOREIGN KEY (job) REFERENCES ns_history (id));
         INSERT INTO ns_pin SELECT id FROM ns_history;
         UPDATE ns_history SET ended_at = 1700000000000; {}",
        double.collect::<String>()
    ))
    .await;
}

#[tokio::test]
async fn a_large_history_is_pruned_in_bounded_batches_while_jobs_run() {
    let (site, relino, probe) = setup().await;
    let original = relino.enqueue(proof_double(0).delay(HOUR)).await.unwrap();
    original.cancel().await.unwrap();
    fill_history(&site, many(0).max(16_000)).await;
    let expired =
        async || site.sql("SELECT count(*) FROM ns_history WHERE lane = 'proof_double'").await[0];
    let mut left = expired().await;
    assert!(left >= 16_000);

    let worker = worker(&relino, &probe, &[ECHO]).lease(LEASE * 3).heartbeat(LEASE / 6);
    let (worker, mut ran) = (worker.start().await.unwrap(), 0);
    // The batch with the pinned row fails. If that were the only one, nothing would go.
    while left > 4000 {
        let before = left;
        eventually(async || {
            let job = relino.enqueue(echo("")).await.unwrap();
            output(&job).await;
            assert_eq!(job.failures().await.unwrap(), []);
            tokio::time::sleep(LEASE / 30).await;
            (ran, left) = (ran + 1, expired().await);
            left < before
        })
        .await;
    }
    assert_eq!(original.status().await.unwrap(), Status::Cancelled);
    site.sql("DELETE FROM ns_pin").await;
    eventually(async || expired().await == 0).await;
    worker.shutdown().await;
    assert_eq!(site.sql("SELECT count(*) FROM ns_history WHERE lane = 'proof_echo'").await, [ran]);
    assert_eq!(probe.events().len() as i64, ran);
}
