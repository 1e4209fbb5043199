//! One run on one database: load and faults, then calm until every job has ended, then the census.

mod census;
mod inject;
mod operator;
mod storm;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;
use futures_util::future::try_join_all;

use crate::history::{Database, Event, Kind};
use crate::stage::node::Role;
use crate::stage::proxy::Proxy;
use crate::stage::{Member, Stage};
use crate::workload::producer::Load;

const WORKERS: usize = 3;
const PRODUCERS: usize = 2;

pub struct Settings {
    pub seed: u64,
    pub duration: Duration,
    /// Of all producers together.
    pub load: Load,
}

/// Leaves the history in `folder`.
pub async fn run(database: Database, settings: &Settings, folder: &Path) -> Result<()> {
    let stage = Stage::set(database, folder, settings.seed).await?;
    let result = perform(&stage, settings).await;
    result.and(stage.clear().await)
}

async fn perform(stage: &Stage, settings: &Settings) -> Result<()> {
    let client = &stage.client;
    client.app.create_ledger().await?;
    let mut members = Vec::new();
    for role in roles(settings.load) {
        let proxy = match client.database {
            Database::Sqlite => None,
            _ => Some(Proxy::start(&stage.server.url).await?),
        };
        members.push(Member::new(stage, role, proxy));
    }
    supervising(&members, storm::rage(stage, &members, settings)).await?;

    for producer in members.split_off(WORKERS) {
        producer.end("KILL").await?;
    }
    client.journal.note(Event::Calm);
    members.push(Member::new(stage, worker_without(&[]), None));
    supervising(&members, async {
        operator::see_through(client, &stage.history_file).await?;
        census::of_nodes(client).await
    })
    .await?;

    try_join_all(members.iter().map(|worker| worker.end("TERM"))).await?;
    census::of_jobs(client).await
}

fn roles(load: Load) -> impl Iterator<Item = Role> {
    let share = Load { rounds_per_second: load.rounds_per_second / PRODUCERS as f64, ..load };
    std::iter::once(worker_without(&[Kind::Late]))
        .chain(vec![worker_without(&[Kind::Late, Kind::Rare]); WORKERS - 1])
        .chain(vec![Role::Producer(share); PRODUCERS])
}

fn worker_without(unknown: &[Kind]) -> Role {
    let kinds = Kind::value_variants().iter().copied();
    Role::Worker(kinds.filter(|kind| *kind != Kind::Stranger && !unknown.contains(kind)).collect())
}

/// Keeps a process in each of `members` until `work` is done.
pub async fn supervising<T>(
    members: &[Member<'_>],
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    tokio::select! {
        Err(error) = try_join_all(members.iter().map(Member::supervise)) => Err(error),
        result = work => result,
    }
}
