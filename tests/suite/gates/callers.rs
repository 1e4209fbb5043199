//! A row that an open transaction has locked, or that is damaged, holds up no other job.

use relino::{Context, Status, job};

use super::task::{Act, PLAIN, SINGLE, Stage, at, gates_plain, gates_single, in_place, task};
use super::{Cluster, all_blocked, outputs};
use crate::support::{
    HOUR, Probe, eventually, millis, output, reaches, setup, with_connection, worker,
};

#[job]
async fn gates_parent(ctx: &Context, children: u64) -> anyhow::Result<usize> {
    let child = |number| gates_plain(task("child", number).that(Act::Hold));
    let children = ctx.spawn_many("all", (0..children).map(child)).await?;
    Ok(ctx.join(children).await?.iter().flatten().count())
}

#[tokio::test]
#[ignore = "needs a server"]
async fn children_end_while_their_parent_is_locked_and_wake_it_afterwards() {
    let cluster = Cluster::start(&["gates_parent", PLAIN]).await;
    let parent = cluster.enqueue(gates_parent(50)).await;
    reaches(&parent, Status::Waiting).await;
    with_connection!(cluster.site, |connection| {
        let mut tx = connection.begin().await.unwrap();
        parent.signal_in(&mut tx, "unread", ()).await.unwrap();
        cluster.stage.release();
        let ended = "SELECT count(*) FROM ns_history WHERE lane = 'gates_plain'";
        eventually(async || cluster.site.sql(ended).await == [50]).await;
        tx.rollback().await.unwrap();
    });
    assert_eq!(output(&parent).await, 50);
    eventually(async || cluster.site.sql("SELECT count(*) FROM ns_wake").await == [0]).await;
    cluster.stop().await;
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_position_ends_while_the_next_is_locked_and_calls_it_afterwards() {
    let cluster = Cluster::start(&[PLAIN]).await;
    let jobs = cluster.enqueue_each([in_place(task("s", 1).that(Act::Hold)), at("s", 2)]).await;
    all_blocked(&jobs[1..]).await;
    with_connection!(cluster.site, |connection| {
        let mut tx = connection.begin().await.unwrap();
        jobs[1].signal_in(&mut tx, "unread", ()).await.unwrap();
        cluster.stage.release();
        output(&jobs[0]).await;
        tx.commit().await.unwrap();
    });
    assert_eq!(outputs(&jobs).await, [1, 2]);
    cluster.stop().await;
}

#[job]
async fn gates_linger(#[state] probe: &Probe) -> anyhow::Result<()> {
    probe.note("lingering");
    probe.seen("leave").await;
    Ok(())
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_waiter_that_was_locked_gets_its_permit_even_from_a_node_that_is_stopping() {
    let ((site, relino, probe), stage) = (setup().await, Stage::default());
    let node = worker(&relino, &probe, &[SINGLE, "gates_linger"]).state(stage.clone());
    let node = node.heartbeat(millis(200)).shutdown_grace(HOUR).start().await.unwrap();
    relino.enqueue(gates_linger()).await.unwrap();
    let holder = relino.enqueue(gates_single(task("k", 0).that(Act::Hold))).await.unwrap();
    tokio::join!(stage.started("k", 0), probe.seen("lingering"));
    let waiter = relino.enqueue(gates_single(task("k", 1))).await.unwrap();
    reaches(&waiter, Status::Blocked).await;

    tokio::join!(biased; node.shutdown(), async {
        with_connection!(site, |connection| {
            let mut tx = connection.begin().await.unwrap();
            waiter.signal_in(&mut tx, "unread", ()).await.unwrap();
            stage.release();
            output(&holder).await;
            tx.commit().await.unwrap();
        });
        let permits = "SELECT count(*) FROM ns_job WHERE permit IS NOT NULL";
        eventually(async || site.sql(permits).await == [1]).await;
        probe.note("leave");
    });
}

#[tokio::test]
async fn a_damaged_gate_lets_its_line_move_on() {
    let cluster = Cluster::start(&[SINGLE]).await;
    let first = cluster.enqueue(gates_single(task("k", 0).that(Act::Hold))).await;
    cluster.stage.started("k", 0).await;
    let rest = cluster.enqueue_each((1..4).map(|number| gates_single(task("k", number)))).await;
    all_blocked(&rest).await;
    cluster.site.sql("UPDATE ns_gate SET state = 'not JSON'").await;
    cluster.stage.release();
    assert_eq!((output(&first).await, outputs(&rest).await), (0, vec![1, 2, 3]));
    cluster.stop().await;
}
