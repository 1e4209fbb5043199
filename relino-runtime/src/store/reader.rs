//! Which jobs read the result of another. A join reads it from history on every pass, so it must
//! stay there.
//!
//! A child names its own parent. A job that a spawn found under its key was made by someone else, so
//! its readers are listed in a table.

use std::collections::HashSet;

use relino_core::id::JobId;
use relino_core::job::Options;
use relino_core::status::Status;

use super::query;
use crate::db::{IfTaken, Query, Rows, Session};
use crate::error::Result;

const BY_JOB: &[(&str, &str)] = &[("job", "id")];

/// A job, and one that reads its result.
pub type Read = (JobId, JobId);

pub async fn insert(session: &mut Session<'_>, reads: &[Read]) -> Result<()> {
    let rows = Rows::of(reads).id("job", |(job, _)| *job).id("reader", |(_, reader)| *reader);
    session.insert("reader", rows, IfTaken::Skip).await.map(drop)
}

/// Those of `jobs` that another may still read: one that is stored, has not succeeded, and is not
/// `leaving`.
pub async fn needed(
    session: &mut Session<'_>,
    jobs: &[(JobId, &Options)],
    leaving: &HashSet<JobId>,
) -> Result<HashSet<JobId>> {
    let own = jobs.iter().filter_map(|(id, options)| Some((*id, options.parent?)));
    let (mut reads, shared) = (Vec::from_iter(own), shared(jobs));
    if !shared.is_empty() {
        let select =
            format!("SELECT t.job, t.reader FROM {}", session.dialect().join("reader", BY_JOB));
        let select = Query::new(select).rows(Rows::ids(&shared));
        reads.extend(session.fetch(&select, |row| Ok((row.get()?, row.get()?))).await?);
    }
    reads.retain(|(job, reader)| job != reader && !leaving.contains(reader));
    let readers: HashSet<_> = reads.iter().map(|(_, reader)| *reader).collect();
    let readers = query::find(session, &Vec::from_iter(readers)).await?;
    let may_run = |id| readers.get(id).is_some_and(|job| job.status != Status::Succeeded);
    Ok(reads.iter().filter(|(_, reader)| may_run(reader)).map(|(job, _)| *job).collect())
}

pub async fn delete(session: &mut Session<'_>, jobs: &[(JobId, &Options)]) -> Result<()> {
    session.delete("reader", BY_JOB, Rows::ids(&shared(jobs))).await
}

/// Those that a spawn can have found.
fn shared(jobs: &[(JobId, &Options)]) -> Vec<JobId> {
    let has_key = |options: &Options| options.key.is_some() || options.position.is_some();
    jobs.iter().filter(|(_, options)| has_key(options)).map(|(id, _)| *id).collect()
}
