//! The vocabulary and pure rules of relino. This crate knows neither SQL nor tokio.
//!
//! Programs depend on the `relino` crate, not on this one.

pub mod backoff;
pub mod duration;
pub mod name;
pub mod schedule;
pub mod spec;
pub mod time;
