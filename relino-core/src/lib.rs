//! The vocabulary and pure rules of relino. This crate knows neither SQL nor tokio.
//!
//! Programs depend on the `relino` crate, not on this one.

pub mod backoff;
pub mod callback;
pub mod catalogue;
pub mod commit;
pub mod conclude;
pub mod duration;
pub mod failure;
pub mod fault;
pub mod gate;
pub mod id;
pub mod inbox;
pub mod job;
pub mod json;
pub mod lane;
pub mod log;
pub mod name;
pub mod new_job;
pub mod path;
pub mod rate;
pub mod record;
pub mod remedy;
pub mod replay;
pub mod request;
pub mod route;
pub mod schedule;
pub mod spec;
pub mod status;
pub mod tick;
pub mod time;
