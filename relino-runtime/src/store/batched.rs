//! The store's operations as work for a [`Batch`](crate::batch::Batch).

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use relino_core::commit::{Commit, Fate};
use relino_core::id::JobId;
use relino_core::new_job::{Enqueued, NewJob};
use relino_core::rate::Verdict;
use relino_core::tick::Definition;

use super::cluster::Cluster;
use super::commit::{self, Applied, Receipt};
use super::gate::{self, Start};
use super::inbox::{self, Seen};
use super::live::Live;
use super::query::{self, Ended, Found, Records};
use super::wake::{self, Awaited, Kind, Message, NextSignal};
use super::watchers::Watchers;
use super::{enqueue, record, schedule};
use crate::batch::{Subject, Work};
use crate::db::{Db, MAX_STATEMENT_BYTES, Wakeup, session};
use crate::error::Result;
use crate::tally::Token;

/// The weight that keeps a batch of reads with large answers to 500 items.
const LARGE_ANSWER: usize = MAX_STATEMENT_BYTES / 500;

/// What the work of one store shares.
#[derive(Clone)]
pub struct Shared {
    pub wakeup: Wakeup,
    pub watchers: Arc<Watchers>,
    pub cluster: Arc<Cluster>,
    pub payload_limit: usize,
}

impl Shared {
    /// Tells those who wait what a transaction has done.
    pub fn announce(&self, commits: &[&Commit], applied: &Applied) {
        if applied.has_new_work {
            self.wakeup.hint();
        }
        let ended = commits.iter().filter(|commit| matches!(commit.fate, Fate::End(_)));
        self.watchers.tell(ended.map(|commit| commit.id));
    }
}

pub struct Pending {
    pub commit: Commit,
    /// Dropped once the commit has been stored or refused.
    pub _token: Token,
}

/// For each list of ids, what is `known` of each.
fn pick<T: Clone>(items: &[Vec<JobId>], known: &HashMap<JobId, T>) -> Vec<Vec<Option<T>>> {
    items.iter().map(|ids| ids.iter().map(|id| known.get(id).cloned()).collect()).collect()
}

/// The first key and the first sequence that `jobs` want.
fn wanted(jobs: &[NewJob]) -> Vec<Subject> {
    let key =
        |job: &NewJob| Some(Subject::Key(job.key_name().to_owned(), job.options.key.clone()?));
    let sequence =
        |job: &NewJob| Some(Subject::Sequence(job.options.position.as_ref()?.sequence.clone()));
    jobs.iter().find_map(key).into_iter().chain(jobs.iter().find_map(sequence)).collect()
}

async fn locked(db: &Db, jobs: Vec<JobId>) -> Result<Vec<JobId>> {
    let mut link = db.write().await?;
    let locked = Live::default().try_lock(&mut link.session(), jobs).await?;
    link.roll_back().await.map(|()| locked)
}

/// Declares each [`Work`]: its name, item and output, the weight of an item, how it is run, and then
/// the subjects of an item, if that has any.
macro_rules! work {
    ($($name:ident($item:ty) -> $output:ty, $weight:expr,
       |$shared:pat_param, $db:ident, $items:ident, $deadline:pat_param| $run:expr
       $(, $subjects:expr)?;)*) => {$(
        pub struct $name(pub Shared);

        impl Work for $name {
            type Item = $item;
            type Output = $output;

            fn weight(item: &$item) -> usize {
                let weight: fn(&$item) -> usize = $weight;
                weight(item)
            }

            $(fn subjects(item: &$item) -> Vec<Subject> {
                let subjects: fn(&$item) -> Vec<Subject> = $subjects;
                subjects(item)
            })?

            async fn locked(db: &Db, jobs: Vec<JobId>) -> Result<Vec<JobId>> {
                locked(db, jobs).await
            }

            async fn run(&self, $db: &Db, $items: &[$item], $deadline: Option<Instant>) -> Result<Vec<$output>> {
                let $shared = &self.0;
                Ok($run)
            }
        }
    )*};
}

work! {
    // The jobs of one item are stored all or not at all.
    Enqueues(Vec<NewJob>) -> Vec<Enqueued>, |jobs| jobs.iter().map(NewJob::weight).sum(),
    |shared, db, items, deadline| {
        let jobs: Vec<_> = items.iter().flatten().collect();
        let mut enqueued = enqueue::commit(db, &jobs, deadline).await?.into_iter();
        shared.wakeup.hint();
        items.iter().map(|jobs| enqueued.by_ref().take(jobs.len()).collect()).collect()
    },
    |jobs| wanted(jobs);

    Commits(Pending) -> Option<Receipt>, |pending| pending.commit.weight(),
    |shared, db, items, deadline| {
        let commits: Vec<_> = items.iter().map(|pending| &pending.commit).collect();
        let applied = commit::store(db, &commits, deadline).await?;
        shared.announce(&commits, &applied);
        applied.receipts
    },
    |pending| vec![Subject::Job(pending.commit.id)];

    Checkpoints(Pending) -> Option<Receipt>, |pending| pending.commit.weight(),
    |_, db, items, deadline| {
        let commits: Vec<_> = items.iter().map(|pending| &pending.commit).collect();
        let added = session!(db.write_at_once(), |s| record::add_if_owned(s, &commits).await?).await;
        match added.inspect_err(|error| tracing::debug!(%error, "a checkpoint needs a transaction")) {
            Ok(true) => commits.iter().map(|_| Some(Receipt::default())).collect(),
            // The ordinary writer also copes with a record that an earlier try has stored.
            Ok(false) | Err(_) => commit::store(db, &commits, deadline).await?.receipts,
        }
    },
    |pending| vec![Subject::Job(pending.commit.id)];

    Messages(Message) -> Result<()>,
    |message| 100 + if let Kind::Signal(signal) = &message.kind { signal.payload.len() } else { 0 },
    |shared, db, items, deadline| {
        let results = session!(db.write_once(deadline), |s| wake::deliver(s, items).await?).await?;
        shared.wakeup.hint();
        shared.watchers.tell(items.iter().map(|message| message.job));
        results
    },
    |message| vec![Subject::Job(message.job)];

    Schedules((NewJob, Definition)) -> (), |(job, _)| 2 * job.weight(),
    |shared, db, items, deadline| {
        let jobs: Vec<_> = items.iter().collect();
        session!(db.write_once(deadline), |s| schedule::put(s, &jobs).await?).await?;
        shared.wakeup.hint();
        vec![(); items.len()]
    };

    // A row is deleted in the commit that stores its job, so a repeat finds nothing to do.
    Letters(Seen) -> (), |row| 200 + row.bytes, |shared, db, items, _| {
        let stored = session!(db.write(), |s| {
            let letters = inbox::take(s, items, shared.payload_limit).await?.into_iter();
            let mut jobs: Vec<_> = letters.map(|row| row.into_job(shared.payload_limit)).collect();
            shared.cluster.known().stamp(&mut jobs);
            enqueue::enqueue(s, &jobs.iter().collect::<Vec<_>>()).await?
        });
        stored.await?;
        shared.wakeup.hint();
        vec![(); items.len()]
    };

    Starts(Start) -> Verdict, |start| start.gate.len(),
    |_, db, items, _| session!(db.write(), |s| gate::ask(s, items).await?).await?;

    Counts(String) -> i64, String::len,
    |_, db, items, _| session!(db.write(), |s| gate::count(s, items).await?).await?;

    // The jobs of one item are read as `query::find` reads them: in order, and none a second time.
    Finds(Vec<JobId>) -> Vec<Option<Found>>, |ids| 100 * ids.len(), |_, db, items, _| {
        let are_few = items.iter().map(Vec::len).sum::<usize>() <= query::CHUNK;
        let mut answers = Vec::new();
        for items in items.chunks(if are_few { items.len() } else { 1 }) {
            let found = session!(db.read(), |s| query::find(s, &items.concat()).await?).await?;
            answers.extend(pick(items, &found));
        }
        answers
    };

    Outcomes(Vec<JobId>) -> Vec<Option<Ended>>, |ids| LARGE_ANSWER * ids.len(), |_, db, items, _| {
        pick(items, &session!(db.read(), |s| query::outcomes(s, &items.concat()).await?).await?)
    };

    RecordLoads(JobId) -> Records, |_| LARGE_ANSWER,
    |_, db, ids, _| session!(db.read(), |s| query::records(s, ids).await?).await?;

    NextSignals(Awaited) -> NextSignal, |_| LARGE_ANSWER,
    |_, db, awaited, _| session!(db.read(), |s| wake::receive(s, awaited).await?).await?;
}
