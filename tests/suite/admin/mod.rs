//! `relino::admin`: finding jobs, looking at them, and putting them right.

mod alerts;
mod changes;
mod cluster;
mod health;
mod meters;
mod observe;
mod search;
mod traces;

use std::ops::Deref;
use std::time::{Duration, SystemTime};

use anyhow::ensure;
use relino::admin::{Action, Admin, Filter, JobDetail, JobSummary, Report};
use relino::{Context, Error, Handle, JobId, Request, Status, Worker, job, step};

use crate::support::{Probe, Site, eventually, reaches, setup, soon, worker};

type Done = anyhow::Result<()>;

const ORDER: &[&str] = &["admin_order"];

/// A wait that no test sees the end of.
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// An operator, and a worker that shares only the database with them.
struct Desk {
    admin: Admin,
    probe: Probe,
    jobs: &'static [&'static str],
    worker: Option<Worker>,
    site: Site,
}

impl Desk {
    async fn new(jobs: &'static [&'static str]) -> Self {
        let (site, relino, probe) = setup().await;
        let mut desk = Self { admin: relino.admin(), probe, jobs, worker: None, site };
        desk.start().await;
        desk
    }

    async fn start(&mut self) {
        let node = worker(&self.site.connect().await, &self.probe, self.jobs).name("desk");
        let node = node.version("1.2").queue("narrow", 1).shutdown_grace(Duration::ZERO);
        self.worker = Some(node.heartbeat(Duration::from_millis(500)).start().await.unwrap());
    }

    async fn stop(&mut self) {
        soon(self.worker.take().unwrap().shutdown()).await;
    }

    /// Enqueues `request`, and waits until its job has `status`.
    async fn put<T>(&self, request: Request<T>, status: Status) -> Handle<T> {
        let job = self.relino().enqueue(request).await.unwrap();
        reaches(&job, status).await;
        job
    }

    async fn detail<T>(&self, job: &Handle<T>) -> JobDetail {
        self.job(job.id()).await.unwrap()
    }

    /// Every page of a list.
    async fn list(&self, filter: &Filter, limit: usize) -> Vec<JobSummary> {
        let (mut jobs, mut after) = (Vec::new(), None);
        loop {
            let page = self.admin.jobs(filter, after.as_deref(), limit).await.unwrap();
            assert!(page.items.len() <= limit);
            jobs.extend(page.items);
            after = page.next;
            if after.is_none() {
                return jobs;
            }
        }
    }

    /// The ids of the jobs that `filter` chooses, in the order of their making.
    async fn ids(&self, filter: &Filter) -> Vec<JobId> {
        let mut ids: Vec<_> = self.list(filter, 1000).await.iter().map(|job| job.id).collect();
        ids.sort();
        ids
    }

    /// Why `action` cannot be done to `job`.
    async fn refusal<T>(&self, action: Action, job: &Handle<T>) -> String {
        match self.change_job(action, job.id()).await {
            Err(Error::Invalid(reason)) => reason,
            other => panic!("expected a refusal, not {other:?}"),
        }
    }
}

impl Deref for Desk {
    type Target = Admin;

    fn deref(&self) -> &Admin {
        &self.admin
    }
}

fn some(text: &str) -> Option<String> {
    Some(text.to_owned())
}

/// How many jobs were changed, and how many were not.
fn tally(report: &Report) -> (u64, u64) {
    (report.changed, report.skipped.values().sum())
}

#[step]
async fn reserve(_: &Context, #[state] probe: &Probe, order: u32) -> anyhow::Result<u32> {
    probe.note(format!("reserve {order}"));
    Ok(order + 100)
}

#[step]
async fn charge(_: &Context, #[state] probe: &Probe, order: u32) -> Done {
    probe.note(format!("charge {order}"));
    ensure!(probe.count("mended") > 0, "HTTP 503 from the gateway for order {order}");
    Ok(())
}

/// Fails in its second step until the test notes "mended".
#[job(retries = 0, backoff = "0s")]
async fn admin_order(ctx: &Context, order: u32) -> anyhow::Result<u32> {
    let hold = reserve(ctx, order).await?;
    charge(ctx, order).await?;
    Ok(hold)
}
