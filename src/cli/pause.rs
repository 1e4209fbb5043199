//! `pause` and `resume`.

use anyhow::Result;
use clap::{Args, ValueEnum};
use relino::admin::Admin;
use serde::Serialize;
use serde_json::json;

use crate::cluster::{names, warn_if_unknown};
use crate::console::Console;
use crate::parse;
use crate::table::word;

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
