//! Times relino alone, on work of many shapes. `README.md` gives the method.

mod admin;
mod build_time;
mod idle;
mod jobs;
mod line;
mod logs;
mod nodes;
mod probe;
mod producers;
mod proxy;
mod punctuality;
mod rig;
mod rounds;
mod rows;
mod scale;
mod shapes;

use std::num::NonZeroU32;

use anyhow::{Context, Result, ensure};
use bench::errors::Errors;
use bench::server::{Product, Server, name_of};
use clap::{Args, Command, CommandFactory, Parser, Subcommand, ValueEnum, value_parser};

use logs::Logs;

/// Times relino alone, on throwaway servers. It runs every group and case unless some are named.
#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    group: Option<Group>,

    #[command(flatten)]
    options: Options,
}

#[derive(Args)]
struct Options {
    /// The databases
    #[arg(
        long,
        global = true,
        value_delimiter = ',',
        default_value = "postgres,sqlite,mysql,mariadb"
    )]
    on: Vec<Product>,

    /// The size [default: the case's own]
    #[arg(long, global = true, value_parser = value_parser!(u32).range(1..))]
    size: Option<u32>,

    /// Runs of each case
    #[arg(long, global = true, default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,

    /// Leave out the plain drain and the tenfold size, as for a profiler
    #[arg(long, global = true)]
    alone: bool,
}

impl Options {
    /// Each of `items`, once for each round.
    fn repeat<T: Clone>(&self, items: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
        items.flat_map(|item| std::iter::repeat_n(item, self.rounds as usize))
    }
}

#[derive(Subcommand)]
enum Group {
    /// Kinds of work, each at a size and at ten times it
    Shapes { cases: Vec<shapes::Shape> },
    /// The plain drain, in a database that is large or badly kept
    Scale {
        cases: Vec<scale::Burden>,
        /// Jobs to drain among the other rows
        #[arg(long, default_value_t = 200_000, value_parser = value_parser!(u32).range(1..))]
        jobs: u32,
    },
    /// Several nodes on one database, near or far
    Nodes {
        cases: Vec<nodes::Layout>,
        #[command(flatten)]
        cluster: Cluster,
        /// Slots on each node
        #[arg(long, default_value_t = 100)]
        concurrency: usize,
    },
    /// The connections and queries of idle nodes; the size counts seconds
    Idle(Cluster),
    /// How late delayed jobs and cron ticks start
    Punctuality { cases: Vec<punctuality::Timer> },
    /// The read calls of the admin API, among millions of jobs; the size counts finished ones
    Admin(admin::Arguments),
    /// Compile time with one database's feature; the size counts jobs
    Build {
        /// The cargo profile
        #[arg(long, default_value = "dev")]
        profile: String,
    },
}

#[derive(Args)]
struct Cluster {
    /// The numbers of nodes to try
    #[arg(long, value_delimiter = ',', default_value = "1,4,16")]
    nodes: Vec<NonZeroU32>,
}

impl Cluster {
    fn sizes(&self) -> impl Iterator<Item = u32> {
        self.nodes.iter().map(|nodes| nodes.get())
    }
}

impl Group {
    /// Every group, with its defaults.
    fn all() -> Vec<Self> {
        let command = Arguments::command();
        let parse = |group: &Command| Arguments::parse_from(["solo", group.get_name()]).group;
        command.get_subcommands().filter_map(parse).collect()
    }

    async fn run(&self, product: Product, options: &Options, errors: &mut Errors) -> Result<()> {
        match self {
            Self::Shapes { cases } => {
                let report = async |case, on: &_| shapes::report(case, on, options).await;
                each(product, cases, errors, report).await
            }
            Self::Scale { cases, jobs } => {
                let report = async |case, on: &_| scale::report(case, on, options, *jobs).await;
                each(product, cases, errors, report).await
            }
            Self::Nodes { cases, cluster, concurrency } => {
                let report = async |case, on: &_| {
                    nodes::report(case, on, options, cluster, *concurrency).await
                };
                each(product, cases, errors, report).await
            }
            Self::Idle(cluster) => idle::report(&Server::start(product)?, options, cluster).await,
            Self::Punctuality { cases } => {
                let report = async |case, on: &_| punctuality::report(case, on, options).await;
                each(product, cases, errors, report).await
            }
            Self::Admin(arguments) => admin::report(product, options, arguments, errors).await,
            Self::Build { profile } => {
                (0..options.rounds).try_for_each(|_| build_time::report(product, options, profile))
            }
        }
    }
}

/// Runs the chosen cases, or else all, on one server.
async fn each<C: ValueEnum + Copy>(
    product: Product,
    chosen: &[C],
    errors: &mut Errors,
    report: impl AsyncFn(C, &Server) -> Result<()>,
) -> Result<()> {
    let server = Server::start(product)?;
    for &case in or_all(chosen) {
        let result = report(case, &server).await;
        errors.note(result.with_context(|| format!("{} on {product}", name_of(&case))));
    }
    Ok(())
}

fn or_all<C: ValueEnum>(chosen: &[C]) -> &[C] {
    if chosen.is_empty() { C::value_variants() } else { chosen }
}

#[tokio::main]
async fn main() -> Result<()> {
    let Arguments { group, options } = Arguments::parse();
    ensure!(!cfg!(debug_assertions), "a debug build measures nothing useful: add --release");
    let (logs, mut errors) = (Logs::install(), Errors::default());
    for group in group.map_or_else(Group::all, |group| vec![group]) {
        logs.count_statements(matches!(group, Group::Idle(_)))?;
        for &product in &options.on {
            let result = group.run(product, &options, &mut errors).await;
            errors.note(result.with_context(|| format!("on {product}")));
        }
    }
    errors.finish()
}
