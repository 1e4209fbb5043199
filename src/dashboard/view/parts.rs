//! Small parts that several pages share.

use std::time::SystemTime;

use maud::{Markup, html};

use super::text;
use crate::admin::Page;
use crate::dashboard::params::Params;
use crate::dashboard::visit::{Root, Visit};
use crate::{JobId, Progress, Status};

/// The class that gives a status its colour.
pub fn tone(status: Status) -> &'static str {
    match status {
        Status::Succeeded => "good",
        Status::Failed => "bad",
        Status::Retrying | Status::Undoing => "warn",
        Status::Running => "busy",
        Status::Waiting | Status::Blocked => "idle",
        _ => "plain",
    }
}

pub fn badge(tone: &str, label: &str) -> Markup {
    html! { span.badge.(tone) { (label) } }
}

pub fn status(status: Status) -> Markup {
    badge(tone(status), status.as_str())
}

/// How far `time` is from `now`, with the time itself as a tooltip.
pub fn time(time: SystemTime, now: SystemTime) -> Markup {
    html! {
        time datetime=(format!("{:.3}", text::timestamp(time))) title=(text::stamp(time)) {
            (text::relative(time, now))
        }
    }
}

pub fn dash() -> Markup {
    html! { span.muted { "–" } }
}

/// The end of an id. Jobs of one moment share its start.
pub fn short_id(id: JobId) -> String {
    id.to_string().split_off(28)
}

pub fn job_link(root: &Root, id: JobId) -> Markup {
    html! { a.mono href=(root.job(id)) title=(id) { (short_id(id)) } }
}

pub fn progress(Progress { done, total }: Progress) -> Markup {
    html! {
        span.progress {
            progress value=(done) max=(total.max(1)) aria-label="Progress" {}
            (text::number(done)) " of " (text::number(total))
        }
    }
}

/// A message in which names stand between backticks.
pub fn quoted(message: &str) -> Markup {
    html! {
        @for (nth, piece) in message.split('`').enumerate() {
            @if nth % 2 == 1 { code { (piece) } } @else { (piece) }
        }
    }
}

pub fn heading(title: &str, about: &str) -> Markup {
    html! { div { h1 { (title) } p.muted { (about) } } }
}

pub fn empty(title: &str, hint: &str) -> Markup {
    html! { div.empty { strong { (title) } p { (quoted(hint)) } } }
}

/// A form that posts `fields` with `buttons`. A viewer is shown nothing.
pub fn form(visit: &Visit, url: &str, fields: &[(&str, &str)], buttons: Markup) -> Markup {
    html! {
        @if visit.can_change {
            form.actions method="post" action=(url) {
                @for (name, value) in fields { input type="hidden" name=(name) value=(value); }
                (buttons)
            }
        }
    }
}

/// Links to the first page and to the next, of the list at `path` that `query` chooses.
pub fn pager<T>(visit: &Visit, path: &str, query: &Params, page: &Page<T>) -> Markup {
    let is_later = visit.query.get("after").is_some();
    html! {
        @if is_later || page.next.is_some() {
            nav.pager aria-label="Pages" {
                @if page.is_partial {
                    span.muted { "The search stopped early, to answer quickly. There may be more." }
                }
                @if is_later { a.button href=(visit.root.link(path, query)) { "First page" } }
                @if let Some(next) = &page.next {
                    a.button rel="next" href=(visit.root.link(path, &query.clone().with("after", next))) {
                        @if page.is_partial { "Search on" } @else { "Next page" }
                    }
                }
            }
        }
    }
}
