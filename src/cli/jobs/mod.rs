//! `jobs` and `failures`.

mod change;
mod failures;
mod list;
mod select;
mod settle;
mod show;

use anyhow::Result;
use clap::Subcommand;
use relino::JobId;
use relino::admin::{Action, Admin};
use serde_json::json;
use serde_json::value::RawValue;

use self::change::{Change, Rerun};
pub use self::failures::failures;
pub use self::list::Counts;
pub use self::select::Selection;
use crate::console::Console;
use crate::exit::Exit;
use crate::parse;

#[derive(Subcommand)]
pub enum Command {
    /// List jobs: running ones, then other live ones by due time, then ended ones newest first
    #[command(alias = "ls")]
    List(list::List),
    /// Count jobs by status
    Count(list::Count),
    /// Show one job, with its steps, failures and log
    Show {
        /// The job
        #[arg(value_parser = parse::id)]
        id: JobId,
    },
    /// Let jobs go on from the step that failed. Filters choose failed jobs unless --status is given
    Retry(Rerun),
    /// Run ended jobs again from the start. Filters choose failed jobs unless --status is given
    Restart(Rerun),
    /// Cancel jobs and their children, and undo their steps
    Cancel(Change),
    /// Remove jobs and all that is stored of them
    Delete(Change),
    /// Send a value to a job's `wait_for`
    Signal {
        /// The job
        #[arg(value_parser = parse::id)]
        id: JobId,
        /// The name of the signal
        #[arg(value_parser = parse::name)]
        name: String,
        /// The value, as JSON
        #[arg(default_value = "null", value_parser = parse::json, allow_negative_numbers = true)]
        value: Box<RawValue>,
    },
    /// Say whether a step that is in doubt took effect, so that its job goes on
    Settle(settle::Settle),
}

impl Command {
    pub async fn run(self, admin: &Admin, console: Console) -> Result<Exit> {
        match self {
            Self::Retry(rerun) => return rerun.run(Action::Retry, admin, console).await,
            Self::Restart(rerun) => return rerun.run(Action::Restart, admin, console).await,
            Self::Cancel(change) => return change.run(Action::Cancel, admin, console).await,
            Self::Delete(change) => return change.run(Action::Delete, admin, console).await,
            Self::List(list) => list.run(admin, console).await?,
            Self::Count(count) => count.run(admin, console).await?,
            Self::Show { id } => show::show(admin, id, console).await?,
            Self::Settle(settle) => settle.run(admin, console).await?,
            Self::Signal { id, name, value } => {
                admin.relino().handle::<()>(id).signal(&name, value).await?;
                let text = format!("Sent {name:?} to job {id}.");
                console.show(&json!({ "id": id, "signal": name }), || [text])?;
            }
        }
        Ok(Exit::Done)
    }
}
