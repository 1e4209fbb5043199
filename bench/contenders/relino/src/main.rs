//! relino, on its default settings. It keeps every job's history.

use std::ops::Range;

use anyhow::Result;
use harness::{Library, NAMESPACE, pad, tally};
use relino::{Context, Relino, job, step};

#[job]
async fn noop(n: u32, pad: String) -> Result<()> {
    drop(pad);
    tally::record(n);
    Ok(())
}

#[step(key = unit)]
async fn count(_ctx: &Context, unit: u32) -> Result<u32> {
    tally::record(unit);
    Ok(unit)
}

#[job]
async fn stepped(ctx: &Context, n: u32, steps: u32) -> Result<()> {
    for i in 0..steps {
        count(ctx, n * steps + i).await?;
    }
    Ok(())
}

struct Contender(Relino);

impl Library for Contender {
    type Worker = relino::Worker;

    async fn connect(url: &str) -> Result<Self> {
        Ok(Self(Relino::builder().namespace(NAMESPACE).connect(url).await?))
    }

    async fn enqueue(&self, n: u32) -> Result<()> {
        self.0.enqueue(noop(n, pad(n))).await?;
        Ok(())
    }

    async fn enqueue_many(&self, numbers: Range<u32>, steps: u32) -> Result<()> {
        let request = |n| if steps == 0 { noop(n, pad(n)) } else { stepped(n, steps) };
        self.0.enqueue_many(numbers.map(request)).await?;
        Ok(())
    }

    async fn start(&self) -> Result<Self::Worker> {
        Ok(self.0.worker().start().await?)
    }

    async fn stop(&self, worker: Self::Worker) -> Result<()> {
        worker.shutdown().await;
        Ok(())
    }
}

fn main() -> Result<()> {
    harness::main::<Contender>()
}
