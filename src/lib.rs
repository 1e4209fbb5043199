//! Durable jobs, steps and cron on the SQL database that an application already has.

pub use relino_core::backoff::Backoff;
pub use relino_core::callback::{Failed, Succeeded};
pub use relino_core::failure::{Decision, Failure};
pub use relino_core::fault::{Cause, StepError, fatal, retry_after};
pub use relino_core::id::JobId;
pub use relino_core::job::Progress;
pub use relino_core::record::StepInfo;
pub use relino_core::request::Request;
pub use relino_core::status::{Status, StepKind, StepStatus};
pub use relino_macros::{job, step};
#[cfg(feature = "testing")]
pub use relino_runtime::testing;
pub use relino_runtime::{
    Builder, Child, Context, Database, Error, Handle, Join, Relino, Result, Step, Transaction,
    Worker, WorkerBuilder,
};

/// What the code that `#[job]` and `#[step]` generate refers to. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use std::borrow::Cow;
    pub use std::time::Duration;

    pub use relino_core::backoff::Backoff;
    pub use relino_core::callback::{Callback, Ended};
    pub use relino_core::fault::Fault;
    pub use relino_core::request::{Draft, request};
    pub use relino_core::schedule::{Misfire, Schedule, Timing};
    pub use relino_core::spec::{JobSpec, StepSpec};
    // `#[tx]` goes through `transact` (see its docs), and a step that has one sets `transactional`.
    pub use relino_runtime::glue::*;
}
