//! Jobs that run by themselves.

use std::time::{SystemTime, UNIX_EPOCH};

use futures_util::future::join_all;
use relino::{Context, job};

use super::*;
use crate::support::{eventually, with_connection};

const DAY: u64 = 86_400;
/// The start of 2026, in seconds.
const NEW_YEAR: u64 = 1_767_225_600;

/// Declares jobs that note their tick, in seconds.
macro_rules! tickers {
    ($($name:ident($($option:tt)*);)*) => {$(
        #[job($($option)*)]
        async fn $name(ctx: &Context, #[state] probe: &Probe) -> anyhow::Result<()> {
            anyhow::ensure!(ctx.scheduled_at() <= SystemTime::now(), relino::fatal("early"));
            probe.note(ctx.scheduled_at().duration_since(UNIX_EPOCH)?.as_secs());
            Ok(())
        }
    )*};
}

tickers! {
    engine_each_second(cron = "* * * * * *", misfire = "all");
    engine_shanghai(cron = "0 3 * * *", timezone = "Asia/Shanghai", misfire = "all");
    engine_spring(cron = "0 30 2 7-9 3 * 2026", timezone = "America/New_York", misfire = "all");
    engine_last_tick(cron = "15 0 0 1 1 * 2026", misfire = "all");
    engine_missed_once(cron = "0 0 0 2-4 1 * 2026");
    engine_missed_skip(cron = "0 0 0 2-4 1 * 2026", misfire = "skip");
    engine_disabled(every = "1h", enabled = false);
}

async fn linger(probe: &Probe) -> anyhow::Result<()> {
    probe.note("start");
    probe.seen("release").await;
    Ok(())
}

#[job(cron = "* * * * * *", reentrant = false)]
async fn engine_exclusive(#[state] probe: &Probe) -> anyhow::Result<()> {
    linger(probe).await
}

#[job(cron = "* * * * * *", reentrant = true)]
async fn engine_overlapping(#[state] probe: &Probe) -> anyhow::Result<()> {
    linger(probe).await
}

#[job(fixed_delay = "200ms", retries = 0)]
async fn engine_rests(#[state] probe: &Probe) -> anyhow::Result<()> {
    anyhow::bail!("run {} failed", stamp(probe))
}

async fn three_nodes(site: &Site, probe: &Probe, jobs: &[&str]) -> Vec<Worker> {
    join_all((0..3).map(|_| async { start(&site.connect().await, probe, jobs).await })).await
}

async fn stop(nodes: Vec<Worker>) {
    join_all(nodes.into_iter().map(Worker::shutdown)).await;
}

fn ticks(probe: &Probe) -> Vec<u64> {
    probe.events().iter().map(|tick| tick.parse().unwrap()).collect()
}

/// Waits until the schedule and its runs have nothing to do before some time to come.
async fn until_idle(site: &Site) {
    eventually(async || {
        // A run that ends while the query is on its way makes the schedule due a little after now.
        let soon = UNIX_EPOCH.elapsed().unwrap().as_millis() + 20_000;
        let busy = format!("lane LIKE '%engine%' AND (owner IS NOT NULL OR run_at <= {soon})");
        // A wake that is owed will make it due too.
        let count =
            format!("(SELECT count(*) FROM ns_job WHERE {busy}) + (SELECT count(*) FROM ns_wake)");
        site.sql(&format!("SELECT {count}")).await == [0]
    })
    .await;
}

/// The ticks that three nodes run for a schedule that was created at `since`, and never looked at.
async fn catch_up(job: &str, since: u64) -> (Site, Vec<u64>) {
    let (site, relino, probe) = setup().await;
    let creator = start(&relino, &Probe::default(), &[job]).await;
    until_idle(&site).await;
    creator.shutdown().await;
    let backdate = format!("enqueued_at = {since}000, run_at = {since}000, state = NULL");
    site.sql(&format!("UPDATE ns_job SET {backdate} WHERE lane = 'relino:schedule:{job}'")).await;

    let nodes = three_nodes(&site, &probe, &[job]).await;
    until_idle(&site).await;
    stop(nodes).await;
    (site, ticks(&probe))
}

#[tokio::test]
async fn each_tick_has_one_run_over_three_nodes_that_restart() {
    let (site, probe) = (Site::new(), Probe::default());
    for _ in 0..2 {
        let (nodes, seen) = (three_nodes(&site, &probe, &["engine_each_second"]), ticks(&probe));
        let nodes = nodes.await;
        eventually(async || ticks(&probe).len() >= seen.len() + 2).await;
        stop(nodes).await;
    }
    let ticks = ticks(&probe);
    assert!(ticks.windows(2).all(|pair| pair[1] == pair[0] + 1), "{ticks:?}");
}

#[tokio::test]
async fn five_fields_tick_in_their_time_zone() {
    let today = UNIX_EPOCH.elapsed().unwrap().as_secs() / DAY * DAY;
    let (_, ticks) = catch_up("engine_shanghai", today - 3 * DAY).await;
    // Three in the morning there is 19:00 UTC.
    assert_eq!(ticks[..3], [3, 2, 1].map(|days| today - days * DAY + 19 * 3600));
}

#[tokio::test]
async fn a_time_that_the_clocks_skip_runs_right_after_the_gap() {
    let (_, ticks) = catch_up("engine_spring", NEW_YEAR).await;
    let march = |day: u64, minutes: u64| NEW_YEAR + (58 + day) * DAY + minutes * 60;
    assert_eq!(ticks, [march(7, 7 * 60 + 30), march(8, 7 * 60), march(9, 6 * 60 + 30)]);
}

#[tokio::test]
async fn the_last_occurrence_runs_once_and_the_schedule_rests() {
    let (site, ticks) = catch_up("engine_last_tick", NEW_YEAR).await;
    assert_eq!(ticks, [NEW_YEAR + 15]);
    let due = site.sql("SELECT run_at FROM ns_job WHERE lane LIKE '%engine%'").await;
    assert!(due.iter().all(|due| *due as u64 / 1000 > NEW_YEAR + 1000 * 365 * DAY), "{due:?}");
}

#[tokio::test]
async fn missed_ticks_run_once_by_default() {
    assert_eq!(catch_up("engine_missed_once", NEW_YEAR).await.1, [NEW_YEAR + 3 * DAY]);
}

#[tokio::test]
async fn missed_ticks_can_be_skipped() {
    assert_eq!(catch_up("engine_missed_skip", NEW_YEAR).await.1, [0; 0]);
}

#[tokio::test]
async fn a_disabled_schedule_does_not_tick() {
    assert_eq!(catch_up("engine_disabled", NEW_YEAR).await.1, [0; 0]);
}

#[tokio::test]
async fn only_a_reentrant_job_overlaps_its_last_run() {
    let (site, exclusive, overlapping) = (Site::new(), Probe::default(), Probe::default());
    let mut nodes = three_nodes(&site, &exclusive, &["engine_exclusive"]).await;
    exclusive.seen("start").await;
    nodes.push(start(&site.connect().await, &overlapping, &["engine_overlapping"]).await);
    overlapping.seen_times("start", 2).await;
    assert_eq!(count(&site, "job", "engine_exclusive").await, 1);
    assert_eq!(exclusive.count("start"), 1);

    overlapping.note("release");
    exclusive.note("release");
    exclusive.seen_times("start", 2).await;
    stop(nodes).await;
}

#[tokio::test]
async fn a_fixed_delay_counts_from_the_last_run_even_if_that_failed() {
    let (site, probe) = (Site::new(), Probe::default());
    let nodes = three_nodes(&site, &probe, &["engine_rests"]).await;
    eventually(async || probe.events().len() >= 3).await;
    stop(nodes).await;
    // Stored times are whole milliseconds.
    assert_gaps(&probe, &vec![199; probe.events().len() - 1]);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_node_starts_while_the_row_of_its_schedule_is_locked() {
    let (site, relino, probe) = setup().await;
    start(&relino, &probe, &["engine_shanghai"]).await.shutdown().await;
    let relino = site.builder().timeout(Duration::from_secs(1)).connect(&site.url).await.unwrap();
    with_connection!(site, |connection| {
        let mut tx = connection.begin_with(site.begin_without_gap_locks()).await.unwrap();
        let lock = site.prefixed("UPDATE ns_job SET wakes = wakes + 1");
        sqlx::raw_sql(lock).execute(&mut *tx).await.unwrap();
        let worker = start(&relino, &probe, &["engine_shanghai", ECHO]).await;
        assert_eq!(output(&relino.enqueue(echo("ran")).await.unwrap()).await, "ran");
        tx.commit().await.unwrap();
        worker.shutdown().await;
    });
}
