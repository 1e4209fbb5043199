//! Which jobs exist, given what their enqueues were told.

use std::collections::BTreeMap;

use relino::Status;

use super::facts::{Facts, Job, Request};
use crate::history::{Act, Answer, Kind, span};
use crate::workload::{CHILDREN, KEY_TTL, RECEIPT};

pub fn jobs_exist_as_answered(facts: &Facts<'_>, cases: &mut Vec<String>) {
    for (&ticket, request) in &facts.requests {
        let jobs: Vec<_> = facts.jobs_with(ticket).collect();
        match (request.answer, &jobs[..]) {
            (_, [one, other, ..]) => cases.push(format!("one request made {one} and {other}")),
            (Some((Answer::Stored(id), _)), []) => {
                cases.push(format!("request {ticket} was given another request's job {id}"));
            }
            (Some((Answer::RolledBack, _)), [job]) => {
                cases.push(format!("{job} exists, though its transaction did not commit"));
            }
            (Some((Answer::Duplicate(_), _)), [job]) => {
                cases.push(format!("{job} exists, though it was called a duplicate"));
            }
            _ => {}
        }
        let rows = facts.postings(ticket, "order").len();
        if request.ask.has_order && !is_possible_order(request, !jobs.is_empty(), rows) {
            let jobs = jobs.len();
            cases.push(format!("transaction {ticket} left {rows} orders and {jobs} jobs"));
        }
    }
    for job in facts.jobs.values() {
        // Only a job that has succeeded may have been pruned.
        let may_be_pruned =
            job.kind == Kind::Fleeting && job.deeds().any(|deed| *deed.act == Act::Returned);
        if job.found.is_none() && !may_be_pruned {
            cases.push(format!("{job} was stored, and is gone"));
        } else if job.passes.is_empty() && must_run(facts, job) {
            cases.push(format!("{job} never ran"));
        } else if !was_asked_for(facts, job) {
            cases.push(format!("nobody asked for {job}"));
        }
    }
}

fn is_possible_order(request: &Request<'_>, has_job: bool, rows: usize) -> bool {
    match request.answer {
        Some((Answer::Stored(_) | Answer::Duplicate(_), _)) => rows == 1,
        Some((Answer::RolledBack, _)) => rows == 0,
        _ if has_job => rows == 1,
        // A duplicate commits its order and no job.
        _ => rows <= usize::from(request.ask.key.is_some()),
    }
}

fn must_run(facts: &Facts<'_>, job: &Job<'_>) -> bool {
    !(matches!(job.kind, Kind::Stranger | Kind::Garbled)
        || job.is_cancelled
        || !job.condemnations.is_empty()
        || facts.is_skipped(job))
}

fn was_asked_for(facts: &Facts<'_>, job: &Job<'_>) -> bool {
    match (job.kind, job.ticket) {
        (Kind::Child, Some(ticket)) => (1..=CHILDREN)
            .flat_map(|nth| facts.jobs_with(ticket.saturating_sub(nth)))
            .any(|parent| parent.kind == Kind::Parent),
        (Kind::Receipt, Some(ticket)) => {
            facts.jobs_with(ticket - RECEIPT).any(|job| job.status() == Some(Status::Succeeded))
        }
        (Kind::Cron | Kind::Every, _) | (Kind::Garbled, None) => true,
        _ => job.ask.is_some(),
    }
}

pub fn a_key_has_one_job(facts: &Facts<'_>, cases: &mut Vec<String>) {
    let mut holders = BTreeMap::<_, Vec<&Job<'_>>>::new();
    for job in facts.jobs.values() {
        let Some(key) = job.ask.and_then(|ask| ask.key.as_ref()) else { continue };
        let others = holders.entry(key).or_default();
        let rival = others
            .iter()
            .find(|other| !may_follow(facts, other, job) && !may_follow(facts, job, other));
        cases.extend(rival.map(|rival| format!("{rival} and {job} had the key {key:?} at once")));
        others.push(job);
    }
    for (ticket, Request { ask, asked_at, answer }) in &facts.requests {
        let Some((Answer::Duplicate(id), _)) = answer else { continue };
        let key = facts.jobs.get(id).and_then(|job| job.ask?.key.as_ref());
        if key.is_none() || key != ask.key.as_ref() {
            let wanted = &ask.key;
            cases.push(format!("request {ticket} for {wanted:?} was given {id}, with {key:?}"));
        }
        // A job that started after the one that was given, and before the request, has the key.
        let started_at = |job: &Job<'_>| job.start().map(|start| start.at);
        let given = facts.jobs.get(id).and_then(started_at);
        let is_heir = |job: &&&Job<'_>| {
            given.zip(started_at(job)).is_some_and(|(given, at)| given < at && at < *asked_at)
        };
        if let Some(heir) = key.and_then(|key| holders[key].iter().find(is_heir)) {
            cases.push(format!(
                "request {ticket} was given {id}, though {heir} had the key by then"
            ));
        }
    }
}

/// Whether the key of `first` can have lapsed by the time that `next` is known to have existed.
fn may_follow(facts: &Facts<'_>, first: &Job<'_>, next: &Job<'_>) -> bool {
    let answer = next.ticket.and_then(|ticket| facts.requests.get(&ticket)?.answer);
    let stored_at = answer.filter(|(it, _)| **it == Answer::Stored(next.id)).map(|(_, at)| at);
    let existed_at = stored_at.into_iter().chain(next.start().map(|start| start.at)).min();
    first.success().is_some_and(|end| {
        existed_at.is_none_or(|at| !super::clock::is_early(at, end.at + span(KEY_TTL)))
    })
}
