//! Enqueueing in the caller's own transaction.

use futures_util::future::{join_all, try_join_all};
use relino::{Error, Status};
use sqlx::Executor;

use super::*;
use crate::support::{Kind, with_connection};

#[tokio::test]
async fn the_job_exists_exactly_when_the_transaction_commits() {
    let (site, relino, probe) = setup().await;
    site.sql("CREATE TABLE ns_orders (id bigint)").await;
    let worker = start(&relino, &probe, &[ECHO]).await;
    with_connection!(site, |connection| {
        let mut tx = connection.begin().await.unwrap();
        tx.execute(site.prefixed("INSERT INTO ns_orders VALUES (1)")).await.unwrap();
        let lost = relino.enqueue_in(&mut tx, echo("rolled back").key("order")).await.unwrap();
        tx.rollback().await.unwrap();

        let mut tx = connection.begin().await.unwrap();
        tx.execute(site.prefixed("INSERT INTO ns_orders VALUES (2)")).await.unwrap();
        let requests = [echo("committed").key("order"), echo("repeat").key("order")];
        let jobs = relino.enqueue_many_in(&mut tx, requests).await.unwrap();
        assert!(!jobs[0].is_duplicate() && jobs[1].is_duplicate());
        assert!(matches!(jobs[0].status().await, Err(Error::NotFound(_))));
        tx.commit().await.unwrap();

        assert_eq!(output(&jobs[1]).await, "committed");
        assert!(matches!(lost.status().await, Err(Error::NotFound(_))));
    });
    worker.shutdown().await;
    assert_eq!(probe.events(), ["committed"]);
    assert_eq!(site.sql("SELECT id FROM ns_orders").await, [2]);
}

#[tokio::test]
async fn a_refused_request_leaves_the_transaction_usable() {
    let (site, relino, _) = setup().await;
    with_connection!(site, |connection| {
        let mut tx = connection.begin().await.unwrap();
        assert_says(refusal(relino.enqueue_in(&mut tx, echo("").queue("")).await), "queue");
        relino.enqueue_in(&mut tx, echo("good")).await.unwrap();
        tx.commit().await.unwrap();
    });
    assert_eq!(count(&site, "job", ECHO).await, 1);
}

#[tokio::test]
async fn no_job_outlasts_a_transaction_that_the_database_has_already_ended() {
    let (site, relino, _) = setup().await;
    with_connection!(site, |connection| {
        let mut tx = connection.begin().await.unwrap();
        // MySQL does this at a deadlock, and SQLite at a full disk. sqlx does not notice.
        let mishap = if site.kind() == Kind::Postgres { "SELECT 1 / 0" } else { "ROLLBACK" };
        let _ = tx.execute(mishap).await;
        assert_says(relino.enqueue_in(&mut tx, echo("")).await.unwrap_err(), "transaction");
    });
    assert_eq!(count(&site, "job", ECHO).await, 0);
}

#[tokio::test]
async fn a_key_taken_after_the_snapshot_never_gives_a_second_job() {
    let (site, relino, _) = setup().await;
    let begin = match site.kind() {
        Kind::Sqlite => "BEGIN",
        Kind::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ",
        Kind::MySql => "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION",
    };
    with_connection!(site, |connection| {
        let mut tx = connection.begin_with(begin).await.unwrap();
        tx.execute(site.prefixed("SELECT count(*) FROM ns_key")).await.unwrap();
        let winner = relino.enqueue(echo("winner").key("k")).await.unwrap();

        let mut repeat = relino.enqueue_in(&mut tx, echo("loser").key("k")).await;
        if site.kind() != Kind::MySql {
            // These two refuse to look past a snapshot, and ask for a new transaction.
            let Err(Error::Database(error)) = repeat else { panic!("{repeat:?}") };
            let code = error.as_database_error().unwrap().code().unwrap();
            assert_eq!(code, if site.kind() == Kind::Postgres { "40001" } else { "517" });
            tx.rollback().await.unwrap();
            tx = connection.begin_with(begin).await.unwrap();
            repeat = relino.enqueue_in(&mut tx, echo("loser").key("k")).await;
        }
        tx.commit().await.unwrap();
        let repeat = repeat.unwrap();
        assert_eq!((repeat.id(), repeat.is_duplicate()), (winner.id(), true));
    });
    assert_eq!(count(&site, "job", ECHO).await, 1);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn an_open_transaction_holds_up_only_those_who_want_its_key() {
    let (site, relino, probe) = setup().await;
    let worker = start(&relino, &probe, &[ECHO]).await;
    with_connection!(site, |connection| {
        let mut tx = connection.begin().await.unwrap();
        let held = relino.enqueue_in(&mut tx, echo("held").key("m")).await.unwrap();
        let rivals = try_join_all((0..3).map(|_| relino.enqueue(echo("rival").key("m"))));
        let others = async {
            // The first round shares a commit with the rivals, and the second comes after them.
            for keys in [["a", "l", "n"], ["b", "m ", "z"]] {
                let jobs = try_join_all(keys.map(|key| relino.enqueue(echo(key).key(key))));
                for (job, key) in jobs.await.unwrap().iter().zip(keys) {
                    assert_eq!(output(job).await, key);
                }
            }
            tx.commit().await.unwrap();
        };
        let (rivals, ()) = soon(async { tokio::join!(biased; rivals, others) }).await;
        assert!(rivals.unwrap().iter().all(|job| job.is_duplicate() && job.id() == held.id()));
        assert_eq!(output(&held).await, "held");
    });
    worker.shutdown().await;
}

/// If this many calls each waited out a lock, four at a time, no test would have the patience.
const CROWD: usize = 2600;

async fn impatient(site: &Site) -> Relino {
    site.builder().timeout(Duration::from_secs(3)).connect(&site.url).await.unwrap()
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_crowd_that_wants_a_held_key_or_sequence_holds_up_no_other_enqueue() {
    let site = Site::new();
    let relino = impatient(&site).await;
    with_connection!(site, |connection| {
        let mut tx = connection.begin_with(site.begin_without_gap_locks()).await.unwrap();
        let held = [echo("").key("k"), echo("").sequence("s")];
        relino.enqueue_many_in(&mut tx, held).await.unwrap();
        let rival = |n| if n % 2 == 0 { echo("").key("k") } else { echo("").key(n).sequence("s") };
        let others = [echo(""), echo("").key("a"), echo("").sequence("t")];
        let calls = (0..CROWD).map(rival).chain(others).map(|request| relino.enqueue(request));
        let results = soon(join_all(calls)).await;
        let (rivals, others) = results.split_at(CROWD);
        assert!(others.iter().all(Result::is_ok), "{others:?}");
        assert!(rivals.iter().all(Result::is_err));
        tx.commit().await.unwrap();
    });
    assert!(relino.enqueue(echo("").key("k")).await.unwrap().is_duplicate());
    assert_eq!(count(&site, "job", ECHO).await, 5);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_crowd_that_wants_a_held_key_leaves_its_sequence_to_others() {
    let (site, relino, _) = setup().await;
    with_connection!(site, |connection| {
        let mut tx = connection.begin_with(site.begin_without_gap_locks()).await.unwrap();
        relino.enqueue_in(&mut tx, echo("").key("k")).await.unwrap();
        let rivals =
            try_join_all((0..300).map(|_| relino.enqueue(echo("").key("k").sequence("s"))));
        let other = async {
            // By now the rivals are known to be blocked.
            relino.enqueue(hold("")).await.unwrap();
            relino.enqueue(echo("").sequence("s")).await.unwrap();
            tx.commit().await.unwrap();
        };
        let (rivals, ()) = soon(async { tokio::join!(biased; rivals, other) }).await;
        assert!(rivals.unwrap().iter().all(|job| job.is_duplicate()));
    });
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_crowd_of_locked_jobs_holds_up_no_signal_to_another() {
    let site = Site::new();
    let relino = impatient(&site).await;
    let mut jobs = relino.enqueue_many((0..CROWD).map(|_| echo(""))).await.unwrap();
    jobs.push(relino.handle(relino.enqueue(hold("")).await.unwrap().id()));
    with_connection!(site, |connection| {
        let mut tx = connection.begin_with(site.begin_without_gap_locks()).await.unwrap();
        let lock = "UPDATE ns_job SET wakes = 1 WHERE lane = 'engine_echo'";
        tx.execute(site.prefixed(lock)).await.unwrap();
        let results = soon(join_all(jobs.iter().map(|job| job.signal("go", ())))).await;
        assert_eq!(results.iter().position(Result::is_ok), Some(CROWD));
    });
}

#[tokio::test]
#[ignore = "needs a server"]
async fn the_batch_of_one_blocked_enqueue_goes_on_in_few_commits() {
    let (site, relino, _) = setup().await;
    with_connection!(site, |connection| {
        let mut tx = connection.begin_with(site.begin_without_gap_locks()).await.unwrap();
        relino.enqueue_in(&mut tx, echo("").key("k")).await.unwrap();
        let others = async {
            try_join_all((0..1000).map(|_| relino.enqueue(echo("")))).await.unwrap();
            // The jobs of one commit have one time.
            let commits = site.sql("SELECT count(DISTINCT enqueued_at) FROM ns_job").await[0];
            assert!(commits < 50, "{commits}");
            tx.commit().await.unwrap();
        };
        let both = async { tokio::join!(biased; relino.enqueue(echo("").key("k")), others) };
        assert!(soon(both).await.0.unwrap().is_duplicate());
    });
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_message_to_a_job_that_is_gone_holds_up_no_enqueue() {
    let site = Site::new();
    let relino = impatient(&site).await;
    let gone = relino.handle::<()>(relino::JobId::generate());
    with_connection!(site, |connection| {
        let mut tx = connection.begin().await.unwrap();
        assert!(matches!(gone.cancel_in(&mut tx).await, Err(Error::NotFound(_))));
        // The transaction's snapshot is older than these jobs.
        let ended = finish(&relino, &Probe::default(), echo("")).await;
        assert!(!ended.cancel_in(&mut tx).await.unwrap());
        let later = relino.enqueue(echo("")).await.unwrap();
        assert!(later.cancel_in(&mut tx).await.unwrap());
        tx.commit().await.unwrap();
        assert_eq!(later.status().await.unwrap(), Status::Cancelled);
    });
}

#[tokio::test]
#[ignore = "needs a server"]
async fn an_open_transaction_that_met_a_duplicate_lets_that_job_finish() {
    let (site, relino, probe) = setup().await;
    let job = relino.enqueue(echo("first").key("k")).await.unwrap();
    with_connection!(site, |connection| {
        let mut tx = connection.begin().await.unwrap();
        assert!(relino.enqueue_in(&mut tx, echo("second").key("k")).await.unwrap().is_duplicate());
        let worker = start(&relino, &probe, &[ECHO]).await;
        assert_eq!(output(&job).await, "first");
        worker.shutdown().await;
        tx.commit().await.unwrap();
    });
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_key_that_is_rolled_back_goes_to_one_of_those_who_waited() {
    let (site, relino, _) = setup().await;
    let clients = join_all((0..3).map(|_| site.connect())).await;
    with_connection!(site, |connection| {
        let mut tx = connection.begin().await.unwrap();
        relino.enqueue_in(&mut tx, echo("").key("k")).await.unwrap();
        let rivals = try_join_all(clients.iter().map(|client| client.enqueue(echo("").key("k"))));
        let roll_back = async {
            // Each client serves its calls in order, so its rival has met the lock by then.
            try_join_all(clients.iter().map(|client| client.enqueue(hold("")))).await.unwrap();
            tx.rollback().await.unwrap();
        };
        let rivals = soon(async { tokio::join!(biased; rivals, roll_back) }).await.0.unwrap();
        assert_eq!(rivals.iter().filter(|job| !job.is_duplicate()).count(), 1);
        assert!(rivals.iter().all(|job| job.id() == rivals[0].id()));
    });
    assert_eq!(count(&site, "job", ECHO).await, 1);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_deadlock_in_the_callers_transaction_is_reported_and_not_retried() {
    let (site, relino, probe) = setup().await;
    let cross = async |first: &str, second: &str| {
        with_connection!(site, |connection| {
            let mut tx = connection.begin().await.unwrap();
            let job = relino.enqueue_in(&mut tx, echo("").key(first)).await.unwrap();
            probe.note("has a key");
            probe.seen_times("has a key", 2).await;
            let result = relino.enqueue_in(&mut tx, echo("").key(second)).await;
            if result.is_ok() { tx.commit().await } else { tx.rollback().await }.unwrap();
            (job, result)
        })
    };
    let mut ends = soon(join_all([cross("a", "b"), cross("b", "a")])).await;
    ends.sort_by_key(|(_, result)| result.is_err());
    let [(winner, Ok(_)), (victim, Err(error))] = &ends[..] else { panic!("{ends:?}") };
    assert_says(error.to_string().to_lowercase(), "deadlock");
    assert_eq!(winner.status().await.unwrap(), Status::Queued);
    assert!(matches!(victim.status().await, Err(Error::NotFound(_))));
    assert_eq!(count(&site, "job", ECHO).await, 2);
}
