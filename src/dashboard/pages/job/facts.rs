//! The list of a job's particulars.

use std::time::SystemTime;

use maud::{Markup, html};

use crate::admin::JobDetail;
use crate::dashboard::view::{parts, text};
use crate::dashboard::visit::Root;

pub fn render(root: &Root, detail: &JobDetail, now: SystemTime) -> Markup {
    let job = &detail.summary;
    let link = |field, value: &str| html! { a href=(root.jobs_with(field, value)) { (value) } };
    let plain = |text: String| html! { (text) };
    let time = |at| html! { (parts::time(at, now)) small { (text::stamp(at)) } };
    let tags = html! { div.chips { @for tag in &job.tags { (link("tag", tag)) } } };
    let position = |(name, at): &(String, i64)| html! { bdi { (name) } ", position " (at) };
    let facts = [
        ("Name", Some(link("name", &job.name))),
        ("Queue", Some(link("queue", &job.queue))),
        ("Priority", Some(plain(job.priority.to_string()))),
        ("Attempt", Some(plain(job.attempt.to_string()))),
        ("Version", Some(plain(detail.version.to_string()))),
        ("Progress", job.progress.map(parts::progress)),
        ("Node", job.node.clone().map(plain)),
        ("Key", job.key.as_ref().map(|key| html! { code { (key) } })),
        ("Tags", (!job.tags.is_empty()).then_some(tags)),
        ("Sequence", detail.sequence.as_ref().map(position)),
        ("Parent", job.parent.map(|parent| parts::job_link(root, parent))),
        ("Shard", job.shard.map(|shard| html! { "index " (shard.index) " of " (shard.count) })),
        ("Enqueued", Some(time(job.enqueued_at))),
        ("Due", job.due_at.map(time)),
        ("Started", job.started_at.map(time)),
        ("Ended", job.ended_at.map(time)),
    ];
    html! {
        section.card {
            h2 { "Details" }
            dl.facts {
                @for (label, value) in facts {
                    @if let Some(value) = value { dt { (label) } dd { (value) } }
                }
            }
        }
    }
}
