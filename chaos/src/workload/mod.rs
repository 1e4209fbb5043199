//! The application under test. It uses relino's public API alone, and notes all that it does.

mod app;
mod client;
mod jobs;
mod ledger;
mod pass;
pub mod producer;
pub mod steady;

use std::time::Duration;

pub use self::app::App;
pub use self::client::Client;
pub use self::jobs::name;

// The checker relies on these. Where a job's attribute repeats one, the two must agree.
pub const LEASE: Duration = Duration::from_secs(2);
pub const KEY_TTL: Duration = Duration::from_secs(3);
pub const BACKOFF: Duration = Duration::from_millis(200);
pub const DOOMED_ATTEMPTS: u32 = 3;
pub const PERMITS: usize = 2;
pub const STARTS_PER_SECOND: usize = 3;
pub const CHILDREN: u64 = 3;
pub const SIGNALS: u64 = 2;
/// What the ticket of a receipt adds to that of its parent.
pub const RECEIPT: u64 = CHILDREN + 1;
pub const HOLDS: [&str; 2] = ["flight", "hotel"];
pub const MEANT_TO_FAIL: &str = "it was meant to fail";

/// The name of the signals that a waiter waits for. Their values count from 1.
pub const SIGNAL: &str = "go";

/// The exit code of a process that a job has ended.
pub const KILLED_BY_JOB: i32 = 86;

/// Sleeps for a random time below `most_millis`.
async fn dawdle(most_millis: u64) {
    tokio::time::sleep(Duration::from_millis(fastrand::u64(..most_millis))).await;
}
