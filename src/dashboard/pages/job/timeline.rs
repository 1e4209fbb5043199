//! A job's attempts and steps, drawn against time.

use std::collections::BTreeMap;
use std::time::SystemTime;

use maud::{Markup, html};

use super::scale::{Scale, Stretch};
use crate::admin::JobDetail;
use crate::dashboard::view::{json, parts, text};
use crate::{Failure, Status, StepInfo, StepKind, StepStatus};

/// A job can have 100,000 steps. The latest tell where it stands.
const MOST_STEPS: usize = 200;
const MOST_FAILURES: usize = 50;
const MOST_CHARS: usize = 2000;

struct Row {
    /// Rows are drawn by attempt, with an attempt's own row above its steps.
    place: (u32, bool),
    label: String,
    kind: Option<StepKind>,
    status: String,
    tone: &'static str,
    stretch: Stretch,
    /// The failed tries of a step, before the one that `stretch` is of.
    earlier: Vec<Stretch>,
    detail: Markup,
}

impl Row {
    fn stretches(&self) -> Vec<Stretch> {
        self.earlier.iter().copied().chain([self.stretch]).collect()
    }
}

pub fn render(job: &JobDetail, now: SystemTime) -> Markup {
    let end = job.summary.ended_at.unwrap_or(now);
    let failures = &job.failures[job.failures.len().saturating_sub(MOST_FAILURES)..];
    let steps = &job.steps[job.steps.len().saturating_sub(MOST_STEPS)..];
    let mut rows = attempts(job, failures, end);
    rows.extend(steps.iter().map(|info| step(info, failures, end)));
    rows.extend(earlier_tries(steps, failures));
    rows.sort_by_key(|row| (row.place, row.stretch));

    let (first, enqueued) = (rows.iter().flat_map(Row::stretches).min(), job.summary.enqueued_at);
    let start = first.map_or(end, |(start, _)| start);
    rows.insert(0, queued((enqueued, start.max(enqueued))));
    let whole = (start.min(enqueued), rows.iter().map(|row| row.stretch.1).fold(end, Ord::max));
    let is_work = |row: &&Row| match row.kind {
        Some(kind) => kind == StepKind::Step,
        None => steps.is_empty() && row.place.0 > 0,
    };
    let scale = Scale::new(whole, rows.iter().filter(is_work).flat_map(Row::stretches).collect());
    let mut cuts: Vec<_> = scale.shortened().map(|stretch| bar(&scale, stretch, "cut")).collect();
    // Many would only be a haze, and each is drawn in every row.
    let is_shortened = !cuts.is_empty();
    if cuts.len() > 12 {
        cuts.clear();
    }
    html! {
        section.card.timeline {
            h2 { "Timeline" " " span.muted { (text::span(text::between(whole.0, whole.1))) } }
            @for row in &rows { (line(row, &scale, &cuts)) }
            @if is_shortened || steps.len() < job.steps.len() {
                p.note {
                    @if is_shortened { "Long waits are drawn shorter than they were. " }
                    @if steps.len() < job.steps.len() {
                        "These are the latest " (steps.len()) " of "
                        (text::plural(job.steps.len() as u64, "step")) "."
                    }
                }
            }
        }
    }
}

fn queued(stretch: Stretch) -> Row {
    Row {
        place: (0, false),
        label: "In the queue".to_owned(),
        kind: None,
        status: String::new(),
        tone: "plain",
        stretch,
        earlier: Vec::new(),
        detail: html! {},
    }
}

/// The attempts that failed, and the present or last one.
fn attempts(job: &JobDetail, failures: &[Failure], end: SystemTime) -> Vec<Row> {
    let ended = failures.iter().filter(|failure| failure.step_try().is_none());
    let (mut rows, last): (Vec<_>, _) = (ended.map(failed).collect(), &job.summary);
    // The start of a first pass is stored only once the pass is over.
    let steps = job.steps.iter().filter(|step| step.attempt() == last.attempt);
    let claimed = last.due_at.filter(|_| last.status == Status::Running);
    let start = last.started_at.or(steps.map(StepInfo::started_at).min()).or(claimed);
    if let Some(start) = start.filter(|_| rows.iter().all(|row| row.place.0 != last.attempt)) {
        rows.push(attempt(last.attempt, last.status, (start, end)));
    }
    rows
}

/// A step's record is of its latest attempt. What it did in the others is known from its failures.
fn earlier_tries(steps: &[StepInfo], failures: &[Failure]) -> Vec<Row> {
    let mut rows = BTreeMap::new();
    for failure in failures.iter().filter(|failure| failure.step_try().is_some()) {
        let (name, attempt) = (failure.step().unwrap_or_default(), failure.attempt());
        if !steps.iter().any(|step| step.name() == name && step.attempt() > attempt) {
            continue;
        }
        let before = rows.remove(&(attempt, name));
        let row = Row {
            place: (attempt, true),
            label: name.to_owned(),
            kind: Some(StepKind::Step),
            earlier: before.as_ref().map(Row::stretches).unwrap_or_default(),
            ..failed(failure)
        };
        rows.insert((attempt, name), row);
    }
    rows.into_values().collect()
}

fn failed(failure: &Failure) -> Row {
    let detail = html! {
        p.mono.lines.error { (text::cut(&failure.to_string(), MOST_CHARS)) }
        small { "On " bdi { (failure.node()) } }
    };
    Row { detail, ..attempt(failure.attempt(), Status::Failed, stretch_of(failure)) }
}

fn attempt(number: u32, status: Status, stretch: Stretch) -> Row {
    Row {
        place: (number, false),
        label: format!("Attempt {number}"),
        status: status.to_string(),
        tone: parts::tone(status),
        ..queued(stretch)
    }
}

fn step(step: &StepInfo, failures: &[Failure], end: SystemTime) -> Row {
    let tone = match step.status() {
        StepStatus::Succeeded => "good",
        StepStatus::Failed | StepStatus::InDoubt => "bad",
        StepStatus::Retrying => "warn",
        StepStatus::Running => "busy",
        StepStatus::Waiting => "idle",
        _ => "plain",
    };
    let is_earlier_try = |failure: &&Failure| {
        failure.step() == Some(step.name())
            && failure.attempt() == step.attempt()
            && failure.step_try().is_some()
            && failure.started_at() < step.started_at()
    };
    let detail = html! {
        @if let Some(error) = step.error() {
            p.mono.lines.error { (text::cut(&error.message(), MOST_CHARS)) }
        }
        @if let Some(output) = step.output() { (json::block(&text::cut(output, MOST_CHARS))) }
        @if step.tries() > 1 { small { (step.tries()) " tries" } }
        @if let Some(due) = step.due_at() { small { "Due " (text::stamp(due)) } }
    };
    Row {
        place: (step.attempt(), true),
        // The name of a join is a digest of its children.
        label: if step.kind() == StepKind::Join { "children" } else { step.name() }.to_owned(),
        kind: Some(step.kind()),
        status: text::word(step.status()),
        tone,
        stretch: (step.started_at(), step.ended_at().unwrap_or(end)),
        earlier: failures.iter().filter(is_earlier_try).map(stretch_of).collect(),
        detail,
    }
}

fn stretch_of(failure: &Failure) -> Stretch {
    (failure.started_at(), failure.ended_at())
}

fn line(row: &Row, scale: &Scale, cuts: &[Markup]) -> Markup {
    let kind = row.kind.filter(|kind| *kind != StepKind::Step);
    html! {
        details.step[row.kind.is_some()] {
            summary {
                span.label {
                    bdi { (row.label) }
                    @if let Some(kind) = kind { " " span.muted { (text::word(kind)) } }
                }
                span.status { @if !row.status.is_empty() { (parts::badge(row.tone, &row.status)) } }
                svg aria-hidden="true" {
                    @for cut in cuts { (cut) }
                    @for stretch in &row.earlier { (bar(scale, *stretch, "bad")) }
                    (bar(scale, row.stretch, if kind.is_some() { "idle" } else { row.tone }))
                }
                span.took { (text::span(text::between(row.stretch.0, row.stretch.1))) }
            }
            div.more { (row.detail) small { "From " (text::utc(row.stretch.0, "%F %T%.3f UTC")) } }
        }
    }
}

fn bar(scale: &Scale, (from, to): Stretch, class: &str) -> Markup {
    // What took no time must still show.
    const LEAST: f64 = 0.6;
    let left = scale.percent(from).min(100.0 - LEAST);
    let width = (scale.percent(to) - left).max(LEAST);
    html! {
        rect class=(class) x=(format!("{left:.2}%")) width=(format!("{width:.2}%")) {
            title { (text::span(text::between(from, to))) }
        }
    }
}
