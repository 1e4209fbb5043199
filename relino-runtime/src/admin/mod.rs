//! What operators see and do: jobs by the thousand, schedules, sequences, nodes and pauses. None of
//! it needs the code of any job.
//!
//! Whatever these calls give serializes to JSON for people and scripts, with times in RFC 3339.

mod action;
mod cluster;
mod detail;
mod failures;
mod filter;
mod jobs;
mod json;
mod pauses;
mod scan;
mod schedules;
mod sequences;
mod view;

pub use relino_core::catalogue::JobInfo;

pub use self::action::{Action, Change, Report};
pub use self::cluster::{Backlog, Node, NodeStatus, Server, Throughput};
pub use self::failures::{FailureGroup, Failures};
pub use self::filter::Filter;
pub use self::jobs::Count;
pub use self::schedules::{ScheduleInfo, ScheduleStatus};
pub use self::sequences::{BlockedSequence, Blocker};
pub use self::view::{JobDetail, JobSummary, LogLine, Page, WaitsFor};
use crate::client::Relino;
pub use crate::store::pause::Pauses;

/// The most items on one page.
pub const MAX_PAGE: usize = 1000;

/// The calls of an operator. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Admin(Relino);

impl Relino {
    /// The calls of an operator.
    pub fn admin(&self) -> Admin {
        Admin(self.clone())
    }
}

impl Admin {
    /// The connection that the calls are made on.
    pub fn relino(&self) -> &Relino {
        &self.0
    }
}
