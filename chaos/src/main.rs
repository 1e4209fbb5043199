//! Runs relino under faults, and checks its promises. The README says how.

mod check;
mod history;
mod run;
mod soak;
mod stage;
mod workload;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use tokio::runtime::Runtime;

use crate::history::Database;
use crate::run::Settings;
use crate::workload::producer::Load;

/// The most violations of one rule that are printed for one run.
const MOST_SHOWN: usize = 5;

/// Runs relino under faults on throwaway databases, and checks its promises.
#[derive(Parser)]
#[command(name = "scripts/chaos", bin_name = "scripts/chaos")]
#[command(after_help = "With --release, the script makes an optimised build and runs that.")]
struct Options {
    /// Chooses the faults and the requests [default: at random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How long the faults go on, for each database
    #[arg(long, value_name = "D", default_value = "45s", value_parser = relino::duration::parse)]
    duration: Duration,
    /// May be repeated [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',', ignore_case = true)]
    database: Vec<Database>,
    /// Runs the databases at the same time
    #[arg(long)]
    together: bool,
    /// How many things the application does in a second
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// The plain jobs in one bulk enqueue
    #[arg(long, value_name = "N", default_value_t = 20)]
    bulk: u16,
    /// Injects no faults, and reports whether memory, connections and tables level off
    #[arg(long)]
    soak: bool,
    /// Keeps the history and the log of a run that passed, too
    #[arg(long)]
    keep: bool,
    /// Runs nothing, and checks the history that an earlier run left
    #[arg(long, value_name = "FILE", exclusive = true)]
    check: Option<PathBuf>,
    /// Makes this process a worker or a producer of a run.
    #[arg(long, hide = true)]
    node: Option<String>,
}

#[derive(Default)]
struct Tally {
    jobs: usize,
    faults: usize,
    violations: usize,
    /// The runs that could not be brought to their end.
    broken: usize,
}

fn main() -> Result<ExitCode> {
    let (options, runtime) = (Options::parse(), Runtime::new()?);
    if let Some(plan) = &options.node {
        runtime.block_on(stage::node::live(serde_json::from_str(plan)?))?;
        return Ok(ExitCode::SUCCESS);
    }
    let tallies = match &options.check {
        Some(history) => vec![judge("history", history)?],
        None => run_all(&runtime, &options),
    };
    let sum = |count: fn(&Tally) -> usize| tallies.iter().map(count).sum::<usize>();
    let (jobs, faults) = (sum(|it| it.jobs), sum(|it| it.faults));
    let (violations, broken) = (sum(|it| it.violations), sum(|it| it.broken));
    let unfinished = if broken > 0 { format!(", {broken} runs unfinished") } else { String::new() };
    println!("{jobs} jobs, {faults} faults, {violations} violations{unfinished}");
    Ok(if violations + broken == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn run_all(runtime: &Runtime, options: &Options) -> Vec<Tally> {
    let seed = options.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    println!("seed {seed}");
    let run = |&database: &Database| {
        let load = Load { rounds_per_second: options.rounds.into(), bulk: options.bulk.into() };
        // Each database meets the faults in an order of its own.
        let seed = seed.wrapping_mul(4).wrapping_add(database as u64);
        let settings = Settings { seed, duration: options.duration, load };
        runtime.block_on(run_one(database, &settings, options)).unwrap_or_else(|error| {
            println!("{database}: the run did not finish: {error:#}");
            Tally { broken: 1, ..Tally::default() }
        })
    };
    let chosen = &options.database;
    let databases = if chosen.is_empty() { Database::value_variants() } else { chosen };
    if !options.together {
        return databases.iter().map(run).collect();
    }
    std::thread::scope(|scope| {
        let threads: Vec<_> = databases.iter().map(|it| scope.spawn(|| run(it))).collect();
        threads.into_iter().map(|thread| thread.join().expect("a run panicked")).collect()
    })
}

/// Removes the run's folder, unless there is something in it to look into.
async fn run_one(database: Database, settings: &Settings, options: &Options) -> Result<Tally> {
    let folder = tempfile::Builder::new().prefix(&format!("relino-chaos-{database}.")).tempdir()?;
    let tally = if options.soak {
        let soaked = soak::soak(database, settings, folder.path()).await;
        soaked.map(|(jobs, violations)| Tally { jobs, violations, ..Tally::default() })
    } else {
        let ran = run::run(database, settings, folder.path()).await;
        ran.and_then(|()| judge(&database.to_string(), &folder.path().join(stage::HISTORY)))
    };
    if options.keep || !tally.as_ref().is_ok_and(|tally| tally.violations == 0) {
        println!("{database}: the history and the log are in {}", folder.keep().display());
    }
    tally
}

fn judge(label: &str, history: &Path) -> Result<Tally> {
    let report = check::check(&history::read(history, "").context("cannot read the history")?);
    for same_rule in report.violations.chunk_by(|one, other| one.rule == other.rule) {
        same_rule.iter().take(MOST_SHOWN).for_each(|violation| println!("{label}: {violation}"));
        if let Some(next) = same_rule.get(MOST_SHOWN) {
            println!("{label}: and {} more of {}", same_rule.len() - MOST_SHOWN, next.rule);
        }
    }
    let kinds: Vec<_> = report.faults.iter().map(|(fault, n)| format!("{fault} {n}")).collect();
    let (jobs, violations) = (report.jobs, report.violations.len());
    let (faults, kinds) = (report.faults.values().sum(), kinds.join(", "));
    println!("{label}: {jobs} jobs, {faults} faults ({kinds}), {violations} violations");
    Ok(Tally { jobs, faults, violations, broken: 0 })
}
