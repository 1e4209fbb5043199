//! A steady load with short retention and no faults, under which nothing may keep growing.

mod gauges;

use std::cell::Cell;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::{MissedTickBehavior, interval, sleep};

use self::gauges::Reading;
use crate::history::Database;
use crate::run::{Settings, supervising};
use crate::stage::node::Role;
use crate::stage::{Member, Stage};
use crate::workload::producer::Load;
use crate::workload::steady;

const WORKERS: usize = 2;
const SAMPLES: u32 = 90;

/// The most rounds that are unfinished at once. A machine that cannot keep up gets fewer.
const MAX_ROUNDS: usize = 50;

/// How much higher than in the second third of a run a gauge may peak in the last. One that grows
/// steadily from nothing is higher by half.
const TOLERANCE: f64 = 1.15;

/// Prints a line for each gauge. Gives how many jobs ran, and how many gauges still grow.
pub async fn soak(
    database: Database,
    settings: &Settings,
    folder: &Path,
) -> Result<(usize, usize)> {
    let stage = Stage::set(database, folder, settings.seed).await?;
    let jobs = Cell::new(0);
    let workers = [(); WORKERS].map(|()| Member::new(&stage, Role::SteadyWorker, None));
    let samples = supervising(&workers, async {
        tokio::select! {
            Err(error) = produce(&stage, settings.load, &jobs) => Err(error),
            samples = watch(&stage, &workers, settings) => samples,
        }
    })
    .await;
    drop(workers);
    stage.clear().await?;

    let (samples, mut growing) = (samples?, 0);
    for (nth, Reading { name, slack, .. }) in samples[0].iter().enumerate() {
        let peaks = peaks(&samples.iter().map(|sample| sample[nth].value).collect::<Vec<_>>());
        let is_level = is_level(peaks, *slack);
        growing += usize::from(!is_level);
        let verdict = if is_level { "level" } else { "GROWING" };
        println!("{database}: {name}: {verdict}, with peaks by third of {peaks:?}");
    }
    let pace = jobs.get() as f64 / settings.duration.as_secs_f64();
    println!("{database}: {} jobs, {pace:.0} a second, {growing} gauges growing", jobs.get());
    Ok((jobs.get(), growing))
}

/// It returns only with an error.
async fn produce(stage: &Stage, load: Load, jobs: &Cell<usize>) -> Result<()> {
    let mut pace = interval(load.gap());
    pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let rounds = stream::poll_fn(|cx| pace.poll_tick(cx).map(Some)).zip(stream::iter(0..));
    let play = |(_, round)| async move {
        let played = steady::play(&stage.client.relino, round, load.bulk).await?;
        jobs.update(|jobs| jobs + played);
        Ok(())
    };
    rounds.map(Ok).try_for_each_concurrent(MAX_ROUNDS, play).await
}

async fn watch(
    stage: &Stage,
    workers: &[Member<'_>],
    settings: &Settings,
) -> Result<Vec<Vec<Reading>>> {
    let (mut samples, mut first_pids) = (Vec::new(), None);
    for _ in 0..SAMPLES {
        sleep(settings.duration / SAMPLES).await;
        let mut pids = Vec::new();
        for worker in workers {
            pids.push(worker.pid().await.context("a worker has ended")?);
        }
        ensure!(*first_pids.get_or_insert_with(|| pids.clone()) == pids, "a worker has ended");
        samples.push(gauges::read(stage, &pids).await?);
    }
    Ok(samples)
}

fn peaks(values: &[u64]) -> [u64; 3] {
    let third = |nth| &values[nth * values.len() / 3..(nth + 1) * values.len() / 3];
    [0, 1, 2].map(|nth| third(nth).iter().copied().max().unwrap_or(0))
}

fn is_level([_, before, last]: [u64; 3], slack: u64) -> bool {
    last as f64 <= before as f64 * TOLERANCE + slack as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ramp_grows_and_a_sawtooth_is_level() {
        let series = |value: fn(u64) -> u64| peaks(&(0..90).map(value).collect::<Vec<_>>());
        assert!(!is_level(series(|at| 500 + 10 * at), 10));
        assert!(is_level(series(|at| 500 + 100 * (at % 20)), 10));
    }
}
