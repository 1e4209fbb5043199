//! Reads that change nothing.

use std::collections::HashMap;

use relino_core::failure::Failure;
use relino_core::fault::Fault;
use relino_core::id::JobId;
use relino_core::job::{self, State};
use relino_core::record::Record;
use relino_core::status::Status;
use relino_core::time::Millis;

use crate::db::{BY_ID, Query, Rows, Session};
use crate::error::Result;

/// The most ids in one statement.
pub const CHUNK: usize = 10_000;

/// Where a job stands, live or ended.
#[derive(Clone)]
pub struct Found {
    pub id: JobId,
    pub status: Status,
    pub wakes: i64,
    pub cancelled: bool,
    pub ended_at: Option<Millis>,
}

/// Finds jobs wherever they are. Both tables are read in one statement, because a job may move
/// between two. Up to [`CHUNK`] jobs are seen at one moment, and those are read in the given order.
pub async fn find(session: &mut Session<'_>, ids: &[JobId]) -> Result<HashMap<JobId, Found>> {
    let dialect = session.dialect();
    let (live, ended) = (dialect.join("job", BY_ID), dialect.join("history", BY_ID));
    let select = format!(
        "SELECT t.id, t.status, t.owner, t.wakes, t.cancelled, NULL FROM {live}
         UNION ALL SELECT t.id, t.status, NULL, 0, 0, t.ended_at FROM {ended}"
    );
    let mut found = HashMap::with_capacity(ids.len());
    for ids in ids.chunks(CHUNK) {
        let read = |row: &mut crate::db::Row<'_>| {
            let (id, status) = (row.get()?, row.get::<Status>()?);
            let status = status.shown(row.get::<Option<i64>>()?.is_some());
            let job = Found {
                id,
                status,
                wakes: row.get()?,
                cancelled: row.get()?,
                ended_at: row.get()?,
            };
            found.insert(id, job);
            Ok(())
        };
        session.fetch(&Query::new(select.clone()).rows(Rows::ids(ids)), read).await?;
    }
    Ok(found)
}

/// How a job ended.
#[derive(Clone)]
pub enum Ended {
    /// With this output, as JSON.
    Succeeded(String),
    Failed(Box<Failure>),
    Cancelled,
}

/// The outcomes of those of `ids` that are in history.
pub async fn outcomes(session: &mut Session<'_>, ids: &[JobId]) -> Result<HashMap<JobId, Ended>> {
    let select = format!(
        "SELECT t.id, t.status, CASE WHEN t.status = {{failed}} THEN t.state ELSE t.output END FROM {}",
        session.dialect().join("history", BY_ID)
    );
    let mut outcomes = HashMap::with_capacity(ids.len());
    for ids in ids.chunks(CHUNK) {
        let query =
            Query::new(select.clone()).rows(Rows::ids(ids)).bind("failed", Status::Failed as i64);
        let read = |row: &mut crate::db::Row<'_>| {
            let (id, status, json) = (row.get()?, row.get()?, row.get::<Option<String>>()?);
            let state = || job::decode::<State>(json.as_deref()).unwrap_or_default();
            let outcome = match status {
                Status::Failed => Ended::Failed(state().last_error.unwrap_or_default()),
                Status::Cancelled => Ended::Cancelled,
                _ => Ended::Succeeded(json.unwrap_or_else(|| "null".to_owned())),
            };
            Ok((id, outcome))
        };
        outcomes.extend(session.fetch(&query, read).await?);
    }
    Ok(outcomes)
}

/// The state of a job, live or ended.
pub async fn state(session: &mut Session<'_>, id: JobId) -> Result<Option<State>> {
    let select = "SELECT state FROM {job} WHERE id = {id} UNION ALL SELECT state FROM {history} WHERE id = {id}";
    Ok(session.fetch(&Query::new(select).bind("id", id), |row| row.get()).await?.pop())
}

/// A job's records, or why one of them cannot be read.
pub type Records = Result<Vec<Record>, Fault>;

/// The records of each of `ids`.
pub async fn records(session: &mut Session<'_>, ids: &[JobId]) -> Result<Vec<Records>> {
    let numbered: Vec<_> = ids.iter().zip(0..).collect();
    let rows = Rows::of(&numbered).id("id", |(id, _)| **id).int("place", |(_, place)| *place);
    let records = session.dialect().join("record", &[("job", "id")]);
    let query =
        Query::new(format!("SELECT r.place, t.path, t.output, t.detail FROM {records}")).rows(rows);
    let mut jobs: Vec<Records> = vec![Ok(Vec::new()); ids.len()];
    let read = |row: &mut crate::db::Row<'_>| {
        let job = &mut jobs[row.get::<i64>()? as usize];
        let (path, output): (String, _) = (row.get()?, row.get()?);
        match (serde_json::from_str(&row.get::<String>()?), job.as_mut()) {
            (Ok(detail), Ok(records)) => records.push(Record { path, output, detail }),
            (Err(error), _) => {
                *job = Err(Fault::invalid(format_args!("the record `{path}` is damaged: {error}")))
            }
            (_, Err(_)) => {}
        }
        Ok(())
    };
    session.fetch(&query, read).await?;
    Ok(jobs)
}

/// A job's `at_most_once` step that has no recorded end. No output is read, since the size of those
/// may be what killed the job's last node.
pub async fn doubt(session: &mut Session<'_>, id: JobId) -> Result<Option<Record>> {
    let select =
        Query::new("SELECT path, detail FROM {record} WHERE job = {id} AND output IS NULL");
    let mut doubt = None;
    let read = |row: &mut crate::db::Row<'_>| {
        let (path, detail) = (row.get()?, serde_json::from_str(&row.get::<String>()?));
        let record = Record { path, output: None, detail: detail.unwrap_or_default() };
        doubt = doubt.take().or(Some(record).filter(Record::is_unaccounted_for));
        Ok(())
    };
    session.fetch(&select.bind("id", id), read).await?;
    Ok(doubt)
}

/// The server's version, and whether a commit waits for the disk.
pub async fn server(session: &mut Session<'_>) -> Result<(String, bool)> {
    let query = Query::new(session.dialect().describe());
    Ok(session.fetch(&query, |row| Ok((row.get()?, row.get()?))).await?.pop().unwrap_or_default())
}

/// The latest `limit` of a job's failed attempts and tries, oldest first. A damaged one is left out.
pub async fn failures(session: &mut Session<'_>, id: JobId, limit: i64) -> Result<Vec<Failure>> {
    let select =
        "SELECT detail FROM {failure} WHERE job = {id} ORDER BY pass DESC, id DESC LIMIT {limit}";
    let select = Query::new(select).bind("id", id).bind("limit", limit);
    let read = |row: &mut crate::db::Row<'_>| Ok(serde_json::from_str(&row.get::<String>()?).ok());
    Ok(session.fetch(&select, read).await?.into_iter().rev().flatten().collect())
}
