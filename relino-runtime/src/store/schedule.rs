//! Reads and changes the jobs that schedules are.
//!
//! A change takes the job from its owner, so no tick of the old definition can commit after it.

use std::collections::{HashMap, HashSet};

use relino_core::id::JobId;
use relino_core::job::{self, State};
use relino_core::new_job::{Due, Enqueued, NewJob};
use relino_core::status::Status;
use relino_core::tick::{DECLARED, Definition, STANDING, Standing};
use relino_core::time::Millis;
use relino_core::{json, name};
use serde_json::value::to_raw_value;

use super::enqueue::enqueue;
use super::key::{self, Key};
use super::live::{Live, Rewrite};
use super::prune::{self, Doomed};
use super::query;
use crate::db::{BY_ID, Query, Row, Rows, Session};
use crate::error::{Error, Result};

pub struct Stored {
    pub id: JobId,
    pub name: String,
    lane: String,
    /// When its job is next due.
    pub run_at: Millis,
    pub definition: Definition,
    pub standing: Standing,
    state: State,
}

impl Stored {
    /// Whether code declares it.
    pub fn is_declared(&self) -> bool {
        self.lane.starts_with(DECLARED)
    }
}

/// Up to `limit` of the schedules after `after`, by name, and the name to go on after.
pub async fn list(
    session: &mut Session<'_>,
    after: &str,
    limit: usize,
) -> Result<(Vec<Stored>, Option<String>)> {
    let select = "SELECT job, job_key FROM {key} WHERE name = {name} AND job_key > {after}
                  ORDER BY job_key LIMIT {limit}";
    let after = name::escape(after, &[]);
    let select = Query::new(select).bind("name", name::SCHEDULE).bind("after", &*after);
    let select = select.bind("limit", limit as i64);
    let keys = session.fetch(&select, |row| Ok((row.get()?, row.get::<String>()?))).await?;
    let ids: Vec<_> = keys.iter().map(|(id, _)| *id).collect();
    let mut stored = read(session, &ids).await?;
    let next = keys.get(limit - 1).map(|(_, key)| name::unescape(key));
    Ok((ids.iter().filter_map(|id| stored.remove(id)).collect(), next))
}

pub async fn find(session: &mut Session<'_>, name: &str) -> Result<Option<Stored>> {
    let ids = Vec::from_iter(key::holder(session, name::SCHEDULE, name).await?);
    Ok(read(session, &ids).await?.into_values().next())
}

async fn read(session: &mut Session<'_>, ids: &[JobId]) -> Result<HashMap<JobId, Stored>> {
    let jobs = session.dialect().join("job", BY_ID);
    let select = format!("SELECT t.id, t.lane, t.run_at, t.args, t.options, t.state FROM {jobs}");
    let read = |row: &mut Row<'_>| {
        let (id, lane, run_at) = (row.get()?, row.get()?, row.get()?);
        let definition = serde_json::from_str(&row.get::<String>()?).ok();
        let options: job::Options = row.get()?;
        let state: State = row.get()?;
        let standing = state.attributes.get(STANDING).map(|json| json.get());
        let standing = job::decode(standing).unwrap_or_default();
        let stored =
            |(definition, name)| Stored { id, name, lane, run_at, definition, standing, state };
        Ok(definition.zip(options.key).map(stored))
    };
    let stored = session.fetch(&Query::new(select).rows(Rows::ids(ids)), read).await?;
    Ok(stored.into_iter().flatten().map(|stored| (stored.id, stored)).collect())
}

async fn lock<'a>(session: &mut Session<'_>, name: &str) -> Result<(Live<'a>, Stored)> {
    let (mut live, ids) =
        (Live::default(), Vec::from_iter(key::holder(session, name::SCHEDULE, name).await?));
    live.lock(session, ids.clone()).await?;
    let stored = read(session, &ids).await?.into_values().next();
    Ok((live, stored.ok_or_else(|| Error::NoSchedule(name.to_owned()))?))
}

/// Stores locked schedules as they now are, and has each look at its ticks again.
async fn write(session: &mut Session<'_>, live: Live<'_>, schedules: &[Stored]) -> Result<()> {
    let texts = |stored: &Stored| {
        let mut state = stored.state.clone();
        state
            .attributes
            .extend(to_raw_value(&stored.standing).map(|json| (STANDING.to_owned(), json)));
        (json::own(&stored.definition), json::own(&state))
    };
    let texts: Vec<_> = schedules.iter().map(texts).collect();
    let (now, mut live) = (live.now, live);
    for (stored, (args, state)) in schedules.iter().zip(&texts) {
        if let Some(job) = live.get(stored.id) {
            job.row.park(Status::Waiting, now, None, now);
            job.rewrite = Some(Rewrite { lane: &stored.lane, args: Some(args), options: None });
            job.state = Some(state);
        }
    }
    live.write(session).await.map(drop)
}

/// Stores each of `jobs`, or else gives its definition to the schedule that has its name. A pause
/// stays. Code takes the name of any schedule, but gives up its own only once no node declares it.
pub async fn put(session: &mut Session<'_>, jobs: &[&(NewJob, Definition)]) -> Result<()> {
    let enqueued = enqueue(session, &jobs.iter().map(|(job, _)| job).collect::<Vec<_>>()).await?;
    let existing = jobs.iter().zip(enqueued).filter(|(_, enqueued)| enqueued.is_duplicate);
    let existing: HashMap<_, _> = existing.map(|(new, enqueued)| (enqueued.id, *new)).collect();
    if existing.is_empty() {
        return Ok(());
    }
    let (mut live, ids) = (Live::default(), Vec::from_iter(existing.keys().copied()));
    live.lock(session, ids.clone()).await?;
    let mut changed = Vec::new();
    for (id, mut stored) in read(session, &ids).await? {
        let (job, definition) = existing[&id];
        let definition =
            Definition { is_paused: stored.definition.is_paused, ..definition.clone() };
        // A node times a declared schedule by its own code, which may have been another until now.
        if stored.is_declared() || stored.definition != definition || stored.lane != job.lane {
            (stored.definition, stored.lane) = (definition, job.lane.to_string());
            changed.push(stored);
        }
    }
    write(session, live, &changed).await
}

pub async fn set_paused(session: &mut Session<'_>, name: &str, is_paused: bool) -> Result<()> {
    let (live, mut stored) = lock(session, name).await?;
    if std::mem::replace(&mut stored.definition.is_paused, is_paused) != is_paused {
        stored.standing.stop();
    }
    write(session, live, &[stored]).await
}

/// Starts a run now. Where runs may not overlap, an unfinished one stands for it.
pub async fn trigger(session: &mut Session<'_>, name: &str) -> Result<Enqueued> {
    let (live, mut stored) = lock(session, name).await?;
    let runs = query::find(session, &stored.standing.runs).await?;
    let unfinished = runs.values().filter(|run| !run.status.has_ended()).map(|run| run.id);
    if let Some(id) = unfinished.max().filter(|_| !stored.definition.schedule.overlap) {
        return Ok(Enqueued { id, is_duplicate: true });
    }
    let run = stored.definition.run(stored.id, &stored.standing, Due::NOW);
    stored.standing.started(run.id);
    enqueue(session, &[&run]).await?;
    write(session, live, &[stored]).await.map(|()| Enqueued { id: run.id, is_duplicate: false })
}

/// Has schedules follow runs that an operator brings back, each given after its schedule's job. Gives
/// the runs that must not start, because they would overlap another.
pub async fn follow(session: &mut Session<'_>, runs: &[(JobId, JobId)]) -> Result<HashSet<JobId>> {
    let (mut live, mut refused) = (Live::default(), HashSet::new());
    let ids: Vec<_> = runs.iter().map(|(schedule, _)| *schedule).collect();
    if ids.is_empty() {
        return Ok(refused);
    }
    live.lock(session, ids.clone()).await?;
    let mut schedules = read(session, &ids).await?;
    schedules.retain(|_, stored| !stored.definition.schedule.overlap);
    let followed = schedules.values().flat_map(|stored| stored.standing.runs.clone());
    let found = query::find(session, &followed.collect::<Vec<_>>()).await?;
    let is_unfinished = |run: &JobId| found.get(run).is_some_and(|run| !run.status.has_ended());
    schedules.retain(|_, stored| {
        let is_free = !stored.standing.runs.iter().any(is_unfinished);
        let mut own = runs.iter().filter(|(id, _)| *id == stored.id).map(|(_, run)| *run);
        if is_free && let Some(run) = own.next() {
            stored.standing.runs.retain(|id| *id != run);
            stored.standing.started(run);
        }
        refused.extend(own);
        is_free
    });
    write(session, live, &Vec::from_iter(schedules.into_values())).await.map(|()| refused)
}

/// Runs that have started go on.
pub async fn delete(session: &mut Session<'_>, name: &str) -> Result<()> {
    let (_, Stored { id, lane, .. }) = lock(session, name).await?;
    key::release(session, &[Key::new(name::SCHEDULE, name, id)]).await?;
    let job = Doomed { id, lane, options: job::Options::default(), is_plain: false };
    prune::delete(session, "job", &[job]).await
}
