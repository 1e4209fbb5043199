//! What becomes of a job whose process is killed under it.

use std::time::{Duration, SystemTime};

use relino::admin::Filter;
use relino::{Cause, Context, Decision, Failed, Failure, Status, StepStatus, Succeeded, job, step};

use super::jobs::{first_attempt_on, nodes_held, wait_for_go};
use super::{causes, output};
use crate::support::process::{Parent, Plan, Process};
use crate::support::{HOUR, Probe, eventually, setup, soon, worker};

/// Kills a node `a` once it has started `jobs` handlers. Gives a node `b` that holds up none.
async fn kill_and_replace(plan: Plan, probe: &Probe, jobs: usize) -> Process {
    let a = plan.spawn("a", probe);
    probe.seen_times("start on a", jobs).await;
    a.kill().await;
    let mut b = plan.spawn("b", probe);
    b.tell("go").await;
    b
}

#[step(at_most_once)]
async fn send(_: &Context, #[state] parent: &Parent) -> anyhow::Result<String> {
    wait_for_go(parent).await;
    Ok(format!("sent by {}", parent.node))
}

#[job]
async fn nodes_send_once(ctx: &Context) -> anyhow::Result<String> {
    Ok(send(ctx).await?)
}

#[tokio::test]
async fn an_at_most_once_step_is_in_doubt_until_it_is_settled() {
    let (site, relino, probe) = setup().await;
    let jobs = relino.enqueue_many([nodes_send_once(), nodes_send_once()]).await.unwrap();
    let _b = kill_and_replace(Plan::new(&site, &["nodes_send_once"]), &probe, 2).await;
    for job in &jobs {
        let error = soon(job.result()).await.unwrap_err();
        let failure = error.failure().unwrap();
        assert_eq!((failure.cause(), failure.step()), (Cause::InDoubt, Some("send")));
        assert_eq!(job.steps().await.unwrap()[0].status(), StepStatus::InDoubt);
    }
    assert_eq!(probe.count("start on b"), 0);

    jobs[0].mark_done("send", "sent by a").await.unwrap();
    jobs[1].mark_not_done("send").await.unwrap();
    assert_eq!([output(&jobs[0]).await, output(&jobs[1]).await], ["sent by a", "sent by b"]);
}

#[job(retries = 0, on_success = nodes_after_success, on_failure = nodes_after_failure)]
async fn nodes_halve(n: u32) -> anyhow::Result<u32> {
    anyhow::ensure!(n.is_multiple_of(2), "{n} is odd");
    Ok(n / 2)
}

#[job]
async fn nodes_after_success(#[state] parent: &Parent, job: Succeeded<u32>) -> anyhow::Result<()> {
    wait_for_go(parent).await;
    parent.note(format_args!("{} gave {}", job.id, job.output));
    Ok(())
}

#[job]
async fn nodes_after_failure(#[state] parent: &Parent, job: Failed) -> anyhow::Result<()> {
    wait_for_go(parent).await;
    parent.note(format_args!("{} failed: {}", job.id, job.failure));
    Ok(())
}

#[tokio::test]
async fn callbacks_survive_a_kill() {
    let (site, relino, probe) = setup().await;
    let jobs = relino.enqueue_many([nodes_halve(4), nodes_halve(3)]).await.unwrap();
    let plan = Plan::new(&site, &["nodes_halve", "nodes_after_success", "nodes_after_failure"]);
    let b = kill_and_replace(plan, &probe, 2).await;
    probe.seen(&format!("{} gave 2", jobs[0].id())).await;
    probe.seen(&format!("{} failed: 3 is odd", jobs[1].id())).await;
    b.terminate().await;
    assert_eq!(probe.count("start on b"), 2);
}

const LATER: Duration = Duration::from_secs(2);

/// Declares a job whose `on_error` answers a lost node with `$decision`. It gives when it ended.
macro_rules! deciding {
    ($job:ident, $decide:ident, $decision:expr) => {
        fn $decide(failure: &Failure) -> Decision {
            if failure.cause() == Cause::LostNode { $decision } else { Decision::Default }
        }

        #[job(retries = 0, on_error = $decide)]
        async fn $job(#[state] parent: &Parent) -> anyhow::Result<SystemTime> {
            wait_for_go(parent).await;
            Ok(SystemTime::now())
        }
    };
}

deciding!(nodes_again_now, now, Decision::RetryNow);
deciding!(nodes_again_later, later, Decision::RetryAfter(LATER));
deciding!(nodes_never_again, never, Decision::GiveUp);

#[tokio::test]
async fn on_error_decides_about_the_job_of_a_lost_node() {
    let (site, relino, probe) = setup().await;
    let requests = [nodes_again_now(), nodes_again_later(), nodes_never_again()];
    let plan = Plan::new(&site, &requests.each_ref().map(|request| request.name()));
    let jobs = relino.enqueue_many(requests).await.unwrap();
    let b = kill_and_replace(plan, &probe, 3).await;

    output(&jobs[0]).await;
    let ran_at = output(&jobs[1]).await;
    let lost_at = super::declared_lost(&site, "a").await as u64;
    assert!(ran_at >= SystemTime::UNIX_EPOCH + Duration::from_millis(lost_at) + LATER);
    let error = soon(jobs[2].result()).await.unwrap_err();
    assert!(error.failure().unwrap().node().starts_with("a#"), "{error}");
    for job in &jobs {
        assert_eq!(causes(job).await, [Cause::LostNode]);
    }
    b.terminate().await;
    assert_eq!(probe.count("start on b"), 2);
}

#[job]
async fn nodes_poison(#[state] parent: &Parent) -> anyhow::Result<()> {
    parent.note("poison");
    // As sudden as `abort`, but it leaves no core file.
    std::process::exit(70)
}

#[job(retries = 0)]
async fn nodes_bystander() -> anyhow::Result<()> {
    tokio::time::sleep(Duration::from_millis(20)).await;
    Ok(())
}

#[tokio::test]
async fn a_job_that_kills_its_process_fails_and_its_bystanders_do_not() {
    let (site, relino, probe) = setup().await;
    let requests = (0..=50).map(|n| if n == 25 { nodes_poison() } else { nodes_bystander() });
    let mut bystanders = relino.enqueue_many(requests).await.unwrap();
    let poison = bystanders.remove(25);

    let plan = Plan::new(&site, &["nodes_poison", "nodes_bystander"]);
    let (error, _survivor) = loop {
        let mut node = plan.spawn("victim", &probe);
        tokio::select! {
            status = node.exit() => assert_eq!(status.code(), Some(70)),
            result = poison.result() => break (result.unwrap_err(), node),
        }
        assert!(probe.count("poison") <= 5);
    };
    assert_eq!(error.failure().unwrap().cause(), Cause::LostNode);
    assert!(error.to_string().contains("node victim#"), "{error}");
    let mut losses = 0;
    for job in &bystanders {
        output(job).await;
        losses += causes(job).await.len();
    }
    assert!(losses > 0, "nothing ran beside the poison");
}

#[tokio::test]
async fn suspects_resume_side_by_side_until_they_are_lost_on_trial() {
    let (site, relino, probe) = setup().await;
    let jobs = relino.enqueue_many((0..3).map(|_| nodes_held())).await.unwrap();
    let plan = Plan::new(&site, &["nodes_held"]);
    for life in 1..=3 {
        let a = plan.spawn("a", &probe);
        probe.seen_times("start on a", 3 * life).await;
        a.kill().await;
    }

    let mut b = plan.spawn("b", &probe);
    probe.seen("start on b").await;
    let put_off = Filter::status(Status::Retrying);
    eventually(async || relino.admin().count(&put_off).await.unwrap() == 2).await;
    assert_eq!(probe.count("start on b"), 1);
    b.tell("go").await;
    for job in &jobs {
        assert_eq!(output(job).await, first_attempt_on("b"));
    }
}

#[job]
async fn nodes_suspect(#[state] probe: &Probe, label: String) -> anyhow::Result<()> {
    probe.note(label);
    tokio::time::sleep(Duration::from_millis(fastrand::u64(300..600))).await;
    Ok(())
}

#[tokio::test]
async fn a_suspect_that_must_run_alone_does_not_wait_for_all_the_others() {
    const OTHERS: usize = 400;
    let (site, relino, probe) = setup().await;
    relino.enqueue_many((0..OTHERS).map(|_| nodes_suspect("other".into()))).await.unwrap();
    let alone =
        relino.enqueue(nodes_suspect("alone".into()).priority(1).delay(HOUR)).await.unwrap();
    site.sql(r#"UPDATE ns_job SET pass = 2, state = '{"losses":{"count":2}}'"#).await;
    let node = worker(&relino, &probe, &["nodes_suspect"]).start().await.unwrap();
    probe.seen_times("other", 16).await;
    site.sql(
        r#"UPDATE ns_job SET run_at = 0, state = '{"losses":{"count":3,"strikes":1}}'
           WHERE lane <> 'nodes_suspect'"#,
    )
    .await;
    output(&alone).await;
    node.shutdown().await;
    assert!(probe.count("other") < OTHERS / 2, "{}", probe.count("other"));
}
