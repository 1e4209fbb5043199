//! Puts a new job in the place of one that has ended.

use std::collections::{HashMap, HashSet};

use relino_core::commit::End;
use relino_core::id::JobId;
use relino_core::job::{Options, State};
use relino_core::json;
use relino_core::lane::Lane;
use relino_core::new_job::{Due, NewJob};
use relino_core::record::Record;
use relino_core::status::Status;

use super::past::{self, Past, Target, Verdicts, WOULD_OVERLAP, drop_superseded, lock_ended};
use crate::db::{BY_ID, Query, Rows, Session, chunks};
use crate::error::Result;
use crate::store::enqueue::enqueue;
use crate::store::{key, query, reader};

/// Enqueues each ended job anew. The new job takes over its key, and its position unless that has
/// been passed. A failed job then counts as cancelled.
pub async fn restart(session: &mut Session<'_>, targets: &[Target]) -> Result<Verdicts> {
    let targets: HashMap<_, _> = targets.iter().map(|target| (target.id, target)).collect();
    let (mut jobs, mut verdicts) =
        (lock_ended(session, targets.keys().copied().collect()).await?, Verdicts::new());
    drop_superseded(session, &mut jobs, &mut verdicts).await?;
    // A new parent spawns its children again, and only a key would merge two of them.
    let keyless =
        jobs.iter().filter(|job| job.options.key.is_none() && job.options.parent.is_some());
    let keyless: Vec<_> = keyless.map(|job| (job.id, &job.options)).collect();
    let children = reader::needed(session, &keyless, &HashSet::new()).await?;
    let reason = "it is part of an unfinished job; retry it, or restart its parent";
    past::refuse(&mut jobs, &children, reason, &mut verdicts);
    let successor = |id| targets[&id].successor;
    let overlapping = past::rejoin_schedules(session, &Vec::from_iter(&jobs), successor).await?;
    past::refuse(&mut jobs, &overlapping, WOULD_OVERLAP, &mut verdicts);
    key::release(session, &jobs.iter().flat_map(|job| job.keys(job.id)).collect::<Vec<_>>())
        .await?;

    let passed = past::passed(session, &jobs).await?;
    let select = format!("SELECT t.id, t.args FROM {}", session.dialect().join("history", BY_ID));
    let select = Query::new(select).rows(Rows::of(&jobs).id("id", |job| job.id));
    let args = session.fetch(&select, |row| Ok((row.get()?, row.get()?))).await?;
    let mut args: HashMap<JobId, String> = args.into_iter().collect();
    let successor = |job: &Past| {
        let position = job.options.position.clone().filter(|_| !passed.contains(&job.id));
        let options = Options { parent: None, position, ..job.options.clone() };
        let lane = Lane { node: None, ..Lane::parse(&job.lane) }.encode();
        let new = NewJob::stored(lane.into(), args.remove(&job.id).unwrap_or_default(), options);
        NewJob { id: targets[&job.id].successor, due: Due::After(targets[&job.id].delay), ..new }
    };
    let successors: Vec<_> = jobs.iter().map(successor).collect();
    enqueue(session, &successors.iter().collect::<Vec<_>>()).await?;

    verdicts.extend(jobs.iter().map(|job| (job.id, Ok(()))));

    let successors = jobs.iter().map(|job| (job.id, targets[&job.id].successor)).collect();
    supersede(session, jobs, successors).await.map(|()| verdicts)
}

/// Replaces `jobs`, and their keyless descendants that did not succeed: the new job does their work,
/// so they must not be retried beside it.
async fn supersede(
    session: &mut Session<'_>,
    mut jobs: Vec<Past>,
    mut successors: HashMap<JobId, JobId>,
) -> Result<()> {
    let restarted: HashSet<_> = successors.keys().copied().collect();
    while !jobs.is_empty() {
        replace(session, &jobs, &successors).await?;
        let ids: Vec<_> = jobs.iter().map(|job| job.id).collect();
        let mut children = HashMap::new();
        for (id, records) in ids.iter().zip(query::records(session, &ids).await?) {
            let own = records.iter().flatten().flat_map(Record::own_children);
            children.extend(own.map(|child| (child, successors[id])));
        }
        jobs = lock_ended(session, children.keys().copied().collect()).await?;
        jobs.retain(|job| job.status != Status::Succeeded && job.options.key.is_none());
        jobs.retain(|job| !restarted.contains(&job.id));
        successors = children;
    }
    Ok(())
}

/// Notes in each of `jobs` that has not succeeded which job takes its place.
async fn replace(
    session: &mut Session<'_>,
    jobs: &[Past],
    successors: &HashMap<JobId, JobId>,
) -> Result<()> {
    let replaced = |job: &Past| {
        let state = State { restarted_as: Some(successors[&job.id]), ..job.state.clone() };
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
    Ok(())
}
