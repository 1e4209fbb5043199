//! `spawn`, `spawn_many` and `join`.

use std::collections::HashSet;

use anyhow::ensure;
use relino::{Cause, Context, Handle, JobId, Status, job};
use serde::{Deserialize, Serialize};

use super::{App, DAY, ends_cancelled, failure, output};
use crate::support::{Probe, reaches, soon, worker};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Square(u64);

#[job(retries = 0, keep = "0s")]
async fn children_square(n: i64) -> anyhow::Result<Square> {
    ensure!(n >= 0, "{n} is negative");
    Ok(Square(n.unsigned_abs().pow(2)))
}

/// Fails twice after it has spawned, and once after it has joined.
#[job(backoff = "0s")]
async fn children_replayed(ctx: &Context, #[state] probe: &Probe) -> anyhow::Result<Vec<Square>> {
    let one = ctx.spawn("one", children_square(5)).await?;
    let many = ctx.spawn_many("many", [1, 2, 3].map(children_square)).await?;
    let none = ctx.spawn_many("none", [].map(children_square)).await?;
    probe.note(format!("{one:?} {many:?}"));
    ensure!(ctx.attempt() > 2, "before the join");

    let mut squares = vec![ctx.join(one).await?];
    for result in ctx.join(many).await?.into_iter().chain(ctx.join(none).await?) {
        squares.push(result?);
    }
    ensure!(ctx.attempt() > 3, "after the join");
    Ok(squares)
}

#[tokio::test]
async fn children_start_once_however_often_the_parent_is_replayed() {
    let app = App::running(&["children_replayed", "children_square"]).await;
    assert_eq!(app.run(children_replayed()).await, [25, 1, 4, 9].map(Square));
    assert_eq!(app.count("children_square").await, 4);
    let passes = app.probe.events();
    assert!(passes.len() >= 4);
    assert_eq!(HashSet::<_>::from_iter(passes).len(), 1, "every pass gets the same children");
}

#[job]
async fn children_mixed(ctx: &Context, #[state] probe: &Probe) -> anyhow::Result<Vec<String>> {
    let requests = [children_square(2), children_square(-1), children_square(3).delay(DAY)];
    let children = ctx.spawn_many("all", requests).await?;
    probe.note(children[2].id());
    let results = ctx.join(children).await?.into_iter().map(|result| match result {
        Ok(square) => format!("{square:?}"),
        Err(error) => format!("{:?}: {}", error.cause(), error.message()),
    });
    let results = results.collect();
    ensure!(ctx.attempt() > 1, "the results are replayed too");
    Ok(results)
}

#[tokio::test]
async fn join_gives_the_output_failure_or_cancellation_of_each_child_in_order() {
    let app = App::running(&["children_mixed", "children_square"]).await;
    let parent = app.submit(children_mixed().backoff(std::time::Duration::ZERO)).await;
    reaches(&parent, Status::Waiting).await;
    let delayed: Handle = app.handle(app.probe.events()[0].parse::<JobId>().unwrap());
    assert!(delayed.cancel().await.unwrap());
    assert_eq!(
        output(&parent).await,
        ["Square(4)", "Error: -1 is negative", "Cancelled: the child was cancelled"]
    );
}

#[job]
async fn children_one(ctx: &Context, n: i64) -> anyhow::Result<(bool, Square)> {
    let child = ctx.spawn("child", children_square(n).key(n)).await?;
    Ok((child.is_duplicate(), ctx.join(child).await?))
}

#[tokio::test]
async fn a_parent_that_passes_on_its_childs_failure_is_not_retried() {
    let app = App::running(&["children_one", "children_square"]).await;
    let failure = failure(&app.submit(children_one(-4)).await).await;
    assert_eq!((failure.attempt(), failure.cause()), (1, Cause::Error));
    assert!(failure.message().ends_with("-4 is negative"), "{failure}");
}

#[tokio::test]
async fn a_job_that_held_the_childs_key_is_joined_but_not_cancelled() {
    let mut app = App::running(&["children_one"]).await;
    let earlier = app.submit(children_square(6).key(6)).await;
    let [cancelled, parent] =
        [app.submit(children_one(6)).await, app.submit(children_one(6)).await];
    reaches(&cancelled, Status::Waiting).await;
    cancelled.cancel().await.unwrap();
    ends_cancelled(&cancelled).await;
    assert_eq!(earlier.status().await.unwrap(), Status::Queued);

    app.jobs = &["children_one", "children_square"];
    app.start().await;
    assert_eq!(output(&parent).await, (true, Square(36)));
    assert_eq!(app.count("children_square").await, 1);
}

#[job]
async fn children_tree(ctx: &Context, depth: u32) -> anyhow::Result<u32> {
    let Some(below) = depth.checked_sub(1) else { return Ok(1) };
    let children = ctx.spawn_many("halves", [below; 2].map(children_tree)).await?;
    Ok(ctx.join(children).await?.into_iter().sum::<Result<u32, _>>()?)
}

#[tokio::test]
async fn a_tree_of_jobs_finishes_in_one_slot() {
    let app = App::running_with(&["children_tree"], |worker| worker.concurrency(1)).await;
    assert_eq!(app.run(children_tree(3)).await, 8);
}

#[job]
async fn children_crowd(ctx: &Context, #[state] probe: &Probe) -> anyhow::Result<Vec<Square>> {
    probe.note("pass");
    let children = ctx.spawn_many("crowd", (0..10_000).map(children_square)).await?;
    Ok(ctx.join(children).await?.into_iter().collect::<Result<_, _>>()?)
}

#[tokio::test]
async fn ten_thousand_children_wake_their_parent_once() {
    let app = App::running(&["children_crowd"]).await;
    let parent = app.submit(children_crowd()).await;
    reaches(&parent, Status::Waiting).await;

    let children = worker(&app, &app.probe, &["children_square"]).start().await.unwrap();
    assert!(output(&parent).await.into_iter().eq((0..10_000).map(|n| Square(n * n))));
    assert_eq!(app.probe.count("pass"), 2);
    soon(children.shutdown()).await;
}

#[job(retries = 0)]
async fn children_wordy() -> anyhow::Result<()> {
    anyhow::bail!("{}", "no ".repeat(1300))
}

#[job(backoff = "0s")]
async fn children_all_failing(ctx: &Context) -> anyhow::Result<Vec<usize>> {
    let children = ctx.spawn_many("all", (0..200).map(|_| children_wordy())).await?;
    let errors = ctx.join(children).await?.into_iter().filter_map(Result::err);
    Ok(errors.map(|error| error.message().len()).collect())
}

#[tokio::test]
async fn a_join_shortens_the_errors_beyond_its_limit() {
    let app = App::running(&["children_all_failing", "children_wordy"]).await;
    let lengths = app.run(children_all_failing()).await;
    assert_eq!((lengths.len(), lengths[0], lengths[199]), (200, 3900, "the child failed".len()));
}
