//! What an operator does to jobs: retry, restart, cancel, delete, and settle a step in doubt.

mod past;
mod restart;
mod retry;

use std::collections::HashMap;

use relino_core::id::JobId;
use relino_core::status::Status;

use self::past::{Past, lock_ended};
pub use self::past::{Target, Verdicts};
pub use self::restart::restart;
pub use self::retry::{retry, settle};
use super::line::{self, Traffic};
use super::live::Live;
use super::prune::{self, Doomed};
use super::reader;
use super::wake::{self, Kind, Message};
use crate::db::Session;
use crate::error::Result;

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

pub async fn cancel(session: &mut Session<'_>, targets: &[Target]) -> Result<Verdicts> {
    let messages: Vec<_> =
        targets.iter().map(|job| Message { job: job.id, kind: Kind::Cancel }).collect();
    let results = wake::deliver(session, &messages).await?.into_iter();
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

    let mut jobs = lock_ended(session, ids).await?;
    let results = jobs.iter().filter(|job| job.status == Status::Succeeded);
    let results: Vec<_> = results.map(|job| (job.id, &job.options)).collect();
    let doomed = jobs.iter().map(|job| job.id).collect();
    let needed = reader::needed(session, &results, &doomed).await?;
    let mut verdicts = Verdicts::new();
    past::refuse(&mut jobs, &needed, "its parent may still need its result", &mut verdicts);

    let doom =
        |job: Past| Doomed { id: job.id, lane: job.lane, options: job.options, is_plain: false };
    let jobs: Vec<_> = jobs.into_iter().map(doom).collect();
    prune::delete(session, "history", &jobs).await?;
    verdicts.extend(jobs.iter().map(|job| (job.id, Ok(()))));
    Ok(verdicts)
}
