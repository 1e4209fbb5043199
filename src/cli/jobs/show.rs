//! `jobs show`.

use std::time::SystemTime;

use anyhow::Result;
use relino::admin::{Admin, JobDetail, LogLine};
use relino::{Failure, JobId, Status, StepInfo};

use crate::console::Console;
use crate::table::{cell, facts, list, preview, section, table, word};
use crate::time;

/// A job can have 100,000 steps. The latest tell where it stands.
const MOST_ROWS: usize = 100;

pub async fn show(admin: &Admin, id: JobId, console: Console) -> Result<()> {
    let (job, now) = (admin.job(id).await?, admin.now().await?);
    console.show(&job, || {
        let steps = ["STEP", "KIND", "STATUS", "TRIES", "STARTED", "TOOK", "RESULT"];
        let failures = ["ATTEMPT", "STEP", "CAUSE", "AT", "NODE", "ERROR"];
        let log = ["AT", "LEVEL", "ATTEMPT", "STEP", "TEXT"];
        let attributes = job.attributes.iter().map(|(k, v)| (k.as_str(), Some(v.to_string())));
        let sections = [
            overview(&job, now),
            section("Attributes", facts(attributes)),
            latest("Steps", steps, job.steps.iter().map(|info| step(info, now)), 0),
            latest("Failures", failures, job.failures.iter().map(failure), 0),
            latest("Log", log, job.log.iter().map(log_line), job.log_dropped),
        ];
        sections.concat()
    })?;
    if !job.in_doubt.is_empty() {
        console.hint(format!(
            "Find out whether the step took effect, then run `relino jobs settle {id}` with \
             `--done` or `--not-done`."
        ));
    } else if job.summary.status == Status::Failed {
        console.hint(format!("Once the cause is mended: `relino jobs retry {id}`"));
    }
    Ok(())
}

fn overview(job: &JobDetail, now: SystemTime) -> Vec<String> {
    let (summary, full) = (&job.summary, |at| time::full(at, now));
    let cancelling = if job.is_cancelling { ", cancelling" } else { "" };
    let error = summary.last_error.as_ref().filter(|_| summary.status != Status::Succeeded);
    let children = format!("{} (relino jobs list --parent {})", job.children, summary.id);
    facts([
        ("id", Some(summary.id.to_string())),
        ("name", Some(format!("{}, version {}", summary.name, job.version))),
        ("status", Some(format!("{}{cancelling}, attempt {}", summary.status, summary.attempt))),
        ("error", error.map(ToString::to_string)),
        ("restarted as", job.restarted_as.map(|id| id.to_string())),
        ("in doubt", list(&job.in_doubt)),
        ("waits for", list(&job.waits_for)),
        ("progress", summary.progress.map(|at| format!("{} of {}", at.done, at.total))),
        ("node", summary.node.clone()),
        ("queue", Some(format!("{}, priority {}", summary.queue, summary.priority))),
        ("key", summary.key.clone()),
        ("tags", list(&summary.tags)),
        ("sequence", job.sequence.as_ref().map(|(name, at)| format!("{name}, position {at}"))),
        ("parent", summary.parent.map(|id| id.to_string())),
        ("shard", summary.shard.map(|shard| format!("index {} of {}", shard.index, shard.count))),
        ("children", (job.children > 0).then_some(children)),
        ("enqueued", Some(full(summary.enqueued_at))),
        ("due", summary.due_at.map(full)),
        ("started", summary.started_at.map(full)),
        ("ended", summary.ended_at.map(full)),
        ("arguments", Some(job.args.clone())),
        ("output", job.output.clone()),
    ])
}

/// A section with the last of `rows`. `dropped` more came before them, and are no longer stored.
fn latest<const N: usize>(
    title: &str,
    header: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
    dropped: u64,
) -> Vec<String> {
    let (stored, shown) = (rows.len(), rows.len().min(MOST_ROWS));
    let title = match stored as u64 + dropped {
        all if all == shown as u64 => title.to_owned(),
        all => format!("{title} (the last {shown} of {all}; `--json` has {stored})"),
    };
    section(&title, table(header, rows.skip(stored - shown)))
}

fn step(step: &StepInfo, now: SystemTime) -> [String; 7] {
    let took = step.ended_at().and_then(|end| end.duration_since(step.started_at()).ok());
    let due = step.due_at().map(|at| format!("due {}", time::relative(at, now)));
    let result = step.error().map(|error| error.message()).or(step.output().map(str::to_owned));
    [
        step.name().to_owned(),
        word(step.kind()),
        word(step.status()),
        step.tries().to_string(),
        time::stamp(step.started_at()),
        cell(took.map(time::rough)),
        preview(&result.or(due).unwrap_or_default()),
    ]
}

fn failure(failure: &Failure) -> [String; 6] {
    let step_try = failure.step_try().map(|nth| format!(", try {nth}")).unwrap_or_default();
    [
        format!("{}{step_try}", failure.attempt()),
        cell(failure.step()),
        word(failure.cause()),
        time::stamp(failure.ended_at()),
        failure.node().to_owned(),
        failure.to_string(),
    ]
}

fn log_line(line: &LogLine) -> [String; 5] {
    let LogLine { at, level, attempt, step, text, .. } = line;
    [time::stamp(*at), level.clone(), attempt.to_string(), cell(step.as_ref()), text.clone()]
}
