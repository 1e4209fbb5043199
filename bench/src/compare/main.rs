//! Times relino beside its peers, and writes a table and a chart. `README.md` gives the method.

mod chart;
mod outcome;
mod rows;
mod table;

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use bench::cargo;
use bench::errors::Errors;
use bench::server::Product;
use bench::workload::Workload;
use clap::{Parser, value_parser};

use outcome::Plan;
use rows::Row;

/// Times relino beside its peers, in alternating runs on throwaway servers.
#[derive(Parser)]
struct Arguments {
    /// The workloads [default: all]
    workloads: Vec<Workload>,

    /// The databases [default: those of the table]
    #[arg(long, value_delimiter = ',')]
    on: Vec<Product>,

    /// Jobs in each run, or steps in a chain [default: the workload's own]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    size: Option<u32>,

    /// Runs of each contender
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,

    /// Leave the peers out
    #[arg(long)]
    alone: bool,

    /// The folder for results.md and results.svg
    #[arg(long, default_value_os_t = cargo::folder().join("target"))]
    out: PathBuf,
}

impl Arguments {
    fn plans(&self) -> Vec<Plan> {
        let plan = |row: Row| Plan {
            row: Row { peer: row.peer.filter(|_| !self.alone), ..row },
            size: self.size.unwrap_or(row.workload.default_size()),
            rounds: self.rounds,
        };
        rows::choose(&self.workloads, &self.on).into_iter().map(plan).collect()
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments = Arguments::parse();
    ensure!(!cfg!(debug_assertions), "a debug build measures nothing useful: add --release");

    let plans = arguments.plans();
    plans.iter().flat_map(Plan::contenders).try_for_each(|contender| contender.build())?;

    fs::create_dir_all(&arguments.out)?;
    let (mut outcomes, mut errors) = (Vec::new(), Errors::default());
    for plan in plans {
        outcomes.extend(errors.note(plan.run().await));
        // After each row, so that an interrupted run leaves what it has.
        fs::write(arguments.out.join("results.md"), table::markdown(&outcomes))?;
        fs::write(arguments.out.join("results.svg"), chart::svg(&outcomes))?;
    }
    print!("\n{}", table::markdown(&outcomes));
    errors.finish()
}
