//! Ticks, and what must not happen before its time.

use std::collections::BTreeMap;

use super::facts::{Facts, Job};
use crate::history::{Act, Event, Kind, Micros, span};
use crate::workload::{BACKOFF, LEASE};

pub const SECOND: Micros = 1_000_000;

/// relino cuts both a time and a delay to whole milliseconds.
pub fn is_early(at: Micros, due: Micros) -> bool {
    at + 2000 < due
}

pub fn a_tick_has_one_run(facts: &Facts<'_>, cases: &mut Vec<String>) {
    for kind in [Kind::Cron, Kind::Every] {
        let mut runs = BTreeMap::new();
        for job in facts.jobs_of(kind) {
            let Some(tick) = job.ticket else { continue };
            if let Some(other) = runs.insert(tick as Micros, job) {
                cases.push(format!("the tick {tick} made {other} and {job}"));
            } else if tick as Micros % SECOND != 0 {
                cases.push(format!("{job} ran for {tick}, which is no tick"));
            }
        }
        for ((last_tick, last), (tick, run)) in runs.iter().zip(runs.iter().skip(1)) {
            let ends_later = |(end, start): (usize, usize)| end > start && !last.was_mended();
            let lines = last.success().zip(run.start()).map(|(end, start)| (end.line, start.line));
            if kind == Kind::Cron && tick - last_tick > SECOND {
                cases.push(format!("the ticks between {last} and {run} were not made up"));
            } else if kind == Kind::Every && lines.is_some_and(ends_later) {
                cases.push(format!("{run} began before {last} had ended"));
            }
        }
        let calm = facts.others.iter().find(|entry| matches!(entry.event, Event::Calm));
        let last_start = runs.values().filter_map(|run| run.start()).map(|it| it.line).max();
        if last_start < calm.map(|calm| calm.line) {
            cases.push(format!("the schedule `{kind}` did not tick once the faults had stopped"));
        }
    }
}

pub fn nothing_is_early(facts: &Facts<'_>, cases: &mut Vec<String>) {
    for job in facts.jobs.values() {
        for deed in job.deeds() {
            let (what, due) = match deed.act {
                Act::Entered { attempt, .. } => ("started", start_due(job, *attempt)),
                Act::Woke => ("woke", wake_due(job)),
                _ => continue,
            };
            if let Some(due) = due.filter(|due| is_early(deed.at, *due)) {
                let (millis, line) = ((due - deed.at) / 1000, deed.line);
                cases.push(format!("{job} {what} {millis} ms early, on line {line}"));
            }
        }
    }
    for entry in &facts.others {
        if let Event::Lost { node, silence } = &entry.event
            && is_early(*silence, span(LEASE))
        {
            cases.push(format!("node {node} was declared lost after {} ms", silence / 1000));
        }
    }
}

fn start_due(job: &Job<'_>, attempt: u32) -> Option<Micros> {
    match job.kind {
        Kind::Cron | Kind::Every => job.ticket.map(|tick| tick as Micros),
        Kind::Flaky | Kind::Doomed if !job.was_mended() => {
            let before = job.passes.iter().filter(|pass| pass.attempt + 1 == attempt);
            before.filter_map(|pass| Some(pass.did(&Act::Erred)?.at + span(BACKOFF))).min()
        }
        _ => job.ask?.due,
    }
}

/// Any of the passes that came to the sleep may have fixed its end.
fn wake_due(job: &Job<'_>) -> Option<Micros> {
    job.deeds()
        .filter_map(|deed| if let Act::Sleeps(end) = deed.act { Some(*end) } else { None })
        .min()
}
