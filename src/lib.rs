//! Durable jobs, steps and cron on the SQL database that an application already has.
//!
//! Mark a function with [`#[job]`](job), and the parts of it that must not be repeated with
//! [`#[step]`](step). Calling the job then gives a [`Request`], which [`Relino`] stores and a
//! [`Worker`] in any process runs. After a crash, a job resumes after its last finished step.
//!
//! ```no_run
//! use relino::{Context, Relino, job, step};
//!
//! #[step(retries = 3)]
//! async fn charge(ctx: &Context, order: u64) -> anyhow::Result<String> {
//!     Ok(format!("order {order}, payment {}", ctx.idempotency_key()))
//! }
//!
//! #[job(key = order)]
//! async fn checkout(ctx: &Context, order: u64) -> anyhow::Result<String> {
//!     Ok(charge(ctx, order).await?)
//! }
//!
//! # async fn run() -> anyhow::Result<()> {
//! let relino = Relino::connect("sqlite://jobs.db").await?;
//! let worker = relino.worker().start().await?;
//! let receipt = relino.enqueue(checkout(42)).await?.result().await?;
//! worker.shutdown().await;
//! # Ok(())
//! # }
//! ```
//!
//! | feature | adds |
//! |---|---|
//! | `sqlite`, `postgres`, `mysql` | a database; all are on by default, and `mysql` serves MariaDB too |
//! | `testing` | a worker with a virtual clock, for testing jobs |
//! | `dashboard` | a web dashboard, as an axum `Router` |
//! | `cli` | the `relino` command |
//! | `alerts` | messages about failed jobs, missed ticks, lost nodes and backlogs |
//! | `opentelemetry` | trace context that travels from an enqueue to its job |

#[cfg(feature = "dashboard")]
pub mod dashboard;

pub use relino_core::backoff::Backoff;
pub use relino_core::callback::{Failed, Succeeded};
pub use relino_core::failure::{Decision, Failure};
pub use relino_core::fault::{Cause, StepError, fatal, retry_after};
pub use relino_core::id::JobId;
pub use relino_core::job::Progress;
pub use relino_core::record::StepInfo;
pub use relino_core::request::Request;
pub use relino_core::route::{Route, Shard};
pub use relino_core::schedule::{Misfire, Schedule, Timing};
pub use relino_core::status::{Status, StepKind, StepStatus};
pub use relino_macros::{job, step};
#[cfg(feature = "alerts")]
pub use relino_runtime::alerts;
#[cfg(feature = "testing")]
pub use relino_runtime::testing;
pub use relino_runtime::{
    Builder, Child, Context, Database, Error, Handle, Health, Join, Monitor, Relino, Result, Step,
    Transaction, Worker, WorkerBuilder, admin, log_layer,
};

/// Durations as people write them, such as `"1h 30m"`.
pub use relino_core::duration;

/// What the code that `#[job]` and `#[step]` generate refers to. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use std::borrow::Cow;
    pub use std::time::Duration;

    pub use relino_core::backoff::Backoff;
    pub use relino_core::callback::{Callback, Ended};
    pub use relino_core::fault::Fault;
    pub use relino_core::rate::Rate;
    pub use relino_core::request::{Draft, request};
    pub use relino_core::route::Route;
    pub use relino_core::schedule::{Misfire, Schedule, Timing};
    pub use relino_core::spec::{JobSpec, StepSpec};
    pub use relino_runtime::glue::*;
}

/// The code in the manual is compiled as doctests.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($page:ident)*) => {$(
            #[doc = include_str!(concat!("../docs/", stringify!($page), ".md"))]
            mod $page {}
        )*};
    }

    #[doc = include_str!("../README.md")]
    mod readme {}

    pages!(alerts dashboard jobs limits macros nodes observability operations);
    pages!(ordering placement schedules steps storage testing workflows);
}
