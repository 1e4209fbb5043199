//! What a batch needs to know of an operation.

use std::time::Instant;

use relino_core::id::JobId;

use crate::db::Db;
use crate::error::Result;

/// An operation that can serve many items at once.
pub trait Work: Send + Sync + 'static {
    type Item: Send + Sync;
    type Output: Send;

    /// About how many bytes `item` adds to a statement.
    fn weight(item: &Self::Item) -> usize;

    /// What `item` most likely waits for if it meets a lock, in the order in which it locks them.
    fn subjects(_item: &Self::Item) -> Vec<Subject> {
        Vec::new()
    }

    /// Those of `jobs` whose rows another transaction has locked. It does not wait.
    fn locked(db: &Db, jobs: Vec<JobId>) -> impl Future<Output = Result<Vec<JobId>>> + Send;

    /// Serves all `items` or none, and gives one output for each. `deadline` is the latest of their
    /// callers'.
    fn run(
        &self,
        db: &Db,
        items: &[Self::Item],
        deadline: Option<Instant>,
    ) -> impl Future<Output = Result<Vec<Self::Output>>> + Send;
}

/// Something that an application's transaction may keep locked.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Subject {
    Job(JobId),
    /// The name and text of an idempotency key.
    Key(String, String),
    /// The end of a sequence.
    Sequence(String),
}
