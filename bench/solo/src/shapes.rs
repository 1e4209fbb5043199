//! Kinds of work, each at a size and at ten times it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use anyhow::Result;
use bench::database::Dialect;
use bench::figure::Figure;
use bench::server::{Server, name_of};
use clap::ValueEnum;
use harness::JOBS_PER_CALL;

use crate::jobs::{self, plain};
use crate::rig::{Rates, Rig};
use crate::{Options, line, producers, rows};

#[derive(Clone, Copy, ValueEnum)]
pub enum Shape {
    /// Jobs that do nothing
    Plain,
    /// 200 job names with 5 priorities
    Names,
    /// A key on every job, in scattered order
    Keys,
    /// Each job enqueued in a transaction of its own
    EnqueueIn,
    /// Due times scattered over a second, which has passed when the drain starts
    Delayed,
    /// Every tenth job fails once, and is retried at once
    Retried,
    /// Every tenth job fails for good
    Failed,
    /// Arguments of 100 KB
    Large,
    /// Handlers of 1 ms (90%), 50 ms (9.9%) and 5 s (0.1%)
    Mixed,
    /// 100 sequences, enqueued in order
    Sequences,
    /// 100 sequences, enqueued last position first
    Reversed,
    /// 50 keys with a concurrency limit of 4
    Concurrency,
    /// 50 keys with a rate limit that is never reached
    Rate,
    /// Every job waits, and then 64 tasks signal them
    Signals,
    /// Parents that spawn and join 10 children each; the size counts children
    Children,
    /// One parent that spawns and joins all the jobs
    FanOut,
    /// Each job inserts a row in its own transaction
    Tx,
    /// Jobs that begin as rows of the inbox
    Inbox,
    /// 64 producers, the worker and pruning, all at once
    Churn,
}

impl Shape {
    fn default_size(self) -> u32 {
        match self {
            Self::Large => 500,
            Self::EnqueueIn | Self::Tx => 2_000,
            Self::Sequences | Self::Reversed | Self::Concurrency | Self::Signals => 5_000,
            Self::Mixed | Self::Children | Self::FanOut => 10_000,
            _ => 20_000,
        }
    }

    async fn run(self, mut rig: Rig) -> Result<Rates> {
        let size = rig.jobs;
        match self {
            Self::Plain => rig.run(plain).await,
            Self::Names => rig.run(jobs::named).await,
            Self::Keys => rig.run(|n| plain(n).key(scatter(n))).await,
            Self::EnqueueIn => {
                rig.enqueued_in = Some(producers::in_transactions(&rig).await?);
                rig.settle().await?;
                rig.drain().await
            }
            Self::Delayed => {
                rig.load(|n| plain(n).delay(Duration::from_millis(scatter(n) % 1_000))).await?;
                tokio::time::sleep(Duration::from_secs(1)).await;
                rig.drain().await
            }
            Self::Retried => rig.run(jobs::flaky).await,
            Self::Failed => {
                rig.failures = size.div_ceil(10);
                rig.run(jobs::doomed).await
            }
            Self::Large => {
                let text: String = (0..6_250).map(|i| format!("{:016x}", scatter(i))).collect();
                rig.enqueue((0..size).map(|n| jobs::noop(n, text.clone())), 100).await?;
                rig.settle().await?;
                rig.drain().await
            }
            Self::Mixed => rig.run(|n| jobs::slow(n, mixed_millis(n))).await,
            Self::Sequences => rig.run(|n| plain(n).sequence(n % 100)).await,
            Self::Reversed => {
                let at = |n| plain(n).sequence_at(n % 100, (n / 100 + 1).into());
                rig.run(|n| at(size - 1 - n)).await
            }
            Self::Concurrency => rig.run(jobs::limited).await,
            Self::Rate => rig.run(jobs::metered).await,
            Self::Signals => {
                let (handles, waiting) =
                    (rig.load(jobs::listener).await?, rig.probe.waiting.clone());
                let signal = async {
                    waiting.all_ran().await?;
                    producers::each(size, async |n| handles[n as usize].signal("go", ()).await)
                        .await
                };
                rig.drain_with([rig.worker()], signal).await
            }
            Self::Children => families(rig, 10).await,
            Self::FanOut => families(rig, size).await,
            Self::Tx => {
                rig.database.execute("CREATE TABLE ledger (n BIGINT PRIMARY KEY)").await?;
                let rates = rig.run(match rig.database.dialect {
                    Dialect::Sqlite => jobs::sqlite_entry,
                    Dialect::Postgres => jobs::postgres_entry,
                    Dialect::MySql => jobs::mysql_entry,
                });
                let rates = rates.await?;
                rig.database.check_count("ledger", size).await.map(|()| rates)
            }
            Self::Inbox => {
                rows::fill_inbox(&mut rig.database, size).await?;
                rig.database.settle("relino_inbox").await?;
                rig.drain().await
            }
            Self::Churn => {
                // Pruning follows each heartbeat, and the default of 5 s is longer than most runs.
                let worker = rig.worker().heartbeat(Duration::from_millis(200));
                let relino = rig.relino.clone();
                let produce =
                    producers::each(size, async |n| relino.enqueue(jobs::short_lived(n)).await);
                rig.drain_with([worker], produce).await
            }
        }
    }
}

pub async fn report(shape: Shape, server: &Server, options: &Options) -> Result<()> {
    let size = options.size.unwrap_or(shape.default_size());
    let mut smaller: Option<Rates> = None;
    for size in if options.alone { vec![size] } else { vec![size, size.saturating_mul(10)] } {
        let run = async || shape.run(Rig::new(server, size).await?).await;
        let medians = options.alternate(server, size, run).await?;
        let rates = medians.rates;
        let phase = |name, pick: fn(Rates) -> Option<_>| {
            let rate = pick(rates)?;
            let cost = smaller.and_then(pick).map(|smaller: Figure| smaller.lead_over(rate));
            let cost = cost.map(|cost| format!(", cost ×{cost:.2}")).unwrap_or_default();
            Some(format!("{name} {}{cost:<14}", medians.describe(pick)?))
        };
        let phases = [phase("drain", |all| Some(all.drain)), phase("enqueue", |all| all.enqueue)];
        let text: String = phases.into_iter().flatten().collect();
        line::print(server.product, &name_of(&shape), size, text.trim_end());
        smaller = Some(rates);
    }
    Ok(())
}

async fn families(mut rig: Rig, children: u32) -> Result<Rates> {
    let size = rig.jobs;
    let parent = |first| jobs::parent(first, size.min(first + children));
    rig.enqueue((0..size).step_by(children as usize).map(parent), JOBS_PER_CALL).await?;
    // The children are enqueued during the drain.
    rig.enqueued_in = None;
    rig.settle().await?;
    rig.drain().await
}

fn mixed_millis(n: u32) -> u64 {
    match n % 1_000 {
        0 => 5_000,
        _ if n.is_multiple_of(10) => 50,
        _ => 1,
    }
}

/// A number that looks random, and is the same in every run.
fn scatter(n: u32) -> u64 {
    let mut hasher = DefaultHasher::new();
    n.hash(&mut hasher);
    hasher.finish()
}
