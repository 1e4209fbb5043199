//! The question before a change, and the account after it.

use std::time::Duration;

use maud::{Markup, html};

use super::order::{Order, Scope};
use crate::admin::{Action, Report};
use crate::dashboard::view::layout::Page;
use crate::dashboard::view::{parts, text};
use crate::dashboard::visit::Visit;

/// The seconds that retries can be spread over.
const SPREADS: [u64; 6] = [10, 60, 300, 900, 3600, 6 * 3600];

/// What a change would do.
pub enum Forecast {
    /// According to a dry run.
    Tried(Report),
    /// There are too many jobs to try unasked.
    Counted { jobs: u64, is_exact: bool },
}

pub enum Outcome {
    Done,
    Running,
    Stopped(String),
}

pub fn question(visit: &Visit, order: &Order, forecast: &Forecast) -> Markup {
    let (action, verb) = (order.action, text::capital(&text::word(order.action)));
    let (jobs, is_many) = match forecast {
        Forecast::Tried(report) => (text::plural(report.changed, "job"), report.changed > 1),
        Forecast::Counted { jobs, is_exact: true } => (text::plural(*jobs, "job"), true),
        Forecast::Counted { .. } => ("all matching jobs".to_owned(), true),
    };
    let is_futile = matches!(forecast, Forecast::Tried(report) if report.changed == 0);
    let is_rerun = matches!(action, Action::Retry | Action::Restart);
    let title = match is_futile {
        true => format!("Nothing to {}", text::word(action)),
        false => format!("{verb} {jobs}?"),
    };
    let body = html! {
        form.card.dialog method="post" action=(visit.root.link("change", &order.search.0)) {
            h1 { (title) }
            p.muted { (effect(action)) }
            (chosen(visit, order))
            @match forecast {
                Forecast::Tried(report) => {
                    p { "A dry run would change " strong { (jobs) } "." }
                    (skipped("It would skip", report))
                }
                Forecast::Counted { jobs, is_exact } => {
                    p {
                        @if !is_exact { "The count stopped early. At least " }
                        strong { (text::plural(*jobs, "job")) } " match. "
                        "A dry run tells whether any would be skipped, and takes about as long as "
                        "the change."
                    }
                }
            }
            (hidden(order))
            @if is_rerun && is_many { (spread(order.spread)) }
            div.actions {
                @if !is_futile {
                    button.primary.danger[!is_rerun] name="stage" value="apply" { (verb) " " (jobs) }
                }
                @if matches!(forecast, Forecast::Counted { .. }) {
                    button name="stage" value="try" { "Dry run" }
                }
                a.button href=(back(visit, order)) { "Go back" }
            }
        }
    };
    Page::new(&title, Some("jobs")).render(visit, body)
}

pub fn outcome(visit: &Visit, order: &Order, report: &Report, outcome: &Outcome) -> Markup {
    let verb = match order.action {
        Action::Retry => "Retried",
        Action::Restart => "Restarted",
        Action::Cancel => "Cancelled",
        Action::Delete => "Deleted",
    };
    let so_far = if matches!(outcome, Outcome::Done) { "" } else { " so far" };
    let title = format!("{verb} {}{so_far}", text::plural(report.changed, "job"));
    let body = html! {
        section.card.dialog {
            h1 { (title) }
            @match outcome {
                Outcome::Done => {}
                Outcome::Running => {
                    p.banner.busy { "The change goes on for as long as this server runs. You can leave the page." }
                }
                Outcome::Stopped(reason) => {
                    p.banner.bad role="alert" { "The change has stopped. " (reason) }
                }
            }
            @if !order.spread.is_zero() { p { "They start evenly over " (text::span(order.spread)) "." } }
            (skipped("Skipped", report))
            div.actions {
                a.button.primary href=(visit.root.url("overview")) { "Overview" }
                a.button href=(back(visit, order)) { "Back to the list" }
            }
        }
    };
    Page::new(&title, Some("jobs")).render(visit, body)
}

fn effect(action: Action) -> &'static str {
    match action {
        Action::Retry => "A job goes on from the step that failed, with a fresh budget of retries.",
        Action::Restart => "A job is enqueued again as a new job, and all its steps run again.",
        Action::Cancel => "A job's children are cancelled too, and its steps are undone.",
        Action::Delete => "A job is removed with all that is stored of it. This cannot be undone.",
    }
}

fn chosen(visit: &Visit, order: &Order) -> Markup {
    let statuses = match order.action {
        Action::Retry | Action::Restart => "failed",
        Action::Cancel => "any that is live",
        Action::Delete => "any",
    };
    html! {
        dl.facts.chosen {
            @match &order.scope {
                Scope::Job(id) => { dt { "Job" } dd { (parts::job_link(&visit.root, *id)) } }
                Scope::Selected(ids) => { dt { "Selected" } dd { (text::plural(ids.len() as u64, "job")) } }
                Scope::Matching => {
                    @if order.search.0.get("status").is_none() { dt { "Status" } dd { (statuses) } }
                    @for (name, value) in order.search.0.iter() {
                        dt { (text::capital(name)) }
                        dd { @if value.is_empty() { (parts::dash()) } @else { (value) } }
                    }
                    @if order.action != Action::Cancel { dt { "As of" } dd { (text::stamp(order.as_of)) } }
                }
            }
        }
    }
}

fn hidden(order: &Order) -> Markup {
    let (scope, ids) = match &order.scope {
        Scope::Job(id) => ("job", std::slice::from_ref(id)),
        Scope::Selected(ids) => ("selected", ids.as_slice()),
        Scope::Matching => ("matching", &[][..]),
    };
    html! {
        input type="hidden" name="action" value=(text::word(order.action));
        input type="hidden" name="scope" value=(scope);
        input type="hidden" name="as_of" value=(text::timestamp(order.as_of));
        @for id in ids { input type="hidden" name="id" value=(id); }
    }
}

fn spread(chosen: Duration) -> Markup {
    html! {
        label.field {
            "Start them"
            select name="spread" {
                option value="0" { "All at once" }
                @for span in SPREADS.map(Duration::from_secs) {
                    option value=(text::span(span)) selected[span == chosen] {
                        "Evenly over " (text::span(span))
                    }
                }
            }
        }
    }
}

fn skipped(verb: &str, report: &Report) -> Markup {
    html! {
        @for (reason, jobs) in &report.skipped {
            p.banner.warn { (verb) " " (text::plural(*jobs, "job")) ": " (reason) "." }
        }
    }
}

fn back(visit: &Visit, order: &Order) -> String {
    match order.scope {
        Scope::Job(id) => visit.root.job(id),
        _ => visit.root.link("jobs", &order.search.0),
    }
}
