//! How each job stands once the faults have stopped.

use relino::{Cause, Status};

use super::facts::{Facts, Job};
use crate::history::{Found, Kind};
use crate::workload::{DOOMED_ATTEMPTS, MEANT_TO_FAIL};

pub fn every_job_ends(facts: &Facts<'_>, cases: &mut Vec<String>) {
    for job in facts.jobs.values().filter(|job| job.kind != Kind::Stranger) {
        let Some(Found { status, failures, .. }) = job.found else { continue };
        let is_right = match status {
            Status::Succeeded => !job.is_meant_to_fail() && job.success().is_some(),
            Status::Failed => {
                job.is_meant_to_fail() || !job.condemnations.is_empty() || facts.is_skipped(job)
            }
            Status::Cancelled => job.is_cancelled,
            _ => {
                cases.push(format!("{job} never ended, and is {status}"));
                continue;
            }
        };
        if !is_right {
            cases.push(format!("{job} ended as {status} for no reason: {:?}", failures.last()));
        }
    }
}

pub fn failures_are_kept(facts: &Facts<'_>, cases: &mut Vec<String>) {
    for job in facts.jobs.values() {
        match job.found {
            None if job.is_meant_to_fail() => cases.push(format!("{job} was not kept")),
            Some(found) if found.status == Status::Failed && !is_accounted(facts, job, found) => {
                cases.push(format!("{job} has the wrong failures: {:?}", found.failures));
            }
            _ => {}
        }
    }
}

fn is_accounted(facts: &Facts<'_>, job: &Job<'_>, found: &Found) -> bool {
    let errors = found.failures.iter().filter(|failure| failure.cause == Cause::Error);
    let errors: Vec<_> = errors.map(|it| (it.attempt, it.step.as_deref(), &it.message)).collect();
    let is_plain = job.ask.is_some_and(|ask| ask.fails) && !facts.is_skipped(job);
    match job.kind {
        // A damaged row may be past telling what happened to it.
        Kind::Garbled => true,
        Kind::Killer => found.failures.iter().any(|failure| failure.cause == Cause::LostNode),
        _ if job.was_mended() => !found.failures.is_empty(),
        Kind::Doomed => {
            errors.iter().map(|(attempt, ..)| *attempt).eq(1..=DOOMED_ATTEMPTS)
                && errors.iter().all(|(attempt, step, message)| {
                    *step == Some("stumble") && message.contains(&format!("attempt {attempt} "))
                })
        }
        _ if is_plain => matches!(errors[..], [(1, None, message)] if message == MEANT_TO_FAIL),
        _ => !found.failures.is_empty(),
    }
}
