//! `stats`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use relino::admin::{Admin, Backlog, Filter, Throughput};
use serde_json::json;

use crate::console::Console;
use crate::exit::Exit;
use crate::jobs::Counts;
use crate::table::{cell, facts, list, section, table};
use crate::time;

#[derive(Args)]
pub struct Stats {
    /// The span to add up the throughput over. Nodes' reports stay for a day
    #[arg(long, default_value = "1h", value_name = "SPAN", value_parser = relino::duration::parse)]
    last: Duration,
}

impl Stats {
    pub async fn run(self, admin: &Admin, console: Console) -> Result<()> {
        if self.last > Duration::from_hours(24) {
            return Err(
                Exit::Invalid.because("nodes' reports stay for a day; give `--last` up to 24h")
            );
        }
        let all = Filter::default();
        let (counts, steps, backlogs, pauses) = tokio::try_join!(
            admin.counts(&all),
            admin.throughput(self.last, self.last / 120),
            admin.backlogs(),
            admin.pauses(),
        )?;
        let sum = |count: fn(&Throughput) -> u64| steps.iter().map(count).sum::<u64>();
        let (succeeded, failed, retried) =
            (sum(|step| step.succeeded), sum(|step| step.failed), sum(|step| step.retried));
        let counts = Counts(counts);
        let stats = json!({
            "counts": counts,
            "throughput": {
                "seconds": self.last.as_secs_f64(),
                "succeeded": succeeded,
                "failed": failed,
                "retried": retried,
            },
            "backlogs": backlogs,
            "pauses": pauses,
        });
        console.show(&stats, || {
            let sums = [("succeeded", succeeded), ("failed", failed), ("retried", retried)];
            let sums = facts(sums.map(|(what, sum)| (what, Some(sum.to_string()))));
            let header = ["NAME", "QUEUE", "OLDEST DUE", "NOTE"];
            let paused = facts([("jobs", list(&pauses.jobs)), ("queues", list(&pauses.queues))]);
            let sections = [
                counts.lines(),
                section(&format!("In the last {}", time::rough(self.last)), sums),
                section("Waiting", table(header, backlogs.iter().map(row))),
                section("Paused", paused),
            ];
            sections.concat()
        })
    }
}

fn row(backlog: &Backlog) -> [String; 4] {
    let age = (!backlog.age.is_zero()).then(|| format!("{} ago", time::rough(backlog.age)));
    let notes = [(backlog.is_paused, "paused"), (!backlog.is_runnable, "no live node can run it")];
    let notes = list(notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)));
    [backlog.name.clone(), backlog.queue.clone(), cell(age), notes.unwrap_or_default()]
}
