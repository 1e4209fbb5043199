//! Judges a history. It reads nothing else, and knows nothing of relino's tables.
//!
//! An entry may be written long after its deed, so no rule assumes that a process is quick. A rule
//! compares lines where it is about order, and times only where something must not be early.

mod clock;
mod endings;
mod enqueues;
mod facts;
mod gates;
mod nodes;
mod owners;
mod steps;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;

use self::facts::Facts;
use crate::history::{Entry, Event, Fault};

/// Adds a sentence for each case that breaks it.
type Rule = fn(&Facts<'_>, &mut Vec<String>);

const RULES: [(&str, Rule); 17] = [
    ("promise 1", enqueues::jobs_exist_as_answered),
    ("promise 2", owners::a_former_owner_is_stopped),
    ("promise 3", enqueues::a_key_has_one_job),
    ("promise 4", clock::a_tick_has_one_run),
    ("promise 5", gates::positions_take_turns),
    ("promise 6", clock::nothing_is_early),
    ("promise 7", nodes::unknown_jobs_wait),
    ("promise 8", nodes::losses_use_no_retries),
    ("promise 9", nodes::workers_go_on),
    ("promise 10", endings::failures_are_kept),
    ("steps", steps::a_result_is_recorded_once),
    ("tx", steps::writes_take_effect_once),
    ("at most once", steps::only_an_operator_repeats),
    ("undo", steps::finished_steps_are_undone),
    ("waits", steps::signals_and_results_arrive),
    ("limits", gates::limits_hold),
    ("ending", endings::every_job_ends),
];

pub struct Report {
    pub jobs: usize,
    pub faults: BTreeMap<Fault, usize>,
    pub violations: Vec<Violation>,
}

pub struct Violation {
    pub rule: &'static str,
    pub case: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "violation of {}: {}", self.rule, self.case)
    }
}

pub fn check(history: &[Entry]) -> Report {
    let facts = Facts::gather(history);
    let mut report =
        Report { jobs: facts.jobs.len(), faults: BTreeMap::new(), violations: Vec::new() };
    for (rule, apply) in RULES {
        let mut cases = Vec::new();
        apply(&facts, &mut cases);
        report.violations.extend(cases.into_iter().map(|case| Violation { rule, case }));
    }
    for entry in &facts.others {
        if let Event::Injected(fault) = entry.event {
            *report.faults.entry(fault).or_default() += 1;
        }
    }
    report
}
