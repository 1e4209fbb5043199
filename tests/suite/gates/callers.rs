//! A row that an open transaction has locked, or that is damaged, holds up no other job.

use relino::{Context, Status, job};

use super::task::{Act, PLAIN, SINGLE, at, gates_plain, gates_single, in_place, task};
use super::{Cluster, all_blocked, outputs};
use crate::support::{eventually, output, reaches, with_connection};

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
