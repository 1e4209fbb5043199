//! What the soak measures. A process's figures come from Linux's `/proc`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::stage::Stage;

/// The tables that jobs fill. `sample` is left out: it keeps a row for each heartbeat for a day.
const TABLES: [&str; 11] = [
    "job", "history", "record", "failure", "signal", "key", "tag", "gate", "waiter", "wake",
    "witness",
];

pub struct Reading {
    pub name: String,
    pub value: u64,
    /// A rise that is too small to mean anything.
    pub slack: u64,
}

/// The same gauges, in the same order, each time. This process is the producer.
pub async fn read(stage: &Stage, workers: &[u32]) -> Result<Vec<Reading>> {
    let mut readings = Vec::new();
    let mut add = |name, value, slack| readings.push(Reading { name, value, slack });
    for (who, pids) in [("workers", workers), ("producer", &[std::process::id()])] {
        let sum =
            |gauge: fn(u32) -> Result<u64>| pids.iter().copied().map(gauge).sum::<Result<_>>();
        add(format!("KiB of memory in the {who}"), sum(memory)?, 1024);
        add(format!("connections and files open in the {who}"), sum(descriptors)?, 4);
    }
    for table in TABLES {
        let rows = stage.client.app.count_rows(&format!("relino_{table}")).await?;
        // The live table holds the unfinished rounds, whose number swings with the machine's load.
        add(format!("rows in {table}"), rows as u64, if table == "job" { 5000 } else { 500 });
    }
    add("KiB of tables on disk".to_owned(), bytes_under(&stage.server.tables) / 1024, 4096);
    Ok(readings)
}

fn memory(pid: u32) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:"));
    Ok(line.context("a worker has ended")?.trim_end_matches("kB").trim().parse()?)
}

fn descriptors(pid: u32) -> Result<u64> {
    Ok(fs::read_dir(format!("/proc/{pid}/fd"))?.count() as u64)
}

/// A file that the server removes meanwhile counts for nothing.
fn bytes_under(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| bytes_under(&entry.path())).sum(),
        Err(_) => fs::metadata(path).map_or(0, |file| file.len()),
    }
}
