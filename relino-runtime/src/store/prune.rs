//! Deletes what has been kept for long enough, in bounded batches.

use std::collections::HashSet;

use relino_core::commit::shelf;
use relino_core::id::JobId;
use relino_core::job::Options;
use relino_core::lane::Lane;
use relino_core::time::Millis;

use super::key::{self, Key};
use super::shelf::Shelf;
use super::{reader, record, tag};
use crate::db::{BY_ID, Query, Row, Rows, Session};
use crate::error::Result;

/// The most jobs that one transaction prunes.
pub const BATCH: usize = 4000;

/// The least that a child's `keep` grows by when its parent turns out to need it still.
const REPRIEVE: Millis = 5000;

/// A job that is about to be deleted.
pub struct Doomed {
    pub id: JobId,
    pub lane: String,
    pub options: Options,
    /// Whether it can have no records and no failures.
    pub is_plain: bool,
}

/// Prunes a batch of the jobs on `shelf` that have expired by `now`, and moves the shelf's
/// `ended_at` on to the last of them. Gives how many there were.
pub async fn prune(session: &mut Session<'_>, shelf: &mut Shelf, now: Millis) -> Result<usize> {
    let Some(keep) = shelf.keep else { return Ok(0) };
    let dialect = session.dialect();
    let select = format!(
        "SELECT ended_at, id, options, CASE WHEN pass <= 1 AND state IS NULL THEN 1 ELSE 0 END FROM {}
         WHERE shelf = {{number}} AND ended_at >= {{first}} AND ended_at <= {{last}}
         ORDER BY ended_at LIMIT {{limit}} {}",
        dialect.by_index("history", "shelf"),
        dialect.lock_unless_locked()
    );
    let select = Query::new(select).bind("number", shelf.number).bind("first", shelf.ended_at);
    let select = select.bind("last", now - keep).bind("limit", BATCH as i64);
    let read = |row: &mut Row<'_>| {
        shelf.ended_at = row.get()?;
        let id = row.get()?;
        let options = row.get()?;
        Ok(Doomed { id, lane: shelf.lane.clone(), options, is_plain: row.get()? })
    };
    let mut jobs = session.fetch(&select, read).await?;
    let count = jobs.len();

    let needed = reader::needed(session, &options(&jobs), &HashSet::new()).await?;
    let needed: Vec<_> =
        jobs.extract_if(.., |job| needed.contains(&job.id)).map(|job| job.id).collect();
    reprieve(session, &needed, shelf, keep + REPRIEVE.max(keep / 4)).await?;

    delete(session, "history", &jobs).await.map(|()| count)
}

async fn reprieve(
    session: &mut Session<'_>,
    ids: &[JobId],
    from: &Shelf,
    keep: Millis,
) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let set = [("shelf", "{number}"), ("keep", "{keep}")];
    let update = Query::new(session.dialect().update("history", BY_ID, &set, "true"));
    let update =
        update.bind("number", shelf(&from.lane, from.status, Some(keep))).bind("keep", keep);
    session.execute(&update.rows(Rows::ids(ids))).await.map(drop)
}

/// Deletes locked jobs from `table`, with all that belongs to them.
pub async fn delete(session: &mut Session<'_>, table: &str, jobs: &[Doomed]) -> Result<()> {
    if jobs.is_empty() {
        return Ok(());
    }
    let ids = |is_plain| jobs.iter().filter(move |job| job.is_plain == is_plain).map(|job| job.id);
    let (plain, others): (Vec<_>, Vec<_>) = (ids(true).collect(), ids(false).collect());
    let all = [&plain[..], &others].concat();
    session.delete(table, BY_ID, Rows::ids(&all)).await?;
    record::forget(session, &others).await?;
    session.delete("signal", &[("job", "id")], Rows::ids(&plain)).await?;

    let keys =
        jobs.iter().flat_map(|job| Key::of(Lane::parse(&job.lane).name, &job.options, job.id));
    key::release(session, &keys.collect::<Vec<_>>()).await?;
    reader::delete(session, &options(jobs)).await?;
    tag::delete(session, jobs.iter().flat_map(|job| tag::of(&job.options, job.id)).collect()).await
}

fn options(jobs: &[Doomed]) -> Vec<(JobId, &Options)> {
    jobs.iter().map(|job| (job.id, &job.options)).collect()
}
