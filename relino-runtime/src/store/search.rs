//! Reads jobs for operators. Every read follows an index, so its cost is that of what it gives.

use std::collections::HashMap;

use relino_core::id::JobId;
use relino_core::job::{Options, State};
use relino_core::status::Status;
use relino_core::time::Millis;

use crate::db::{BY_ID, Query, Row, Rows, Session};
use crate::error::Result;

/// Where a job stands in a [`Run`]: when it is due or when it ended, and its id.
pub type Place = (Millis, JobId);

/// Jobs that one index holds in order: the live by due time, and the ended newest first.
pub enum Run<'a> {
    /// The jobs of a lane that a node has, among the first `window` or among all. `owner` has no
    /// index, but claims take a lane from its front.
    Claimed { lane: &'a str, window: Option<i64> },
    /// The jobs of a lane that are due, whether a node has them or not. It reads only the index.
    Due { lane: &'a str },
    /// The jobs of a lane that no node has, of one status or of any.
    Free { lane: &'a str, status: Option<Status> },
    /// The jobs of a shelf that ended from `since` to `until`, and whose `pattern` is in a range.
    Shelf { number: i64, since: Millis, until: Millis, patterns: Option<&'a (String, String)> },
}

impl<'a> Run<'a> {
    /// Fills `{from}`, `{time}` and `{order}` in `template`. The first is followed by a `WHERE`.
    fn query(&self, session: &Session<'_>, template: &str) -> Query<'a> {
        let by = |table, index| session.dialect().by_index(table, index);
        // A job that is undoing is shown as such, whether a node has it or not.
        let is_free = format!("(owner IS NULL OR status = {})", Status::Undoing as i64);
        let from = match self {
            Self::Claimed { window: None, .. } => format!(
                "{} WHERE lane = {{lane}} AND run_at <= {{now}} AND NOT {is_free}",
                by("job", "claim")
            ),
            Self::Claimed { .. } => format!(
                "(SELECT id, run_at, owner, status FROM {} WHERE lane = {{lane}} AND run_at <= {{now}}
                  ORDER BY run_at, id LIMIT {{window}}) t WHERE NOT {is_free}",
                by("job", "claim")
            ),
            Self::Due { .. } => {
                format!("{} WHERE lane = {{lane}} AND run_at <= {{now}}", by("job", "claim"))
            }
            Self::Free { status: None, .. } => {
                format!("{} WHERE lane = {{lane}} AND {is_free}", by("job", "claim"))
            }
            Self::Free { status: Some(Status::Queued), .. } => {
                format!(
                    "{} WHERE lane = {{lane}} AND owner IS NULL AND status = 0",
                    by("job", "claim")
                )
            }
            Self::Free { .. } => format!(
                "{} WHERE status <> 0 AND status = {{status}} AND lane = {{lane}} AND {is_free}",
                by("job", "status")
            ),
            Self::Shelf { patterns, .. } => format!(
                "{} WHERE shelf = {{number}} AND ended_at >= {{since}} AND ended_at <= {{until}} {}",
                by("history", "shelf"),
                if patterns.is_some() { "AND pattern >= {first} AND pattern < {last}" } else { "" }
            ),
        };
        let (time, order) = match self {
            Self::Shelf { .. } => ("ended_at", "ended_at DESC, id DESC"),
            _ => ("run_at", "run_at, id"),
        };
        let query = Query::new(
            template.replace("{from}", &from).replace("{time}", time).replace("{order}", order),
        );
        match *self {
            Self::Claimed { lane, window } => {
                query.bind("lane", lane).bind("window", window.unwrap_or(0))
            }
            Self::Due { lane } => query.bind("lane", lane),
            Self::Free { lane, status } => {
                query.bind("lane", lane).bind("status", status.map_or(0, |s| s as i64))
            }
            Self::Shelf { number, since, until, patterns } => {
                let (first, last) =
                    patterns.map_or(("", ""), |(first, last)| (first.as_str(), last.as_str()));
                let query = query.bind("number", number).bind("since", since).bind("until", until);
                query.bind("first", first).bind("last", last)
            }
        }
    }

    /// The first `limit` places that come after `after`, and no later in the order than `end`.
    pub async fn read(
        &self,
        session: &mut Session<'_>,
        after: Place,
        end: Millis,
        limit: usize,
    ) -> Result<Vec<Place>> {
        let (next, before) =
            if matches!(self, Self::Shelf { .. }) { ("<", ">") } else { (">", "<") };
        let select = format!(
            "SELECT {{time}}, id FROM {{from}} AND {{time}} {next}= {{at}} AND {{time}} {before}= {{end}}
               AND ({{time}} {next} {{at}} OR id {next} {{id}}) ORDER BY {{order}} LIMIT {{limit}}"
        );
        let query = self.query(session, &select).bind("at", after.0).bind("id", after.1);
        let query = query.bind("end", end).bind("limit", limit as i64);
        session.fetch(&query, |row| Ok((row.get()?, row.get()?))).await
    }

    /// Counts up to `limit` jobs.
    pub async fn count(&self, session: &mut Session<'_>, limit: u64) -> Result<u64> {
        let query =
            self.query(session, "SELECT count(*) FROM (SELECT 1 FROM {from} LIMIT {limit}) c");
        let query = query.bind("limit", i64::try_from(limit).unwrap_or(i64::MAX));
        Ok(session.fetch(&query, |row| row.get::<i64>()).await?.pop().unwrap_or(0) as u64)
    }

    /// Each `pattern` among the newest `limit` jobs of a shelf, with its count, first end and last end.
    pub async fn patterns(
        &self,
        session: &mut Session<'_>,
        limit: u64,
    ) -> Result<Vec<(String, u64, Millis, Millis)>> {
        let select = "SELECT pattern, count(*), min(ended_at), max(ended_at)
                      FROM (SELECT pattern, ended_at FROM {from} ORDER BY {order} LIMIT {limit}) f GROUP BY pattern";
        let read = |row: &mut Row<'_>| {
            let pattern = row.get::<Option<String>>()?.unwrap_or_default();
            Ok((pattern, row.get::<i64>()? as u64, row.get()?, row.get()?))
        };
        session.fetch(&self.query(session, select).bind("limit", limit as i64), read).await
    }
}

/// Each lane that has a job of `status`, or any job, with the first due time among those.
pub async fn lanes(
    session: &mut Session<'_>,
    status: Option<Status>,
) -> Result<Vec<(String, Millis)>> {
    let (index, filter) = match status {
        None | Some(Status::Queued | Status::Running) => ("claim", ""),
        Some(_) => ("status", "status <> 0 AND status = {status} AND"),
    };
    let jobs = session.dialect().by_index("job", index);
    let select = format!(
        "SELECT lane, run_at FROM {jobs} WHERE {filter} lane > {{last}} ORDER BY lane, run_at LIMIT 1"
    );
    let mut lanes: Vec<(String, Millis)> = Vec::new();
    loop {
        let query =
            Query::new(select.clone()).bind("status", status.map_or(0, |status| status as i64));
        let query = query.bind("last", lanes.last().map_or("", |(lane, _)| lane));
        match session.fetch(&query, |row| Ok((row.get()?, row.get()?))).await?.pop() {
            Some(lane) => lanes.push(lane),
            None => return Ok(lanes),
        }
    }
}

/// Up to `limit` of the jobs with `tag` that were enqueued before the job `before`, newest first.
pub async fn tagged(
    session: &mut Session<'_>,
    tag: &str,
    before: JobId,
    limit: usize,
) -> Result<Vec<JobId>> {
    let select = "SELECT job FROM {tag} WHERE tag = {name} AND job < {before} ORDER BY job DESC LIMIT {limit}";
    let query =
        Query::new(select).bind("name", tag).bind("before", before).bind("limit", limit as i64);
    session.fetch(&query, |row| row.get()).await
}

/// The first name after `after` under which a key is taken.
pub async fn next_key_name(session: &mut Session<'_>, after: &str) -> Result<Option<String>> {
    let select = Query::new("SELECT name FROM {key} WHERE name > {after} ORDER BY name LIMIT 1");
    Ok(session.fetch(&select.bind("after", after), |row| row.get()).await?.pop())
}

/// A job's row, live or ended.
pub struct Stored {
    pub id: JobId,
    pub lane: String,
    pub status: Status,
    pub owner: Option<i64>,
    pub cancelled: bool,
    pub enqueued_at: Millis,
    pub run_at: Option<Millis>,
    pub started_at: Option<Millis>,
    pub ended_at: Option<Millis>,
    pub options: Options,
    pub state: State,
    pub args: String,
    pub output: Option<String>,
}

/// Reads those of `ids` that exist, in that order, with the first `chars` of their payloads.
pub async fn load(session: &mut Session<'_>, ids: &[JobId], chars: i32) -> Result<Vec<Stored>> {
    let dialect = session.dialect();
    let (live, ended) = (dialect.join("job", BY_ID), dialect.join("history", BY_ID));
    let select = format!(
        "SELECT t.id, t.lane, t.status, t.owner, t.cancelled, t.enqueued_at, t.run_at, NULL, NULL,
                t.options, t.state, substr(t.args, 1, {chars}), NULL FROM {live}
         UNION ALL
         SELECT t.id, t.lane, t.status, NULL, 0, t.enqueued_at, NULL, t.started_at, t.ended_at,
                t.options, t.state, substr(t.args, 1, {chars}), substr(t.output, 1, {chars}) FROM {ended}"
    );
    let read = |row: &mut Row<'_>| {
        let (id, lane, status, owner): (_, _, Status, Option<i64>) =
            (row.get()?, row.get()?, row.get()?, row.get()?);
        let job = Stored {
            id,
            lane,
            status: status.shown(owner.is_some()),
            owner,
            cancelled: row.get()?,
            enqueued_at: row.get()?,
            run_at: row.get()?,
            started_at: row.get()?,
            ended_at: row.get()?,
            options: row.get()?,
            state: row.get()?,
            args: row.get()?,
            output: row.get()?,
        };
        Ok((id, job))
    };
    let jobs = session.fetch(&Query::new(select).rows(Rows::ids(ids)), read).await?;
    let mut jobs: HashMap<_, _> = jobs.into_iter().collect();
    Ok(ids.iter().filter_map(|id| jobs.remove(id)).collect())
}
