//! The code of the stored jobs. Its names are in the fixture, and must stay.

use std::future::pending;
use std::time::Duration;

use anyhow::{Result, ensure};
use relino::{Context, fatal, job, step};

use crate::support::Probe;

pub const ALL: &[&str] = &["format_order", "format_single"];

/// While this is noted, each job stops in the state that it is to be stored in.
pub const RECORDING: &str = "recording";

/// Longer than a recording takes.
pub const A_WHILE: Duration = Duration::from_secs(5);

async fn stop_here(probe: &Probe, case: &str) {
    if probe.count(RECORDING) > 0 {
        probe.note(format!("stopped {case}"));
        pending().await
    }
}

#[step(undo = format_release)]
async fn format_reserve(_: &Context, #[state] probe: &Probe, case: &str) -> Result<String> {
    probe.note(format!("reserve {case}"));
    Ok(format!("{case} \\ 'é\""))
}

#[step]
async fn format_release(_: &Context, #[state] probe: &Probe, hold: String) -> Result<()> {
    stop_here(probe, "undoing").await;
    probe.note(format!("release {hold}"));
    Ok(())
}

#[job(key = case, keep = "36500d", backoff = "5s")]
pub async fn format_order(ctx: &Context, #[state] probe: &Probe, case: String) -> Result<String> {
    let is_recording = probe.count(RECORDING) > 0;
    if case == "failed" && is_recording {
        return Err(fatal("the card was declined"));
    }
    let hold = format_reserve(ctx, &case).await?;
    match case.as_str() {
        "running" => stop_here(probe, &case).await,
        "retrying" => ensure!(!is_recording, "the bank is away"),
        "sleeping" => ctx.sleep("nap", A_WHILE).await?,
        "listening" | "child" => _ = ctx.wait_for::<()>("go", None).await?,
        "signalled" => {
            ctx.wait_for::<()>("go", None).await?;
            ctx.wait_for::<()>("early", None).await?;
        }
        "parent" => _ = ctx.join(ctx.spawn("child", format_order("child".into())).await?).await?,
        "undoing" => return Err(fatal("out of stock")),
        _ => {}
    }
    Ok(hold)
}

#[job(key = case, keep = "36500d", concurrency = 1)]
pub async fn format_single(#[state] probe: &Probe, case: String) -> Result<()> {
    stop_here(probe, &case).await;
    Ok(())
}
