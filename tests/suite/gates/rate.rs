//! `rate` holds for the whole cluster, for jobs and for steps.
//!
//! A rate by the hour shows exactly who gets in. A short one shows that the rest follow.

use std::time::SystemTime;

use relino::{Context, job, step};

use super::task::*;
use super::*;
use crate::support::eventually;

task_job!(gates_hourly(task), rate = "3/1h", rate_key = task.key, backoff = "1ms");
task_job!(gates_vendor_job(task), rate = "3/1h", rate_name = "vendor", rate_key = task.key);
task_job!(
    gates_both_limits(task),
    concurrency = 1,
    concurrency_key = task.key,
    rate = "1/1h",
    rate_key = task.number
);

/// Waits until each job has succeeded or waits for a rate. Gives how many have succeeded.
async fn admitted<T>(cluster: &Cluster, jobs: &[Handle<T>]) -> usize {
    let mut succeeded = 0;
    for job in jobs {
        eventually(async || {
            let job = cluster.admin().job(job.id()).await.unwrap();
            succeeded += usize::from(job.summary.status == Status::Succeeded);
            job.summary.status == Status::Succeeded || job.waits_for == [WaitsFor::Rate]
        })
        .await;
    }
    succeeded
}

#[tokio::test]
async fn a_spent_key_holds_no_slot_and_delays_no_other() {
    let cluster = Cluster::start_with(&["gates_hourly"], |node| node.concurrency(1)).await;
    for key in ["a", "b"] {
        let jobs = cluster.enqueue_each((0..12).map(|n| gates_hourly(task(key, n)))).await;
        assert_eq!(admitted(&cluster, &jobs).await, 3);
        assert_eq!(cluster.stage.starts(key).len(), 3);
    }
    cluster.stop().await;
}

#[tokio::test]
async fn a_retry_is_a_start_and_waking_is_not() {
    let cluster = Cluster::start(&["gates_hourly"]).await;
    let failing = cluster.enqueue(gates_hourly(task("fails", 1).that(Act::Fail))).await;
    reaches(&failing, Status::Blocked).await;
    assert_eq!(cluster.stage.starts("fails").len(), 3);
    assert_eq!(failing.failures().await.unwrap().len(), 3);

    let waiting = (0..3).map(|number| gates_hourly(task("waits", number).that(Act::Wait)));
    let waiting = cluster.enqueue_each(waiting).await;
    for job in &waiting {
        reaches(job, Status::Waiting).await;
        job.signal("go", true).await.unwrap();
    }
    assert_eq!(admitted(&cluster, &waiting).await, 3);
    cluster.stop().await;
}

#[tokio::test]
async fn each_limit_has_its_own_key_and_a_wait_for_the_rate_holds_no_permit() {
    let cluster = Cluster::start(&["gates_both_limits"]).await;
    cluster.run(gates_both_limits(task("a", 1))).await;
    let refused = cluster.enqueue(gates_both_limits(task("b", 1))).await;
    assert_eq!(admitted(&cluster, &[refused]).await, 0);
    outputs(&cluster.enqueue_each((2..8).map(|n| gates_both_limits(task("b", n)))).await).await;
    assert_eq!((cluster.stage.peak("b"), cluster.stage.starts("b").len()), (1, 6));
    cluster.stop().await;
}

/// Declares a step with these options, and a job that calls it.
macro_rules! calling {
    ($job:ident, $step:ident($task:ident), $($option:tt)*) => {
        #[step($($option)*)]
        async fn $step(ctx: &Context, #[state] stage: &Stage, $task: Task) -> anyhow::Result<u64> {
            $task.perform(ctx, stage).await
        }

        #[job(retries = 0)]
        async fn $job(ctx: &Context, task: Task) -> anyhow::Result<u64> {
            Ok($step(ctx, task).await?)
        }
    };
}

calling!(gates_buy, charge(task), rate = "3/1h", rate_name = "vendor", rate_key = task.key);
calling!(gates_return, refund(task), rate = "3/1h", rate_name = "vendor", rate_key = task.key);
calling!(gates_notify, notify(task), rate = "3/1h", retries = 9, backoff = "1ms");

#[tokio::test]
async fn a_named_rate_is_shared_by_steps_and_jobs() {
    let only = ["gates_buy", "gates_return", "gates_vendor_job", "gates_notify"];
    let cluster = Cluster::start_with(&only, |node| node.concurrency(1)).await;
    for key in ["a", "b"] {
        let callers = [gates_buy, gates_return, gates_vendor_job].into_iter().cycle();
        let jobs = cluster.enqueue_each(callers.zip(0..9).map(|(job, n)| job(task(key, n)))).await;
        assert_eq!(admitted(&cluster, &jobs).await, 3);
        assert_eq!(cluster.stage.starts(key).len(), 3);
    }
    // A step without the name has a limit to itself.
    let jobs = cluster.enqueue_each((0..5).map(|n| gates_notify(task("a", n)))).await;
    assert_eq!(admitted(&cluster, &jobs).await, 3);
    cluster.stop().await;
}

#[tokio::test]
async fn each_try_of_a_step_is_a_start_and_its_wait_can_be_cancelled() {
    let cluster = Cluster::start(&["gates_notify"]).await;
    let jobs = [cluster.enqueue(gates_notify(task("k", 1).that(Act::Fail))).await];
    assert_eq!(admitted(&cluster, &jobs).await, 0);
    assert_eq!(cluster.stage.starts("k").len(), 3);
    assert!(jobs[0].cancel().await.unwrap());
    reaches(&jobs[0], Status::Cancelled).await;
    cluster.stop().await;
}

/// Asserts that `starts`, none asked for before `began`, came no faster than 5 in 200 ms.
///
/// A busy machine can delay a start up to the next, so they are measured from `began`.
#[track_caller]
fn assert_paced(began: SystemTime, mut starts: Vec<SystemTime>) {
    starts.sort_unstable();
    for (start, nth) in starts.into_iter().zip(0..) {
        // The database counts whole milliseconds.
        let elapsed = start.duration_since(began).unwrap().as_millis() + 1;
        assert!(elapsed >= nth / 5 * 200, "start {nth} came after {elapsed} ms");
    }
}

#[job(rate = "5/200ms", retries = 0)]
async fn gates_paced() -> anyhow::Result<SystemTime> {
    Ok(SystemTime::now())
}

#[tokio::test]
async fn a_backlog_drains_no_faster_than_the_rate_and_uses_no_attempts() {
    let cluster = Cluster::start(&["gates_paced"]).await;
    let began = SystemTime::now();
    let jobs = cluster.enqueue_each((0..25).map(|_| gates_paced())).await;
    assert_paced(began, outputs(&jobs).await);
    cluster.stop().await;
}

#[step(rate = "5/200ms", key = number)]
async fn paced(_: &Context, #[state] stage: &Stage, number: u64) -> anyhow::Result<SystemTime> {
    stage.of("paced").note(format_args!("start {number}"));
    Ok(SystemTime::now())
}

#[job(retries = 0)]
async fn gates_paced_steps(ctx: &Context, first: u64) -> anyhow::Result<Vec<SystemTime>> {
    let (one, two) = tokio::try_join!(paced(ctx, first), paced(ctx, first + 1))?;
    Ok(vec![one, two, paced(ctx, first + 2).await?])
}

#[tokio::test]
async fn steps_that_wait_for_their_rate_each_run_once() {
    let cluster = Cluster::start(&["gates_paced_steps"]).await;
    let began = SystemTime::now();
    let jobs = cluster.enqueue_each((0..24).step_by(3).map(gates_paced_steps)).await;
    assert_paced(began, outputs(&jobs).await.concat());
    assert_eq!(cluster.stage.starts("paced").len(), 24);
    cluster.stop().await;
}
