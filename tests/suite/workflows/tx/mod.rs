//! `#[tx]`: a handler's writes and its checkpoint commit together, or neither does.

mod script;

use std::time::Duration;

use relino::{Cause, Handle, WorkerBuilder};

use self::script::{Act, JOBS, Place};
use super::{App, ends_cancelled, failure, output};
use crate::support::{Kind, with_connection};

const PLACES: [Place; 2] = [Place::Job, Place::Step];

/// An app with a table of its own.
async fn ledger(configure: impl FnOnce(WorkerBuilder) -> WorkerBuilder) -> App {
    let app = App::running_with(JOBS, configure).await;
    app.site.sql("CREATE TABLE ns_entry (n BIGINT NOT NULL)").await;
    app
}

impl App {
    fn insert(&self, n: i64) -> Act {
        Act::Sql(self.site.prefixed(&format!("INSERT INTO ns_entry VALUES ({n})")).0)
    }

    async fn perform(&self, place: Place, script: impl Into<Vec<Act>>) -> Handle<()> {
        self.submit(place.request(self.site.kind(), script.into())).await
    }

    async fn entries(&self) -> Vec<i64> {
        self.site.sql("SELECT n FROM ns_entry ORDER BY n").await
    }
}

#[tokio::test]
async fn writes_and_enqueued_jobs_take_effect_once_despite_errors_panics_and_replays() {
    let app = ledger(|worker| worker).await;
    let mut n = 0;
    for place in PLACES {
        for mishap in [Act::FailOnce, Act::PanicOnce] {
            n += 1;
            let job = app.perform(place, [app.insert(n), Act::EnqueueIn, mishap]).await;
            output(&job).await;
            assert_eq!(app.probe.count(&format!("try of {}", job.id())), 2);
        }
    }
    assert_eq!(app.entries().await, [1, 2, 3, 4]);
    assert_eq!(app.count("tx_follow_up").await, 4);
}

#[tokio::test]
async fn many_transactions_at_once_each_commit_once() {
    let app = ledger(|worker| worker).await;
    let request = |n| PLACES[n as usize % 2].request(app.site.kind(), vec![app.insert(n)]);
    for job in app.enqueue_many((0..100).map(request)).await.unwrap() {
        output(&job).await;
    }
    assert_eq!(app.entries().await, Vec::from_iter(0..100));
}

#[tokio::test]
async fn writes_are_unseen_until_the_handler_returns() {
    let app = ledger(|worker| worker.lease(super::DAY)).await;
    let job = app.perform(Place::Step, [app.insert(1), Act::Hold]).await;
    app.probe.seen("held").await;
    assert_eq!(app.entries().await, [0; 0]);
    app.probe.note("release");
    output(&job).await;
    assert_eq!(app.entries().await, [1]);
}

#[tokio::test]
async fn a_handler_dropped_at_shutdown_leaves_no_writes_and_no_locks() {
    for place in PLACES {
        let mut app = ledger(|worker| worker.shutdown_grace(Duration::ZERO)).await;
        let job = app.perform(place, [app.insert(1), Act::HangOnce]).await;
        app.probe.seen("hanging").await;
        app.start().await;
        output(&job).await;
        assert_eq!(app.entries().await, [1], "{place:?}");
    }
}

#[tokio::test]
async fn after_a_swallowed_error_the_outcome_and_the_writes_agree() {
    let app = ledger(|worker| worker).await;
    for (place, n) in PLACES.into_iter().zip(1..) {
        let script = vec![app.insert(n), Act::Swallow("SELECT n FROM no_such_table".into())];
        let job = app.submit(place.request(app.site.kind(), script).retries(1)).await;
        // Only PostgreSQL gives up a whole transaction for one failed statement.
        if app.site.kind() == Kind::Postgres {
            assert!(failure(&job).await.message().contains("transaction had ended or failed"));
            assert_eq!(app.entries().await, [0; 0]);
        } else {
            output(&job).await;
            assert_eq!(app.entries().await, Vec::from_iter(1..=n));
        }
    }
}

#[tokio::test]
async fn the_connection_of_another_database_fails_the_job_and_names_both() {
    let app = App::running(JOBS).await;
    let other = if app.site.kind() == Kind::Postgres { Kind::MySql } else { Kind::Postgres };
    let failure = failure(&app.submit(Place::Job.request(other, Vec::new())).await).await;
    assert_eq!((failure.cause(), failure.attempt()), (Cause::Invalid, 1));
    assert!(failure.message().contains("Connection`, but relino is on"), "{failure}");
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_cancelled_job_is_rolled_back() {
    let app = ledger(|worker| worker).await;
    let job = app.perform(Place::Job, [app.insert(1), Act::EnqueueIn, Act::HangOnce]).await;
    app.probe.seen("hanging").await;
    assert!(job.cancel().await.unwrap());
    ends_cancelled(&job).await;
    assert_eq!((app.entries().await, app.count("tx_follow_up").await), (vec![], 0));
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_swallowed_deadlock_loses_no_write_and_doubles_none() {
    for place in PLACES {
        let app = ledger(|worker| worker).await;
        app.site.sql("CREATE TABLE ns_account (id INT PRIMARY KEY, total BIGINT NOT NULL)").await;
        app.site.sql("INSERT INTO ns_account VALUES (0, 0), (1, 0)").await;
        let add = |id| format!("UPDATE ns_account SET total = total + 1 WHERE id = {id}");
        let crossing = |own: usize, other: usize| {
            [
                Act::Sql(app.site.prefixed(&add(own)).0),
                Act::Note(format!("locked {own}")),
                Act::Await(format!("locked {other}")),
                Act::Swallow(app.site.prefixed(&add(other)).0),
                app.insert(own as i64),
            ]
        };
        let jobs =
            [app.perform(place, crossing(0, 1)).await, app.perform(place, crossing(1, 0)).await];
        for job in &jobs {
            output(job).await;
        }
        assert!(app.probe.count("swallowed") > 0, "there was no deadlock");
        assert_eq!(app.site.sql("SELECT total FROM ns_account").await, [2, 2], "{place:?}");
        assert_eq!(app.entries().await, [0, 1], "a write after the deadlock committed by itself");
    }
}

mod sqlite {
    use super::*;
    use crate::support::LEASE;

    #[tokio::test]
    async fn a_handler_that_holds_the_writer_too_long_is_rolled_back_before_the_lease_ends() {
        let app = ledger(|worker| worker.lease(LEASE)).await;
        let job = app.perform(Place::Job, [app.insert(1), Act::HangOnce]).await;
        output(&job).await;
        assert_eq!(app.entries().await, [1]);
        let first = &job.failures().await.unwrap()[0];
        assert_eq!(first.cause(), Cause::Timeout);
        assert!(first.message().contains("a third of the lease"), "{first}");
    }

    #[tokio::test]
    async fn nothing_commits_by_itself_after_a_swallowed_rollback() {
        let app = ledger(|worker| worker).await;
        let clash = app.site.prefixed("INSERT OR ROLLBACK INTO ns_entry VALUES (NULL)").0;
        let script = vec![app.insert(1), Act::Swallow(clash), app.insert(2)];
        failure(&app.submit(Place::Job.request(Kind::Sqlite, script).retries(1)).await).await;
        assert_eq!(app.entries().await, [0; 0]);
    }

    #[tokio::test]
    async fn writes_that_would_wait_for_the_handlers_own_transaction_are_refused() {
        let app = ledger(|worker| worker).await;
        for place in PLACES {
            for act in [Act::Enqueue, Act::CallStep] {
                let request = place.request(Kind::Sqlite, vec![app.insert(1), act]).retries(0);
                let failure = failure(&app.submit(request).await).await;
                assert!(failure.message().contains("holds the only writer"), "{failure}");
            }
        }
        assert_eq!((app.entries().await, app.count("tx_follow_up").await), (vec![], 0));
    }
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_lock_on_the_jobs_row_uses_no_retry() {
    let app = ledger(|worker| worker).await;
    let impatience = match app.site.kind() {
        Kind::Postgres => "SET LOCAL lock_timeout = 50",
        _ => "SET innodb_lock_wait_timeout = 1",
    };
    let script = [Act::Sql(impatience.into()), app.insert(1), Act::Hold];
    let job = app.perform(Place::Job, script).await;
    app.probe.seen("held").await;
    with_connection!(app.site, |connection| {
        let mut tx = connection.begin().await.unwrap();
        job.signal_in(&mut tx, "unread", ()).await.unwrap();
        app.probe.note("release");
        // Nothing shows that the handler has given up, as the job cannot be given back yet.
        tokio::time::sleep(Duration::from_millis(2500)).await;
        tx.commit().await.unwrap();
    });
    output(&job).await;
    assert_eq!((job.failures().await.unwrap().len(), app.entries().await), (0, vec![1]));
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_long_step_succeeds_where_a_changed_row_would_fail_its_snapshot() {
    let mut app = App::stopped(JOBS).await;
    app.site.sql("CREATE TABLE ns_entry (n BIGINT NOT NULL)").await;
    let (strict, sleep) = match app.site.kind() {
        Kind::Postgres => {
            app.site.url += "&options[default_transaction_isolation]=serializable";
            ("SELECT", "SELECT pg_sleep(1.5)")
        }
        // MySQL has no such setting, and never refuses.
        _ => ("SET innodb_snapshot_isolation = ON", "DO SLEEP(1.5)"),
    };
    app.start().await;
    let read = Act::Sql(app.site.prefixed("SELECT count(*) FROM ns_entry").0);
    let script = [Act::Swallow(strict.into()), read, app.insert(1), Act::Sql(sleep.into())];
    let job = app.perform(Place::Step, script).await;
    output(&job).await;
    let failures = job.failures().await.unwrap();
    assert!(failures.iter().all(|failure| failure.step().is_none()), "{failures:?}");
    assert_eq!(app.entries().await, [1]);
    assert!(app.probe.count(&format!("try of {}", job.id())) <= 2);
}
