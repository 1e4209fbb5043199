//! Failures, grouped by job, step and error.

use std::time::SystemTime;

use axum::response::IntoResponse;
use maud::{Markup, html};

use super::PAGE_SIZE;
use crate::Status;
use crate::admin::FailureGroup;
use crate::dashboard::problem::Answer;
use crate::dashboard::search::Search;
use crate::dashboard::view::layout::Page;
use crate::dashboard::view::{parts, text};
use crate::dashboard::visit::Visit;

pub async fn show(visit: Visit) -> Answer {
    let (root, now) = (&visit.root, visit.admin.now().await?);
    let search = Search::new(&visit.query.only(&["status", "name", "since", "until"]));
    let filter = search.filter(now)?;
    let (status, failures) =
        (filter.status.unwrap_or(Status::Failed), visit.admin.failures(&filter).await?);
    let total = failures.groups.iter().map(|group| group.jobs).sum();
    let about = "Grouped by job, step and error. Words with digits count as alike, and show as #.";
    let body = html! {
        header.top {
            (parts::heading("Failures", about))
            nav.segments aria-label="Statuses" {
                @for (tab, label) in [(Status::Failed, "Failed"), (Status::Retrying, "Retrying")] {
                    a href=(root.link("failures", &search.0.clone().with("status", tab)))
                        aria-current=[(tab == status).then_some("true")] { (label) }
                }
            }
        }
        form.card.filters action=(root.url("failures")) {
            (search.hidden(&["status"]))
            div.fields {
                (search.input("name", "Name", ""))
                (search.input("since", "Since", "e.g. 2h"))
                (search.input("until", "Until", "e.g. 2027-01-31"))
                div.actions { button.primary { "Filter" } }
            }
        }
        @if failures.is_partial {
            p.banner.warn { "There are too many jobs to count them all. Narrow it down by name or time." }
        }
        section.card {
            @if failures.groups.is_empty() {
                (parts::empty("No failures", &format!("No {status} job was found.")))
            }
            ol.groups {
                @for group in failures.groups.iter().take(PAGE_SIZE) {
                    (row(&visit, &search, group, total, now))
                }
            }
            @if failures.groups.len() > PAGE_SIZE {
                p.note { "The largest " (PAGE_SIZE) " of " (text::plural(failures.groups.len() as u64, "group")) "." }
            }
        }
    };
    Ok(Page::new("Failures", Some("failures")).render(&visit, body).into_response())
}

fn row(visit: &Visit, search: &Search, group: &FailureGroup, all: u64, now: SystemTime) -> Markup {
    let jobs = search.in_group(group);
    let (list, change) = (visit.root.link("jobs", &jobs), visit.root.link("change", &jobs));
    let retry = html! { button name="action" value="retry" { "Retry…" } };
    html! {
        li {
            div.size.(parts::tone(group.status)) {
                strong { (text::number(group.jobs)) }
                progress value=(group.jobs) max=(all) aria-label="Share of the failures" {}
            }
            div.cause {
                h2 {
                    a.name href=(list) { (group.name) }
                    @if !group.step.is_empty() { span.muted { " in the step " } code { (group.step) } }
                }
                p.mono.error { (group.pattern) }
                small {
                    @if group.jobs > 1 { "First " (parts::time(group.first_at, now)) ", last " }
                    (parts::time(group.last_at, now))
                }
            }
            div.actions {
                a.button href=(list) { "See jobs" }
                (parts::form(visit, &change, &[("scope", "matching")], retry))
            }
        }
    }
}
