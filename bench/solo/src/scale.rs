//! The plain drain, in a database that is large or badly kept.

use std::time::Duration;

use anyhow::{Context, Result};
use bench::contender::RELINO;
use bench::database::{Database, Dialect};
use bench::server::{Server, name_of};
use bench::workload::Workload;
use clap::ValueEnum;
use harness::JOBS_PER_CALL;
use relino::Request;

use crate::jobs::{self, plain};
use crate::rig::{Rates, Rig};
use crate::rows::Copies;
use crate::{Options, line, rows};

const DAY: Duration = Duration::from_hours(24);
const MONTH: Duration = Duration::from_hours(30 * 24);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Burden {
    /// 10 million jobs of the same name that are due in a month
    Future,
    /// 10 million jobs of the same name in history
    Finished,
    /// A million due jobs of a paused name
    Paused,
    /// A million due jobs of a name that no node has
    Unknown,
    /// A snapshot held open from before the drain; the size is the drain's
    Snapshot,
    /// A table that was never analysed; the size is the drain's
    Unanalysed,
    /// The peak memory of a worker process that drains a million jobs
    Memory,
}

impl Burden {
    /// The number of other rows, for those that have any.
    fn default_rows(self) -> Option<u32> {
        match self {
            Self::Future | Self::Finished => Some(10_000_000),
            Self::Paused | Self::Unknown | Self::Memory => Some(1_000_000),
            Self::Snapshot | Self::Unanalysed => None,
        }
    }
}

pub async fn report(burden: Burden, server: &Server, options: &Options, jobs: u32) -> Result<()> {
    let size = options.size.or(burden.default_rows()).unwrap_or(jobs);
    let print = |result| line::print(server.product, &name_of(&burden), size, result);
    let empty = async || Rig::new(server, size).await;
    let medians = match burden {
        Burden::Future | Burden::Finished | Burden::Paused | Burden::Unknown => {
            // The plain drain empties its database, and the rows take minutes to load.
            let loaded = Server::start(server.product)?;
            let url = load(burden, &loaded, size).await?;
            options.alternate(server, jobs, async || among_others(&url, jobs).await).await?
        }
        Burden::Snapshot => {
            options.alternate(server, size, async || under_snapshot(empty().await?).await).await?
        }
        Burden::Unanalysed => {
            options.alternate(server, size, async || unanalysed(empty().await?).await).await?
        }
        Burden::Memory => {
            RELINO.build()?;
            for _ in 0..options.rounds {
                let figures = Workload::Drain.run(&RELINO, server, size).await?;
                let memory = figures.get(1).context("peak memory is known on Linux only")?;
                print(format!("drain {:>14} {memory}", figures[0]));
            }
            return Ok(());
        }
    };
    print(medians.drain());
    Ok(())
}

/// Fills an empty database with `count` jobs that have ended or cannot run, and gives its URL.
async fn load(burden: Burden, server: &Server, count: u32) -> Result<String> {
    let mut rig = Rig::new(server, 1).await?;
    let request = match burden {
        Burden::Future => plain(0).delay(MONTH).untyped(),
        Burden::Paused => jobs::short_lived(0).untyped(),
        Burden::Unknown => Request::named("unknown", "{}"),
        _ => plain(0).untyped(),
    };
    if burden == Burden::Paused {
        rig.relino.admin().pause_job(request.name()).await?;
    }
    let original = rig.relino.enqueue(request).await?.id();
    let mut table = "relino_job";
    if burden == Burden::Finished {
        rig.drain().await?;
        table = "relino_history";
    }
    Copies { numbers: 0..count, span: DAY }.replace(&mut rig.database, &[original]).await?;
    rig.database.check_count(table, count).await?;
    Ok(rig.database.url)
}

/// Drains, and checks that the jobs which were there before still are.
async fn among_others(url: &str, jobs: u32) -> Result<Rates> {
    let mut rig = Rig::at(url, jobs).await?;
    rows::tidy(&mut rig.database, "relino_job").await?;
    let live = rig.database.count("relino_job").await?.try_into()?;
    let ended: u32 = rig.database.count("relino_history").await?.try_into()?;
    let rates = rig.run(plain).await?;
    rig.database.check_count("relino_job", live).await?;
    rig.database.check_count("relino_history", ended + jobs).await.map(|()| rates)
}

async fn under_snapshot(mut rig: Rig) -> Result<Rates> {
    rig.load(plain).await?;
    let mut reader = Database::connect(&rig.database.url).await?;
    let begin = match reader.dialect {
        Dialect::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ",
        Dialect::Sqlite | Dialect::MySql => "BEGIN",
    };
    reader.execute(begin).await?;
    reader.count("relino_history").await?;
    let rates = rig.drain().await?;
    // Proof that the snapshot was held throughout.
    reader.check_count("relino_job", rig.jobs).await?;
    reader.execute("ROLLBACK").await.map(|()| rates)
}

async fn unanalysed(mut rig: Rig) -> Result<Rates> {
    let setting = match rig.database.dialect {
        Dialect::Sqlite => None,
        Dialect::Postgres => Some("SET (autovacuum_enabled = off)"),
        Dialect::MySql => Some("STATS_AUTO_RECALC = 0"),
    };
    if let Some(setting) = setting {
        rig.database.execute(&format!("ALTER TABLE relino_job {setting}")).await?;
    }
    rig.enqueue((0..rig.jobs).map(plain), JOBS_PER_CALL).await?;
    rig.database.checkpoint().await?;
    rig.drain().await
}
