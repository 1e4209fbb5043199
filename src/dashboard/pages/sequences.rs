//! Sequences that cannot go on by themselves.

use axum::response::IntoResponse;
use maud::{Markup, html};

use super::PAGE_SIZE;
use crate::admin::{BlockedSequence, Blocker};
use crate::dashboard::params::Params;
use crate::dashboard::problem::{Answer, Problem};
use crate::dashboard::view::layout::Page;
use crate::dashboard::view::notice::Done;
use crate::dashboard::view::{parts, text};
use crate::dashboard::visit::Visit;

pub async fn show(visit: Visit) -> Answer {
    let page = visit.admin.blocked_sequences(visit.query.word("after")?, PAGE_SIZE).await?;
    let about = "Those in which jobs wait behind a position that will not succeed by itself.";
    let body = html! {
        header.top { (parts::heading("Blocked sequences", about)) }
        section #sequences .card data-live {
            @if page.items.is_empty() {
                @let title = if page.is_partial { "None so far" } else { "No sequence is blocked" };
                (parts::empty(title, "A position blocks when its job has failed, was cancelled or is missing."))
            } @else {
                table.stacks {
                    thead { tr {
                        th { "Sequence" } th { "Position" } th { "Reason" } th { "Job" }
                        th { span.unseen { "Actions" } }
                    } }
                    tbody { @for sequence in &page.items { (row(&visit, sequence)) } }
                }
            }
        }
        (parts::pager(&visit, "sequences", &Params::default(), &page))
    };
    Ok(Page::new("Sequences", Some("sequences")).render(&visit, body).into_response())
}

fn row(visit: &Visit, sequence: &BlockedSequence) -> Markup {
    let BlockedSequence { name, position, reason, job, .. } = sequence;
    let tone = if *reason == Blocker::Failed { "bad" } else { "warn" };
    let button = html! { button.small aria-label={ "Skip in " (name) } { "Skip…" } };
    let url = visit.root.link("sequences", &visit.query.only(&["after"]));
    html! {
        tr {
            td { span.name { (name) } }
            td data-label="Position" { (position) }
            td data-label="Reason" { (parts::badge(tone, &text::word(reason))) }
            td data-label="Job" {
                @if let Some(job) = job { (parts::job_link(&visit.root, *job)) } @else { (parts::dash()) }
            }
            td.end {
                (parts::form(visit, &url, &[("name", name), ("position", &position.to_string())], button))
            }
        }
    }
}

pub async fn skip(visit: Visit, form: Params) -> Answer {
    let (name, position) = (form.required("name")?, form.required("position")?);
    let number = position.parse().ok().filter(|number| *number > 0);
    let number = number.ok_or_else(|| Problem::invalid("a position is a whole number from 1"))?;
    if form.get("stage") == Some("apply") {
        visit.admin.skip(name, number).await?;
        return Ok(visit.finish("sequences", Done::SKIPPED));
    }
    let url = visit.root.link("sequences", &visit.query.only(&["after"]));
    let buttons = html! {
        button.primary.danger name="stage" value="apply" { "Skip it" }
        a.button href=(url) { "Go back" }
    };
    let body = html! {
        section.card.dialog {
            h1 { "Skip position " (number) " of " bdi { (name) } "?" }
            p.muted { "The jobs behind it start without it. This cannot be undone." }
            (parts::form(&visit, &url, &[("name", name), ("position", position)], buttons))
        }
    };
    Ok(Page::new("Skip a position", Some("sequences")).render(&visit, body).into_response())
}
