//! Jobs of 50 names, which succeed at once or fail in one of their steps.

use anyhow::{Result, ensure};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use relino::{Context, Request, job};

include!(concat!(env!("OUT_DIR"), "/order.rs"));

pub const TAG: &str = "imported";

/// Each step, and the error that it can fail with.
pub const STEPS: [(&str, &str); 4] = [
    ("reserve", "the warehouse has none left"),
    ("charge", "the card was declined"),
    ("invoice", "the tax service timed out"),
    ("ship", "the carrier refused the address"),
];

/// A job of each name.
pub fn succeeding(order: u32) -> impl Iterator<Item = Request<()>> {
    ORDER.iter().map(move |job| job(order, None))
}

/// A job of each name for each step that can fail. Each has a key and a tag.
pub fn failing(order: u32) -> impl Iterator<Item = Request<()>> {
    (0..STEPS.len()).flat_map(move |step| {
        ORDER.iter().map(move |job| job(order, Some(step)).key(format!("{order}-{step}")).tag(TAG))
    })
}

// Boxed, so that it is compiled once and not into each job.
fn fulfil(ctx: &Context, order: u32, fault: Option<usize>) -> BoxFuture<'_, Result<()>> {
    async move {
        let Some(fault) = fault else { return Ok(()) };
        for (step, (name, error)) in STEPS.into_iter().enumerate() {
            let run = async move {
                ensure!(step != fault, "order {order}: {error}");
                Ok(order)
            };
            ctx.step(name, run).await?;
        }
        Ok(())
    }
    .boxed()
}
