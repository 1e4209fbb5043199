//! `nodes` and `catalogue`, and the names that those know.

use anyhow::Result;
use relino::admin::{Admin, JobInfo, Node};

use crate::console::{self, Console};
use crate::table::{cell, list, preview, table, word};
use crate::time;

const NO_NODES: &str = "No node is running.";

pub async fn nodes(admin: &Admin, console: Console) -> Result<()> {
    let (nodes, now) = (admin.nodes().await?, admin.now().await?);
    let row = |node: &Node| {
        [
            node.id.clone(),
            word(node.status()),
            node.host.clone(),
            cell(node.version.as_ref()),
            node.load.to_string(),
            time::relative(node.started_at, now),
            time::relative(node.seen_at, now),
            cell(list(node.queues.iter().map(|(queue, slots)| format!("{queue}={slots}")))),
        ]
    };
    let header = ["NODE", "STATUS", "HOST", "VERSION", "RUNNING", "STARTED", "SEEN", "SLOTS"];
    if nodes.is_empty() {
        console.hint(NO_NODES);
    }
    console.show(&nodes, || table(header, nodes.iter().map(row)))
}

pub async fn catalogue(admin: &Admin, console: Console) -> Result<()> {
    let jobs = admin.catalogue().await?;
    let row = |job: &JobInfo| {
        [
            job.name.clone(),
            job.queue.clone(),
            cell(list(&job.params)),
            cell(list(&job.steps)),
            cell(job.schedule.as_ref().map(|schedule| &schedule.timing)),
            preview(job.description.lines().next().unwrap_or_default()),
        ]
    };
    if jobs.is_empty() {
        console.hint(NO_NODES);
    }
    let header = ["NAME", "QUEUE", "ARGUMENTS", "STEPS", "SCHEDULE", "DESCRIPTION"];
    console.show(&jobs, || table(header, jobs.iter().map(row)))
}

/// Warns if `name` is none of the `known` ones, as it may be mistyped.
pub fn warn_if_unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a String>) {
    let fold = |name: &str| name.to_lowercase().replace(['-', '_', ' '], "");
    let alike: Vec<_> = known.into_iter().filter(|known| fold(known) == fold(name)).collect();
    if !alike.iter().any(|known| *known == name) {
        let guess = alike.first().map(|known| format!("; did you mean {known:?}?"));
        let guess = guess.unwrap_or_default();
        console::note(format!("warning: no running node has the {what} {name:?}{guess}"));
    }
}

/// The name of a job, and its former ones.
pub fn names(job: &JobInfo) -> impl Iterator<Item = &String> {
    job.aliases.iter().chain([&job.name])
}
