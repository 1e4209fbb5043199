//! What steps, waits and children promise.

use std::collections::HashMap;

use relino::Status;

use super::facts::{Facts, Job};
use crate::history::{Act, BY_OPERATOR, Kind};
use crate::workload::{CHILDREN, HOLDS, RECEIPT, SIGNALS};

pub fn a_result_is_recorded_once(facts: &Facts<'_>, cases: &mut Vec<String>) {
    for job in facts.jobs.values() {
        let mut results: Vec<_> = job.results().collect();
        results.sort_by_key(|(.., line)| *line);
        let mut firsts = HashMap::new();
        for (step, value, line) in results {
            let (first, _) = *firsts.entry(step).or_insert((value, line));
            if value != first {
                cases.push(format!("`{step}` of {job} gave {first}, and {value} on line {line}"));
            } else if !matches!(job.kind, Kind::Waiter | Kind::Parent) && !made(job, step, value) {
                cases.push(format!("`{step}` of {job} gave {value}, which it never returned"));
            }
        }
        for pass in &job.passes {
            let is_recorded =
                |step: &str| firsts.get(step).is_some_and(|(_, line)| *line < pass.entry().line);
            for deed in &pass.deeds {
                if let Act::Began(step) = deed.act
                    && is_recorded(step)
                {
                    cases.push(format!("`{step}` of {job} ran again, on line {}", deed.line));
                }
            }
        }
    }
}

fn made(job: &Job<'_>, step: &str, value: u64) -> bool {
    match value {
        BY_OPERATOR => job.settlements.contains(&true),
        _ => job.pass(value).is_some_and(|pass| pass.did(&Act::Ended(step.to_owned())).is_some()),
    }
}

pub fn writes_take_effect_once(facts: &Facts<'_>, cases: &mut Vec<String>) {
    for job in facts.jobs.values() {
        let writers = match job.kind {
            Kind::Transfer => ["debit", "credit"].map(|item| (item, job.result(item))).to_vec(),
            Kind::Deposit => vec![("deposit", job.found.and_then(|found| found.output))],
            _ => continue,
        };
        for (item, writer) in writers {
            let rows = facts.postings(job.ticket.unwrap_or_default(), item);
            // A step may have committed without its job hearing of it.
            let is_unheard = writer.is_none() && job.kind == Kind::Transfer && rows.len() == 1;
            if rows != writer.as_slice() && !is_unheard {
                cases.push(format!("the {item} of {job} is by {rows:?}, and not by {writer:?}"));
            }
        }
    }
}

pub fn only_an_operator_repeats(facts: &Facts<'_>, cases: &mut Vec<String>) {
    for job in facts.jobs_of(Kind::Wire) {
        let starts = job.deeds().filter(|deed| matches!(deed.act, Act::Began(_))).count();
        let repeats = job.settlements.iter().filter(|is_done| !**is_done).count();
        if starts > 1 + repeats {
            cases.push(format!("{job} sent {starts} times, with leave to repeat {repeats} times"));
        }
    }
}

pub fn finished_steps_are_undone(facts: &Facts<'_>, cases: &mut Vec<String>) {
    for job in facts.jobs_of(Kind::Saga) {
        let finished = HOLDS.iter().rev().filter_map(|step| Some((*step, job.result(step)?)));
        let owed = match job.status() {
            Some(Status::Succeeded) => Vec::new(),
            Some(Status::Failed) if job.condemnations.is_empty() => finished.collect(),
            _ => continue,
        };
        // An undo is a step, and may run again until it is recorded.
        let mut undone = Vec::new();
        for undo in &job.undone {
            if !undone.contains(undo) {
                undone.push(*undo);
            }
        }
        if undone != owed {
            cases.push(format!("{job} undid {undone:?}, and not {owed:?}"));
        }
    }
}

pub fn signals_and_results_arrive(facts: &Facts<'_>, cases: &mut Vec<String>) {
    for job in facts.jobs_of(Kind::Waiter) {
        for nth in 1..=SIGNALS {
            let Some(value) = job.result(&format!("signal {nth}")) else { continue };
            // One that was not acknowledged may have been overtaken by the operator's.
            if value > nth || (value != nth && job.signals.contains(&nth)) {
                cases.push(format!("wait {nth} of {job} was given {value}"));
            }
        }
    }
    for job in facts.jobs_of(Kind::Parent).filter(|job| job.status() == Some(Status::Succeeded)) {
        let ticket = job.ticket.unwrap_or_default();
        let receipts = facts.jobs_with(ticket + RECEIPT).count();
        if receipts != 1 {
            cases.push(format!("{job} was called back for {receipts} times"));
        }
        for nth in 1..=CHILDREN {
            let children: Vec<_> = facts.jobs_with(ticket + nth).collect();
            let joined = job.result(&format!("child {nth}"));
            match children[..] {
                [child] if child.was_mended() => {}
                [child] if joined.is_some() && joined == child.found.and_then(|it| it.output) => {}
                [child] => cases.push(format!("{job} was given {joined:?} for {child}")),
                _ => cases.push(format!("{job} has {} jobs as child {nth}", children.len())),
            }
        }
    }
}
