//! What nodes take, what their loss costs, and that they go on.

use std::collections::{HashMap, HashSet};

use relino::Status;

use super::facts::{Facts, Job};
use crate::history::{Act, Event, Kind, Process};
use crate::workload::KILLED_BY_JOB;

/// How often a job may start that kills its node, and how many of those are on trial.
const MOST_STARTS: usize = 5;
const TRIALS: usize = 3;

const SIGKILL: i32 = 9;
const SIGTERM: i32 = 15;

pub fn unknown_jobs_wait(facts: &Facts<'_>, cases: &mut Vec<String>) {
    let (mut code, mut is_reported) = (HashMap::new(), false);
    for entry in &facts.others {
        match &entry.event {
            Event::Booted { knows, .. } => _ = code.insert(entry.by, knows),
            Event::Unrunnable(Kind::Stranger) => is_reported = true,
            Event::Unrunnable(kind) => cases.push(format!("`{kind}` was said to have no node")),
            _ => {}
        }
    }
    for job in facts.jobs.values() {
        let is_known = |by| code.get(&by).is_some_and(|kinds| kinds.contains(&job.kind));
        if let Some(pass) = job.passes.iter().find(|pass| !is_known(pass.by)) {
            cases.push(format!("process {} ran {job}, which it was not given", pass.by));
        }
    }
    for job in facts.jobs_of(Kind::Stranger) {
        let Some(found) = job.found else { continue };
        if (found.status, found.attempt) != (Status::Queued, 1) || !found.failures.is_empty() {
            cases.push(format!("{job} did not just wait: {found:?}"));
        } else if !std::mem::replace(&mut is_reported, true) {
            cases.push(format!("{job} was not reported as having no node"));
        }
    }
}

pub fn losses_use_no_retries(facts: &Facts<'_>, cases: &mut Vec<String>) {
    let mut victims = Vec::new();
    for job in facts.jobs_of(Kind::Killer) {
        victims.push(job.passes.iter().map(|pass| pass.by).collect::<Vec<_>>());
        if job.passes.len() > MOST_STARTS {
            cases.push(format!("{job} started {} times", job.passes.len()));
        }
    }
    for job in facts.jobs.values() {
        if let Some(attempt) = unearned_attempt(job) {
            cases.push(format!("{job} came to attempt {attempt} with no error in the one before"));
        }
        // Faults that hit a job as often as a killer does make it look like one.
        for lost in &job.condemnations {
            let trials = &lost[lost.len().saturating_sub(TRIALS)..];
            if lost.len() < MOST_STARTS {
                cases.push(format!("{job} failed after losing only the nodes {lost:?}"));
            } else if victims.iter().any(|killed| trials.iter().all(|it| killed.contains(it))) {
                cases.push(format!("{job} failed for running beside a killer on {trials:?}"));
            }
        }
    }
}

fn unearned_attempt(job: &Job<'_>) -> Option<u32> {
    // An outage inside a `#[tx]` handler is a failed attempt.
    if job.was_mended() || matches!(job.kind, Kind::Transfer | Kind::Deposit | Kind::Garbled) {
        return None;
    }
    let has_erred = |attempt| {
        job.passes.iter().any(|it| it.attempt == attempt && it.did(&Act::Erred).is_some())
    };
    let attempts = job.passes.iter().map(|pass| pass.attempt);
    let succeeded = job.found.filter(|found| found.status == Status::Succeeded);
    attempts.chain(succeeded.map(|found| found.attempt)).find(|it| *it > 1 && !has_erred(it - 1))
}

pub fn workers_go_on(facts: &Facts<'_>, cases: &mut Vec<String>) {
    let victims: HashSet<Process> =
        facts.jobs_of(Kind::Killer).flat_map(|job| &job.passes).map(|pass| pass.by).collect();
    let mut told = HashSet::new();
    for entry in &facts.others {
        match &entry.event {
            Event::Told { process, signal } => _ = told.insert((*process, signal.as_str())),
            &Event::Exited { process, code, signal } => {
                let is_expected = match (code, signal) {
                    (Some(KILLED_BY_JOB), _) => victims.contains(&process),
                    (Some(0), _) | (_, Some(SIGTERM)) => told.contains(&(process, "TERM")),
                    (_, Some(SIGKILL)) => told.contains(&(process, "KILL")),
                    _ => false,
                };
                if !is_expected {
                    cases
                        .push(format!("process {process} ended: code {code:?}, signal {signal:?}"));
                }
            }
            Event::Hung { process } => cases.push(format!("process {process} did not shut down")),
            Event::Panicked(text) => cases.push(format!("process {} panicked: {text:?}", entry.by)),
            Event::Probed { has_succeeded: false } => {
                cases.push(format!("an open transaction held up a job, on line {}", entry.line));
            }
            _ => {}
        }
    }
}
