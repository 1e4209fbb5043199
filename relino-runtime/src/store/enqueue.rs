//! Stores new jobs, one for each idempotency key.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use relino_core::id::JobId;
use relino_core::request::{Due, Enqueued, NewJob};
use relino_core::status::Status;
use relino_core::{name, time};

use super::{BY_ID, query};
use crate::db::{Query, Rows, Session, chunks};
use crate::error::Result;

const BY_KEY: &[(&str, &str)] = &[("name", "name"), ("job_key", "job_key")];

/// A job's name and its key, as stored.
type Key<'a> = (&'a str, Cow<'a, str>);

fn key_of(job: &NewJob) -> Option<Key<'_>> {
    Some((job.name(), name::escape(job.options.key.as_ref()?, &[])))
}

/// Stores those of `jobs` whose key is free. If `is_repeat`, they may have been stored before.
pub async fn enqueue(
    session: &mut Session<'_>,
    jobs: &[&NewJob],
    is_repeat: bool,
) -> Result<Vec<Enqueued>> {
    // Keys are taken in order, so that two batches cannot deadlock. The first job with each wins.
    let mut wanted = BTreeMap::new();
    for job in jobs {
        if let Some(key) = key_of(job) {
            wanted.entry(key).or_insert(*job);
        }
    }
    let mut wanted: Vec<_> =
        wanted.into_iter().map(|(key, job)| Wanted { key, job, holder: job.id }).collect();
    for wanted in wanted.chunks_mut(1000) {
        take_keys(session, wanted).await?;
    }

    let holder = |job| {
        let key = key_of(job)?;
        wanted.binary_search_by(|wanted| wanted.key.cmp(&key)).ok().map(|i| wanted[i].holder)
    };
    let enqueued: Vec<_> = (jobs.iter())
        .map(|job| {
            let id = holder(job).unwrap_or(job.id);
            Enqueued { id, is_duplicate: id != job.id }
        })
        .collect();
    let new: Vec<_> =
        jobs.iter().zip(&enqueued).filter(|(_, e)| !e.is_duplicate).map(|(job, _)| *job).collect();
    for jobs in chunks(&new, |job| job.weight()) {
        insert(session, jobs, is_repeat).await?;
    }
    Ok(enqueued)
}

async fn insert(session: &mut Session<'_>, jobs: &[&NewJob], is_repeat: bool) -> Result<()> {
    let (dialect, clock) = (session.dialect(), session.clock());
    let rows = Rows::of(jobs)
        .id("id", |job| job.id)
        .text("lane", |job| &*job.lane)
        .int("due", |job| match job.due {
            Due::At(time) => time,
            // One column serves both: a delay is sent as a negative number.
            Due::After(delay) => -1 - clock.span(delay),
        })
        .text("args", |job| &job.args)
        .optional_text("options", |job| job.options.encode());
    let if_absent = if is_repeat { dialect.if_absent("job", "id") } else { String::new() };
    let insert = format!(
        "INSERT INTO {{job}} (id, lane, run_at, enqueued_at, args, options)
         SELECT r.id, r.lane, CASE WHEN r.due < 0 THEN {{now}} - 1 - r.due ELSE r.due END, {{now}},
                r.args, r.options
         FROM {{rows}} WHERE true {if_absent}"
    );
    session.execute(&Query::new(insert).rows(rows)).await?;

    if is_repeat {
        // The insert has waited for the earlier try. A job that it stored may have ended since.
        let ids: Vec<_> = jobs.iter().map(|job| job.id).collect();
        let found = query::find(session, &ids).await?;
        let ended: Vec<_> =
            found.values().filter(|job| job.status.has_ended()).map(|job| job.id).collect();
        if !ended.is_empty() {
            session
                .execute(&Query::new(dialect.delete("job", BY_ID, "true")).rows(Rows::ids(&ended)))
                .await?;
        }
    }
    Ok(())
}

struct Wanted<'a> {
    key: Key<'a>,
    job: &'a NewJob,
    /// The job that has the key.
    holder: JobId,
}

fn key_rows<'a>(wanted: &'a [Wanted<'_>]) -> Rows<'a, Wanted<'a>> {
    Rows::of(wanted)
        .text("name", |w| w.key.0)
        .text("job_key", |w| &*w.key.1)
        .id("job", |w| w.job.id)
}

/// Gives each free key to the job that wants it, and finds the holders of the others.
///
/// A key's row says only which job took it last. Whether that job still holds it is read from the
/// job itself, so ending a job never touches a key.
async fn take_keys(session: &mut Session<'_>, wanted: &mut [Wanted<'_>]) -> Result<()> {
    let dialect = session.dialect();
    let insert = format!(
        "INSERT INTO {{key}} (name, job_key, job)
         SELECT r.name, r.job_key, r.job FROM {{rows}} WHERE true {}",
        dialect.if_absent("key", "job")
    );
    let inserted = session.execute(&Query::new(insert).rows(key_rows(wanted))).await?;
    if dialect.counts_inserts() && inserted == wanted.len() as u64 {
        return Ok(());
    }

    // One snapshot sees the key and its job together, or neither. It locks no job, and no gap.
    let keys = dialect.join("key", BY_KEY);
    let lapsed = format!(
        "SELECT r.job, t.job FROM {keys}
         WHERE t.job <> r.job
           AND (SELECT j.pass FROM {{job}} j WHERE j.id = t.job) IS NULL
           AND (SELECT h.pass FROM {{history}} h WHERE h.id = t.job
                AND (h.status = {{failed}} OR h.ended_at + r.ttl > {{now}})) IS NULL"
    );
    let rows = key_rows(wanted).int("ttl", |w| time::span(w.job.key_ttl));
    let lapsed = Query::new(lapsed).rows(rows).bind("failed", Status::Failed as i64);
    let lapsed = session.fetch(&lapsed, |row| Ok((row.get()?, row.get()?))).await?;
    if !lapsed.is_empty() {
        let former: HashMap<JobId, JobId> = lapsed.into_iter().collect();
        let rows = key_rows(wanted).id("former", |w| *former.get(&w.job.id).unwrap_or(&JobId::MIN));
        let replace = dialect.update("key", BY_KEY, &[("job", "r.job")], "t.job = r.former");
        session.execute(&Query::new(replace).rows(rows)).await?;
    }

    // Where a caller's snapshot is older than the winner's commit, only a locking read sees it.
    let lock = if dialect.counts_inserts() { "" } else { dialect.lock() };
    let holders =
        Query::new(format!("SELECT r.job, t.job FROM {keys} {lock}")).rows(key_rows(wanted));
    let holders = session.fetch(&holders, |row| Ok((row.get()?, row.get()?))).await?;
    let holders: HashMap<JobId, JobId> = holders.into_iter().collect();
    for wanted in wanted {
        wanted.holder = *holders.get(&wanted.job.id).ok_or(sqlx::Error::RowNotFound)?;
    }
    Ok(())
}

/// The job that last took `key` for the name `name`.
pub async fn holder(session: &mut Session<'_>, name: &str, key: &str) -> Result<Option<JobId>> {
    let key = name::escape(key, &[]);
    let query = Query::new("SELECT job FROM {key} WHERE name = {name} AND job_key = {job_key}");
    Ok(session
        .fetch(&query.bind("name", name).bind("job_key", &*key), |row| row.get())
        .await?
        .pop())
}
