//! Random operations, done both to relino and to a model of a job's life. After each, the two must
//! agree. `RELINO_TEST_MANY` sets how many operations there are.

mod life;

use std::time::UNIX_EPOCH;

use fastrand::Rng;
use futures_util::future::join_all;
use futures_util::stream::{self, StreamExt};
use relino::admin::Action;
use relino::{Context, JobId, Relino, Worker, job};
use sqlx::{AnyConnection, Connection};

use self::life::{LEAP, Model, Op, Reply, View};
use super::*;
use crate::support::{HOUR, Site, many, millis, setup, worker};

const LIFE: &str = "proof_life";
const KEYS: u8 = 2;
const OPS_PER_SEED: usize = 100;

/// Each attempt waits to be told how to end.
#[job(retries = 1, backoff = "1h", key_ttl = "1h")]
async fn proof_life(ctx: &Context, #[state] probe: &Probe) -> anyhow::Result<()> {
    ctx.step("first", async { anyhow::Ok(probe.note(ctx.job_id())) }).await?;
    let succeeds = ctx.wait_for("verdict", None).key(ctx.attempt()).await?;
    anyhow::ensure!(succeeds == Some(true), "told to fail");
    Ok(())
}

struct Real {
    site: Site,
    relino: Relino,
    probe: Probe,
    connection: AnyConnection,
    worker: Option<Worker>,
    ids: Vec<JobId>,
}

impl Real {
    async fn start() -> Self {
        let (site, relino, probe) = setup().await;
        sqlx::any::install_default_drivers();
        let connection = AnyConnection::connect(&site.url).await.unwrap();
        let mut real = Self { site, relino, probe, connection, worker: None, ids: Vec::new() };
        real.apply(Op::StartOrStopWorker).await;
        real
    }

    /// Does `op`, and waits until the worker has nothing to do.
    async fn apply(&mut self, op: Op) -> Reply {
        let reply = match self.answer(op).await {
            Ok(reply) => reply,
            Err(Error::Invalid(_) | Error::Ended(_)) => Reply::Refused,
            Err(Error::NotFound(_)) => Reply::NotFound,
            Err(error) => panic!("{op:?}: {error}"),
        };
        let soon_due = (UNIX_EPOCH.elapsed().unwrap() + HOUR / 60).as_millis();
        let busy = format!("SELECT 1 FROM ns_job WHERE owner IS NOT NULL OR run_at < {soon_due}");
        soon(async {
            while self.worker.is_some() && self.sql(&busy).await > 0 {
                tokio::time::sleep(millis(2)).await;
            }
        })
        .await;
        reply
    }

    async fn answer(&mut self, op: Op) -> relino::Result<Reply> {
        let (admin, job) = (self.relino.admin(), |n: usize| self.relino.handle::<()>(self.ids[n]));
        match op {
            Op::Enqueue { key, is_delayed } => {
                let request = key.into_iter().fold(proof_life(), Request::key);
                let job = self.relino.enqueue(request.delay(HOUR * u32::from(is_delayed))).await?;
                return Ok(match job.is_duplicate() {
                    true => Reply::Duplicate(self.number(job.id())),
                    false => self.created(job.id()),
                });
            }
            Op::Signal(n, succeeds) => job(n).signal("verdict", succeeds).await?,
            Op::Cancel(n) => {
                return Ok(if job(n).cancel().await? { Reply::Done } else { Reply::Refused });
            }
            Op::Retry(n) => _ = admin.change_job(Action::Retry, self.ids[n]).await?,
            Op::Restart(n) => {
                let id = admin.change_job(Action::Restart, self.ids[n]).await?;
                return Ok(self.created(id));
            }
            Op::Delete(n) => _ = admin.change_job(Action::Delete, self.ids[n]).await?,
            // A server's clock cannot be moved, so the stored times move the other way.
            Op::MoveClock => {
                let leap = LEAP * 60_000;
                self.sql(&format!("UPDATE ns_history SET ended_at = ended_at - {leap}")).await;
                let timed = "run_at < 100000000000000";
                self.sql(&format!("UPDATE ns_job SET run_at = run_at - {leap} WHERE {timed}"))
                    .await;
            }
            Op::StartOrStopWorker => match self.worker.take() {
                Some(worker) => worker.shutdown().await,
                None => {
                    let worker = worker(&self.relino, &self.probe, &[LIFE]);
                    self.worker = Some(worker.start().await?);
                }
            },
        }
        Ok(Reply::Done)
    }

    /// Gives the number of rows.
    async fn sql(&mut self, sql: &str) -> usize {
        sqlx::raw_sql(self.site.prefixed(sql)).fetch_all(&mut self.connection).await.unwrap().len()
    }

    fn created(&mut self, id: JobId) -> Reply {
        self.ids.push(id);
        Reply::Created
    }

    fn number(&self, id: JobId) -> usize {
        self.ids.iter().position(|known| *known == id).unwrap()
    }

    /// Each job's failures take a query of their own, so they are read only if `is_thorough`.
    async fn view(&self, n: usize, expected: Option<View>, is_thorough: bool) -> Option<View> {
        let job = self.relino.handle::<()>(self.ids[n]);
        let status = match job.status().await {
            Err(Error::NotFound(_)) => return None,
            status => status.unwrap(),
        };
        let failures = match expected.filter(|_| !is_thorough) {
            Some(view) => view.failures,
            None => job.failures().await.unwrap().len(),
        };
        Some(View { status, failures, runs: self.probe.count(&job.id().to_string()) })
    }
}

/// Does what `next` gives, which is told how many jobs there have been.
async fn assert_agree(mut next: impl FnMut(usize) -> Option<Op>) {
    let (mut real, mut model, mut done) = (Real::start().await, Model::default(), Vec::new());
    while let Some(op) = next(real.ids.len()) {
        done.push(op);
        let before = model.views();
        assert_eq!(real.apply(op).await, model.apply(op), "after {done:?}");
        let views = model.views();
        let view = |n| real.view(n, views[n], before.get(n) != Some(&views[n]));
        assert_eq!(join_all((0..views.len()).map(view)).await, views, "after {done:?}");
    }
    for (n, view) in model.views().into_iter().enumerate() {
        assert_eq!(real.view(n, view, true).await, view, "job {n} after {done:?}");
    }
    for key in 0..KEYS {
        let holder = real.relino.find::<()>(LIFE, key).await.unwrap();
        let holder = holder.map(|job| real.number(job.id()));
        assert_eq!(holder.as_ref(), model.keys.get(&key), "key {key} after {done:?}");
    }
    if let Some(worker) = real.worker {
        worker.shutdown().await;
    }
}

/// Goes for the latest few jobs, so that each meets many operations.
fn random_op(random: &mut Rng, jobs: usize) -> Op {
    let n = jobs.saturating_sub(random.usize(1..=3));
    match random.u8(..if jobs == 0 { 1 } else { 30 }) {
        0..4 => {
            let key = Some(random.u8(..=KEYS)).filter(|key| *key < KEYS);
            Op::Enqueue { key, is_delayed: random.u8(..4) == 0 }
        }
        4..14 => Op::Signal(n, random.u8(..5) == 0),
        14..16 => Op::Cancel(n),
        16..21 => Op::Retry(n),
        21..23 => Op::Restart(n),
        23 => Op::Delete(n),
        24..29 => Op::MoveClock,
        _ => Op::StartOrStopWorker,
    }
}

#[tokio::test]
async fn random_operations_do_what_the_model_says() {
    let play = async |seed: usize| {
        let (mut random, mut count) = (Rng::with_seed(seed as u64), 0..OPS_PER_SEED);
        assert_agree(|jobs| count.next().map(|_| random_op(&mut random, jobs))).await;
    };
    stream::iter(0..many(300) / OPS_PER_SEED).for_each_concurrent(3, play).await;
}

#[tokio::test]
async fn a_job_that_is_retried_takes_back_a_key_that_has_become_free() {
    let enqueue = Op::Enqueue { key: Some(0), is_delayed: false };
    let lapse = [enqueue, Op::Cancel(0), Op::MoveClock, Op::MoveClock];
    let mut ops = lapse.into_iter().chain([enqueue, Op::Delete(1), Op::Retry(0), enqueue]);
    assert_agree(|_| ops.next()).await;
}
