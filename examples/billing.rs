//! A billing run in four shards, which together stay under the rate limit of a payment provider.
//!
//! ```text
//! cargo run --example billing
//! ```

use std::time::Instant;

use relino::{Context, Relino, job, step};

const CUSTOMERS: u32 = 40;

/// The limit is for the whole cluster. A step that refunds would share it by giving the same name.
#[step(key = customer, rate = "10/250ms", rate_name = "payments")]
async fn charge(ctx: &Context, customer: u32) -> anyhow::Result<u32> {
    if customer == 14 && ctx.attempt() == 1 {
        println!("customer {customer}: the provider did not answer");
        anyhow::bail!("the provider did not answer");
    }
    Ok(100 * customer)
}

/// Each part bills its share of the customers. A part that fails is retried alone, and resumes at
/// the charge that failed.
#[job(key = month, shards = 4, backoff = "100ms")]
async fn bill(ctx: &Context, month: String) -> anyhow::Result<u32> {
    let (shard, mut cents) = (ctx.shard(), 0);
    for customer in (1..=CUSTOMERS).filter(|customer| customer % shard.count == shard.index) {
        cents += charge(ctx, customer).await?;
    }
    println!("{month}: part {} billed {cents} cents on attempt {}", shard.index, ctx.attempt());
    Ok(cents)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let relino = Relino::connect(format!("sqlite://{}/jobs.db", folder.path().display())).await?;
    let worker = relino.worker().start().await?;

    let began = Instant::now();
    let parts = relino.enqueue(bill("2027-01".to_owned())).await?.result().await?;
    let cents: u32 = parts.iter().sum();
    println!("{} parts billed {cents} cents in {:.1?}", parts.len(), began.elapsed());

    let again = relino.enqueue(bill("2027-01".to_owned())).await?;
    println!("the same month again: duplicate = {}", again.is_duplicate());
    worker.shutdown().await;
    Ok(())
}
