//! The ended jobs that an operator acts on, and the reasons to leave one as it is.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use relino_core::id::JobId;
use relino_core::job::{Options, State};
use relino_core::lane::Lane;
use relino_core::status::Status;

use crate::db::{BY_ID, Query, Row, Rows, Session};
use crate::error::Result;
use crate::store::gate::Gates;
use crate::store::key::{self, Key};
use crate::store::schedule;

pub const WOULD_OVERLAP: &str =
    "another run of its schedule is unfinished, and they may not overlap";

/// A job to act on.
#[derive(Clone, Copy)]
pub struct Target {
    pub id: JobId,
    /// Where it stood when it was chosen.
    pub status: Status,
    /// How long until it is due again.
    pub delay: Duration,
    /// The id of the job that would restart it.
    pub successor: JobId,
}

/// For each job that was changed `Ok`, and for others the reason. One that is left out has not ended.
pub type Verdicts = HashMap<JobId, Result<(), &'static str>>;

/// A locked row of history.
pub struct Past {
    pub id: JobId,
    pub status: Status,
    pub lane: String,
    pub options: Options,
    pub state: State,
}

impl Past {
    pub fn keys(&self, job: JobId) -> impl Iterator<Item = Key<'_>> {
        Key::of(Lane::parse(&self.lane).name, &self.options, job)
    }
}

pub async fn lock_ended(session: &mut Session<'_>, mut ids: Vec<JobId>) -> Result<Vec<Past>> {
    ids.sort_unstable();
    ids.dedup();
    let dialect = session.dialect();
    let (history, lock) = (dialect.join("history", BY_ID), dialect.lock());
    let select = format!("SELECT t.id, t.status, t.lane, t.options, t.state FROM {history} {lock}");
    let read = |row: &mut Row<'_>| {
        let (id, status, lane) = (row.get()?, row.get()?, row.get()?);
        let options = row.get()?;
        let state = row.get()?;
        Ok(Past { id, status, lane, options, state })
    };
    session.fetch(&Query::new(select).rows(Rows::ids(&ids)), read).await
}

/// Takes out of `jobs` those that a newer job has taken over from.
pub async fn drop_superseded(
    session: &mut Session<'_>,
    jobs: &mut Vec<Past>,
    verdicts: &mut Verdicts,
) -> Result<()> {
    let restarted = jobs.extract_if(.., |job| job.state.restarted_as.is_some());
    verdicts.extend(restarted.map(|job| (job.id, Err("it has been restarted as a new job"))));
    // A job may have two keys, and holders are found by job.
    for nth in 0..2 {
        let keys: Vec<_> = jobs.iter().filter_map(|job| job.keys(job.id).nth(nth)).collect();
        // A newer job may have taken the key, and been deleted with it.
        key::take_unused(session, &keys).await?;
        let mut holders = key::lock(session, &keys).await?;
        holders.retain(|job, holder| job != holder);
        jobs.retain(|job| !holders.contains_key(&job.id));
        verdicts.extend(holders.into_keys().map(|id| (id, Err("a newer job has its key"))));
    }
    Ok(())
}

/// Takes out of `jobs` those that are in `ids`.
pub fn refuse(
    jobs: &mut Vec<Past>,
    ids: &HashSet<JobId>,
    reason: &'static str,
    verdicts: &mut Verdicts,
) {
    let refused = jobs.extract_if(.., |job| ids.contains(&job.id));
    verdicts.extend(refused.map(|job| (job.id, Err(reason))));
}

/// Those of `jobs` whose sequence has gone on past their position.
pub async fn passed(session: &mut Session<'_>, jobs: &[Past]) -> Result<HashSet<JobId>> {
    let placed = || jobs.iter().filter_map(|job| Some((job.id, job.options.position.as_ref()?)));
    let mut heads = Gates::read(session, placed().map(|(_, at)| at.head()).collect()).await?;
    let passed = placed().filter(|(_, at)| at.number <= Some(heads.get(&at.head()).count));
    Ok(passed.map(|(id, _)| id).collect())
}

/// Tells the schedules of `jobs` that each is about to run, under the id that `run` gives it. Gives
/// those that may not.
pub async fn rejoin_schedules(
    session: &mut Session<'_>,
    jobs: &[&Past],
    run: impl Fn(JobId) -> JobId,
) -> Result<HashSet<JobId>> {
    let runs = jobs.iter().filter_map(|job| Some((job.options.schedule?, run(job.id))));
    let refused = schedule::follow(session, &runs.collect::<Vec<_>>()).await?;
    Ok(jobs.iter().map(|job| job.id).filter(|id| refused.contains(&run(*id))).collect())
}
