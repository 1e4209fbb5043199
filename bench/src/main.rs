//! Times relino beside its peers, in alternating runs. `README.md` gives the method.

mod contender;
mod database;
mod process;
mod report;
mod workload;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use clap::{Parser, value_parser};

use contender::{CONTENDERS, Contender};
use database::Database;
use report::Report;
use workload::Workload;

/// Times relino beside its peers, in alternating runs.
#[derive(Parser)]
struct Arguments {
    /// What to time
    #[arg(value_enum, default_value = "drain")]
    workloads: Vec<Workload>,

    /// The database, where everything named relino_bench* is dropped [default: a temporary SQLite file]
    #[arg(long, env = "RELINO_TEST_DATABASE_URL", hide_env_values = true)]
    url: Option<String>,

    /// Jobs in each run [default: the workload's own]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    jobs: Option<u32>,

    /// Runs of each contender
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,

    /// Run this contender alone
    #[arg(long, value_parser = PossibleValuesParser::new(CONTENDERS.iter().map(|each| each.name)))]
    only: Option<String>,
}

impl Arguments {
    fn contenders(&self, workload: Workload, database: &Database) -> Vec<&'static Contender> {
        CONTENDERS
            .iter()
            .filter(|each| self.only.as_ref().is_none_or(|only| only == each.name))
            .filter(|each| each.can_run(workload, database.dialect))
            .collect()
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments = Arguments::parse();
    ensure!(!cfg!(debug_assertions), "a debug build measures nothing useful: add --release");

    let folder = tempfile::tempdir()?;
    let temporary_file = format!("sqlite://{}/bench.db?mode=rwc", folder.path().display());
    let mut database = Database::connect(arguments.url.clone().unwrap_or(temporary_file)).await?;

    for &workload in &arguments.workloads {
        let contenders = arguments.contenders(workload, &database);
        ensure!(!contenders.is_empty(), "no chosen contender runs {workload} on this database");
        contenders.iter().try_for_each(|contender| contender.build())?;

        let jobs = arguments.jobs.unwrap_or(workload.default_jobs());
        println!("\n{workload} on {}, jobs: {jobs}", database.version().await?);
        let mut report = Report::default();
        for _ in 0..arguments.rounds {
            for contender in &contenders {
                report.add_run(contender.name, workload.run(contender, &mut database, jobs).await?);
            }
        }
        report.print_summary();
    }
    Ok(())
}
