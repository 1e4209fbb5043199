//! relino, on its default settings. It keeps every job's history, unless its argument is
//! `no-history`.

use std::ops::Range;

use anyhow::Result;
use harness::{Library, pad, tally};
use relino::{Context, Relino, Request, job, step};

#[job]
async fn noop(n: u32, pad: String) -> Result<()> {
    drop(pad);
    tally::record(n);
    Ok(())
}

#[job(keep = "0s")]
async fn forgotten(n: u32, pad: String) -> Result<()> {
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

struct Contender {
    relino: Relino,
    plain: fn(u32, String) -> Request<()>,
}

impl Library for Contender {
    type Worker = relino::Worker;

    async fn connect(url: &str) -> Result<Self> {
        let keeps_history = std::env::args().all(|argument| argument != "no-history");
        let plain = if keeps_history { noop } else { forgotten };
        Ok(Self { relino: Relino::connect(url).await?, plain })
    }

    async fn enqueue(&self, n: u32) -> Result<()> {
        self.relino.enqueue((self.plain)(n, pad(n))).await?;
        Ok(())
    }

    async fn enqueue_many(&self, numbers: Range<u32>, steps: u32) -> Result<()> {
        let request = |n| if steps == 0 { (self.plain)(n, pad(n)) } else { stepped(n, steps) };
        self.relino.enqueue_many(numbers.map(request)).await?;
        Ok(())
    }

    async fn start(&self) -> Result<Self::Worker> {
        Ok(self.relino.worker().start().await?)
    }

    async fn stop(&self, worker: Self::Worker) -> Result<()> {
        worker.shutdown().await;
        Ok(())
    }
}

fn main() -> Result<()> {
    harness::main::<Contender>()
}
