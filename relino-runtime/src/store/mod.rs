//! Every read and write of relino's tables, each written once for all databases.
//!
//! The modules hold functions over a [`Session`](crate::db::Session), which may be inside anyone's
//! transaction. [`Store`] runs them in relino's own, sharing each among its callers.

mod batched;
pub mod claim;
pub mod cluster;
pub mod commit;
mod ending;
pub mod enqueue;
pub mod gate;
pub mod inbox;
pub mod key;
mod line;
mod live;
pub mod mend;
pub mod node;
pub mod orphan;
pub mod owed;
pub mod pause;
pub mod prune;
pub mod query;
mod reader;
mod record;
pub mod remedy;
pub mod sample;
pub mod schedule;
pub mod search;
pub mod sequence;
pub mod shelf;
pub mod survey;
mod tag;
pub mod wake;
mod watchers;

use std::collections::HashSet;
use std::iter::once;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use relino_core::id::JobId;
use relino_core::new_job::NewJob;
use relino_core::time::Millis;

pub use self::batched::Pending;
use self::batched::{
    Checkpoints, Commits, Counts, Enqueues, Finds, Letters, Messages, NextSignals, Outcomes,
    RecordLoads, Schedules, Shared, Starts,
};
use self::cluster::{Members, RECENT};
use self::commit::Receipt;
use self::orphan::Orphan;
use self::query::Found;
use crate::batch::Batch;
use crate::db::{Db, Wakeup, session};
use crate::error::Result;

/// From this many waiting completions on, two connections take turns at storing as many.
const FLOOD: usize = 500;

/// One namespace in one database.
pub struct Store {
    pub db: Arc<Db>,
    pub shared: Shared,
    pub enqueues: Batch<Enqueues>,
    pub commits: Batch<Commits>,
    /// Shares a flood of plain completions with `commits`: one connection gets only one core.
    overflow: Batch<Commits>,
    completions: AtomicUsize,
    checkpoints: Batch<Checkpoints>,
    pub messages: Batch<Messages>,
    pub schedules: Batch<Schedules>,
    pub letters: Batch<Letters>,
    pub starts: Batch<Starts>,
    pub counts: Batch<Counts>,
    pub finds: Batch<Finds>,
    pub outcomes: Batch<Outcomes>,
    pub records: Batch<RecordLoads>,
    pub signals: Batch<NextSignals>,
}

impl Store {
    pub fn new(db: Db, payload_limit: usize, notifies: bool) -> Self {
        let db = Arc::new(db);
        let (wakeup, watchers, cluster) =
            (Wakeup::new(&db, notifies), Arc::default(), Arc::default());
        let shared = Shared { wakeup, watchers, cluster, payload_limit };
        Self {
            enqueues: Batch::new(&db, Enqueues(shared.clone())),
            commits: Batch::new(&db, Commits(shared.clone())),
            overflow: Batch::new(&db, Commits(shared.clone())),
            completions: AtomicUsize::new(0),
            checkpoints: Batch::new(&db, Checkpoints(shared.clone())),
            messages: Batch::new(&db, Messages(shared.clone())),
            schedules: Batch::new(&db, Schedules(shared.clone())),
            letters: Batch::new(&db, Letters(shared.clone())),
            starts: Batch::new(&db, Starts(shared.clone())),
            counts: Batch::new(&db, Counts(shared.clone())),
            finds: Batch::new(&db, Finds(shared.clone())),
            outcomes: Batch::new(&db, Outcomes(shared.clone())),
            records: Batch::new(&db, RecordLoads(shared.clone())),
            signals: Batch::new(&db, NextSignals(shared.clone())),
            shared,
            db,
        }
    }

    /// Queues a checkpoint at once, and gives its receipt unless it is refused. `is_new` tells that
    /// its job has none of its records yet.
    pub fn checkpoint(
        &self,
        pending: Pending,
        is_new: bool,
    ) -> impl Future<Output = Result<Option<Receipt>>> + use<> {
        let is_compound = self.db.schema.dialect.has_compound_writes();
        match is_compound && is_new && pending.commit.sole_record().is_some() {
            true => self.checkpoints.call(pending, None).left_future(),
            false => self.commits.call(pending, None).right_future(),
        }
    }

    /// Queues the last commit of a pass, to be tried until it is stored or refused. `unsaved` such
    /// commits are waiting already.
    pub fn commit_later(&self, pending: Pending, unsaved: usize) {
        let may_overflow = unsaved >= FLOOD
            && pending.commit.is_plain()
            && !self.db.schema.dialect.has_one_writer();
        match may_overflow && (self.completions.fetch_add(1, Relaxed) / FLOOD).is_multiple_of(2) {
            true => self.overflow.send(pending),
            false => self.commits.send(pending),
        }
    }

    /// Frees `orphans`. It waits for no lock: those whose rows are locked stay, to be tried again.
    pub async fn free(&self, orphans: &mut Vec<Orphan>) -> Result<()> {
        let (db, mut left) = (&self.db, HashSet::new());
        for orphans in orphans.chunks(orphan::BATCH) {
            let freed = session!(db.write(), |s| orphan::free_if_unmoved(s, orphans).await?);
            let (has_new_work, locked) = freed.await?;
            if has_new_work {
                self.shared.wakeup.hint();
            }
            left.extend(locked);
        }
        orphans.retain(|orphan| left.contains(&orphan.id));
        Ok(())
    }

    /// Where one job stands.
    pub async fn find(&self, id: JobId, deadline: Option<Instant>) -> Result<Option<Found>> {
        Ok(self.finds.call(vec![id], deadline).await?.pop().flatten())
    }

    /// The wake counter of `watcher`, and where each of `watched` stands. One that is found live has
    /// not yet raised the counter as it is given.
    pub async fn find_watched(
        &self,
        watcher: JobId,
        watched: impl IntoIterator<Item = JobId>,
    ) -> Result<(i64, Vec<Option<Found>>)> {
        let mut found = self.finds.call(once(watcher).chain(watched).collect(), None).await?;
        Ok((found.remove(0).map_or(0, |watcher| watcher.wakes), found))
    }

    /// The database's time, which is asked for only until this process has read it once.
    pub async fn now(&self, deadline: Option<Instant>) -> Result<Millis> {
        let db = &self.db;
        if db.clock().is_set() {
            return Ok(db.clock().now());
        }
        session!(db.read(), deadline, |session| claim::read_clock(session).await?).await
    }

    /// The live nodes, as they were no longer than `age` ago.
    pub async fn members(&self, age: Duration, deadline: Option<Instant>) -> Result<Arc<Members>> {
        Box::pin(self.shared.cluster.members(&self.db, age, deadline)).await
    }

    /// Gives the jobs that were made without their code what the nodes have published of it.
    pub async fn stamp(&self, jobs: &mut [NewJob], deadline: Option<Instant>) -> Result<()> {
        if jobs.iter().any(|job| job.lacks_spec) {
            self.members(RECENT, deadline).await?.stamp(jobs);
        }
        Ok(())
    }
}
