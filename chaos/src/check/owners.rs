//! What a pass may still do once another has its job.
//!
//! Every stored value is the number of the pass that wrote it, so the history shows whose writes
//! were accepted.

use super::facts::{Facts, Job, Pass};
use crate::history::Act;

/// A handler that beats this often beside its successor has not been stopped.
const TOO_MANY_BEATS: usize = 10;

pub fn a_former_owner_is_stopped(facts: &Facts<'_>, cases: &mut Vec<String>) {
    for job in facts.jobs.values() {
        for (nth, former) in job.passes.iter().enumerate() {
            let Some(next) = job.passes[nth + 1..].iter().find(|it| is_in_order(it)) else { break };
            let taken = next.entry().line;
            cases.extend(offence(job, former, taken).map(|offence| {
                let (former, next) = (former.number, next.number);
                format!("pass {former} of {job} {offence} after pass {next} began on line {taken}")
            }));
        }
    }
}

/// Whether it was claimed after the passes with earlier lines. A step begins only under a lease.
fn is_in_order(pass: &Pass<'_>) -> bool {
    !pass.follows_a_thaw || pass.deeds.iter().any(|deed| matches!(deed.act, Act::Began(_)))
}

/// What `former` did wrong, given that the job was another's by the line `taken`.
fn offence(job: &Job<'_>, former: &Pass<'_>, taken: usize) -> Option<String> {
    if job.winner().is_some_and(|winner| winner.number == former.number) {
        return Some("had its output stored".to_owned());
    }
    let mut beats = 0;
    for (nth, deed) in former.deeds.iter().filter(|deed| deed.line > taken).enumerate() {
        beats += usize::from(*deed.act == Act::Beat);
        match deed.act {
            Act::Ended(step) if job.results().any(|it| (it.0, it.1) == (step, former.number)) => {
                return Some(format!("had its result of `{step}` stored"));
            }
            // It may have been frozen between looking at its lease and writing its next entry.
            Act::Began(step) if nth > 0 => return Some(format!("started `{step}`")),
            _ if beats == TOO_MANY_BEATS => return Some("ran on".to_owned()),
            _ => {}
        }
    }
    None
}
