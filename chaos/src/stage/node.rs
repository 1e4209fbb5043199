//! The life of a worker or producer process. Its output is the history, and its errors the log.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::{Result, ensure};
use relino::Relino;
use serde::{Deserialize, Serialize};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::history::{Database, Event, Journal, Kind, Micros, Process};
use crate::workload::producer::{self, Load};
use crate::workload::{self, App, Client, LEASE, steady};

/// What a write past the limit on file sizes raises. Unhandled, it ends the process.
const SIGXFSZ: i32 = 25;

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub role: Role,
    pub process: Process,
    pub database: Database,
    pub url: String,
    pub seed: u64,
    pub now: Micros,
    pub hours_off: i64,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Role {
    /// Runs these kinds of job.
    Worker(Vec<Kind>),
    Producer(Load),
    /// Runs the jobs of the soak.
    SteadyWorker,
}

pub async fn live(plan: Plan) -> Result<()> {
    let journal = Journal::new(io::stdout().as_fd().try_clone_to_owned()?, plan.process, plan.now);
    ensure!(journal.hours_off() == plan.hours_off, "libfaketime did not move the clock");
    keep_watch(&journal)?;
    let knows = if let Role::Worker(kinds) = &plan.role { kinds.clone() } else { Vec::new() };
    journal.note(Event::Booted { hours_off: journal.hours_off(), knows });

    let (database, name) = (plan.database, plan.process.to_string());
    let relino = persist(|| Relino::connect(&plan.url)).await;
    match plan.role {
        Role::Worker(kinds) => {
            let worker = || {
                relino
                    .worker()
                    .name(&name)
                    .only(kinds.iter().map(|kind| workload::name(*kind, database)))
                    .state(journal.clone())
                    .state(database)
                    .lease(LEASE)
                    .shutdown_grace(Duration::from_millis(600))
            };
            persist(|| worker().start()).await.run().await?;
        }
        Role::Producer(load) => {
            let client = Client { database, relino, app: App::new(database, &plan.url)?, journal };
            producer::produce(client, load, fastrand::Rng::with_seed(plan.seed)).await;
        }
        Role::SteadyWorker => relino.worker().name(name).only(steady::JOBS).run().await?,
    }
    Ok(())
}

/// Tries until it works, since a process may start in the middle of a fault.
async fn persist<T, F: Future<Output = relino::Result<T>>>(attempt: impl Fn() -> F) -> T {
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(error) => tracing::warn!(%error, "could not start"),
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

/// Reports warnings, panics and refused writes, and ends the process when the runner has gone.
fn keep_watch(journal: &Journal) -> Result<()> {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "warn,sqlx=error".into());
    tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr).init();

    let witness = journal.clone();
    std::panic::set_hook(Box::new(move |panic| {
        witness.note(Event::Panicked(panic.to_string().chars().take(500).collect()));
    }));

    let (witness, mut refusals) = (journal.clone(), signal(SignalKind::from_raw(SIGXFSZ))?);
    tokio::spawn(async move {
        while refusals.recv().await.is_some() {
            witness.note(Event::WriteRefused);
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    });

    std::thread::spawn(|| {
        let _ = io::stdin().read_to_end(&mut Vec::new());
        std::process::exit(1);
    });
    Ok(())
}
