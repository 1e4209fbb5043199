//! `jobs list` and `jobs count`.

use std::time::SystemTime;

use anyhow::Result;
use clap::Args;
use relino::Status;
use relino::admin::{self, Admin, Filter, JobSummary};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::Selection;
use crate::console::{self, Console};
use crate::pages::{self, Paging};
use crate::table::{preview, table};
use crate::time;

pub const NO_MATCH: &str =
    "No job matches. Names, queues, keys, tags and steps are case-sensitive.";

#[derive(Args)]
pub struct List {
    /// Print only the ids, one on each line
    #[arg(long, short = 'q')]
    ids: bool,
    #[command(flatten)]
    paging: Paging,
    #[command(flatten)]
    selection: Selection,
}

impl List {
    pub async fn run(self, admin: &Admin, console: Console) -> Result<()> {
        let filter = self.selection.filter(admin).await?;
        let page = self.paging.read(async |after, most| admin.jobs(&filter, after, most).await);
        let (page, now) = (page.await?, admin.now().await?);
        let (jobs, header) = (&page.items, ["ID", "NAME", "STATUS", "ATTEMPT", "WHEN", "DETAIL"]);
        console.show(&page, || match self.ids {
            true => jobs.iter().map(|job| job.id.to_string()).collect(),
            false => table(header, jobs.iter().map(|job| row(job, now))),
        })?;
        let if_empty = if filter == Filter::default() { "There are no jobs." } else { NO_MATCH };
        pages::explain(&page, if_empty, console);
        Ok(())
    }
}

fn row(job: &JobSummary, now: SystemTime) -> [String; 6] {
    let (event, at) = job.milestone();
    [
        job.id.to_string(),
        job.name.clone(),
        job.status.to_string(),
        job.attempt.to_string(),
        format!("{event} {}", time::relative(at, now)),
        preview(&job.open_error().map_or_else(|| job.args_preview.clone(), ToString::to_string)),
    ]
}

#[derive(Args)]
pub struct Count {
    /// Print one exact total, however long that takes
    #[arg(long)]
    total: bool,
    #[command(flatten)]
    selection: Selection,
}

impl Count {
    pub async fn run(self, admin: &Admin, console: Console) -> Result<()> {
        let filter = self.selection.filter(admin).await?;
        if self.total {
            let jobs = count(admin, &filter).await?;
            return console.show(&json!({ "jobs": jobs }), || [jobs.to_string()]);
        }
        let counts = Counts(admin.counts(&filter).await?);
        console.show(&counts, || counts.lines())?;
        if counts.0.iter().any(|(_, count)| !count.is_exact) {
            console.hint("A count with a + stopped early. `--total` counts to the end.");
        }
        Ok(())
    }
}

pub async fn count(admin: &Admin, filter: &Filter) -> Result<u64> {
    let _spinner = console::spinner("Counting");
    Ok(admin.count(filter).await?)
}

/// In JSON, an object keyed by status.
pub struct Counts(pub Vec<(Status, admin::Count)>);

impl Counts {
    pub fn lines(&self) -> Vec<String> {
        let rows = self.0.iter().map(|(status, count)| [status.to_string(), count.to_string()]);
        table(["STATUS", "JOBS"], rows)
    }
}

impl Serialize for Counts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().copied())
    }
}
