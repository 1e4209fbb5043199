//! The overview's tables of queues and job names, and their pauses.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use maud::{Markup, html};

use crate::admin::{Backlog, Node, Pauses};
use crate::dashboard::params::Params;
use crate::dashboard::problem::{Answer, Problem};
use crate::dashboard::view::notice::Done;
use crate::dashboard::view::{parts, text};
use crate::dashboard::visit::Visit;

const MOST_ROWS: usize = 200;

/// One queue, or one job name.
#[derive(Default)]
struct Row {
    /// The slots of a queue, or the nodes that run a name.
    capacity: usize,
    age: Duration,
    is_paused: bool,
    is_stranded: bool,
}

struct Table<'a> {
    title: &'a str,
    /// The field of a filter, and of the form, that a row's name goes in.
    field: &'a str,
    capacity: &'a str,
    rows: BTreeMap<&'a str, Row>,
}

pub fn tables(visit: &Visit, backlogs: &[Backlog], pauses: &Pauses, nodes: &[Node]) -> Markup {
    let table = |title, field, capacity| Table { title, field, capacity, rows: BTreeMap::new() };
    let mut queues = table("Queues", "queue", "Slots");
    let mut names = table("Job names", "name", "Nodes");
    for node in nodes.iter().filter(|node| node.is_live) {
        for (queue, slots) in &node.queues {
            let row = queues.row(queue);
            row.capacity = row.capacity.saturating_add(*slots);
        }
        node.jobs.iter().for_each(|name| names.row(name).capacity += 1);
    }
    for backlog in backlogs {
        queues.row(&backlog.queue).wait(backlog);
        names.row(&backlog.name).wait(backlog);
        names.row(&backlog.name).is_stranded |= !backlog.is_runnable;
    }
    queues.pause(&pauses.queues);
    names.pause(&pauses.jobs);
    html! { (queues.render(visit)) (names.render(visit)) }
}

impl Row {
    fn wait(&mut self, backlog: &Backlog) {
        self.age = self.age.max(backlog.age);
    }
}

impl<'a> Table<'a> {
    fn row(&mut self, name: &'a str) -> &mut Row {
        self.rows.entry(name).or_default()
    }

    fn pause(&mut self, names: &'a BTreeSet<String>) {
        names.iter().for_each(|name| self.row(name).is_paused = true);
    }

    fn render(&self, visit: &Visit) -> Markup {
        // Rows keep their places from one update to the next, or a click could hit the wrong one.
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort_by_key(|(_, row)| Reverse((row.is_paused, row.is_stranded, row.age)));
        rows.truncate(MOST_ROWS);
        rows.sort_by_key(|(name, _)| **name);
        html! {
            section.card {
                h2 { (self.title) }
                @if rows.is_empty() {
                    (parts::empty("None yet", "They appear with the first node or job."))
                } @else {
                    table.compact {
                        thead { tr {
                            th { "Name" }
                            th.number { (self.capacity) }
                            th.number { "Oldest due" }
                            th { span.unseen { "Actions" } }
                        } }
                        tbody { @for (name, row) in &rows { (self.line(visit, name, row)) } }
                    }
                }
                @if rows.len() < self.rows.len() {
                    p.note { "The " (rows.len()) " of " (self.rows.len()) " that are paused or have waited longest." }
                }
            }
        }
    }

    fn line(&self, visit: &Visit, name: &str, row: &Row) -> Markup {
        let (action, label) = if row.is_paused { ("resume", "Resume") } else { ("pause", "Pause") };
        let button = html! {
            button.small name="action" value=(action) aria-label={ (label) " " (name) } { (label) }
        };
        let url = visit.root.link("pauses", &visit.query.only(&["last"]));
        html! {
            tr {
                td {
                    a.name href=(visit.root.jobs_with(self.field, name)) { (name) }
                    @if row.is_paused { " " (parts::badge("warn", "paused")) }
                    @if row.is_stranded { " " (parts::badge("bad", "no node")) }
                }
                td.number { @if row.capacity == 0 { (parts::dash()) } @else { (row.capacity) } }
                td.number { @if row.age.is_zero() { (parts::dash()) } @else { (text::span(row.age)) } }
                td.end { (parts::form(visit, &url, &[(self.field, name)], button)) }
            }
        }
    }
}

pub async fn change(visit: Visit, form: Params) -> Answer {
    let (admin, action) = (&visit.admin, form.required("action")?);
    match (action, form.word("queue")?, form.word("name")?) {
        ("pause", Some(queue), None) => admin.pause_queue(queue).await?,
        ("pause", None, Some(name)) => admin.pause_job(name).await?,
        ("resume", Some(queue), None) => _ = admin.resume_queue(queue).await?,
        ("resume", None, Some(name)) => _ = admin.resume_job(name).await?,
        _ => return Err(Problem::invalid("pause or resume either a `queue` or a `name`")),
    }
    Ok(visit.finish("overview", if action == "pause" { Done::PAUSED } else { Done::RESUMED }))
}
