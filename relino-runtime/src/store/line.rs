//! Lets jobs through their gates, and keeps the lines of those that must wait.
//!
//! A job that is refused is parked and listed in the same commit, under the gate's lock. Whoever
//! frees a permit hands it to the first in line, and whoever passes a position wakes the next, under
//! the same lock. So no wake-up is lost, and a line costs nothing until it moves.

use std::collections::HashSet;

use relino_core::gate::{Entry, Gate};
use relino_core::id::JobId;
use relino_core::status::Status;
use relino_core::time::NEVER;

use super::gate::Gates;
use super::live::Live;
use crate::db::{IfTaken, Query, Row, Rows, Session};
use crate::error::Result;

const BY_PLACE: &[(&str, &str)] = &[("gate", "gate"), ("place", "place")];
const BY_WAITER: &[(&str, &str)] = &[("gate", "gate"), ("place", "place"), ("job", "job")];

/// A gate, a place in its line, and the job there.
type Waiter = (String, i64, JobId);

/// What a transaction does at gates, besides giving up the permits of the jobs that it parks or ends.
#[derive(Default)]
pub struct Traffic<'a> {
    /// Locked jobs that ask to pass.
    pub entries: Vec<(JobId, &'a Entry)>,
    /// Heads of sequences, each with a position that has succeeded or been skipped.
    pub passed: Vec<&'a (String, i64)>,
    /// Gates, each with the number of permits that the code of a job which leaves it allows.
    pub limits: Vec<(String, u32)>,
    /// Gates whose lines may be able to move.
    pub stalled: Vec<String>,
}

/// Applies `traffic` to the gates and to the jobs in `live`, which the caller then writes. Gives the
/// jobs that may never pass, since their position has been skipped.
pub async fn settle(
    session: &mut Session<'_>,
    live: &mut Live<'_>,
    traffic: Traffic<'_>,
) -> Result<Vec<JobId>> {
    let Traffic { mut entries, passed, limits, stalled: mut names } = traffic;
    for (id, entry) in &entries {
        let wanted = entry.permit.as_ref().map(|permit| &permit.gate);
        // A deploy may have changed the job's key since it was handed a permit.
        if live.get(*id).is_some_and(|job| job.row.permit.as_ref() != wanted) {
            live.give_up_permit(*id);
        }
        names.extend(entry.turn.iter().map(|(head, _)| head).chain(wanted).cloned());
    }
    let freed = std::mem::take(&mut live.freed);
    names.extend(
        freed.iter().map(|(gate, _)| gate).chain(passed.iter().map(|(head, _)| head)).cloned(),
    );
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let mut gates = Gates::lock(session, names).await?;

    for (gate, id) in freed {
        gates.get(&gate).holders.retain(|holder| *holder != id);
    }
    for (gate, permits) in limits {
        gates.get(&gate).permits = permits;
    }
    for permit in entries.iter().filter_map(|(_, entry)| entry.permit.as_ref()) {
        gates.get(&permit.gate).permits = permit.permits;
    }
    advance(session, live, &mut gates, &passed).await?;
    for (name, gate) in gates.iter_mut() {
        hand_out(session, live, name, gate).await?;
    }
    let is_late = |(_, entry): &mut (JobId, &Entry)| {
        entry.turn.as_ref().is_some_and(|(head, number)| *number <= gates.get(head).count)
    };
    let late = entries.extract_if(.., is_late).map(|(id, _)| id).collect();
    let refused = entries.iter().filter_map(|(id, entry)| enter(live, &mut gates, *id, entry));
    let refused: Vec<_> = refused.collect();
    session.insert("waiter", rows(&refused), IfTaken::Skip).await?;
    gates.write(session).await.map(|()| late)
}

/// Lets a job pass, or else parks it and gives its place in line.
fn enter(live: &mut Live<'_>, gates: &mut Gates, id: JobId, entry: &Entry) -> Option<Waiter> {
    let now = live.now;
    let row = &mut live.get(id)?.row;
    let early = entry.turn.as_ref().filter(|(head, number)| *number > gates.get(head).count + 1);
    let (gate, place) = match (early, &entry.permit) {
        (Some(turn), _) => turn.clone(),
        (None, None) => return None,
        (None, Some(permit)) => {
            let gate = gates.get(&permit.gate);
            if !gate.holders.contains(&id) && gate.room() > 0 {
                gate.holders.push(id);
            }
            if gate.holders.contains(&id) {
                row.permit = Some(permit.gate.clone());
                return None;
            }
            gate.has_line = true;
            (permit.gate.clone(), permit.place)
        }
    };
    row.permit = None;
    row.park(Status::Blocked, NEVER, None, now);
    Some((gate, place, id))
}

/// Moves heads on, and wakes the jobs whose turn that makes it.
async fn advance(
    session: &mut Session<'_>,
    live: &mut Live<'_>,
    gates: &mut Gates,
    passed: &[&(String, i64)],
) -> Result<()> {
    let mut next = Vec::new();
    for (head, number) in passed {
        if gates.get(head).count + 1 == *number {
            gates.get(head).count = *number;
            next.push((head.clone(), number + 1, JobId::MIN));
        }
    }
    if next.is_empty() {
        return Ok(());
    }
    let dialect = session.dialect();
    let (waiters, lock) = (dialect.join("waiter", BY_PLACE), dialect.lock());
    let select = Query::new(format!("SELECT t.gate, t.place, t.job FROM {waiters} {lock}"));
    let waiters = session.fetch(&select.rows(rows(&next)), read).await?;
    live.lock_or_owe(session, &Vec::from_iter(waiters.iter().map(|(.., id)| *id))).await?;
    waiters.iter().for_each(|(.., id)| _ = live.call(*id));
    session.delete("waiter", BY_WAITER, rows(&waiters)).await
}

/// Hands a gate's free permits to the first in its line.
async fn hand_out(
    session: &mut Session<'_>,
    live: &mut Live<'_>,
    name: &str,
    gate: &mut Gate,
) -> Result<()> {
    let (mut page, mut busy) = (0, HashSet::new());
    while gate.has_line && gate.room() > 0 {
        // Pages grow only while the line is full of jobs that have gone.
        page = gate.room().max(page * 4).min(4000);
        let select = format!(
            "SELECT t.gate, t.place, t.job FROM {{waiter}} t WHERE t.gate = {{name}}
             ORDER BY t.place, t.job LIMIT {{limit}} {}",
            session.dialect().lock()
        );
        let limit = (page + busy.len()) as i64;
        let mut waiters = session
            .fetch(&Query::new(select).bind("name", name).bind("limit", limit), read)
            .await?;
        let is_full = waiters.len() as i64 == limit;
        // A job that an open transaction has locked keeps its place, and holds up nobody.
        busy.extend(live.try_lock(session, waiters.iter().map(|(.., id)| *id).collect()).await?);
        waiters.retain(|(.., id)| !busy.contains(id));
        let mut served = 0;
        while let Some((.., id)) = waiters.get(served).filter(|_| gate.room() > 0) {
            served += 1;
            if let Some(row) = live.call(*id) {
                row.permit = Some(name.to_owned());
                gate.holders.push(*id);
            }
        }
        gate.has_line = is_full || served < waiters.len();
        session.delete("waiter", BY_WAITER, rows(&waiters[..served])).await?;
    }
    gate.has_line |= !busy.is_empty();
    Ok(())
}

fn rows(waiters: &[Waiter]) -> Rows<'_, Waiter> {
    Rows::of(waiters)
        .text("gate", |(gate, ..)| gate)
        .int("place", |(_, place, _)| *place)
        .id("job", |(.., id)| *id)
}

fn read(row: &mut Row<'_>) -> sqlx::Result<Waiter> {
    Ok((row.get()?, row.get()?, row.get()?))
}
