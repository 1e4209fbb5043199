//! Throwaway servers, and timed runs of a contender on them. `README.md` gives the method.

pub mod cargo;
pub mod contender;
pub mod database;
pub mod errors;
pub mod figure;
mod process;
pub mod server;
pub mod workload;
