//! A node that was frozen, and wakes to find its jobs gone.

use relino::{Cause, Context, Status, job};

use super::jobs::{Ran, block_until_go, first_attempt_on, nodes_quick};
use super::{causes, lock_if_sqlite, output, run};
use crate::support::process::{Parent, Plan};
use crate::support::proxy::{Fate, Proxy};
use crate::support::{Probe, eventually, millis, setup, worker};

/// Never yields, so the node cannot stop it, and it goes on to write its result.
fn stubborn(ctx: &Context, parent: &Parent) -> anyhow::Result<Ran> {
    tokio::task::block_in_place(|| block_until_go(ctx, parent))
}

#[job(retries = 0)]
async fn nodes_late_result(ctx: &Context, #[state] parent: &Parent) -> anyhow::Result<Ran> {
    stubborn(ctx, parent)
}

#[job(retries = 0)]
async fn nodes_late_error(ctx: &Context, #[state] parent: &Parent) -> anyhow::Result<Ran> {
    let ran = stubborn(ctx, parent);
    anyhow::ensure!(parent.node != "a", "too late");
    ran
}

#[job(retries = 0)]
async fn nodes_late_step(ctx: &Context, #[state] parent: &Parent) -> anyhow::Result<Ran> {
    let ran = ctx.step("first", async { stubborn(ctx, parent) }).await?;
    parent.note(format_args!("moved on, on {}", parent.node));
    Ok(ran)
}

#[tokio::test]
async fn a_former_owner_has_its_writes_refused_and_registers_again() {
    let (site, relino, probe) = setup().await;
    let only = ["nodes_late_result", "nodes_late_error", "nodes_late_step", "nodes_quick"];
    let plan = Plan { concurrency: 3, ..Plan::new(&site, &only) };
    let requests = [nodes_late_result(), nodes_late_error(), nodes_late_step()];
    let jobs = relino.enqueue_many(requests).await.unwrap();
    let mut a = plan.spawn("a", &probe);
    probe.seen_times("start on a", 3).await;
    // A process that froze with SQLite's write lock would stop all others.
    let lock = lock_if_sqlite(&site).await;
    a.signal("STOP").await;
    drop(lock);

    let mut b = plan.spawn("b", &probe);
    probe.seen_times("start on b", 3).await;
    a.signal("CONT").await;
    a.tell("go").await;
    // All of `b`'s slots are taken.
    assert_eq!(run(&relino, nodes_quick("new".into())).await, first_attempt_on("a"));
    let rows = site.sql("SELECT count(DISTINCT id) FROM ns_node WHERE name = 'a'").await;
    assert!(rows[0] >= 2, "it has a new id");
    a.terminate().await;
    assert_eq!(probe.count("moved on, on a"), 0);
    for job in &jobs {
        assert_eq!(job.status().await.unwrap(), Status::Running);
        assert!(job.steps().await.unwrap().iter().all(|step| step.output().is_none()));
    }

    b.tell("go").await;
    for job in &jobs {
        assert_eq!(output(job).await, first_attempt_on("b"));
        assert_eq!(causes(job).await, [Cause::LostNode]);
    }
}

#[tokio::test]
#[ignore = "needs a database server"]
async fn a_node_that_stalls_between_claim_and_start_does_not_start() {
    let (site, relino, probe) = setup().await;
    let proxy = Proxy::start(&site).await;
    let claim = proxy.hold_commit("contested");
    let job = relino.enqueue(nodes_quick("contested".into())).await.unwrap();
    let a = Plan::new(&proxy.site, &["nodes_quick"]).spawn("a", &probe);
    let claim = claim.await;
    a.signal("STOP").await;
    claim.meet(Fate::Delivered);

    let b = Plan::new(&site, &["nodes_quick"]).spawn("b", &probe);
    assert_eq!(output(&job).await, first_attempt_on("b"));
    b.terminate().await;
    a.signal("CONT").await;
    assert_eq!(run(&relino, nodes_quick("next".into())).await, first_attempt_on("a"));
    a.terminate().await;
    assert_eq!(probe.events(), ["contested on b", "next on a"]);
}

/// Gives the number of its pass, once the test has noted that number.
#[job(retries = 0)]
async fn nodes_twice_here(ctx: &Context, #[state] probe: &Probe) -> anyhow::Result<usize> {
    let pass = probe.note("pass");
    let only = ctx.step("only", async {
        let (go, runtime) = (pass.to_string(), tokio::runtime::Handle::current());
        tokio::task::block_in_place(|| runtime.block_on(probe.seen(&go)));
        anyhow::Ok(pass)
    });
    Ok(only.await?)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_that_claims_its_own_job_again_stores_only_the_later_pass() {
    let (site, relino, probe) = setup().await;
    let node = worker(&relino, &probe, &["nodes_twice_here"])
        .heartbeat(millis(100))
        .start()
        .await
        .unwrap();
    let job = relino.enqueue(nodes_twice_here()).await.unwrap();
    probe.seen("pass").await;
    site.sql("UPDATE ns_job SET owner = NULL, pass = pass + 1").await;
    probe.seen_times("pass", 2).await;
    eventually(async || relino.admin().nodes().await.unwrap()[0].load == 2).await;
    probe.note(1);
    eventually(async || relino.admin().nodes().await.unwrap()[0].load == 1).await;
    assert_eq!(site.sql("SELECT count(*) FROM ns_record").await, [0]);
    probe.note(2);
    assert_eq!(output(&job).await, 2);
    node.shutdown().await;
}
