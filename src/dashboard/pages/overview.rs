//! The first page: what needs attention, counts, charts, queues and job names.

use std::time::Duration;

use axum::response::IntoResponse;
use maud::{Markup, html};

use super::queues;
use crate::Status;
use crate::admin::{Backlog, Count, Filter, Node, Throughput};
use crate::dashboard::params::Params;
use crate::dashboard::problem::{Answer, Problem};
use crate::dashboard::view::chart::{Chart, Series, Unit};
use crate::dashboard::view::layout::Page;
use crate::dashboard::view::{parts, text};
use crate::dashboard::visit::{Root, Visit};

/// The spans that the charts can cover, with the seconds in one of their columns.
const SPANS: [(&str, u64); 5] = [("5m", 5), ("15m", 15), ("1h", 60), ("6h", 360), ("24h", 1440)];
const COLUMNS: u32 = 60;

pub async fn show(visit: Visit) -> Answer {
    let (admin, root, all) = (&visit.admin, &visit.root, Filter::default());
    let last = visit.query.get("last").unwrap_or("15m");
    let Some((_, step)) = SPANS.into_iter().find(|(span, _)| *span == last) else {
        let spans = SPANS.map(|(span, _)| span).join(", ");
        return Err(Problem::invalid(format!("`last` must be one of {spans}")));
    };
    let step = Duration::from_secs(step);
    let (counts, points, backlogs, pauses, nodes) = tokio::try_join!(
        admin.counts(&all),
        admin.throughput(step * COLUMNS, step),
        admin.backlogs(),
        admin.pauses(),
        admin.nodes(),
    )?;
    let live = nodes.iter().filter(|node| node.is_live).count() as u64;
    let body = html! {
        header.top {
            div #summary data-live {
                h1 { "Overview" }
                p.muted { (text::plural(live, "live node")) ". Times are in UTC." }
            }
            nav.segments aria-label="Span of the charts" {
                @for (span, _) in SPANS {
                    a href=(root.link("overview", &Params::default().with("last", span)))
                        aria-current=[(span == last).then_some("true")] { (span) }
                }
            }
        }
        div #attention .stack data-live { (attention(root, &counts, &backlogs, &nodes)) }
        nav #counts .tiles data-live aria-label="Jobs by status" {
            @for (status, count) in &counts {
                a.(parts::tone(*status)).zero[count.jobs == 0] href=(root.jobs_with("status", status)) {
                    span { (text::capital(status.as_str())) }
                    strong { (text::count(*count)) }
                }
            }
        }
        div #charts .charts data-live { (charts(&points, step, last)) }
        div #queues .halves data-live { (queues::tables(&visit, &backlogs, &pauses, &nodes)) }
    };
    Ok(Page::new("Overview", Some("overview")).render(&visit, body).into_response())
}

fn attention(
    root: &Root,
    counts: &[(Status, Count)],
    backlogs: &[Backlog],
    nodes: &[Node],
) -> Markup {
    const MOST_NAMES: usize = 10;
    let failed = counts.iter().find(|(status, count)| *status == Status::Failed && count.jobs > 0);
    let stranded: Vec<_> = backlogs.iter().filter(|backlog| !backlog.is_runnable).collect();
    html! {
        @if let Some((_, count)) = failed {
            p.banner.bad {
                span {
                    strong { (text::count(*count)) }
                    @if count.jobs == 1 { " job has failed." } @else { " jobs have failed." }
                }
                a href=(root.url("failures")) { "See why" }
            }
        }
        @if !nodes.iter().any(|node| node.is_live) {
            p.banner.warn {
                span { "No node is live, so no job runs." }
                a href=(root.url("nodes")) { "See the nodes" }
            }
        } @else if !stranded.is_empty() {
            p.banner.warn {
                span {
                    "No live node can run "
                    @for (nth, backlog) in stranded.iter().take(MOST_NAMES).enumerate() {
                        @if nth > 0 { ", " }
                        a href=(root.jobs_with("name", &backlog.name)) { (backlog.name) }
                        " in the queue " code { (backlog.queue) }
                    }
                    @if stranded.len() > MOST_NAMES { " and " (stranded.len() - MOST_NAMES) " more" }
                    "."
                }
            }
        }
    }
}

fn charts(points: &[Throughput], step: Duration, last: &str) -> Markup {
    let times: Vec<_> = points.iter().map(|point| point.at).collect();
    let series = |label, tone, value: fn(&Throughput) -> u64| Series {
        label,
        tone,
        values: points.iter().map(value).collect(),
    };
    let succeeded = series("succeeded", "good", |point| point.succeeded);
    let failed = series("failed", "bad", |point| point.failed);
    let retried = series("retried", "warn", |point| point.retried);
    let age = series("oldest due job", "busy", |point| point.age.as_millis() as u64);
    let sum = |series: &Series| text::number(series.values.iter().sum());
    let longest = points.iter().map(|point| point.age).max().unwrap_or_default();
    let per_column = format!("in {last}; each bar is {}", text::span(step));
    let chart = |title, headline, unit, series| {
        Chart { title, headline, unit, times: &times, series }.render()
    };
    html! {
        (chart("Throughput", (sum(&succeeded), per_column), Unit::Jobs, vec![succeeded]))
        (chart(
            "Failures",
            (sum(&failed), format!("final, and {} retried", sum(&retried))),
            Unit::Jobs,
            vec![failed, retried],
        ))
        (chart("Oldest due job", (text::span(longest), "at most".to_owned()), Unit::Millis, vec![age]))
    }
}
