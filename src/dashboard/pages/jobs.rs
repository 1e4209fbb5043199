//! The list of jobs.

use std::time::SystemTime;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use maud::{Markup, html};

use super::{PAGE_SIZE, change};
use crate::admin::{self, Count, Filter, JobSummary};
use crate::dashboard::problem::{Answer, Problem};
use crate::dashboard::search::Search;
use crate::dashboard::view::layout::Page;
use crate::dashboard::view::{parts, text};
use crate::dashboard::visit::{Root, Visit};
use crate::{Error, Status};

/// The fields of the form that are folded away until one is in use.
const RARE_FIELDS: [(&str, &str, &str); 6] = [
    ("key", "Key", ""),
    ("tag", "Tag", ""),
    ("step", "Failed step", ""),
    ("parent", "Parent id", ""),
    ("since", "Since", "e.g. 2h"),
    ("until", "Until", "e.g. 2027-01-31"),
];

struct Found {
    page: admin::Page<JobSummary>,
    counts: Vec<(Status, Count)>,
    status: Option<Status>,
    now: SystemTime,
}

pub async fn show(visit: Visit) -> Answer {
    let search = Search::new(&visit.query);
    let (code, results) = match read(&visit, &search).await {
        Ok(found) => (StatusCode::OK, results(&visit, &search, &found)),
        // The form stays, so that what was typed can be mended.
        Err(Problem { status: status @ StatusCode::BAD_REQUEST, message }) => {
            (status, html! { p.banner.bad role="alert" { (message) } })
        }
        Err(problem) => return Err(problem),
    };
    let about = "Running jobs, then other live ones by due time, then ended ones newest first.";
    let body = html! {
        header.top { (parts::heading("Jobs", about)) }
        (form(&visit.root, &search))
        (results)
    };
    Ok((code, Page::new("Jobs", Some("jobs")).render(&visit, body)).into_response())
}

/// Goes to the job with this id, or else to those with this key.
pub async fn find(visit: Visit) -> Answer {
    let text = visit.query.get("q").unwrap_or_default().trim();
    if let Ok(id) = text.parse() {
        match visit.admin.relino().handle::<()>(id).status().await {
            Ok(_) => return Ok(Redirect::to(&visit.root.job(id)).into_response()),
            Err(Error::NotFound(_)) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(Redirect::to(&visit.root.jobs_with("key", text)).into_response())
}

async fn read(visit: &Visit, search: &Search) -> Result<Found, Problem> {
    let (admin, now) = (&visit.admin, visit.admin.now().await?);
    let filter = search.filter(now)?;
    // A count that had to read the jobs would cost more than the page.
    let in_any_status = Filter { status: None, ..filter.clone() };
    let counts = async {
        match [&in_any_status, &filter].into_iter().find(|filter| filter.is_quick_to_count()) {
            Some(filter) => admin.counts(filter).await,
            None => Ok(Vec::new()),
        }
    };
    let page = admin.jobs(&filter, visit.query.get("after"), PAGE_SIZE);
    let (page, counts) = tokio::try_join!(page, counts)?;
    Ok(Found { page, counts, status: filter.status, now })
}

fn form(root: &Root, search: &Search) -> Markup {
    let is_open = RARE_FIELDS.iter().any(|(name, ..)| search.0.get(name).is_some());
    let pattern = search.0.all("pattern").next();
    html! {
        form.card.filters action=(root.url("jobs")) {
            (search.hidden(&["status", "pattern"]))
            div.fields {
                (search.input("name", "Name", ""))
                (search.input("queue", "Queue", ""))
                (search.input("error", "Error contains", ""))
                div.actions {
                    button.primary { "Filter" }
                    @if search.0.iter().next().is_some() { a.button href=(root.url("jobs")) { "Clear" } }
                }
            }
            details open[is_open] {
                summary { "More filters" }
                div.fields {
                    @for (name, label, hint) in RARE_FIELDS { (search.input(name, label, hint)) }
                }
            }
            @if let Some(pattern) = pattern {
                @let others = Search::new(&search.0.clone().without("pattern"));
                p.pattern {
                    span.muted { "Errors like " } code { (pattern) } " "
                    a href=(root.link("jobs", &others.0)) { "Remove" }
                }
            }
        }
    }
}

fn results(visit: &Visit, search: &Search, found: &Found) -> Markup {
    let Found { page, now, .. } = found;
    html! {
        (tabs(&visit.root, search, found))
        @if page.items.is_empty() {
            section.card {
                @if page.is_partial {
                    (parts::empty("No match so far", "Search on, or narrow it down by status or name."))
                } @else {
                    (parts::empty("No job matches", "Names, queues, keys, tags and steps must match exactly."))
                }
            }
        } @else if visit.can_change {
            form.card method="post" action=(visit.root.link("change", &search.0)) {
                (toolbar(found.status))
                (table(visit, &page.items, *now, true))
            }
        } @else {
            section.card { (table(visit, &page.items, *now, false)) }
        }
        (parts::pager(visit, "jobs", &search.0, page))
    }
}

fn tabs(root: &Root, search: &Search, found: &Found) -> Markup {
    let current = |status| (found.status == status).then_some("true");
    let count = |status| {
        let (_, count) = found.counts.iter().find(|(other, _)| *other == status)?;
        Some(text::count(*count))
    };
    html! {
        nav.tabs aria-label="Statuses" {
            a href=(root.link("jobs", &search.0.clone().without("status"))) aria-current=[current(None)] {
                "All"
            }
            @for status in Status::ALL {
                a href=(root.link("jobs", &search.0.clone().with("status", status)))
                    aria-current=[current(Some(status))] {
                    (text::capital(status.as_str()))
                    @if let Some(count) = count(status) { " " span.count { (count) } }
                }
            }
        }
    }
}

fn toolbar(status: Option<Status>) -> Markup {
    html! {
        div.toolbar {
            fieldset {
                legend.unseen { "Which jobs to change" }
                label {
                    input type="radio" name="scope" value="selected" checked;
                    "Selected" output #selected .count {}
                }
                label { input type="radio" name="scope" value="matching"; "All that match" }
            }
            div.actions {
                @for action in change::offered(status) {
                    button.small.danger[action == admin::Action::Delete]
                        name="action" value=(text::word(action)) {
                        (text::capital(&text::word(action))) "…"
                    }
                }
            }
        }
    }
}

pub fn table(visit: &Visit, jobs: &[JobSummary], now: SystemTime, has_boxes: bool) -> Markup {
    html! {
        table.jobs {
            thead { tr {
                @if has_boxes {
                    th.box { input #all .needs-script type="checkbox" aria-label="Select the whole page"; }
                }
                th.job { "Job" }
                th.status { "Status" }
                th { "Error or arguments" }
                th.queue { "Queue" }
                th.number.attempt { "Attempt" }
                th.number.when { "When" }
            } }
            tbody {
                @for job in jobs {
                    tr {
                        @if has_boxes {
                            td.box {
                                input type="checkbox" name="id" value=(job.id)
                                    aria-label={ "Select " (job.name) " " (parts::short_id(job.id)) };
                            }
                        }
                        (cells(&visit.root, job, now))
                    }
                }
            }
        }
    }
}

fn cells(root: &Root, job: &JobSummary, now: SystemTime) -> Markup {
    let (event, at) = job.milestone();
    html! {
        td.job {
            a.name href=(root.job(job.id)) { (job.name) }
            small.mono { (parts::short_id(job.id)) }
        }
        td.status { (parts::status(job.status)) }
        td.detail {
            @if let Some(error) = job.open_error() {
                @let error = text::cut(&error.to_string(), 300);
                div.clip.error title=(error) { (error) }
            }
            @if let Some(progress) = job.progress.filter(|_| !job.status.has_ended()) {
                (parts::progress(progress))
            }
            div.clip.mono.muted { (job.args_preview) }
        }
        td.queue data-label="Queue" { (job.queue) }
        td.number.attempt data-label="Attempt" { (job.attempt) }
        td.number.when { span.muted { (event) } " " (parts::time(at, now)) }
    }
}
