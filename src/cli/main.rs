//! The `relino` command: a view of [`relino::admin`] for people and scripts.

mod cluster;
mod connect;
mod console;
mod dashboard;
mod doctor;
mod enqueue;
mod exit;
mod jobs;
mod migrate;
mod pages;
mod parse;
mod pause;
mod schedules;
mod sequences;
mod stats;
mod table;
mod time;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use self::connect::Target;
use self::console::Console;
use self::exit::Exit;

const EXIT_CODES: &str = "\
Exit codes:
  0  Done
  1  The database or a file could not be used
  2  The command or its input is wrong, and nothing was changed
  3  There is no such job, group or schedule
  4  Some or all of a change was refused
  5  `doctor` found a problem";

/// Inspects and mends the jobs in a database. It needs none of their code.
#[derive(Parser)]
#[command(name = "relino", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten, next_help_heading = "Global options")]
    target: Target,
    /// Print JSON instead of tables
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Say what is wrong with the database, the nodes and the jobs
    Doctor,
    /// Count the jobs, and show the throughput and what waits
    Stats(stats::Stats),
    /// Group failed jobs by name, step and error
    Failures(jobs::Selection),
    /// List, show and change jobs
    #[command(subcommand, alias = "job")]
    Jobs(jobs::Command),
    /// Enqueue one job, or many from JSON Lines
    Enqueue(enqueue::Enqueue),
    /// List, pause, trigger and delete schedules
    #[command(alias = "schedule")]
    Schedules(schedules::Schedules),
    /// List blocked sequences, and skip what blocks them
    #[command(alias = "sequence")]
    Sequences(sequences::Sequences),
    /// List the nodes
    Nodes,
    /// List the jobs that the nodes have code for
    #[command(alias = "catalog")]
    Catalogue,
    /// Stop all nodes from starting the jobs of a name or a queue
    Pause(pause::Pausable),
    /// End a pause
    Resume(pause::Pausable),
    /// Serve the web dashboard, and print a link to it
    Dashboard(dashboard::Dashboard),
    /// Create or upgrade the tables
    Migrate(migrate::Migrate),
    /// Print a script that completes commands in a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let result = match Cli::try_parse() {
        Ok(cli) => run(cli).await,
        Err(error) if error.use_stderr() => {
            error.to_string().lines().for_each(console::note);
            Ok(Exit::Invalid)
        }
        Err(help) => console::write(&help.to_string()).map(|()| Exit::Done),
    };
    let exit = result.unwrap_or_else(|error| {
        console::note(format!("error: {error:#}"));
        Exit::of(&error)
    });
    ExitCode::from(exit as u8)
}

async fn run(Cli { command, target, json }: Cli) -> Result<Exit> {
    let (console, admin) = (Console { is_json: json }, target.admin());
    match command {
        Command::Doctor => return doctor::run(&target, console).await,
        Command::Jobs(command) => return command.run(&admin.await?, console).await,
        Command::Stats(stats) => stats.run(&admin.await?, console).await?,
        Command::Failures(jobs) => jobs::failures(&admin.await?, jobs, console).await?,
        Command::Enqueue(enqueue) => enqueue.run(&target, console).await?,
        Command::Schedules(command) => command.run(&admin.await?, console).await?,
        Command::Sequences(command) => command.run(&admin.await?, console).await?,
        Command::Nodes => cluster::nodes(&admin.await?, console).await?,
        Command::Catalogue => cluster::catalogue(&admin.await?, console).await?,
        Command::Pause(what) => what.pause(&admin.await?, console).await?,
        Command::Resume(what) => what.resume(&admin.await?, console).await?,
        Command::Dashboard(dashboard) => dashboard.run(admin.await?, console).await?,
        Command::Migrate(migrate) => migrate.run(&target, console).await?,
        Command::Completions { shell } => {
            // `generate` panics if it cannot write, so it is not given the pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "relino", &mut script);
            console::write(&String::from_utf8_lossy(&script))?;
        }
    }
    Ok(Exit::Done)
}
