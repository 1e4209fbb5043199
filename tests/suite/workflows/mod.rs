//! Jobs that wait, spawn, commit with the user's writes, undo their steps and are cancelled.

mod cancel;
mod children;
mod context;
mod deploys;
mod doubt;
mod outcomes;
mod races;
mod signals;
mod sleeps;
mod tx;
mod undo;

use std::assert_matches;
use std::ops::Deref;
use std::time::Duration;

use relino::{Context, Error, Failure, Handle, Relino, Request, StepStatus, Worker, WorkerBuilder};
use serde::de::DeserializeOwned;

use crate::support::{Probe, Site, eventually, output, setup, soon, worker};

type Done = anyhow::Result<()>;

/// A wait that no test sees the end of.
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// A client, and a worker that shares only the database with it, as in two processes.
struct App {
    relino: Relino,
    probe: Probe,
    jobs: &'static [&'static str],
    worker: Option<Worker>,
    site: Site,
}

impl App {
    /// An app with no worker yet.
    async fn stopped(jobs: &'static [&'static str]) -> Self {
        let (site, relino, probe) = setup().await;
        Self { relino, probe, jobs, worker: None, site }
    }

    async fn running(jobs: &'static [&'static str]) -> Self {
        Self::running_with(jobs, |worker| worker).await
    }

    async fn running_with(
        jobs: &'static [&'static str],
        configure: impl FnOnce(WorkerBuilder) -> WorkerBuilder,
    ) -> Self {
        let mut app = Self::stopped(jobs).await;
        app.worker = Some(configure(app.node().await).start().await.unwrap());
        app
    }

    /// The settings of one more worker.
    async fn node(&self) -> WorkerBuilder {
        worker(&self.site.connect().await, &self.probe, self.jobs)
    }

    async fn stop(&mut self) {
        if let Some(worker) = self.worker.take() {
            soon(worker.shutdown()).await;
        }
    }

    /// Starts a new worker, in place of the old one if there is one.
    async fn start(&mut self) {
        self.stop().await;
        self.worker = Some(self.node().await.start().await.unwrap());
    }

    async fn submit<T>(&self, request: Request<T>) -> Handle<T> {
        self.enqueue(request).await.unwrap()
    }

    async fn run<T: DeserializeOwned>(&self, request: Request<T>) -> T {
        output(&self.submit(request).await).await
    }

    /// How many jobs of this name exist, ended or not.
    async fn count(&self, name: &str) -> i64 {
        let both = "SELECT lane FROM ns_job UNION ALL SELECT lane FROM ns_history";
        self.site.sql(&format!("SELECT count(*) FROM ({both}) j WHERE lane = '{name}'")).await[0]
    }
}

impl Deref for App {
    type Target = Relino;

    fn deref(&self) -> &Relino {
        &self.relino
    }
}

async fn failure<T: DeserializeOwned>(job: &Handle<T>) -> Failure {
    match soon(job.result()).await.map(drop) {
        Err(Error::Failed(failure)) => *failure,
        other => panic!("expected a failure, not {other:?}"),
    }
}

async fn ends_cancelled<T: DeserializeOwned>(job: &Handle<T>) {
    let result = soon(job.result()).await.map(drop);
    assert_matches!(result, Err(Error::Cancelled));
}

async fn step_status<T>(job: &Handle<T>, name: &str) -> Option<StepStatus> {
    let steps = job.steps().await.unwrap();
    steps.iter().find(|step| step.name() == name).map(|step| step.status())
}

async fn step_reaches<T>(job: &Handle<T>, name: &str, status: StepStatus) {
    eventually(async || step_status(job, name).await == Some(status)).await;
}

/// An inline step that notes its name.
async fn noted(ctx: &Context, probe: &Probe, name: &str) -> Done {
    ctx.step(name, async { anyhow::Ok(probe.note(name)) }).await?;
    Ok(())
}

/// Notes `name`, and returns once the test has noted "release".
async fn held(probe: &Probe, name: &str) -> Done {
    probe.note(name);
    probe.seen("release").await;
    Ok(())
}

/// Runs `$body` in a transaction of the application's own, and then calls `commit` or `rollback`.
macro_rules! in_transaction {
    ($app:expr, $end:ident, |$tx:ident| $body:expr) => {
        $crate::support::with_connection!($app.site, |connection| {
            let mut $tx = connection.begin().await.unwrap();
            let value = $body;
            $tx.$end().await.unwrap();
            value
        })
    };
}

use in_transaction;
