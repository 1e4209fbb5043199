//! Sequences, and concurrency and rate limits.

use std::collections::BTreeMap;

use super::clock::{SECOND, is_early};
use super::facts::{Facts, Job};
use crate::history::{Kind, Micros};
use crate::workload::{PERMITS, STARTS_PER_SECOND};

pub fn positions_take_turns(facts: &Facts<'_>, cases: &mut Vec<String>) {
    let position = |job: &Job<'_>| job.ask.map_or(0, |ask| ask.position);
    for (group, jobs) in groups(facts, Kind::Queued).chain(groups(facts, Kind::Placed)) {
        let is_passed = |earlier: u64, line: usize| {
            let holders = jobs.iter().filter(|job| position(job) == earlier);
            let successes = holders.filter_map(|job| Some(job.success()?.line));
            successes.chain(facts.skips.get(&(group, earlier)).copied()).any(|at| at < line)
        };
        for job in &jobs {
            if was_healthy_when_skipped(facts, job) {
                cases.push(format!("{job} was said to block sequence {group}, with no cause"));
            }
            let Some(start) = job.start() else { continue };
            if let Some(open) = (1..position(job)).find(|at| !is_passed(*at, start.line)) {
                cases.push(format!("{job} began before position {open} of sequence {group} ended"));
            }
        }
    }
}

fn was_healthy_when_skipped(facts: &Facts<'_>, job: &Job<'_>) -> bool {
    let is_meant_to_succeed = job.ask.is_some_and(|ask| !ask.fails) && !job.is_cancelled;
    facts.is_skipped(job)
        && is_meant_to_succeed
        && job.condemnations.is_empty()
        && job.success().is_none()
}

pub fn limits_hold(facts: &Facts<'_>, cases: &mut Vec<String>) {
    for (group, jobs) in groups(facts, Kind::Limited) {
        // Only a pass whose output was stored is sure to have had its permit throughout.
        let run = |job: &&Job<'_>| Some(job.winner()?.entry().line..job.success()?.line);
        let runs: Vec<_> = jobs.iter().filter_map(run).collect();
        let running = |line: usize| runs.iter().filter(|run| run.contains(&line)).count();
        if let Some(line) = runs.iter().map(|run| run.start).find(|line| running(*line) > PERMITS) {
            cases.push(format!("{} jobs of limit {group} ran on line {line}", running(line)));
        }
    }
    for (group, jobs) in groups(facts, Kind::Paced) {
        // A start may be noted late, so the windows are counted from the enqueue.
        let asked = jobs.iter().filter_map(|job| Some(facts.requests.get(&job.ticket?)?.asked_at));
        let Some(asked_at) = asked.min() else { continue };
        let mut starts: Vec<_> =
            jobs.iter().flat_map(|job| &job.passes).map(|pass| pass.entry().at).collect();
        starts.sort_unstable();
        let due = |nth: usize| asked_at + (nth / STARTS_PER_SECOND) as Micros * SECOND;
        if let Some(nth) = (0..starts.len()).find(|nth| is_early(starts[*nth], due(*nth))) {
            let (count, millis) = (nth + 1, (starts[nth] - asked_at) / 1000);
            cases.push(format!("{count} jobs of rate {group} started within {millis} ms"));
        }
    }
}

fn groups<'f, 'a>(
    facts: &'f Facts<'a>,
    kind: Kind,
) -> impl Iterator<Item = (u64, Vec<&'f Job<'a>>)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (ask, job) in facts.jobs_of(kind).filter_map(|job| Some((job.ask?, job))) {
        groups.entry(ask.group).or_default().push(job);
    }
    groups.into_iter()
}
