//! One run: an empty database, a client, and the means to load and drain it.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bench::contender::RELINO;
use bench::database::Database;
use bench::figure::Figure;
use bench::server::Server;
use futures_util::future::{join_all, try_join_all};
use harness::JOBS_PER_CALL;
use harness::tally::Tally;
use relino::admin::Filter;
use relino::{Handle, Relino, Request, Status, Worker, WorkerBuilder};

use crate::probe::Probe;
use crate::rows;

pub struct Rig {
    pub database: Database,
    pub relino: Relino,
    pub probe: Probe,
    pub jobs: u32,
    /// How many jobs are meant to fail for good.
    pub failures: u32,
    /// How long the jobs took to enqueue, if that was timed apart from the drain.
    pub enqueued_in: Option<Duration>,
}

#[derive(Clone, Copy)]
pub struct Rates {
    pub drain: Figure,
    pub enqueue: Option<Figure>,
}

impl Rig {
    pub async fn new(server: &Server, jobs: u32) -> Result<Self> {
        Self::on(server.empty_database().await?, jobs, Tally::new(jobs, false)).await
    }

    /// A run on the database at `url`, as it is.
    pub async fn at(url: &str, jobs: u32) -> Result<Self> {
        Self::on(Database::connect(url).await?, jobs, Tally::new(jobs, false)).await
    }

    pub async fn on(database: Database, jobs: u32, tally: Tally) -> Result<Self> {
        let (relino, probe) = (Relino::connect(&database.url).await?, Probe::new(tally, jobs));
        Ok(Self { database, relino, probe, jobs, failures: 0, enqueued_in: None })
    }

    /// Loads `request(n)` for each job, and drains.
    pub async fn run(&mut self, request: impl Fn(u32) -> Request<()>) -> Result<Rates> {
        self.load(request).await?;
        self.drain().await
    }

    pub async fn load(&mut self, request: impl Fn(u32) -> Request<()>) -> Result<Vec<Handle<()>>> {
        let handles = self.enqueue((0..self.jobs).map(request), JOBS_PER_CALL).await?;
        self.settle().await.map(|()| handles)
    }

    pub async fn enqueue(
        &mut self,
        requests: impl Iterator<Item = Request<()>>,
        per_call: u32,
    ) -> Result<Vec<Handle<()>>> {
        let (start, mut requests, mut handles) = (Instant::now(), requests.peekable(), Vec::new());
        while requests.peek().is_some() {
            let call = requests.by_ref().take(per_call as usize);
            handles.extend(self.relino.enqueue_many(call).await?);
        }
        self.enqueued_in = Some(start.elapsed());
        Ok(handles)
    }

    pub async fn settle(&mut self) -> Result<()> {
        self.database.settle(RELINO.tables.live).await
    }

    pub fn worker(&self) -> WorkerBuilder {
        self.relino.worker().state(self.probe.clone())
    }

    pub async fn drain(&mut self) -> Result<Rates> {
        self.drain_with([self.worker()], async { Ok(()) }).await
    }

    /// Times `workers` until every completion is stored, while `beside` runs.
    pub async fn drain_with(
        &mut self,
        workers: impl IntoIterator<Item = WorkerBuilder>,
        beside: impl Future<Output = Result<()>>,
    ) -> Result<Rates> {
        let start = Instant::now();
        let workers = try_join_all(workers.into_iter().map(WorkerBuilder::start)).await?;
        tokio::try_join!(self.probe.done.all_ran(), beside)?;
        let end = self.database.emptied_at(&rows::unfinished(self.database.dialect)).await?;
        self.finish(workers).await?;
        let rate = |elapsed| Figure::rate("jobs/s", self.jobs, elapsed);
        Ok(Rates { drain: rate(end - start), enqueue: self.enqueued_in.map(rate) })
    }

    /// Stops `workers`, and checks what they have done.
    pub async fn finish(&self, workers: impl IntoIterator<Item = Worker>) -> Result<()> {
        join_all(workers.into_iter().map(Worker::shutdown)).await;
        self.probe.done.check_each_ran_once()?;
        let failed = self.relino.admin().count(&Filter::status(Status::Failed)).await?;
        ensure!(failed == u64::from(self.failures), "{failed} jobs failed, not {}", self.failures);
        Ok(())
    }
}
