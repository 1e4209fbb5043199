//! Races, each run hundreds of times at once on two nodes. Whoever wins, the outcome must be whole.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use relino::{Context, Error, Handle, Request, Succeeded, Worker, job, step};
use tokio::sync::{Barrier, Notify};
use tokio::time::sleep;

use super::{App, Done, output};
use crate::support::soon;

const RACES: usize = 300;

/// What one race shares between the test and its jobs.
struct Lane {
    ready: Notify,
    pair: Barrier,
    passes: AtomicUsize,
    undone: AtomicUsize,
}

type Lanes = Vec<Lane>;

struct Track<T> {
    app: App,
    lanes: Arc<Lanes>,
    jobs: Vec<Handle<T>>,
    _nodes: Vec<Worker>,
}

async fn start<T>(names: &'static [&'static str], request: fn(usize) -> Request<T>) -> Track<T> {
    let app = App::stopped(names).await;
    let lane = |_| Lane {
        ready: Notify::new(),
        pair: Barrier::new(2),
        passes: 0.into(),
        undone: 0.into(),
    };
    let (lanes, mut nodes) = (Arc::new(Lanes::from_iter((0..RACES).map(lane))), Vec::new());
    for _ in 0..2 {
        let node = app.node().await.state(lanes.clone()).concurrency(RACES);
        nodes.push(node.start().await.unwrap());
    }
    let jobs = app.enqueue_many((0..RACES).map(request)).await.unwrap();
    Track { app, lanes, jobs, _nodes: nodes }
}

/// From nothing to twice `middle`, so that each side wins some races and some are close.
fn spread(middle: Duration, n: usize) -> Duration {
    middle * 2 * n as u32 / RACES as u32
}

const TIMEOUT: Duration = Duration::from_millis(400);

/// Gives the first wait's value as last replayed, as first seen, and that of a second wait.
#[job(retries = 0)]
async fn races_wait(
    ctx: &Context,
    #[state] lanes: &Lanes,
    n: usize,
) -> anyhow::Result<[Option<usize>; 3]> {
    lanes[n].ready.notify_one();
    let first = ctx.wait_for("go", TIMEOUT).key("first").await?;
    let seen = ctx.step("seen", async { anyhow::Ok(first) }).await?;
    ctx.wait_for::<()>("sent", None).await?;
    Ok([first, seen, ctx.wait_for("go", Duration::ZERO).key("second").await?])
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_signal_against_a_timeout_is_decided_once_and_taken_once() {
    let track = start(&["races_wait"], races_wait).await;
    let race = async |(n, job): (usize, &Handle<[Option<usize>; 3]>)| {
        soon(track.lanes[n].ready.notified()).await;
        sleep(spread(TIMEOUT, n)).await;
        job.signal("go", n).await.unwrap();
        job.signal("sent", ()).await.unwrap();
        let waits = output(job).await;
        let (in_time, late) = ([Some(n), Some(n), None], [None, None, Some(n)]);
        assert!(waits == in_time || waits == late, "race {n}: {waits:?}");
        waits == in_time
    };
    report("the signal", join_all(track.jobs.iter().enumerate().map(race)).await);
}

#[job(retries = 0)]
async fn races_twin(#[state] lanes: &Lanes, n: usize, twin: usize) -> anyhow::Result<[usize; 2]> {
    lanes[n].pair.wait().await;
    Ok([n, twin])
}

#[job(retries = 0)]
async fn races_parent(
    ctx: &Context,
    #[state] lanes: &Lanes,
    n: usize,
) -> anyhow::Result<Vec<[usize; 2]>> {
    lanes[n].passes.fetch_add(1, SeqCst);
    let twins = ctx.spawn_many("twins", [races_twin(n, 0), races_twin(n, 1)]).await?;
    Ok(ctx.join(twins).await?.into_iter().collect::<Result<_, _>>()?)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_last_two_children_ending_together_wake_their_parent_once() {
    let track = start(&["races_parent", "races_twin"], races_parent).await;
    let mut suspended = Vec::new();
    for (n, job) in track.jobs.iter().enumerate() {
        assert_eq!(output(job).await, [[n, 0], [n, 1]]);
        // The children may also end before the parent is suspended.
        let passes = track.lanes[n].passes.load(SeqCst);
        assert!(passes <= 2, "race {n}: {passes} passes");
        suspended.push(passes == 2);
    }
    assert_eq!(track.app.count("races_twin").await, 2 * RACES as i64);
    report("the suspension", suspended);
}

const WORK: Duration = Duration::from_millis(100);

#[step(undo = races_release)]
async fn races_reserve(_: &Context, #[state] lanes: &Lanes, n: usize) -> anyhow::Result<usize> {
    lanes[n].ready.notify_one();
    sleep(WORK).await;
    Ok(n)
}

#[step]
async fn races_release(_: &Context, #[state] lanes: &Lanes, n: usize) -> Done {
    lanes[n].undone.fetch_add(1, SeqCst);
    Ok(())
}

#[job(retries = 0, on_success = races_thank)]
async fn races_order(ctx: &Context, n: usize) -> anyhow::Result<usize> {
    races_reserve(ctx, n).await?;
    Ok(ctx.step("confirm", async { anyhow::Ok(n) }).await?)
}

#[job(key = order.output)]
async fn races_thank(order: Succeeded<usize>) -> anyhow::Result<usize> {
    Ok(order.output)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_cancel_against_the_finish_gives_one_outcome_with_all_that_follows_from_it() {
    let track = start(&["races_order"], races_order).await;
    let race = async |(n, job): (usize, &Handle<usize>)| {
        soon(track.lanes[n].ready.notified()).await;
        sleep(spread(WORK * 2, n)).await;
        let was_live = job.cancel().await.unwrap();
        let result = soon(job.result()).await;
        let undone = track.lanes[n].undone.load(SeqCst);
        let is_thanked = track.app.find::<usize>("races_thank", n).await.unwrap().is_some();
        match &result {
            Ok(output) => assert_eq!((*output, undone, is_thanked), (n, 0, true)),
            Err(Error::Cancelled) => assert_eq!((was_live, undone, is_thanked), (true, 1, false)),
            Err(error) => panic!("race {n}: {error}"),
        }
        result.is_err()
    };
    report("the cancel", join_all(track.jobs.iter().enumerate().map(race)).await);
}

/// The shares depend on the machine, so they are shown with `--nocapture` and not asserted.
fn report(side: &str, wins: Vec<bool>) {
    println!("{side} came first in {} of {RACES} races", wins.iter().filter(|won| **won).count());
}
