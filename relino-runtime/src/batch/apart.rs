//! Serves items one at a time, so that one which is bad or blocked holds up no other.
//!
//! A try that meets a lock keeps a connection for a whole lock timeout, which MySQL cannot make
//! shorter than a second. So items with one subject take turns, and that of a job is not even tried
//! while its row is locked.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use futures_util::stream::{self, StreamExt};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::timeout_at;

use super::work::{Subject, Work};
use crate::db::{Class, Db, RetryDelay};
use crate::error::{Error, Result};

/// How many connections may be spent on first tries, and how many on later ones. That leaves some for
/// all other work.
const FIRST_TRIES: usize = 4;
const LATER_TRIES: usize = 2;

pub struct Apart {
    /// The parts of a batch that failed take these too.
    pub first_tries: Semaphore,
    later_tries: Semaphore,
    /// The subjects of the items that are being served.
    subjects: Mutex<HashMap<Subject, Arc<Turns>>>,
}

#[derive(Default)]
struct Turns {
    turn: tokio::sync::Mutex<()>,
    /// The error of the last try, if that met a lock.
    contention: Mutex<Option<Error>>,
}

impl Apart {
    pub fn new() -> Self {
        Self {
            first_tries: Semaphore::new(FIRST_TRIES),
            later_tries: Semaphore::new(LATER_TRIES),
            subjects: Mutex::default(),
        }
    }

    /// The error that `item` would bring on its batch, if a subject of it is known to be locked.
    pub fn foresee<W: Work>(&self, item: &W::Item) -> Option<Error> {
        let subjects = Some(self.subjects.lock()).filter(|subjects| !subjects.is_empty())?;
        W::subjects(item).iter().find_map(|it| subjects.get(it)?.contention.lock().clone())
    }

    /// The subjects that may well have failed a batch with `error`: the jobs that are locked, and the
    /// keys and sequences that several want.
    pub async fn blame<W: Work>(
        &self,
        db: &Db,
        subjects: Vec<Subject>,
        error: &Error,
    ) -> HashSet<Subject> {
        let (mut jobs, mut seen, mut blamed) = (Vec::new(), HashSet::new(), HashSet::new());
        if db.classify(error) != Class::Contention {
            return blamed;
        }
        for subject in subjects {
            match subject {
                Subject::Job(job) => jobs.push(job),
                _ => blamed.extend(seen.replace(subject)),
            }
        }
        if !jobs.is_empty() {
            let _connection = self.first_tries.acquire().await;
            // After an error, dividing the batch finds them too.
            blamed.extend(W::locked(db, jobs).await.into_iter().flatten().map(Subject::Job));
        }
        blamed
    }

    /// Tries `item` until `deadline`. `error` is why it has no place in a batch.
    pub async fn serve<W: Work>(
        &self,
        db: &Db,
        work: &W,
        item: W::Item,
        deadline: Option<Instant>,
        mut error: Error,
    ) -> Result<W::Output> {
        let places: Vec<_> =
            W::subjects(&item).into_iter().map(|it| Place::new(self, it)).collect();
        let items = [item];
        // The batch may have used up the item's time, so only its rivals can cost it its first try.
        let (mut tries, mut patience, mut pause) = (&self.first_tries, None, RetryDelay::new());
        loop {
            // In order, so that those who want one key stand in the line of its sequence one at a time.
            let turns = stream::iter(&places).then(|place| place.turns.turn.lock());
            let Some(turns) = by(deadline, turns.collect::<Vec<_>>()).await else { break };
            let Some(connection) = by(patience, tries.acquire()).await else { break };
            let result = async {
                if let [Place { subject: Subject::Job(job), .. }] = places[..]
                    && db.classify(&error) == Class::Contention
                    && !W::locked(db, vec![job]).await?.is_empty()
                {
                    return Err(error.clone());
                }
                work.run(db, &items, deadline).await
            };
            let result = result.await;
            let contention =
                result.as_ref().err().filter(|it| db.classify(it) == Class::Contention);
            places.iter().for_each(|place| *place.turns.contention.lock() = contention.cloned());
            drop((turns, connection));

            match result {
                Err(next) if db.should_retry(&next, deadline) => error = next,
                result => return result.map(|mut outputs| outputs.swap_remove(0)),
            }
            (tries, patience) = (&self.later_tries, deadline);
            pause.after(&error).await;
        }
        Err(error)
    }
}

/// Keeps a subject known for as long as an item has it.
struct Place<'a> {
    apart: &'a Apart,
    subject: Subject,
    turns: Arc<Turns>,
}

impl<'a> Place<'a> {
    fn new(apart: &'a Apart, subject: Subject) -> Self {
        let turns = apart.subjects.lock().entry(subject.clone()).or_default().clone();
        Self { apart, subject, turns }
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut subjects = self.apart.subjects.lock();
        drop(std::mem::take(&mut self.turns));
        if subjects.get(&self.subject).is_some_and(|turns| Arc::strong_count(turns) == 1) {
            subjects.remove(&self.subject);
        }
    }
}

/// Awaits `future`, unless it is still pending at `deadline`.
async fn by<T>(deadline: Option<Instant>, future: impl Future<Output = T>) -> Option<T> {
    match deadline {
        Some(deadline) => timeout_at(deadline.into(), future).await.ok(),
        None => Some(future.await),
    }
}
