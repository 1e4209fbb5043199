//! Sequences, limits and debouncing hold when one of three processes is killed under a job.

#![cfg(unix)]

use std::collections::HashMap;
use std::ops::Range;
use std::time::SystemTime;

use relino::{Cause, Context, job, step};

use super::*;
use crate::support::process::{Parent, Plan, Process};
use crate::support::{eventually, setup};

/// When a run began and ended.
type Span = Range<SystemTime>;

/// Runs until its process is told `go`.
async fn hold(parent: &Parent, number: u64) -> anyhow::Result<Span> {
    let began = SystemTime::now();
    parent.note(format_args!("{number} on {}", parent.node));
    parent.note("start");
    parent.says("go").await;
    tokio::time::sleep(Duration::from_millis(20)).await;
    Ok(began..SystemTime::now())
}

#[job(retries = 0)]
async fn gates_mortal(#[state] parent: &Parent, number: u64) -> anyhow::Result<Span> {
    hold(parent, number).await
}

#[job(retries = 0, concurrency = 1, concurrency_key = key)]
async fn gates_mortal_single(
    #[state] parent: &Parent,
    key: char,
    number: u64,
) -> anyhow::Result<Span> {
    let _ = key;
    hold(parent, number).await
}

#[job(retries = 0, rate = "1/1h")]
async fn gates_mortal_hourly(#[state] parent: &Parent, number: u64) -> anyhow::Result<Span> {
    hold(parent, number).await
}

#[step(rate = "1/1h", rate_name = "mortal")]
async fn call_vendor(_: &Context, #[state] parent: &Parent, number: u64) -> anyhow::Result<Span> {
    hold(parent, number).await
}

#[job(retries = 0)]
async fn gates_mortal_caller(ctx: &Context, number: u64) -> anyhow::Result<Span> {
    Ok(call_vendor(ctx, number).await?)
}

struct Processes {
    nodes: HashMap<&'static str, Process>,
    plan: Plan,
    relino: Relino,
    probe: Probe,
    _site: Site,
}

impl Processes {
    async fn start(only: &str) -> Self {
        let (site, relino, probe) = setup().await;
        let plan = Plan::new(&site, &[only]);
        let nodes = ["a", "b", "c"].map(|name| (name, plan.spawn(name, &probe))).into();
        eventually(async || relino.admin().nodes().await.unwrap().len() == 3).await;
        Self { nodes, plan, relino, probe, _site: site }
    }

    /// Enqueues the first job, and the others once that runs.
    async fn enqueue<const N: usize>(&self, requests: [Request<Span>; N]) -> Vec<Handle<Span>> {
        let mut jobs = Vec::new();
        for request in requests {
            jobs.push(self.relino.enqueue(request).await.unwrap());
            self.probe.seen("start").await;
        }
        jobs
    }

    /// Kills the node that started the first job, starts it anew, and lets every job go on.
    /// Gives the time of the kill.
    async fn kill_first(&mut self) -> SystemTime {
        let events = self.probe.events();
        let (name, victim) = self.nodes.remove_entry(&events[0]["1 on ".len()..]).unwrap();
        let killed_at = SystemTime::now();
        victim.kill().await;
        self.nodes.insert(name, self.plan.spawn(name, &self.probe));
        for node in self.nodes.values_mut() {
            node.tell("go").await;
        }
        killed_at
    }
}

async fn was_lost(job: &Handle<Span>) -> bool {
    job.failures().await.unwrap().iter().any(|failure| failure.cause() == Cause::LostNode)
}

#[track_caller]
fn assert_in_turn(killed_at: SystemTime, spans: &[Span]) {
    let times = spans.iter().flat_map(|span| [span.start, span.end]);
    assert!([killed_at].into_iter().chain(times).is_sorted(), "{killed_at:?}, {spans:?}");
}

#[tokio::test]
async fn a_sequence_goes_on_from_the_position_that_was_cut_off() {
    let mut cluster = Processes::start("gates_mortal").await;
    let jobs = cluster.enqueue([1, 2, 3, 4].map(|n| gates_mortal(n).sequence("s"))).await;
    all_blocked(&jobs[1..]).await;
    let killed_at = cluster.kill_first().await;
    assert_in_turn(killed_at, &outputs(&jobs).await);
    assert!(was_lost(&jobs[0]).await);
}

#[tokio::test]
async fn a_keyed_limit_has_one_live_owner_and_leaves_no_job_blocked() {
    let mut cluster = Processes::start("gates_mortal_single").await;
    let jobs = cluster.enqueue([1, 2, 3].map(|n| gates_mortal_single('a', n))).await;
    all_blocked(&jobs[1..]).await;
    let killed_at = cluster.kill_first().await;
    output(&cluster.relino.enqueue(gates_mortal_single('b', 4)).await.unwrap()).await;

    let mut spans = outputs(&jobs).await;
    assert!(was_lost(&jobs[0]).await);
    // The crash has neither lost the permit nor made a second one.
    spans
        .extend(outputs(&cluster.enqueue([5, 6].map(|n| gates_mortal_single('a', n))).await).await);
    spans.sort_by_key(|span| span.start);
    assert_in_turn(killed_at, &spans);
}

async fn assert_the_start_stays_spent(job: fn(u64) -> Request<Span>) {
    let mut cluster = Processes::start(job(0).name()).await;
    let mut jobs = cluster.enqueue([job(1), job(2)]).await;
    cluster.kill_first().await;
    eventually(async || was_lost(&jobs[0]).await).await;
    jobs.extend(cluster.enqueue([job(3)]).await);
    let admin = cluster.relino.admin();
    for job in &jobs {
        eventually(async || admin.job(job.id()).await.unwrap().waits_for == [WaitsFor::Rate]).await;
    }
    assert_eq!(cluster.probe.count("start"), 1);
}

#[tokio::test]
async fn the_rate_of_a_job_remembers_the_start_that_was_cut_off() {
    assert_the_start_stays_spent(gates_mortal_hourly).await;
}

#[tokio::test]
async fn the_rate_of_a_step_remembers_the_start_that_was_cut_off() {
    assert_the_start_stays_spent(gates_mortal_caller).await;
}

#[tokio::test]
async fn a_burst_that_began_during_a_run_survives_the_kill_of_that_run() {
    let mut cluster = Processes::start("gates_mortal").await;
    let requests = [(1, Duration::ZERO), (2, HOUR)];
    let jobs = cluster.enqueue(requests.map(|(n, quiet)| gates_mortal(n).debounce(quiet))).await;
    cluster.kill_first().await;
    let last = cluster.enqueue([gates_mortal(3).debounce(Duration::ZERO)]).await;
    assert_eq!(last[0].id(), jobs[1].id());
    outputs(&jobs).await;
    assert!(was_lost(&jobs[0]).await);

    cluster.probe.seen_times("start", 3).await;
    let events = cluster.probe.events();
    let runs = ["1 on", "2 on", "3 on"].map(|n| events.iter().filter(|e| e.starts_with(n)).count());
    assert_eq!(runs, [2, 0, 1]);
}
