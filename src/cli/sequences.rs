//! `sequences`.

use anyhow::Result;
use clap::{Args, Subcommand};
use relino::admin::{Admin, BlockedSequence};
use serde_json::json;

use crate::console::Console;
use crate::exit::refusal;
use crate::pages::{self, Paging};
use crate::table::{cell, table, word};

#[derive(Args)]
pub struct Sequences {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    paging: Paging,
}

#[derive(Subcommand)]
enum Command {
    /// List the sequences that cannot go on by themselves (the default)
    #[command(alias = "ls")]
    List(Paging),
    /// Let a sequence go on past the position that blocks it
    Skip {
        /// The name of the sequence
        name: String,
        /// The position, as the list shows it
        #[arg(value_parser = clap::value_parser!(u64).range(1..))]
        position: u64,
    },
}

impl Sequences {
    pub async fn run(self, admin: &Admin, console: Console) -> Result<()> {
        match self.command.unwrap_or(Command::List(self.paging)) {
            Command::List(paging) => list(admin, paging, console).await,
            Command::Skip { name, position } => {
                admin.skip(&name, position).await.map_err(refusal)?;
                let text = format!("The sequence {name:?} is past position {position}.");
                console.show(&json!({ "name": name, "position": position }), || [text])
            }
        }
    }
}

async fn list(admin: &Admin, paging: Paging, console: Console) -> Result<()> {
    let page = paging.read(async |after, most| admin.blocked_sequences(after, most).await).await?;
    let row = |blocked: &BlockedSequence| {
        let BlockedSequence { name, position, reason, job, .. } = blocked;
        [name.clone(), position.to_string(), word(reason), cell(*job)]
    };
    let header = ["SEQUENCE", "POSITION", "REASON", "JOB"];
    console.show(&page, || table(header, page.items.iter().map(row)))?;
    if !page.items.is_empty() {
        console.hint("Retry or enqueue the job, or run `relino sequences skip SEQUENCE POSITION`.");
    }
    pages::explain(&page, "No sequence is blocked.", console);
    Ok(())
}
