//! Jobs, steps and cron on a SQLite file.
//!
//!     cargo run --example quickstart

use std::time::Duration;

use relino::{Context, Relino, job, step};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

#[derive(Clone, Serialize, Deserialize)]
struct Order {
    id: u32,
    item: String,
}

#[step]
async fn reserve(_ctx: &Context, order: &Order) -> anyhow::Result<()> {
    println!("  reserve: put one {} aside", order.item);
    Ok(())
}

#[step]
async fn charge(ctx: &Context, order: &Order) -> anyhow::Result<String> {
    if ctx.attempt() == 1 {
        println!("  charge: failed");
        anyhow::bail!("the bank did not answer");
    }
    println!("  charge: paid");
    Ok(format!("receipt-{}", order.id))
}

/// A retry resumes at `charge`, because the success of `reserve` is on record.
#[job(key = order.id, retries = 3, backoff = "200ms")]
async fn checkout(ctx: &Context, order: Order) -> anyhow::Result<String> {
    println!("checkout of order {}, attempt {}", order.id, ctx.attempt());
    reserve(ctx, &order).await?;
    Ok(charge(ctx, &order).await?)
}

#[job]
async fn ask_for_review(item: String) -> anyhow::Result<()> {
    println!("delayed job: how do you like your {item}?");
    Ok(())
}

/// With six fields, the first is the second. Nothing enqueues this job: the worker finds it.
#[job(cron = "* * * * * *")]
async fn count_ticks(#[state] ticks: &watch::Sender<u32>) -> anyhow::Result<()> {
    ticks.send_modify(|count| *count += 1);
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    // A new file each time. On an old one, the order would be a duplicate from the start.
    let folder = std::env::temp_dir().join(format!("relino-quickstart-{}", std::process::id()));
    std::fs::create_dir(&folder)?;
    let relino = Relino::connect(format!("sqlite://{}/jobs.db", folder.display())).await?;

    let (counter, mut ticks) = watch::channel(0_u32);
    let worker = relino.worker().state(counter).start().await?;

    let order = Order { id: 42, item: "teapot".into() };
    let job = relino.enqueue(checkout(order.clone())).await?;
    println!("result: {}", job.result().await?);
    for step in job.steps().await? {
        println!("  step {}: {:?} on try {}", step.name(), step.status(), step.tries());
    }

    let again = relino.enqueue(checkout(order.clone())).await?;
    println!("same order again: duplicate = {}, {}", again.is_duplicate(), again.result().await?);

    let review = ask_for_review(order.item).delay(Duration::from_millis(500));
    relino.enqueue(review).await?.result().await?;

    ticks.wait_for(|count| *count > 0).await?;
    println!("cron job: ticked");

    worker.shutdown().await;
    // Some systems cannot remove a file that is still open.
    let _ = std::fs::remove_dir_all(folder);
    Ok(())
}
