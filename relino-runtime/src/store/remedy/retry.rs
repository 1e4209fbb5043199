//! Brings a job back from history, to go on from where it stopped.

use std::collections::HashMap;
use std::time::Duration;

use relino_core::id::JobId;
use relino_core::new_job::Due;
use relino_core::record::Record;
use relino_core::status::Status;
use relino_core::{json, remedy};

use super::past::{self, Past, Target, Verdicts, WOULD_OVERLAP, drop_superseded, lock_ended};
use crate::db::{BY_ID, Query, Rows, Session, chunks};
use crate::error::{Error, Result};
use crate::store::live::{Live, Locked};
use crate::store::{key, query, record};

const WAS_SKIPPED: &str = "its position was skipped; restart it to run it outside its sequence";

/// Lets failed and cancelled jobs go on from where they stopped, and ends the backoff of others.
pub async fn retry(session: &mut Session<'_>, targets: &[Target]) -> Result<Verdicts> {
    let (mut verdicts, mut live) = (Verdicts::new(), Live::default());
    live.lock_unless_ended(session, targets.iter().map(|target| target.id).collect()).await?;
    let now = live.now;
    for Target { id, delay, .. } in targets {
        let backs_off =
            |job: &&mut Locked<'_>| job.row.owner.is_none() && job.row.status == Status::Retrying;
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
        let (passed, mut able) = (past::passed(session, &jobs).await?, Vec::new());
        for (mut job, records) in jobs.into_iter().zip(records) {
            let records = records.unwrap_or_default();
            match remedy::retry(job.status, &mut job.state, &records) {
                // An undo needs no turn.
                Ok(_) if passed.contains(&job.id) && job.state.ending.is_none() => {
                    verdicts.insert(job.id, Err(WAS_SKIPPED));
                }
                Ok(children) => able.push((job, records, children)),
                Err(reason) => _ = verdicts.insert(job.id, Err(reason)),
            }
        }
        let jobs: Vec<_> = able.iter().map(|(job, ..)| job).collect();
        let overlapping = past::rejoin_schedules(session, &jobs, |id| id).await?;
        verdicts.extend(overlapping.iter().map(|id| (*id, Err(WOULD_OVERLAP))));
        able.retain(|(job, ..)| !overlapping.contains(&job.id));
        let cancelled = able.iter().filter(|(job, ..)| job.status == Status::Cancelled);
        key::renew(session, &Vec::from_iter(cancelled.flat_map(|(job, ..)| job.keys(job.id))))
            .await?;

        let (mut revived, mut children) = (Vec::new(), HashMap::new());
        for (job, records, own) in able {
            let delay = delays[&job.id];
            verdicts.insert(job.id, Ok(()));
            children.extend(own.into_iter().map(|id| (id, delay)));
            revived.push(Revived::new(job, &records, delay));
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
    if !past::rejoin_schedules(session, &[&job], |id| id).await?.is_empty() {
        return Err(Error::Invalid(format!("job {id} was left as it is: {WOULD_OVERLAP}")));
    }
    remedy::settle(record, output);
    record::put(session, &[(id, record, output)]).await?;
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
        session.delete("history", BY_ID, ids()).await?;
    }
    Ok(())
}
