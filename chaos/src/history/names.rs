//! The kinds of database, job and fault.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
pub enum Database {
    Sqlite,
    Postgres,
    Mariadb,
    Mysql,
}

/// A kind of job. Its name in lower case is the job's name, up to any `_`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum,
)]
pub enum Kind {
    /// Returns at once.
    #[default]
    Plain,
    /// Has a key that other requests race for.
    Keyed,
    /// Runs steps side by side, sleeps, and replays them.
    Steps,
    /// Makes one checkpoint after another, for longer than a lease.
    March,
    /// Is pruned soon after its end.
    Fleeting,
    /// Runs for several leases without a checkpoint.
    Long,
    /// Fails twice, and then succeeds.
    Flaky,
    /// Fails on every attempt.
    Doomed,
    /// Writes to the application's table in two `#[tx]` steps.
    Transfer,
    /// Writes to it as a `#[tx]` job.
    Deposit,
    /// Has an `at_most_once` step.
    Wire,
    /// Has steps with an undo.
    Saga,
    /// Waits for signals, with no timeout.
    Waiter,
    /// Spawns children, and joins them.
    Parent,
    Child,
    /// Is the `on_success` of a parent.
    Receipt,
    /// Is in a sequence, in the order of the enqueues.
    Queued,
    /// Is in a sequence whose positions are enqueued in any order.
    Placed,
    /// Has a concurrency limit.
    Limited,
    /// Has a rate limit.
    Paced,
    /// Runs by `cron`, and makes up every missed tick.
    Cron,
    /// Runs by `every`, and never beside its last run.
    Every,
    /// Only one node has its code.
    Rare,
    /// No node has its code until the faults have stopped.
    Late,
    /// No node ever has its code.
    Stranger,
    /// Ends the process that runs it.
    Killer,
    /// Has a row that was damaged.
    Garbled,
}

impl Kind {
    /// The kind of the jobs that have this name.
    pub fn of(name: &str) -> Option<Self> {
        Self::from_str(name.split('_').next()?, false).ok()
    }

    pub fn is_scheduled(self) -> bool {
        matches!(self, Self::Cron | Self::Every)
    }
}

/// The README says what each one does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
pub enum Fault {
    Kill,
    Shutdown,
    Freeze,
    ClockAhead,
    ClockBehind,
    Cut,
    Partition,
    HalfOpen,
    Slow,
    LostRequest,
    LostReply,
    LateCommit,
    Restart,
    Crash,
    FullDisk,
    OpenTransaction,
    BadRow,
    Killer,
}

impl Fault {
    /// Why the fault has no meaning on `database`, if it has none.
    pub fn exemption(self, database: Database) -> Option<&'static str> {
        use Fault::*;
        match (self, database == Database::Sqlite) {
            (ClockAhead | ClockBehind, true) => Some("the machine's clock is the database's"),
            (Cut | Partition | HalfOpen | Slow | LostRequest | LostReply | LateCommit, true)
            | (Restart | Crash, true) => Some("there is no server"),
            (FullDisk, false) => Some("it is simulated for SQLite only"),
            _ => None,
        }
    }

    /// The faults that a run on `database` must have.
    pub fn all_for(database: Database) -> impl Iterator<Item = Self> {
        Self::value_variants().iter().copied().filter(move |it| it.exemption(database).is_none())
    }
}

macro_rules! display_as_on_the_command_line {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
            }
        }
    )*};
}

display_as_on_the_command_line!(Database, Kind, Fault);
