//! A failed, cancelled or missing position blocks its own sequence until an operator acts.

use relino::admin::{Action, Blocker};
use relino::{Error, JobId};

use super::task::*;
use super::*;
use crate::support::with_connection;

async fn blocked(cluster: &Cluster) -> Vec<(String, u64, Blocker, Option<JobId>)> {
    let page = cluster.admin().blocked_sequences(None, 100).await.unwrap();
    page.items.into_iter().map(|it| (it.name, it.position, it.reason, it.job)).collect()
}

/// Blocks the sequences `cancelled`, `failed` and `missing` at position 2. Gives the cancelled job,
/// the failed one, and the three behind.
async fn block_three(cluster: &Cluster) -> (Handle<u64>, Handle<u64>, Vec<Handle<u64>>) {
    let names = ["cancelled", "failed", "missing"];
    let behind = cluster.enqueue_each(names.map(|name| at(name, 3))).await;
    let failed = cluster.enqueue(in_place(task("failed", 2).that(Act::Fail))).await;
    let cancelled = cluster.enqueue(at("cancelled", 2)).await;
    reaches(&cancelled, Status::Blocked).await;
    assert!(cancelled.cancel().await.unwrap());
    outputs(&cluster.enqueue_each(names.map(|name| at(name, 1))).await).await;
    reaches(&cancelled, Status::Cancelled).await;
    reaches(&failed, Status::Failed).await;
    all_blocked(&behind).await;
    (cancelled, failed, behind)
}

#[tokio::test]
async fn blocked_sequences_are_listed_with_the_reason_and_others_go_on() {
    let cluster = Cluster::start(&[PLAIN]).await;
    let (cancelled, failed, behind) = block_three(&cluster).await;
    outputs(&cluster.enqueue_each([at("sound", 2), at("sound", 1)]).await).await;
    let expected = [
        ("cancelled".to_owned(), 2, Blocker::Cancelled, Some(cancelled.id())),
        ("failed".to_owned(), 2, Blocker::Failed, Some(failed.id())),
        ("missing".to_owned(), 2, Blocker::Missing, None),
    ];
    assert_eq!(blocked(&cluster).await, expected);
    all_blocked(&behind).await;

    let first = cluster.admin().blocked_sequences(None, 2).await.unwrap();
    let second = cluster.admin().blocked_sequences(first.next.as_deref(), 2).await.unwrap();
    assert_eq!((first.items.len(), second.items.len(), second.next), (2, 1, None));
    assert_eq!(second.items[0].name, "missing");
    cluster.stop().await;
}

async fn assert_unblocks(action: Action) {
    let cluster = Cluster::start(&[PLAIN]).await;
    let (cancelled, failed, behind) = block_three(&cluster).await;
    cluster.stage.release();
    for job in [cancelled, failed] {
        cluster.admin().change_job(action, job.id()).await.unwrap();
    }
    cluster.enqueue(at("missing", 2)).await;
    outputs(&behind).await;
    cluster.stage.assert_in_turn("cancelled", 1..=3);
    cluster.stage.assert_in_turn("failed", [1, 2, 2, 3]);
    cluster.stage.assert_in_turn("missing", 1..=3);
    assert_eq!(blocked(&cluster).await, []);
    cluster.stop().await;
}

#[tokio::test]
async fn a_retry_unblocks_a_sequence() {
    assert_unblocks(Action::Retry).await;
}

#[tokio::test]
async fn a_restart_unblocks_a_sequence() {
    assert_unblocks(Action::Restart).await;
}

#[tokio::test]
async fn a_skip_unblocks_a_sequence() {
    let cluster = Cluster::start(&[PLAIN]).await;
    let (_, failed, behind) = block_three(&cluster).await;
    for name in ["cancelled", "failed", "missing", "missing"] {
        cluster.admin().skip(name, 2).await.unwrap();
    }
    outputs(&behind).await;
    assert_eq!(failed.status().await.unwrap(), Status::Failed);
    assert_eq!(blocked(&cluster).await, []);

    // It is too late for the one that was missing.
    assert!(cluster.enqueue(at("missing", 2)).await.is_duplicate());
    cluster.run(at("missing", 4)).await;
    cluster.stage.assert_in_turn("cancelled", [1, 3]);
    cluster.stage.assert_in_turn("failed", 1..=3);
    cluster.stage.assert_in_turn("missing", [1, 3, 4]);
    cluster.stop().await;
}

#[tokio::test]
async fn only_the_position_that_blocks_can_be_skipped() {
    let cluster = Cluster::start(&[PLAIN]).await;
    let jobs = cluster.enqueue_each([in_place(task("s", 1).that(Act::Hold)), at("s", 3)]).await;
    cluster.stage.started("s", 1).await;
    for (position, cause) in [(1, "cancel that first"), (2, "its next position is 1")] {
        let error = cluster.admin().skip("s", position).await.unwrap_err();
        assert!(matches!(&error, Error::Invalid(why) if why.contains(cause)), "{error}");
    }
    cluster.stage.release();
    output(&jobs[0]).await;
    cluster.admin().skip("s", 2).await.unwrap();
    output(&jobs[1]).await;
    cluster.stage.assert_in_turn("s", [1, 3]);
    cluster.stop().await;
}

#[tokio::test]
async fn a_deleted_position_is_missing_and_can_be_given_again() {
    let cluster = Cluster::start(&[PLAIN]).await;
    let jobs = cluster.enqueue_each([in_place(task("s", 1).that(Act::Fail)), at("s", 2)]).await;
    reaches(&jobs[0], Status::Failed).await;
    all_blocked(&jobs[1..]).await;
    assert!(cluster.enqueue(at("s", 1)).await.is_duplicate());

    cluster.admin().change_job(Action::Delete, jobs[0].id()).await.unwrap();
    assert_eq!(blocked(&cluster).await, [("s".to_owned(), 1, Blocker::Missing, None)]);
    assert!(!cluster.enqueue(at("s", 1)).await.is_duplicate());
    output(&jobs[1]).await;
    cluster.stage.assert_in_turn("s", [1, 1, 2]);
    cluster.stop().await;
}

#[tokio::test]
async fn a_job_that_was_skipped_is_not_retried_out_of_turn() {
    let cluster = Cluster::start(&[PLAIN]).await;
    let failed = cluster.enqueue(in_place(task("s", 1).that(Act::Fail))).await;
    reaches(&failed, Status::Failed).await;
    cluster.admin().skip("s", 1).await.unwrap();
    cluster.run(at("s", 2)).await;

    cluster.stage.release();
    let error = cluster.admin().change_job(Action::Retry, failed.id()).await.unwrap_err();
    assert!(error.to_string().contains("its position was skipped"), "{error}");
    let new = cluster.admin().change_job(Action::Restart, failed.id()).await.unwrap();
    assert_eq!(output(&cluster.client(0).handle::<u64>(new)).await, 1);
    assert_eq!(cluster.admin().job(new).await.unwrap().sequence, None);
    cluster.stop().await;
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_job_that_was_skipped_before_its_commit_fails_instead_of_running_late() {
    let cluster = Cluster::start(&[PLAIN]).await;
    let second = cluster.enqueue(at("s", 2)).await;
    let late = with_connection!(cluster.site, |connection| {
        let mut tx = connection.begin().await.unwrap();
        let late = cluster.client(0).enqueue_in(&mut tx, at("s", 1)).await.unwrap();
        cluster.admin().skip("s", 1).await.unwrap();
        output(&second).await;
        tx.commit().await.unwrap();
        late
    });
    let error = soon(late.result()).await.unwrap_err();
    assert!(error.failure().unwrap().message().contains("was skipped"), "{error}");
    cluster.stage.assert_in_turn("s", [2]);
    cluster.stop().await;
}
