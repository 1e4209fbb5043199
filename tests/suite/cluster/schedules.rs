//! Schedules that are made and changed at run time.

use std::assert_matches;
use std::collections::HashSet;
use std::time::Instant;

use relino::admin::Action;
use relino::{Decision, Failure};

use super::*;

/// Fails until the test notes `mended`.
#[job(on_error = give_up)]
async fn cluster_unwell(#[state] probe: &Probe) -> anyhow::Result<()> {
    anyhow::ensure!(probe.count("mended") > 0, "unwell");
    Ok(())
}

fn give_up(_: &Failure) -> Decision {
    Decision::GiveUp
}

#[job]
async fn cluster_lingers(#[state] probe: &Probe) -> anyhow::Result<()> {
    probe.note("start");
    probe.seen("release").await;
    Ok(())
}

#[job(key = tenant)]
async fn cluster_keyed_tick(
    ctx: &Context,
    #[state] probe: &Probe,
    tenant: String,
) -> anyhow::Result<()> {
    note_tick(ctx, probe, &tenant)
}

fn far_off() -> Schedule {
    Schedule::cron("0 0 0 1 1 * 2090-2099")
}

#[tokio::test]
async fn each_tenant_has_each_of_its_ticks_once_with_its_own_arguments() {
    let mut cluster = Cluster::of(&[TICK, "cluster_keyed_tick"]).await;
    cluster.schedule("north", each(200)).await;
    cluster.schedule("o'süd 100%", each(300)).await;
    let keyed = cluster_keyed_tick("west".to_owned());
    cluster.relino.schedule("west", each(250), keyed).await.unwrap();
    let tenants = [("north", 200), ("o'süd 100%", 300), ("west", 250)];
    eventually(async || tenants.iter().all(|(name, _)| cluster.ticks(name).len() >= 3)).await;
    cluster.stop().await;
    for (tenant, interval) in tenants {
        assert_unbroken(&cluster.ticks(tenant), interval);
    }
}

#[tokio::test]
async fn storing_a_schedule_again_and_again_loses_and_repeats_no_tick() {
    let mut cluster = Cluster::of(&[TICK]).await;
    let mut round = 0;
    eventually(async || {
        round += 1;
        let request = cluster_tick("acme".to_owned()).tag(format!("round {round}"));
        let clients = cluster.nodes.iter().map(|(relino, _)| relino);
        let puts = clients.map(|relino| relino.schedule("acme", each(150), request.clone()));
        join_all(puts).await.into_iter().for_each(Result::unwrap);
        tokio::time::sleep(millis(fastrand::u64(..100))).await;
        cluster.ticks("acme").len() >= 5
    })
    .await;
    cluster.stop().await;
    assert_unbroken(&cluster.ticks("acme"), 150);
    assert_eq!(cluster.admin.schedules(None, 10).await.unwrap().items.len(), 1);
}

#[tokio::test]
async fn a_change_of_timing_and_arguments_applies_from_then() {
    let mut cluster = Cluster::of(&[TICK]).await;
    cluster.schedule("old", each(200)).await;
    cluster.ticks_on("old", 0).await;
    cluster.relino.schedule("old", each(300), cluster_tick("new".to_owned())).await.unwrap();
    let changed_at = cluster.now().await;
    eventually(async || cluster.ticks("new").len() >= 2).await;
    cluster.stop().await;

    let (old, new) = (cluster.ticks("old"), cluster.ticks("new"));
    assert!(old.iter().all(|tick| *tick <= changed_at && *tick < new[0]), "{old:?} {new:?}");
    assert_unbroken(&new, 300);
}

#[tokio::test]
async fn a_paused_schedule_stays_so_when_it_is_changed_and_makes_up_no_tick() {
    let mut cluster = Cluster::of(&[TICK]).await;
    cluster.schedule("clock", each(200)).await;
    cluster.schedule("acme", each(200)).await;
    cluster.ticks_on("acme", 0).await;
    cluster.admin.pause_schedule("acme").await.unwrap();
    let paused_at = cluster.now().await;
    cluster.schedule("acme", each(100)).await;
    cluster.ticks_on("clock", 300).await;
    let info = cluster.admin.schedule("acme").await.unwrap();
    assert!(info.is_paused && info.next_ticks.is_empty(), "{info:?}");

    let pause = paused_at + 1..cluster.now().await;
    cluster.admin.resume_schedule("acme").await.unwrap();
    cluster.ticks_on("acme", 0).await;
    cluster.stop().await;
    let ticks = cluster.ticks("acme");
    assert!(!ticks.iter().any(|tick| pause.contains(tick)), "{ticks:?} in {pause:?}");
}

#[tokio::test]
async fn a_trigger_runs_a_paused_schedule_and_respects_overlap() {
    let mut cluster = Cluster::of(&["cluster_lingers"]).await;
    let Cluster { relino, admin, probe, .. } = &cluster;
    relino.schedule("alone", far_off(), cluster_lingers()).await.unwrap();
    relino.schedule("beside", far_off().overlap(true), cluster_lingers()).await.unwrap();
    admin.pause_schedule("alone").await.unwrap();

    let admins: Vec<_> = cluster.nodes.iter().map(|(relino, _)| relino.admin()).collect();
    let mut runs = Vec::new();
    for (name, jobs) in [("alone", 1), ("beside", 3)] {
        let triggered = join_all(admins.iter().map(|admin| admin.trigger(name))).await;
        let triggered: Vec<_> = triggered.into_iter().map(Result::unwrap).collect();
        assert_eq!(triggered.iter().filter(|run| !run.is_duplicate()).count(), jobs);
        assert_eq!(triggered.iter().map(Handle::id).collect::<HashSet<_>>().len(), jobs);
        runs.extend(triggered);
    }
    probe.seen_times("start", 4).await;
    probe.note("release");
    join_all(runs.iter().map(output)).await;

    output(&admin.trigger("alone").await.unwrap()).await;
    assert_eq!(probe.count("start"), 5);
    assert!(admin.schedule("alone").await.unwrap().is_paused);
    cluster.stop().await;
}

#[tokio::test]
async fn a_deleted_schedule_stops_and_leaves_its_name_free() {
    let mut cluster = Cluster::of(&[TICK]).await;
    cluster.schedule("clock", each(200)).await;
    cluster.schedule("acme", each(200)).await;
    cluster.ticks_on("acme", 0).await;
    cluster.admin.delete_schedule("acme").await.unwrap();
    let deleted_at = cluster.now().await;
    cluster.ticks_on("clock", 300).await;
    assert!(cluster.ticks("acme").iter().all(|tick| *tick <= deleted_at));

    let admin = &cluster.admin;
    for result in [
        admin.schedule("acme").await.map(drop),
        admin.pause_schedule("acme").await,
        admin.resume_schedule("acme").await,
        admin.trigger("acme").await.map(drop),
        admin.delete_schedule("acme").await,
    ] {
        assert_matches!(&result, Err(Error::NoSchedule(name)) if name == "acme");
    }
    cluster.schedule("acme", each(200)).await;
    cluster.ticks_on("acme", 0).await;
    cluster.stop().await;
}

#[tokio::test]
async fn unix_spring_and_quartz_spellings_list_the_same_next_ticks() {
    const WEEK: u64 = 7 * 24 * 3_600_000;
    // The epoch began on a Thursday, and 11:30 in Shanghai is 03:30 UTC.
    const FRIDAY: u64 = (24 * 60 + 3 * 60 + 30) * 60_000;
    let mut cluster = Cluster::of(&[TICK]).await;
    let spellings = ["  30   11 * *  5 ", "0 30 11 * * friday", "0 30 11 ? * Fri *"];
    let before = cluster.now().await;
    for spelling in spellings {
        cluster.schedule(spelling, Schedule::cron_in(spelling, "Asia/Shanghai")).await;
    }
    let first = cluster.admin.schedules(None, 2).await.unwrap();
    let rest = cluster.admin.schedules(first.next.as_deref(), 2).await.unwrap();
    let listed = [first.items, rest.items].concat();
    assert_eq!(listed.iter().map(|info| &info.name).collect::<Vec<_>>(), spellings);
    assert_eq!(rest.next, None);

    let now = cluster.now().await;
    for info in listed {
        let ticks: Vec<_> = info.next_ticks.iter().map(|tick| stamp(*tick) - FRIDAY).collect();
        assert_eq!((ticks.len(), info.job.as_str(), info.is_declared), (5, TICK, false));
        assert_eq!(info.args, format!(r#"{{"tenant":"{}"}}"#, info.name));
        assert_unbroken(&ticks, WEEK);
        assert!((before..=now + WEEK).contains(&(ticks[0] + FRIDAY)), "{info:?}");
    }
    cluster.stop().await;
}

#[tokio::test]
async fn what_is_ambiguous_or_never_ticks_is_refused_with_the_cause() {
    let Cluster { relino, admin, site: _site, .. } = Cluster::without_nodes().await;
    for (schedule, cause) in [
        (Schedule::cron("0 0 12 ? * 6"), "Quartz"),
        (Schedule::cron("0 0 30 2 *"), "never"),
        (Schedule::cron("0 0 0 1 1 * 2026"), "has passed"),
        (Schedule::cron_in("@daily", "Mars/Olympus"), "Mars/Olympus"),
        (Schedule::every(Duration::ZERO), "zero"),
    ] {
        assert_refused(relino.schedule("acme", schedule, echo(1)).await, cause);
    }
    for request in [echo(1).delay(HOUR), echo(1).debounce(HOUR), echo(1).sequence_at("s", 1)] {
        assert_refused(relino.schedule("acme", far_off(), request).await, "its ticks say when");
    }
    for (name, cause) in [("", "empty"), ("a\nb", "control"), ("relino:x", "reserved")] {
        assert_refused(relino.schedule(name, far_off(), echo(1)).await, cause);
    }
    assert!(relino::duration::parse("5M").unwrap_err().contains("minutes or months"));
    assert!(admin.schedules(None, 10).await.unwrap().items.is_empty());
}

#[tokio::test]
async fn failures_in_a_row_are_counted_until_a_run_succeeds() {
    let mut cluster = Cluster::of(&["cluster_unwell"]).await;
    let Cluster { relino, admin, probe, .. } = &cluster;
    relino.schedule("acme", Schedule::fixed_delay(millis(50)), cluster_unwell()).await.unwrap();
    eventually(async || admin.schedule("acme").await.unwrap().consecutive_failures >= 3).await;
    probe.note("mended");
    eventually(async || admin.schedule("acme").await.unwrap().consecutive_failures == 0).await;

    let failed = admin.jobs(&Filter::status(Status::Failed), None, 1000).await.unwrap().items;
    let before = failed.iter().rev().map(|job| job.last_error.as_ref().unwrap());
    let before: Vec<_> = before.map(Failure::consecutive_failures).collect();
    assert_eq!(before, Vec::from_iter(0..failed.len().max(3) as u32));
    cluster.stop().await;
}

#[tokio::test]
async fn the_last_occurrence_is_one_job_and_then_nothing_spins() {
    let mut cluster = Cluster::of(&[TICK]).await;
    cluster.schedule("clock", each(500)).await;
    // On a slow machine the chosen second may pass before the schedule is stored.
    eventually(async || {
        let clock = serde_json::to_value(cluster.admin.schedule("clock").await.unwrap()).unwrap();
        let time = clock["next_ticks"][3].as_str().unwrap();
        let at: Vec<u32> = time[..19].split(['-', 'T', ':']).map(|n| n.parse().unwrap()).collect();
        let cron = format!("{} {} {} {} {} * {}", at[5], at[4], at[3], at[2], at[1], at[0]);
        let request = cluster_tick("last".to_owned());
        cluster.relino.schedule("last", Schedule::cron(cron), request).await.is_ok()
    })
    .await;
    let ends = async || {
        let info = cluster.admin.schedule("last").await.unwrap();
        info.last_ended_at.is_some() && info.next_ticks.is_empty()
    };
    eventually(ends).await;

    let passes = "SELECT pass FROM ns_job WHERE lane = 'relino:schedule' AND args LIKE '%last%'";
    let before = cluster.site.sql(passes).await[0];
    cluster.ticks_on("clock", 200).await;
    // The pass that saw the run end may not have been over.
    assert!(cluster.site.sql(passes).await[0] <= before + 1);
    cluster.stop().await;
    assert_eq!(cluster.ticks("last").len(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn many_schedules_that_are_due_together_each_run_once() {
    let (mut cluster, count) = (Cluster::without_nodes().await, many(200));
    let tenants: Vec<_> = (0..count).map(|n| format!("tenant {n:06}")).collect();
    let (began, once) = (Instant::now(), Schedule::cron("0 0 0 1 1 * 2026,2099"));
    join_all(tenants.iter().map(|tenant| cluster.schedule(tenant, once.clone()))).await;
    let stored = began.elapsed();
    // They now date from before their first tick.
    cluster.site.sql("UPDATE ns_job SET enqueued_at = 1700000000000").await;

    let began = Instant::now();
    cluster.start(&[TICK]).await;
    eventually(async || cluster.count(Status::Succeeded).await >= count).await;
    println!("{count} schedules: stored in {stored:?}, all run in {:?}", began.elapsed());

    let (mut names, mut after) = (Vec::new(), None);
    while after.is_some() || names.is_empty() {
        let page = cluster.admin.schedules(after.as_deref(), 150).await.unwrap();
        names.extend(page.items.into_iter().map(|info| info.name));
        after = page.next;
    }
    cluster.stop().await;
    assert_eq!(names, tenants);
    let mut runs = cluster.probe.events();
    runs.sort();
    assert_eq!(runs, Vec::from_iter(tenants.iter().map(|name| format!("{name}@1767225600000"))));
    assert_eq!(cluster.admin.count(&Filter::default()).await.unwrap(), count as u64);
}

/// Fails until the test notes `mended`, and then runs until it notes `release`.
#[job(retries = 0)]
async fn cluster_recovers(#[state] probe: &Probe) -> anyhow::Result<()> {
    anyhow::ensure!(probe.count("mended") > 0, "unwell");
    probe.seen("release").await;
    Ok(())
}

#[tokio::test]
async fn a_run_that_an_operator_brings_back_overlaps_no_other() {
    for action in [Action::Retry, Action::Restart] {
        let mut cluster = Cluster::of(&["cluster_recovers"]).await;
        cluster.relino.schedule("s", far_off(), cluster_recovers()).await.unwrap();
        for _ in 0..2 {
            reaches(&cluster.admin.trigger("s").await.unwrap(), Status::Failed).await;
        }
        cluster.probe.note("mended");
        let change = || cluster.admin.change(action, Filter::status(Status::Failed));
        let report = change().await.unwrap();
        assert_eq!((report.changed, report.total()), (1, 2));
        assert_eq!(change().await.unwrap().changed, 0);
        let unfinished = cluster.admin.trigger("s").await.unwrap();
        assert!(unfinished.is_duplicate());

        cluster.probe.note("release");
        reaches(&unfinished, Status::Succeeded).await;
        assert_eq!(change().await.unwrap().changed, 1);
        cluster.stop().await;
    }
}

#[tokio::test]
async fn a_run_keeps_its_tick_through_a_retry_and_a_restart() {
    let mut cluster = Cluster::of(&[TICK]).await;
    cluster.admin.pause_job(TICK).await.unwrap();
    cluster.schedule("north", each(500)).await;
    let runs = async || cluster.admin.schedule("north").await.unwrap().runs;
    eventually(async || !runs().await.is_empty()).await;
    cluster.admin.pause_schedule("north").await.unwrap();
    let id = runs().await[0];
    let tick = cluster.admin.job(id).await.unwrap().summary.due_at.unwrap();
    for action in [Action::Cancel, Action::Retry] {
        cluster.admin.change_job(action, id).await.unwrap();
    }
    cluster.admin.resume_job(TICK).await.unwrap();
    reaches(&cluster.relino.handle::<()>(id), Status::Succeeded).await;
    let again = cluster.admin.change_job(Action::Restart, id).await.unwrap();
    reaches(&cluster.relino.handle::<()>(again), Status::Succeeded).await;
    assert_eq!(cluster.ticks("north"), [stamp(tick); 2]);
    cluster.stop().await;
}

#[tokio::test]
async fn a_damaged_schedule_hides_none_that_is_listed_after_it() {
    let cluster = Cluster::without_nodes().await;
    for name in ["a", "b", "c"] {
        cluster.schedule(name, far_off()).await;
    }
    cluster.site.sql(r#"UPDATE ns_job SET args = '[' WHERE options LIKE '%"key":"b"%'"#).await;
    let first = cluster.admin.schedules(None, 2).await.unwrap();
    let second = cluster.admin.schedules(first.next.as_deref(), 2).await.unwrap();
    assert!(first.items.iter().chain(&second.items).map(|schedule| &schedule.name).eq(["a", "c"]));
}
