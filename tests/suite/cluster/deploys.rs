//! Schedules that code declares, while that code comes and goes.

use super::*;

const DECLARED: &str = "cluster_declared";

#[job(every = "300ms", misfire = "all")]
async fn cluster_declared(ctx: &Context, #[state] probe: &Probe) -> anyhow::Result<()> {
    note_tick(ctx, probe, "code")
}

#[job(cron = "0 30 1 1-3 11 * 2026", timezone = "America/New_York", misfire = "all")]
async fn cluster_autumn(ctx: &Context, #[state] probe: &Probe) -> anyhow::Result<()> {
    note_tick(ctx, probe, "autumn")
}

/// Replaces the nodes, one at a time, with nodes that run `jobs`.
async fn deploy(cluster: &mut Cluster, jobs: &[&str]) {
    for name in NAMES {
        cluster.add(name, jobs, |worker| worker).await;
        cluster.stop_oldest().await;
    }
}

#[tokio::test]
async fn a_rolling_deploy_loses_and_repeats_no_tick() {
    let mut cluster = Cluster::of(&[DECLARED]).await;
    cluster.ticks_on("code", 0).await;
    deploy(&mut cluster, &[DECLARED]).await;
    cluster.ticks_on("code", 0).await;
    cluster.stop().await;
    assert_unbroken(&cluster.ticks("code"), 300);
}

#[tokio::test]
async fn an_operators_pause_survives_a_deploy() {
    let mut cluster = Cluster::of(&[DECLARED, TICK]).await;
    cluster.schedule("clock", each(200)).await;
    cluster.admin.pause_schedule(DECLARED).await.unwrap();
    let paused_at = cluster.now().await;
    deploy(&mut cluster, &[DECLARED, TICK]).await;
    cluster.ticks_on("clock", 400).await;
    let info = cluster.admin.schedule(DECLARED).await.unwrap();
    assert!(info.is_paused && info.is_declared && !info.is_orphaned, "{info:?}");

    let pause = paused_at + 1..cluster.now().await;
    cluster.admin.resume_schedule(DECLARED).await.unwrap();
    cluster.ticks_on("code", 0).await;
    cluster.stop().await;
    let ticks = cluster.ticks("code");
    assert!(!ticks.iter().any(|tick| pause.contains(tick)), "{ticks:?} in {pause:?}");
}

/// One program cannot declare a job twice, so the old timing is stored at run time under its name.
#[tokio::test]
async fn a_deploy_replaces_the_stored_timing_with_no_double_tick() {
    let mut cluster = Cluster::of(&[TICK]).await;
    cluster.relino.schedule(DECLARED, each(100), cluster_tick("old".to_owned())).await.unwrap();
    cluster.ticks_on("old", 0).await;
    deploy(&mut cluster, &[DECLARED, TICK]).await;
    cluster.ticks_on("code", 300).await;
    cluster.stop().await;

    let (old, new) = (cluster.ticks("old"), cluster.ticks("code"));
    assert!(old.iter().all(|tick| *tick < new[0]), "{old:?} {new:?}");
    assert_unbroken(&new, 300);
}

#[tokio::test]
async fn a_schedule_that_leaves_the_code_stops_and_only_then_can_be_deleted() {
    let mut cluster = Cluster::of(&[DECLARED, TICK]).await;
    cluster.schedule("clock", each(200)).await;
    assert_refused(cluster.admin.delete_schedule(DECLARED).await, "code declares");
    assert_refused(cluster.relino.schedule(DECLARED, each(100), echo(1)).await, "code declares");

    deploy(&mut cluster, &[TICK]).await;
    let runs = Filter { name: Some(DECLARED.to_owned()), ..Filter::default() };
    let before = cluster.admin.count(&runs).await.unwrap();
    cluster.ticks_on("clock", 400).await;
    assert_eq!(cluster.admin.count(&runs).await.unwrap(), before);
    let info = cluster.admin.schedule(DECLARED).await.unwrap();
    assert!(info.is_orphaned && info.next_ticks.is_empty(), "{info:?}");

    cluster.admin.delete_schedule(DECLARED).await.unwrap();
    assert!(matches!(cluster.admin.schedule(DECLARED).await, Err(Error::NoSchedule(_))));
    cluster.stop().await;
}

#[tokio::test]
async fn a_time_that_the_clocks_repeat_runs_once() {
    /// The start of November 2026.
    const NOVEMBER: u64 = 1_793_491_200_000;
    let mut cluster = Cluster::without_nodes().await;
    cluster.add("a", &["cluster_autumn"], |worker| worker).await;
    cluster.stop().await;
    let backdate = format!("enqueued_at = {NOVEMBER}, run_at = {NOVEMBER}, state = NULL");
    cluster.site.sql(&format!("UPDATE ns_job SET {backdate} WHERE lane LIKE '%autumn'")).await;

    cluster.start(&["cluster_autumn"]).await;
    eventually(async || cluster.ticks("autumn").len() >= 3).await;
    cluster.stop().await;
    let half_past =
        |day: u64, hour: u64| NOVEMBER + ((day - 1) * 24 + hour) * 3_600_000 + 1_800_000;
    assert_eq!(cluster.ticks("autumn"), [half_past(1, 5), half_past(2, 6), half_past(3, 6)]);
}
