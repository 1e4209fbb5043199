//! What three nodes do together: schedules, shards, routes, pauses, retention and the inbox.

mod catalogue;
mod deploys;
mod inbox;
mod kills;
mod pause;
mod retention;
mod routes;
mod schedules;
mod shards;

use std::fmt::Debug;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::future::join_all;
use relino::admin::{Admin, Filter};
use relino::{
    Context, Error, Handle, Misfire, Relino, Request, Schedule, Status, Worker, WorkerBuilder, job,
};
use serde::de::DeserializeOwned;

use crate::support::{
    HOUR, Probe, Site, eventually, many, millis, output, reaches, setup, soon, worker,
};

const NAMES: [&str; 3] = ["a", "b", "c"];
const ECHO: &str = "cluster_echo";
const TICK: &str = "cluster_tick";

/// The name of the node that runs a job.
struct Here(&'static str);

#[job]
async fn cluster_echo(#[state] probe: &Probe, text: String) -> anyhow::Result<String> {
    probe.note(&text);
    Ok(text)
}

#[job]
async fn cluster_tick(ctx: &Context, #[state] probe: &Probe, tenant: String) -> anyhow::Result<()> {
    note_tick(ctx, probe, &tenant)
}

/// A site, its running nodes, and a client that is none of them.
struct Cluster {
    site: Site,
    relino: Relino,
    admin: Admin,
    probe: Probe,
    nodes: Vec<(Relino, Worker)>,
}

impl Cluster {
    async fn without_nodes() -> Self {
        let (site, relino, probe) = setup().await;
        Self { site, admin: relino.admin(), relino, probe, nodes: Vec::new() }
    }

    async fn of(jobs: &[&str]) -> Self {
        let mut cluster = Self::without_nodes().await;
        cluster.start(jobs).await;
        cluster
    }

    async fn start(&mut self, jobs: &[&str]) {
        for name in NAMES {
            self.add(name, jobs, |worker| worker).await;
        }
    }

    /// Starts a node that is younger than all others, and has those learn of it.
    async fn add(
        &mut self,
        name: &'static str,
        jobs: &[&str],
        tune: impl FnOnce(WorkerBuilder) -> WorkerBuilder,
    ) {
        // Start times are whole milliseconds.
        tokio::time::sleep(millis(2)).await;
        let relino = self.site.connect().await;
        let node = worker(&relino, &self.probe, jobs).name(name).state(Here(name));
        let node = tune(node.heartbeat(millis(200))).start().await.unwrap();
        self.nodes.push((relino, node));
        self.refresh().await;
    }

    /// Has each node read the list of nodes, of which it may have an older view.
    async fn refresh(&self) {
        for (relino, _) in &self.nodes {
            relino.admin().nodes().await.unwrap();
        }
    }

    async fn stop_oldest(&mut self) {
        self.nodes.remove(0).1.shutdown().await;
        self.refresh().await;
    }

    async fn stop(&mut self) {
        join_all(self.nodes.drain(..).map(|(_, node)| node.shutdown())).await;
    }

    async fn enqueue<T>(&self, request: Request<T>) -> Handle<T> {
        self.relino.enqueue(request).await.unwrap()
    }

    async fn run<T: DeserializeOwned>(&self, request: Request<T>) -> T {
        output(&self.enqueue(request).await).await
    }

    async fn run_all<T: DeserializeOwned>(
        &self,
        requests: impl IntoIterator<Item = Request<T>>,
    ) -> Vec<T> {
        let jobs = self.relino.enqueue_many(requests).await.unwrap();
        join_all(jobs.iter().map(output)).await
    }

    async fn count(&self, status: Status) -> usize {
        self.admin.count(&Filter::status(status)).await.unwrap() as usize
    }

    async fn rows(&self, table: &str) -> i64 {
        self.site.sql(&format!("SELECT count(*) FROM ns_{table}")).await[0]
    }

    /// The database's time.
    async fn now(&self) -> u64 {
        stamp(self.admin.now().await.unwrap())
    }

    /// Creates or changes the schedule that is named after `tenant`.
    async fn schedule(&self, tenant: &str, schedule: Schedule) {
        self.relino.schedule(tenant, schedule, cluster_tick(tenant.to_owned())).await.unwrap();
    }

    /// The ticks that have run for `tenant`, in the order in which they did.
    fn ticks(&self, tenant: &str) -> Vec<u64> {
        let tick = |event: &String| event.strip_prefix(tenant)?.strip_prefix('@')?.parse().ok();
        self.probe.events().iter().filter_map(tick).collect()
    }

    /// Waits until `tenant` has had a tick over `span` milliseconds from now.
    async fn ticks_on(&self, tenant: &str, span: u64) {
        let until = self.now().await + span;
        eventually(async || self.ticks(tenant).last() > Some(&until)).await;
    }
}

fn note_tick(ctx: &Context, probe: &Probe, tenant: &str) -> anyhow::Result<()> {
    probe.note(format!("{tenant}@{}", stamp(ctx.scheduled_at())));
    Ok(())
}

/// A schedule that runs every one of its ticks, one after another, however slow the machine is.
fn each(interval: u64) -> Schedule {
    Schedule::every(millis(interval)).misfire(Misfire::All)
}

fn echo(text: impl ToString) -> Request<String> {
    cluster_echo(text.to_string())
}

fn stamp(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap().as_millis() as u64
}

#[track_caller]
fn assert_refused<T: Debug>(result: relino::Result<T>, part: &str) {
    let says = matches!(&result, Err(Error::Invalid(message)) if message.contains(part));
    assert!(says, "expected a refusal that says {part:?}, got {result:?}");
}

/// Asserts that no tick was lost or run twice.
#[track_caller]
fn assert_unbroken(ticks: &[u64], interval: u64) {
    assert!(ticks.len() > 1 && ticks[0].is_multiple_of(interval), "{ticks:?}");
    assert!(ticks.windows(2).all(|pair| pair[1] == pair[0] + interval), "{ticks:?}");
}
