//! Work that relino does through its own jobs and passes, with no loop or leader of its own.

#[cfg(feature = "alerts")]
pub mod alert;
pub mod inbox;
pub mod schedule;
pub mod split;
pub mod undo;

use std::time::Duration;

use relino_core::backoff::Backoff;
use relino_core::fault::Fault;
use relino_core::json;
use relino_core::new_job::NewJob;
use relino_core::spec::JobSpec;
use relino_core::tick::STANDING;
use serde::Serialize;
use serde_json::value::to_raw_value;

use crate::context::{Context, Interrupt, Open, Output, Pass};

/// The queue of built-in jobs, whose slots no user's job can fill.
pub const QUEUE: &str = "relino:builtin";

/// How many built-in jobs a node runs at once.
pub const CONCURRENCY: usize = 256;

/// The options of a built-in job that never ends, whatever goes wrong.
const ENDLESS: JobSpec = JobSpec {
    queue: QUEUE,
    key_ttl: Duration::ZERO,
    retries: u32::MAX,
    backoff: Backoff::Exponential { base: Duration::from_secs(1), cap: Duration::from_secs(60) },
    ..JobSpec::DEFAULT
};

/// Turns the end of a built-in handler into that of an ordinary one.
async fn finish<T: Serialize>(pass: &Pass, result: Result<T, Interrupt>) -> Result<Output, Fault> {
    match result {
        Ok(output) => Ok(Output(json::own(&output))),
        Err(Interrupt::Error(error)) => Err(Fault::of(&error)),
        Err(Interrupt::Stop(stop)) => {
            pass.stop(stop);
            std::future::pending().await
        }
    }
}

/// Stores where a built-in job stands, and enqueues `jobs` in the same commit.
async fn advance(
    ctx: &Context,
    open: &Open<'_>,
    standing: &impl Serialize,
    jobs: Vec<NewJob>,
) -> Result<(), Interrupt> {
    // Not `ctx.set`: a small `payload_limit` is for users' values, and would stop the job for good.
    let standing = to_raw_value(standing).map_err(Fault::invalid)?;
    // Nothing is awaited between these, so no other commit can save the standing alone.
    ctx.pass.change_state(|state| state.attributes.insert(STANDING.to_owned(), standing));
    if !jobs.is_empty() {
        let mut commit = ctx.pass.checkpoint();
        commit.effects().spawns = jobs;
        open.save(commit).await?;
    }
    Ok(())
}
