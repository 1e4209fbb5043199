//! The worker's side of a run.

use anyhow::Result;

use crate::Library;
use crate::protocol::{Stage, Stopped, await_line, send};
use crate::tally::{self, Tally};

pub async fn run(library: impl Library, units: u32, timed: bool) -> Result<()> {
    let tally = tally::install(Tally::new(units, timed));
    send(&Stage::Connected)?;

    await_line().await?;
    let worker = library.start().await?;
    send(&Stage::Started)?;
    if let Err(stall) = tally.all_ran().await {
        // The worker's own error, if it has one, says more.
        return library.stop(worker).await.and(Err(stall));
    }
    send(&Stage::AllRan)?;

    await_line().await?;
    library.stop(worker).await?;
    tally.check_each_ran_once()?;
    send(&Stopped { peak_bytes: peak_bytes(), started_at: tally.started_at() })
}

// Not `getrusage`, whose peak includes the parent's memory from before `exec`.
fn peak_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}
