//! The client, worker and SQL of relino.
//!
//! Programs depend on the `relino` crate, not on this one.

#[cfg(not(any(feature = "sqlite", feature = "postgres", feature = "mysql")))]
compile_error!("relino needs at least one of the features `sqlite`, `postgres` and `mysql`");

// Each module imports only those above it.
mod error;
mod tally;
mod thread;
#[cfg(feature = "opentelemetry")]
mod trace;

mod db;

mod batch;

mod store;

mod client;

pub mod admin;
#[cfg(feature = "alerts")]
pub mod alerts;

mod context;

mod builtin;

mod registry;

mod worker;

#[cfg(feature = "testing")]
pub mod testing;

pub use self::client::{Builder, Handle, Relino, Transaction};
pub use self::context::{Child, Context, Join, Step, log_layer};
pub use self::db::Database;
pub use self::error::{Error, Result};
pub use self::worker::{Health, Monitor, Worker, WorkerBuilder};

/// What the code that `#[job]` and `#[step]` generate calls.
pub mod glue {
    pub use inventory::submit;

    pub use crate::context::glue::*;
    pub use crate::context::{
        JobEntry, Need, Output, Run, StepEntry, TxConnection, step, step_with_rate_key, transact,
    };
}

/// Longer settings are cut to this, so that adding one to an `Instant` cannot overflow.
const LONGEST: std::time::Duration = std::time::Duration::from_secs(365 * 24 * 60 * 60);
