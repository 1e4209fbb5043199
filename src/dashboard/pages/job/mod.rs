//! One job in full.

mod facts;
mod forms;
mod path;
mod scale;
mod timeline;

use std::time::SystemTime;

use axum::extract::Path;
use axum::response::IntoResponse;
use maud::{Markup, html};

pub use self::forms::{settle, signal};
use self::path::JobPath;
use super::jobs;
use crate::Status;
use crate::admin::{Filter, JobDetail, JobSummary};
use crate::dashboard::problem::Answer;
use crate::dashboard::view::layout::Page;
use crate::dashboard::view::{json, parts, text};
use crate::dashboard::visit::Visit;

const MOST_CHILDREN: usize = 10;
const MOST_FAILURES: usize = 50;

pub async fn show(visit: Visit, Path(path): Path<JobPath>) -> Answer {
    let (admin, id) = (&visit.admin, path.id()?);
    let (job, now) = tokio::try_join!(admin.job(id), admin.now())?;
    let by_parent = Filter { parent: Some(id), ..Filter::default() };
    let children = match job.children {
        0 => Vec::new(),
        _ => admin.jobs(&by_parent, None, MOST_CHILDREN).await?.items,
    };
    let JobSummary { name, status, .. } = &job.summary;
    let body = html! {
        div #job .stack data-live[!status.has_ended()] {
            header.top {
                div {
                    h1 {
                        bdi { (name) } " " (parts::status(*status))
                        @if job.is_cancelling { " " (parts::badge("warn", "cancelling")) }
                    }
                    p.muted.mono { (id) }
                }
                (forms::actions(&visit, &job))
            }
            (standing(&visit, &job))
            (forms::doubts(&visit, &job))
            (timeline::render(&job, now))
            div.columns {
                div.stack {
                    section.card { h2 { "Arguments" } (json::block(&job.args)) }
                    @if let Some(output) = &job.output { section.card { h2 { "Output" } (json::block(output)) } }
                    (attributes(&job))
                    (failures(&job, now))
                    (log(&job))
                    (forms::signal_form(&visit, &job))
                }
                (facts::render(&visit.root, &job, now))
            }
            @if job.children > 0 {
                section.card {
                    h2 { "Children" }
                    (jobs::table(&visit, &children, now, false))
                    p.note { a href=(visit.root.jobs_with("parent", id)) { "List all " (text::number(job.children as u64)) } }
                }
            }
        }
    };
    Ok(Page::new(name, Some("jobs")).render(&visit, body).into_response())
}

/// Why it stopped, or what it waits for.
fn standing(visit: &Visit, job: &JobDetail) -> Markup {
    let summary = &job.summary;
    let error = summary.last_error.as_ref();
    let error = error.filter(|_| matches!(summary.status, Status::Failed | Status::Retrying));
    let waits: Vec<_> = job.waits_for.iter().take(10).map(ToString::to_string).collect();
    html! {
        @if let Some(error) = error {
            div.banner.(parts::tone(summary.status)) {
                div {
                    strong {
                        "Attempt " (error.attempt()) " failed"
                        @if let Some(step) = error.step() { " in the step " code { (step) } }
                    }
                    p.mono.lines { (error) }
                }
            }
        }
        @if !waits.is_empty() {
            p.banner.idle { span { "It waits for " (parts::quoted(&waits.join(", and "))) "." } }
        }
        @if let Some(next) = job.restarted_as {
            p.banner.busy { span { "It was restarted as " (parts::job_link(&visit.root, next)) "." } }
        }
    }
}

fn attributes(job: &JobDetail) -> Markup {
    html! {
        @if !job.attributes.is_empty() {
            section.card {
                h2 { "Attributes" }
                (json::block(&serde_json::to_string(&job.attributes).unwrap_or_default()))
            }
        }
    }
}

fn failures(job: &JobDetail, now: SystemTime) -> Markup {
    html! {
        @if !job.failures.is_empty() {
            section.card {
                h2 { "Failures" }
                ol.entries {
                    @for failure in job.failures.iter().rev().take(MOST_FAILURES) {
                        li {
                            div {
                                strong { "Attempt " (failure.attempt()) }
                                @if let Some(step) = failure.step() { " " code { (step) } }
                                @if let Some(nth) = failure.step_try() { " try " (nth) }
                                " " (parts::badge("bad", &text::word(failure.cause())))
                            }
                            p.mono.lines { (failure) }
                            small { (parts::time(failure.ended_at(), now)) " on " bdi { (failure.node()) } }
                        }
                    }
                }
                @if job.failures.len() > MOST_FAILURES {
                    p.note { "The latest " (MOST_FAILURES) " of " (job.failures.len()) "." }
                }
            }
        }
    }
}

fn log(job: &JobDetail) -> Markup {
    let tone = |level: &str| match level {
        "ERROR" => "bad",
        "WARN" => "warn",
        _ => "plain",
    };
    html! {
        @if !job.log.is_empty() {
            section.card {
                h2 { "Log" }
                ol.log.mono tabindex="0" {
                    @for line in &job.log {
                        li {
                            span.muted title={ (text::stamp(line.at)) ", attempt " (line.attempt) } {
                                (text::utc(line.at, "%T%.3f"))
                            }
                            span.level.(tone(&line.level)) { (line.level) }
                            span.lines {
                                @if let Some(step) = &line.step { bdi.muted { (step) } " " }
                                (line.text)
                            }
                        }
                    }
                }
                @if job.log_dropped > 0 {
                    p.note { (text::plural(job.log_dropped, "older line")) " made room for these." }
                }
            }
        }
    }
}
