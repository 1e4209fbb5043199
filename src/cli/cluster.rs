//! `nodes`, `catalogue`, `pause` and `resume`.

use anyhow::Result;
use clap::{Args, ValueEnum};
use relino::admin::{Admin, JobInfo, Node};
use serde::Serialize;
use serde_json::json;

use crate::console::{self, Console};
use crate::table::{cell, list, preview, table, word};
use crate::{parse, time};

const NO_NODES: &str = "No node is running.";

pub async fn nodes(admin: &Admin, console: Console) -> Result<()> {
    let (nodes, now) = (admin.nodes().await?, admin.now().await?);
    let row = |node: &Node| {
        let state = match (node.is_live, node.lost_at) {
            (true, _) => "live",
            (false, None) => "silent",
            (false, Some(_)) => "lost",
        };
        [
            node.id.clone(),
            state.to_owned(),
            node.host.clone(),
            cell(node.version.as_ref()),
            node.load.to_string(),
            time::relative(node.started_at, now),
            time::relative(node.seen_at, now),
            cell(list(node.queues.iter().map(|(queue, slots)| format!("{queue}={slots}")))),
        ]
    };
    let header = ["NODE", "STATE", "HOST", "VERSION", "RUNNING", "STARTED", "SEEN", "SLOTS"];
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

#[derive(Clone, Copy, Serialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Job,
    Queue,
}

#[derive(Args)]
pub struct Pausable {
    /// What the name is of
    #[arg(ignore_case = true)]
    kind: Kind,
    /// The name of the jobs, or of the queue
    #[arg(value_parser = parse::name)]
    name: String,
}

impl Pausable {
    pub async fn pause(self, admin: &Admin, console: Console) -> Result<()> {
        let known: Vec<_> = match self.kind {
            Kind::Job => {
                admin.pause_job(&self.name).await?;
                admin.catalogue().await?.iter().flat_map(names).cloned().collect()
            }
            Kind::Queue => {
                admin.pause_queue(&self.name).await?;
                let queues = admin.nodes().await?.into_iter().flat_map(|n| n.queues.into_keys());
                queues.chain(admin.backlogs().await?.into_iter().map(|b| b.queue)).collect()
            }
        };
        warn_if_unknown(&word(self.kind), &self.name, &known);
        self.report(true, "is paused. Jobs that are running go on", console)
    }

    pub async fn resume(self, admin: &Admin, console: Console) -> Result<()> {
        let was_paused = match self.kind {
            Kind::Job => admin.resume_job(&self.name).await?,
            Kind::Queue => admin.resume_queue(&self.name).await?,
        };
        self.report(false, if was_paused { "is resumed" } else { "was not paused" }, console)
    }

    fn report(self, is_paused: bool, outcome: &str, console: Console) -> Result<()> {
        let Self { kind, name } = self;
        let text = format!("The {} {name:?} {outcome}.", word(kind));
        console.show(&json!({ "kind": kind, "name": name, "is_paused": is_paused }), || [text])
    }
}
