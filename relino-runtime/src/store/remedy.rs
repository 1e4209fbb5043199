//! What an operator does to jobs: retry, restart, cancel, delete, and settle a step in doubt.

use std::collections::HashMap;
use std::time::Duration;

use relino_core::commit::End;
use relino_core::id::JobId;
use relino_core::job::{self, Options, State};
use relino_core::lane::Lane;
use relino_core::record::Record;
use relino_core::request::{Due, NewJob};
use relino_core::status::Status;
use relino_core::{json, remedy};

use super::enqueue::enqueue;
use super::gate::Gates;
use super::key::{self, Key};
use super::line::{self, Traffic};
use super::live::Live;
use super::prune::{self, Doomed};
use super::wake::{self, Kind, Message};
use super::{BY_ID, commit, query};
use crate::db::{Query, Row, Rows, Session, chunks};
use crate::error::{Error, Result};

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

/// Takes out of `targets` those that have ended or come back since they were chosen, and locks the
/// others. So two operators who do the same thing do it once.
pub async fn drop_changed(
    session: &mut Session<'_>,
    targets: &mut Vec<Target>,
) -> Result<Verdicts> {
    let ids: Vec<_> = targets.iter().map(|target| target.id).collect();
    Live::default().lock_unless_ended(session, ids.clone()).await?;
    let ended = lock_ended(session, ids).await?;
    let ended: HashMap<_, _> = ended.into_iter().map(|job| (job.id, job.status)).collect();
    let has_changed = |job: &mut Target| {
        ended.get(&job.id) != Some(&job.status).filter(|status| status.has_ended())
    };
    let changed = targets.extract_if(.., has_changed);
    Ok(changed.map(|job| (job.id, Err("it has changed since it was chosen"))).collect())
}

/// A locked row of history.
struct Past {
    id: JobId,
    status: Status,
    lane: String,
    options: Options,
    state: State,
}

impl Past {
    fn keys(&self, job: JobId) -> impl Iterator<Item = Key<'_>> {
        Key::of(Lane::parse(&self.lane).name, &self.options, job)
    }
}

async fn lock_ended(session: &mut Session<'_>, mut ids: Vec<JobId>) -> Result<Vec<Past>> {
    ids.sort_unstable();
    ids.dedup();
    let dialect = session.dialect();
    let (history, lock) = (dialect.join("history", BY_ID), dialect.lock());
    let select = format!("SELECT t.id, t.status, t.lane, t.options, t.state FROM {history} {lock}");
    let read = |row: &mut Row<'_>| {
        let (id, status, lane) = (row.get()?, row.get()?, row.get()?);
        let options = job::decode(row.get::<Option<String>>()?.as_deref()).unwrap_or_default();
        let state = job::decode(row.get::<Option<String>>()?.as_deref()).unwrap_or_default();
        Ok(Past { id, status, lane, options, state })
    };
    session.fetch(&Query::new(select).rows(Rows::ids(&ids)), read).await
}

/// Takes out of `jobs` those that a newer job has taken over from.
async fn drop_superseded(
    session: &mut Session<'_>,
    jobs: &mut Vec<Past>,
    verdicts: &mut Verdicts,
) -> Result<()> {
    let restarted = jobs.extract_if(.., |job| job.state.restarted_as.is_some());
    verdicts.extend(restarted.map(|job| (job.id, Err("it has been restarted as a new job"))));
    // A job may have two keys, and holders are found by job.
    for nth in 0..2 {
        let keys: Vec<_> = jobs.iter().filter_map(|job| job.keys(job.id).nth(nth)).collect();
        let mut holders = key::lock(session, &keys).await?;
        holders.retain(|job, holder| job != holder);
        jobs.retain(|job| !holders.contains_key(&job.id));
        verdicts.extend(holders.into_keys().map(|id| (id, Err("a newer job has its key"))));
    }
    Ok(())
}

/// Lets failed and cancelled jobs go on from where they stopped, and ends the backoff of others.
pub async fn retry(session: &mut Session<'_>, targets: &[Target]) -> Result<Verdicts> {
    let (mut verdicts, mut live) = (Verdicts::new(), Live::default());
    live.lock_unless_ended(session, targets.iter().map(|target| target.id).collect()).await?;
    let now = live.now;
    for Target { id, delay, .. } in targets {
        let backs_off = |job: &&mut super::live::Locked<'_>| {
            job.row.owner.is_none() && job.row.status == Status::Retrying
        };
        if let Some(job) = live.get(*id).filter(backs_off) {
            job.row.run_at = job.row.run_at.min(session.clock().due(now, Due::After(*delay)));
            verdicts.insert(*id, Ok(()));
        }
    }
    live.write(session).await?;

    let mut delays: HashMap<_, _> =
        targets.iter().map(|target| (target.id, target.delay)).collect();
    while !delays.is_empty() {
        let mut jobs = lock_ended(session, delays.keys().copied().collect()).await?;
        drop_superseded(session, &mut jobs, &mut verdicts).await?;
        let records =
            query::records(session, &jobs.iter().map(|job| job.id).collect::<Vec<_>>()).await?;
        let (mut revived, mut children) = (Vec::new(), HashMap::new());
        for (mut job, records) in jobs.into_iter().zip(records) {
            let (records, delay) = (records.unwrap_or_default(), delays[&job.id]);
            let verdict = remedy::retry(job.status, &mut job.state, &records);
            verdicts.insert(job.id, verdict.as_ref().map(drop).map_err(|reason| *reason));
            if let Ok(own) = verdict {
                children.extend(own.into_iter().map(|id| (id, delay)));
                revived.push(Revived::new(job, &records, delay));
            }
        }
        revive(session, &revived).await?;
        children.retain(|id, _| !verdicts.contains_key(id));
        delays = children;
    }
    Ok(verdicts)
}

/// Records what became of the step at `path`, and lets the job go on.
pub async fn settle(
    session: &mut Session<'_>,
    id: JobId,
    path: &str,
    output: Option<&str>,
) -> Result<()> {
    let job = lock_ended(session, vec![id]).await?.pop().filter(|job| job.status == Status::Failed);
    let mut records: Vec<_> =
        query::records(session, &[id]).await?.into_iter().flatten().flatten().collect();
    let record = records.iter_mut().find(|record| record.path == path);
    let Some((mut job, record)) =
        job.zip(record).filter(|(job, record)| remedy::needs_settling(record, &job.state))
    else {
        return Err(Error::Invalid(format!(
            "job {id} has not failed with a step `{path}` in doubt"
        )));
    };
    remedy::settle(record, output);
    commit::put_records(session, &[(id, record, output)]).await?;
    // A job that has undone nothing goes on. Otherwise it goes on undoing.
    let _ = remedy::retry(job.status, &mut job.state, &records);
    revive(session, &[Revived::new(job, &records, Duration::ZERO)]).await
}

struct Revived {
    id: JobId,
    status: Status,
    state: String,
    has_cleanup: bool,
    delay: Duration,
}

impl Revived {
    fn new(mut job: Past, records: &[Record], delay: Duration) -> Self {
        let (status, has_cleanup) =
            (remedy::revive(&mut job.state), records.iter().any(Record::needs_cleanup));
        Self { id: job.id, status, state: json::own(&job.state), has_cleanup, delay }
    }
}

async fn revive(session: &mut Session<'_>, jobs: &[Revived]) -> Result<()> {
    let (dialect, clock) = (session.dialect(), session.clock());
    // `pass` and `wakes` go on from where they were.
    let insert = format!(
        "INSERT INTO {{job}} (id, run_at, enqueued_at, pass, wakes, status, cleanup, lane, args, options, state)
         SELECT t.id, {{now}} + r.delay, t.enqueued_at, t.pass + 1,
                (SELECT COALESCE(max(s.number), 0) FROM {{signal}} s WHERE s.job = t.id),
                r.status, r.cleanup, t.lane, t.args, t.options, r.state
         FROM {}",
        dialect.join("history", BY_ID)
    );
    for jobs in chunks(jobs, |job| 100 + 2 * job.state.len()) {
        let ids = || Rows::of(jobs).id("id", |job| job.id);
        let rows = ids()
            .int("delay", |job| clock.span(job.delay))
            .int("status", |job| job.status as i64)
            .int("cleanup", |job| i64::from(job.has_cleanup))
            .text("state", |job| &job.state);
        session.execute(&Query::new(insert.clone()).rows(rows)).await?;
        session.execute(&Query::new(dialect.delete("history", BY_ID, "true")).rows(ids())).await?;
    }
    Ok(())
}

/// Enqueues each ended job anew. The new job takes over its key, and its position unless that has
/// been passed. A failed job then counts as cancelled.
pub async fn restart(
    session: &mut Session<'_>,
    targets: &[Target],
    is_repeat: bool,
) -> Result<Verdicts> {
    let targets: HashMap<_, _> = targets.iter().map(|target| (target.id, target)).collect();
    let (mut jobs, mut verdicts) =
        (lock_ended(session, targets.keys().copied().collect()).await?, Verdicts::new());
    drop_superseded(session, &mut jobs, &mut verdicts).await?;
    key::release(session, &jobs.iter().flat_map(|job| job.keys(job.id)).collect::<Vec<_>>())
        .await?;

    let heads = jobs.iter().filter_map(|job| Some(job.options.position.as_ref()?.head()));
    let mut heads = Gates::read(session, heads.collect()).await?;
    let select = format!("SELECT t.id, t.args FROM {}", session.dialect().join("history", BY_ID));
    let select = Query::new(select).rows(Rows::of(&jobs).id("id", |job| job.id));
    let args = session.fetch(&select, |row| Ok((row.get()?, row.get()?))).await?;
    let mut args: HashMap<JobId, String> = args.into_iter().collect();
    let successor = |job: &Past| {
        let position = job.options.position.clone();
        let position = position.filter(|at| at.number > Some(heads.get(&at.head()).count));
        let options = Options { parent: None, schedule: None, position, ..job.options.clone() };
        let lane = Lane { node: None, ..Lane::parse(&job.lane) }.encode();
        let new = NewJob::stored(lane.into(), args.remove(&job.id).unwrap_or_default(), options);
        NewJob { id: targets[&job.id].successor, due: Due::After(targets[&job.id].delay), ..new }
    };
    let successors: Vec<_> = jobs.iter().map(successor).collect();
    enqueue(session, &successors.iter().collect::<Vec<_>>(), is_repeat).await?;

    let replaced = |job: &Past| {
        let state = State { restarted_as: Some(targets[&job.id].successor), ..job.state.clone() };
        (job.id, End::cancelled(&job.lane, &job.options), json::own(&state))
    };
    let ends: Vec<_> =
        jobs.iter().filter(|job| job.status != Status::Succeeded).map(replaced).collect();
    for ends in chunks(&ends, |(.., state)| 100 + 2 * state.len()) {
        let rows = Rows::of(ends)
            .id("id", |(id, ..)| *id)
            .int("status", |(_, end, _)| end.status as i64)
            .int("shelf", |(_, end, _)| end.shelf)
            .int("keep", |(_, end, _)| end.keep)
            .text("state", |(.., state)| state);
        let set = [
            ("status", "r.status"),
            ("shelf", "r.shelf"),
            ("keep", "r.keep"),
            ("state", "r.state"),
            ("ended_at", "{now}"),
        ];
        session
            .execute(
                &Query::new(session.dialect().update("history", BY_ID, &set, "true")).rows(rows),
            )
            .await?;
    }
    verdicts.extend(jobs.iter().map(|job| (job.id, Ok(()))));
    Ok(verdicts)
}

pub async fn cancel(session: &mut Session<'_>, targets: &[Target]) -> Result<Verdicts> {
    let messages: Vec<_> =
        targets.iter().map(|job| Message { job: job.id, kind: Kind::Cancel }).collect();
    let results = wake::deliver(session, &messages, false).await?.into_iter();
    let verdict = |(job, result): (&Target, Result<()>)| {
        (job.id, result.ok().filter(|()| !job.status.has_ended()).ok_or("it has already ended"))
    };
    Ok(targets.iter().zip(results).map(verdict).collect())
}

/// Deletes the jobs that have ended, and those that nothing has to be done for if they never run.
pub async fn delete(session: &mut Session<'_>, targets: &[Target]) -> Result<Verdicts> {
    let (mut live, ids) = (Live::default(), Vec::from_iter(targets.iter().map(|target| target.id)));
    live.lock_unless_ended(session, ids.clone()).await?;
    let is_idle =
        |id: &JobId| live.get(*id).is_some_and(|job| job.row.owner.is_none() && !job.row.cleanup);
    let idle: Vec<_> = ids.iter().copied().filter(is_idle).collect();
    live.cancel(session, &idle).await?;
    line::settle(session, &mut live, Traffic::default()).await?;
    live.write(session).await?;

    let doom =
        |job: Past| Doomed { id: job.id, lane: job.lane, options: job.options, is_plain: false };
    let jobs: Vec<_> = lock_ended(session, ids).await?.into_iter().map(doom).collect();
    prune::delete(session, "history", &jobs).await?;
    Ok(jobs.iter().map(|job| (job.id, Ok(()))).collect())
}
