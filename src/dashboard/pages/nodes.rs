//! The nodes, live and lost.

use std::time::SystemTime;

use axum::response::IntoResponse;
use maud::{Markup, html};

use crate::admin::{Node, NodeStatus};
use crate::dashboard::problem::Answer;
use crate::dashboard::view::layout::Page;
use crate::dashboard::view::{parts, text};
use crate::dashboard::visit::{Root, Visit};

/// A process that keeps crashing leaves a lost node at each start. Those come last.
const MOST_NODES: usize = 300;

pub async fn show(visit: Visit) -> Answer {
    let admin = &visit.admin;
    let (nodes, server, now) = tokio::try_join!(admin.nodes(), admin.server(), admin.now())?;
    let about = "Every process that runs a worker, and those that were lost within a day.";
    let body = html! {
        header.top { (parts::heading("Nodes", about)) }
        @if !server.is_durable {
            p.banner.warn { "The database does not wait for the disk, so a power cut can lose jobs." }
        }
        section #nodes .card data-live {
            @if nodes.is_empty() {
                (parts::empty("No node is running", "Jobs wait until a process starts a worker."))
            } @else {
                table.stacks {
                    thead { tr {
                        th { "Node" } th { "Status" } th { "Version" } th { "Slots" } th { "Jobs" }
                        th.number { "Running" } th.number { "Started" } th.number { "Heartbeat" }
                    } }
                    tbody { @for node in nodes.iter().take(MOST_NODES) { (row(&visit.root, node, now)) } }
                }
            }
            @if nodes.len() > MOST_NODES { p.note { "The first " (MOST_NODES) " of " (nodes.len()) "." } }
        }
        p.muted { (server.kind) " " (server.version) ", namespace " code { (server.namespace) } }
    };
    Ok(Page::new("Nodes", Some("nodes")).render(&visit, body).into_response())
}

fn row(root: &Root, node: &Node, now: SystemTime) -> Markup {
    let status = node.status();
    let tone = match status {
        NodeStatus::Live => "good",
        NodeStatus::Silent => "warn",
        _ => "bad",
    };
    html! {
        tr {
            td { span.name { (node.id) } small { (node.host) } }
            td data-label="Status" { (parts::badge(tone, &text::word(status))) }
            td data-label="Version" { @if let Some(version) = &node.version { (version) } @else { (parts::dash()) } }
            td data-label="Slots" {
                div.chips {
                    @for (queue, slots) in &node.queues {
                        a href=(root.jobs_with("queue", queue)) { bdi { (queue) } " " strong { (slots) } }
                    }
                }
            }
            td data-label="Jobs" {
                details {
                    summary { (text::plural(node.jobs.len() as u64, "name")) }
                    @for name in &node.jobs { div { a href=(root.jobs_with("name", name)) { (name) } } }
                }
            }
            td.number data-label="Running" { (text::number(node.load)) }
            td.number data-label="Started" { (parts::time(node.started_at, now)) }
            td.number data-label="Heartbeat" { (parts::time(node.seen_at, now)) }
        }
    }
}
