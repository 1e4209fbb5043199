//! When the jobs of a dead node go to others.

use relino::Cause;

use super::jobs::{first_attempt_on, nodes_held, nodes_quick};
use super::{beats_on, causes, declared_lost, first_row, id_bits, output, registered, run};
use crate::support::process::Plan;
use crate::support::proxy::{Fate, Proxy};
use crate::support::{HOUR, LEASE, Site, setup, with_connection};

#[tokio::test]
async fn a_node_leaves_the_job_of_its_namesake_alone_until_that_is_dead() {
    let (site, relino, probe) = setup().await;
    let plan = Plan::new(&site, &["nodes_held"]);
    let job = relino.enqueue(nodes_held()).await.unwrap();
    let first = plan.spawn("worker", &probe);
    probe.seen("start on worker").await;
    let mut second = plan.spawn("worker", &probe);
    second.tell("go").await;

    let outlasted = "SELECT count(*) FROM ns_node WHERE seen_at > started_at + lease + 1000";
    first_row(&site, &format!("{outlasted} HAVING count(*) = 2")).await;
    assert_eq!(probe.count("start on worker"), 1);

    first.kill().await;
    assert_eq!(output(&job).await, first_attempt_on("worker"));
    assert_eq!(causes(&job).await, [Cause::LostNode]);
    let silence = first_row(&site, "SELECT lost_at - seen_at FROM ns_node WHERE lost_at > 0").await;
    assert!(silence >= LEASE.as_millis() as i64);
}

#[tokio::test]
async fn after_one_crash_jobs_resume_together_and_use_no_retry() {
    let (site, relino, probe) = setup().await;
    let plan = Plan::new(&site, &["nodes_held"]);
    let jobs = relino.enqueue_many((0..20).map(|_| nodes_held())).await.unwrap();
    let a = plan.spawn("a", &probe);
    probe.seen_times("start on a", 20).await;
    a.kill().await;

    let mut b = plan.spawn("b", &probe);
    probe.seen_times("start on b", 20).await;
    b.tell("go").await;
    for job in &jobs {
        assert_eq!(output(job).await, first_attempt_on("b"));
        let failures = job.failures().await.unwrap();
        assert!(failures[0].node().starts_with("a#"), "{failures:?}");
    }
}

/// Puts a node on duty that does nothing. It stands for one whose runtime is blocked, or one that has
/// died with a longer lease.
async fn add_idle_node(site: &Site) {
    site.sql(
        "INSERT INTO ns_node (id, started_at, seen_at, lease, name, catalogue)
         SELECT 0, started_at, seen_at, 3600000, 'idle', catalogue FROM ns_node",
    )
    .await;
}

#[tokio::test]
async fn a_node_that_counts_as_live_but_does_nothing_holds_up_no_takeover() {
    let (site, relino, probe) = setup().await;
    let plan = Plan::new(&site, &["nodes_held"]);
    let job = relino.enqueue(nodes_held()).await.unwrap();
    let a = plan.spawn("a", &probe);
    probe.seen("start on a").await;
    a.kill().await;
    add_idle_node(&site).await;

    let mut b = plan.spawn("b", &probe);
    b.tell("go").await;
    assert_eq!(output(&job).await, first_attempt_on("b"));
}

#[tokio::test]
#[ignore = "needs a database server"]
async fn a_job_that_was_locked_during_the_takeover_resumes_once_it_is_not() {
    let (site, relino, probe) = setup().await;
    let plan = Plan::new(&site, &["nodes_held"]);
    let jobs = relino.enqueue_many([nodes_held(), nodes_held()]).await.unwrap();
    let a = plan.spawn("a", &probe);
    probe.seen_times("start on a", 2).await;
    a.kill().await;
    add_idle_node(&site).await;

    let mut b = plan.spawn("b", &probe);
    with_connection!(site, |connection| {
        let mut tx = connection.begin().await.unwrap();
        jobs[0].signal_in(&mut tx, "unread", ()).await.unwrap();
        b.tell("go").await;
        assert_eq!(output(&jobs[1]).await, first_attempt_on("b"));
        tx.commit().await.unwrap();
    });
    assert_eq!(output(&jobs[0]).await, first_attempt_on("b"));
    assert_eq!(causes(&jobs[0]).await, [Cause::LostNode]);
}

#[tokio::test]
#[ignore = "needs a database server"]
async fn a_silent_node_whose_row_is_locked_shields_no_other() {
    let (site, relino, probe) = setup().await;
    let plan = Plan::new(&site, &["nodes_held"]);
    let hung = plan.spawn("hung", &probe);
    registered(&site, "hung").await;
    let id = first_row(&site, "SELECT id FROM ns_node").await;
    with_connection!(site, |connection| {
        let mut tx = connection.begin().await.unwrap();
        hung.kill().await;
        let lock = site.prefixed(&format!("UPDATE ns_node SET jobs = 1 WHERE id = {id}"));
        sqlx::raw_sql(lock).execute(&mut *tx).await.unwrap();

        let job = relino.enqueue(nodes_held()).await.unwrap();
        let a = plan.spawn("a", &probe);
        probe.seen("start on a").await;
        a.kill().await;
        let mut b = plan.spawn("b", &probe);
        b.tell("go").await;
        assert_eq!(output(&job).await, first_attempt_on("b"));
    });
}

#[tokio::test]
#[ignore = "needs a database server"]
async fn a_sweep_that_stalls_does_not_put_off_the_next() {
    let (site, relino, probe) = setup().await;
    let job = relino.enqueue(nodes_quick("late".into()).delay(HOUR)).await.unwrap();
    let proxy = Proxy::start(&site).await;
    let sweep = proxy.hold(b"n.lost_at IS NOT NULL");
    let _b = Plan::new(&proxy.site, &["nodes_quick"]).spawn("b", &probe);
    let sweep = sweep.await;
    tokio::time::sleep(LEASE).await;
    sweep.meet(Fate::Delivered);
    beats_on(&site, "b").await;

    // As the claim of a node that is long gone would leave it.
    site.sql("UPDATE ns_job SET run_at = 0, owner = 1, pass = 1").await;
    assert_eq!(output(&job).await, first_attempt_on("b"));
}

#[tokio::test]
#[ignore = "needs a database server"]
async fn a_claim_that_commits_after_its_node_was_reaped_is_freed() {
    let (site, relino, probe) = setup().await;
    let proxy = Proxy::start(&site).await;
    let claim = proxy.hold_commit("straggler");
    let job = relino.enqueue(nodes_quick("straggler".into())).await.unwrap();
    let a = Plan::new(&proxy.site, &["nodes_quick"]).spawn("a", &probe);
    let claim = claim.await;
    a.kill().await;

    let _b = Plan::new(&site, &["nodes_quick"]).spawn("b", &probe);
    declared_lost(&site, "a").await;
    beats_on(&site, "b").await;
    claim.meet(Fate::Delivered);
    assert_eq!(output(&job).await, first_attempt_on("b"));
}

#[tokio::test]
#[ignore = "needs a database server"]
async fn a_rescue_does_not_overwrite_a_completion() {
    let (site, relino, probe) = setup().await;
    let job = relino.enqueue(nodes_held()).await.unwrap();
    // With this lease, `a` does not find out that it counts as lost.
    let plan = Plan { lease: LEASE * 1000, ..Plan::new(&site, &["nodes_held"]) };
    let mut a = plan.spawn("a", &probe);
    probe.seen("start on a").await;
    // Its reaper has one round at the start, which must not be the one to find the job.
    tokio::time::sleep(LEASE / 6).await;

    let proxy = Proxy::start(&site).await;
    let id = id_bits(&job);
    let selected = proxy.hold(&id.to_be_bytes());
    site.sql("UPDATE ns_node SET lost_at = seen_at").await;
    let _b = Plan::new(&proxy.site, &["nodes_held", "nodes_quick"]).spawn("b", &probe);
    let selected = selected.await;
    a.tell("go").await;
    assert_eq!(output(&job).await, first_attempt_on("a"));

    selected.meet(Fate::Delivered);
    beats_on(&site, "b").await;
    assert_eq!(run(&relino, nodes_quick("next".into())).await, first_attempt_on("b"));
    assert_eq!(output(&job).await, first_attempt_on("a"));
    assert_eq!((causes(&job).await, probe.count("start on b")), (vec![], 0));
}
