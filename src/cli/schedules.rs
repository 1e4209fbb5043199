//! `schedules`.

use std::time::SystemTime;

use anyhow::Result;
use clap::{Args, Subcommand};
use relino::admin::{Admin, ScheduleInfo};
use serde_json::json;

use crate::console::Console;
use crate::exit::refusal;
use crate::pages::{self, Paging};
use crate::table::{cell, facts, list, section, table, word};
use crate::{enqueue, parse, time};

#[derive(Args)]
pub struct Schedules {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    paging: Paging,
}

#[derive(Subcommand)]
enum Command {
    /// List the schedules (the default)
    #[command(alias = "ls")]
    List(Paging),
    /// Show one, with its next ticks
    Show(Name),
    /// Start a run now, paused or not
    Trigger(Name),
    /// Stop its ticks until it is resumed
    Pause(Name),
    /// Let it tick again. The ticks of the pause are not made up for
    Resume(Name),
    /// Delete one that no running code declares
    Delete(Name),
}

#[derive(Args)]
struct Name {
    /// The name of the schedule
    #[arg(value_parser = parse::name)]
    name: String,
}

impl Schedules {
    pub async fn run(self, admin: &Admin, console: Console) -> Result<()> {
        let (outcome, result, name) = match self.command.unwrap_or(Command::List(self.paging)) {
            Command::List(paging) => return list_all(admin, paging, console).await,
            Command::Show(Name { name }) => {
                let (schedule, now) = (admin.schedule(&name).await?, admin.now().await?);
                return console.show(&schedule, || describe(&schedule, now));
            }
            Command::Trigger(Name { name }) => {
                let run = admin.trigger(&name).await?;
                return enqueue::report(&run, "Its last run has not ended", console);
            }
            Command::Pause(Name { name }) => ("paused", admin.pause_schedule(&name).await, name),
            Command::Resume(Name { name }) => ("resumed", admin.resume_schedule(&name).await, name),
            Command::Delete(Name { name }) => ("deleted", admin.delete_schedule(&name).await, name),
        };
        result.map_err(refusal)?;
        let text = format!("The schedule {name:?} is {outcome}.");
        console.show(&json!({ "name": name, "outcome": outcome }), || [text])
    }
}

async fn list_all(admin: &Admin, paging: Paging, console: Console) -> Result<()> {
    let page = paging.read(async |after, limit| admin.schedules(after, limit).await).await?;
    let now = admin.now().await?;
    let row = |schedule: &ScheduleInfo| {
        [
            schedule.name.clone(),
            schedule.job.clone(),
            schedule.schedule.timing.to_string(),
            word(schedule.status()),
            cell(schedule.last_ended_at.map(|at| time::relative(at, now))),
            schedule.consecutive_failures.to_string(),
            cell(schedule.next_ticks.first().map(|at| time::full(*at, now))),
        ]
    };
    let header = ["NAME", "JOB", "TIMING", "STATUS", "LAST RUN", "FAILURES", "NEXT TICK"];
    console.show(&page, || table(header, page.items.iter().map(row)))?;
    pages::explain(&page, "There are no schedules.", console);
    Ok(())
}

fn describe(info: &ScheduleInfo, now: SystemTime) -> Vec<String> {
    let full = |at| time::full(at, now);
    let source = if info.is_declared { "declared in code" } else { "made at run time" };
    let facts = facts([
        ("name", Some(info.name.clone())),
        ("job", Some(info.job.clone())),
        ("arguments", Some(info.args.clone())),
        ("timing", Some(info.schedule.timing.to_string())),
        ("status", Some(format!("{}, {source}", word(info.status())))),
        ("misfire", Some(word(info.schedule.misfire))),
        ("overlap", Some(info.schedule.overlap.to_string())),
        ("runs", list(&info.runs)),
        ("last ended", info.last_ended_at.map(full)),
        ("last missed", info.missed_at.map(full)),
        ("failures in a row", Some(info.consecutive_failures.to_string())),
    ]);
    [facts, section("Next ticks", info.next_ticks.iter().copied().map(full).collect())].concat()
}
