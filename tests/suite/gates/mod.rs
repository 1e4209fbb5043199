//! Sequences, limits and debouncing, each on a cluster of three nodes.

mod blockers;
mod callers;
mod concurrency;
mod debounce;
mod kills;
mod rate;
mod scale;
mod sequences;
mod task;

use std::time::Duration;

use futures_util::future::join_all;
use relino::admin::WaitsFor;
use relino::{Handle, Relino, Request, Status, Worker, WorkerBuilder};
use serde::de::DeserializeOwned;

use self::task::Stage;
use crate::support::{HOUR, Probe, Site, output, reaches, soon, worker};

/// Three nodes that share nothing but the database and the stage.
struct Cluster {
    clients: Vec<Relino>,
    workers: Vec<Worker>,
    stage: Stage,
    site: Site,
}

impl Cluster {
    async fn start(only: &[&str]) -> Self {
        Self::start_with(only, |node| node).await
    }

    async fn start_with(only: &[&str], adjust: impl Fn(WorkerBuilder) -> WorkerBuilder) -> Self {
        let (site, stage) = (Site::new(), Stage::default());
        let (mut clients, mut workers) = (Vec::new(), Vec::new());
        for _ in 0..3 {
            let client = site.connect().await;
            let node = worker(&client, &Probe::default(), only).state(stage.clone());
            workers.push(adjust(node).start().await.unwrap());
            clients.push(client);
        }
        Self { clients, workers, stage, site }
    }

    /// The client of each node in turn.
    fn client(&self, turn: u64) -> &Relino {
        &self.clients[turn as usize % self.clients.len()]
    }

    fn admin(&self) -> relino::admin::Admin {
        self.client(0).admin()
    }

    /// Enqueues through any of the nodes.
    async fn enqueue<T>(&self, request: Request<T>) -> Handle<T> {
        self.client(fastrand::u64(..3)).enqueue(request).await.unwrap()
    }

    /// Enqueues one after another, through each node in turn.
    async fn enqueue_each<T>(
        &self,
        requests: impl IntoIterator<Item = Request<T>>,
    ) -> Vec<Handle<T>> {
        let mut jobs = Vec::new();
        for (request, turn) in requests.into_iter().zip(0..) {
            jobs.push(self.client(turn).enqueue(request).await.unwrap());
        }
        jobs
    }

    async fn run<T: DeserializeOwned>(&self, request: Request<T>) -> T {
        output(&self.enqueue(request).await).await
    }

    async fn waits_for<T>(&self, job: &Handle<T>) -> Vec<WaitsFor> {
        self.admin().job(job.id()).await.unwrap().waits_for
    }

    async fn stop(self) {
        join_all(self.workers.into_iter().map(Worker::shutdown)).await;
    }
}

async fn outputs<T: DeserializeOwned>(jobs: &[Handle<T>]) -> Vec<T> {
    let mut outputs = Vec::new();
    for job in jobs {
        outputs.push(output(job).await);
    }
    outputs
}

async fn all_blocked<T>(jobs: &[Handle<T>]) {
    for job in jobs {
        reaches(job, Status::Blocked).await;
    }
}
