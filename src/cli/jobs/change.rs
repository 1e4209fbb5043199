//! `jobs retry`, `restart`, `cancel` and `delete`.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use relino::JobId;
use relino::admin::{Action, Admin, Filter, Report};
use serde::Serialize;

use super::Selection;
use super::list::{NO_MATCH, count};
use crate::console::{self, Console};
use crate::exit::Exit;
use crate::parse;
use crate::table::{plural, word};

#[derive(Args)]
pub struct Rerun {
    /// Start the jobs evenly over this span, instead of all at once
    #[arg(long, default_value = "0s", value_name = "SPAN", value_parser = relino::duration::parse)]
    spread: Duration,
    #[command(flatten)]
    change: Change,
}

impl Rerun {
    pub async fn run(self, action: Action, admin: &Admin, console: Console) -> Result<Exit> {
        Change { spread: self.spread, ..self.change }.run(action, admin, console).await
    }
}

#[derive(Args)]
pub struct Change {
    /// The jobs. Without ids, the filters choose them
    #[arg(value_name = "ID", value_parser = parse::id)]
    ids: Vec<JobId>,
    /// Allow a change with no id and no filter
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// Say what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    #[arg(skip)]
    spread: Duration,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Serialize)]
struct Outcome {
    action: Action,
    is_dry_run: bool,
    #[serde(flatten)]
    report: Report,
    /// The job that restarts a single one.
    #[serde(skip_serializing_if = "Option::is_none")]
    new_id: Option<JobId>,
}

impl Change {
    pub async fn run(self, action: Action, admin: &Admin, console: Console) -> Result<Exit> {
        let Self { ids, all, dry_run, yes, spread, selection } = self;
        let (ids, mut filter) = (BTreeSet::from_iter(ids), selection.filter(admin).await?);
        let is_unfiltered = filter == Filter::default();
        let report = Report::default();
        let mut outcome = Outcome { action, is_dry_run: dry_run, report, new_id: None };

        if let Some(id) = ids.first().filter(|_| ids.len() == 1) {
            admin.relino().handle::<()>(*id).status().await?;
            // Only this call tells the id of the new job.
            if action == Action::Restart && is_unfiltered && !dry_run {
                let new_id = admin.change_job(action, *id).await.map_err(crate::exit::refusal)?;
                (outcome.new_id, outcome.report.changed) = (Some(new_id), 1);
                return outcome.print(console);
            }
        }
        if !ids.is_empty() {
            filter.ids = Some(ids.iter().copied().collect());
            outcome.apply(admin, filter, spread, ids.len() as u64).await?;
            return outcome.print(console);
        }

        if is_unfiltered && !all {
            let reason = "give the ids of the jobs, or a filter such as `--name`, or `--all`";
            return Err(Exit::Invalid.because(reason));
        }
        let must_ask = !yes && !dry_run;
        filter = action.within_reach(filter);
        if must_ask {
            filter = action.as_of(admin.now().await?, filter);
        }
        let total = count(admin, &filter).await?;
        if total == 0 {
            console.hint(NO_MATCH);
            return outcome.print(console);
        }
        if must_ask {
            console::confirm(&format!("{} {}", word(action), describe(&filter, total)))?;
        }
        outcome.apply(admin, filter, spread, total).await?;
        outcome.print(console)
    }
}

fn describe(filter: &Filter, total: u64) -> String {
    let jobs = match filter.status {
        Some(status) => plural(total, &format!("{status} job")),
        None if filter.is_live => plural(total, "live job"),
        None => format!("{} in any status", plural(total, "job")),
    };
    match &filter.name {
        Some(name) => format!("{jobs} named {name:?}"),
        None => jobs,
    }
}

impl Outcome {
    async fn apply(
        &mut self,
        admin: &Admin,
        filter: Filter,
        spread: Duration,
        total: u64,
    ) -> Result<()> {
        let bar = console::progress_bar(&word(self.action), total);
        let change = admin.change(self.action, filter).dry_run(self.is_dry_run).spread(spread);
        let mut changed = 0;
        let result = change.on_progress(|report| {
            changed = if self.is_dry_run { 0 } else { report.changed };
            bar.set_position(report.total());
        });
        self.report = result
            .await
            .with_context(|| format!("stopped after changing {}", plural(changed, "job")))?;
        Ok(())
    }

    fn print(&self, console: Console) -> Result<Exit> {
        let (done, left) = match (self.is_dry_run, self.action) {
            (true, action) => (format!("Would {}", word(action)), "Would skip"),
            (_, Action::Retry) => ("Retried".to_owned(), "Skipped"),
            (_, Action::Restart) => ("Restarted".to_owned(), "Skipped"),
            (_, Action::Cancel) => ("Cancelled".to_owned(), "Skipped"),
            (_, Action::Delete) => ("Deleted".to_owned(), "Skipped"),
        };
        let new_id = self.new_id.map(|id| format!(" as {id}")).unwrap_or_default();
        let done = format!("{done} {}{new_id}.", plural(self.report.changed, "job"));
        let skipped = self.report.skipped.iter();
        let left =
            skipped.map(|(reason, jobs)| format!("{left} {}: {reason}.", plural(jobs, "job")));
        console.show(self, || [done].into_iter().chain(left))?;
        Ok(if self.report.skipped.is_empty() { Exit::Done } else { Exit::Refused })
    }
}
