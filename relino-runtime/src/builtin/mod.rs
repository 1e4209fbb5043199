//! Work that relino does through its own jobs and passes, with no loop or leader of its own.

pub mod schedule;
pub mod undo;

use relino_core::fault::Fault;

use crate::context::{Interrupt, Output, Pass};

/// The queue of built-in jobs, whose slots no user's job can fill.
pub const QUEUE: &str = "relino:builtin";

/// How many built-in jobs a node runs at once.
pub const CONCURRENCY: usize = 32;

/// Turns the end of a built-in handler into that of an ordinary one.
async fn finish(pass: &Pass, result: Result<(), Interrupt>) -> Result<Output, Fault> {
    match result {
        Ok(()) => Ok(Output("null".to_owned())),
        Err(Interrupt::Error(error)) => Err(Fault::of(&error)),
        Err(Interrupt::Stop(stop)) => {
            pass.stop(stop);
            std::future::pending().await
        }
    }
}
