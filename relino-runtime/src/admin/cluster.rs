//! Nodes, what they can run, and what waits for them.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use relino_core::catalogue::JobInfo;
use relino_core::lane::Lane;
use relino_core::name::RESERVED;
use relino_core::time::{self, NEVER};
use serde::Serialize;

use super::Admin;
use super::json::show;
use crate::client::with;
use crate::error::Result;
use crate::store::cluster::{self, Member};
use crate::store::survey::survey;
use crate::store::{claim, node, query, sample};

/// The database that the jobs are in.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Server {
    /// `SQLite`, `PostgreSQL` or `MySQL`, which includes MariaDB.
    pub kind: &'static str,
    /// The version that it reports.
    pub version: String,
    /// The prefix of relino's tables.
    pub namespace: String,
    /// Whether a commit waits for the disk. If not, a power cut can lose jobs.
    pub is_durable: bool,
}

/// A process that runs a worker, or that did and was lost.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Node {
    /// Its name and a number that no other node has, as failures and jobs name it.
    pub id: String,
    /// Its name.
    pub name: String,
    /// Its machine.
    pub host: String,
    /// The version of the application, if it gave one.
    pub version: Option<String>,
    /// The slots of each queue that it was told of, or that its jobs name.
    pub queues: BTreeMap<String, usize>,
    /// The names of the jobs that it runs.
    pub jobs: Vec<String>,
    /// How many jobs it was running at its last heartbeat.
    pub load: u64,
    /// Whether its lease has not run out.
    pub is_live: bool,
    /// When it started.
    #[serde(serialize_with = "show")]
    pub started_at: SystemTime,
    /// Its last heartbeat.
    #[serde(serialize_with = "show")]
    pub seen_at: SystemTime,
    /// When it was declared lost.
    #[serde(serialize_with = "show")]
    pub lost_at: Option<SystemTime>,
}

/// Where a [`Node`] stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NodeStatus {
    /// Its lease has not run out.
    Live,
    /// Its lease has run out, and no other node has yet taken its jobs.
    Silent,
    /// It has been declared lost.
    Lost,
}

impl Node {
    /// Where it stands.
    pub fn status(&self) -> NodeStatus {
        match (self.is_live, self.lost_at) {
            (true, _) => NodeStatus::Live,
            (false, None) => NodeStatus::Silent,
            (false, Some(_)) => NodeStatus::Lost,
        }
    }
}

/// The live jobs of one name and queue that no node has.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Backlog {
    /// Their name.
    pub name: String,
    /// Their queue.
    pub queue: String,
    /// When the first is or was due, unless all wait for a wake-up.
    #[serde(serialize_with = "show")]
    pub due_at: Option<SystemTime>,
    /// How long that one has been due.
    #[serde(serialize_with = "show")]
    pub age: Duration,
    /// Whether their name or their queue is paused.
    pub is_paused: bool,
    /// Whether a live node has their code and runs their queue.
    pub is_runnable: bool,
}

/// What all nodes did in one stretch of time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Throughput {
    /// The start of the stretch.
    #[serde(serialize_with = "show")]
    pub at: SystemTime,
    /// Jobs that succeeded.
    pub succeeded: u64,
    /// Jobs that failed for good.
    pub failed: u64,
    /// Attempts that failed, and were to be retried.
    pub retried: u64,
    /// The longest that a due job had been waiting for a slot.
    #[serde(serialize_with = "show")]
    pub age: Duration,
}

impl Admin {
    /// What the database says of itself.
    pub async fn server(&self) -> Result<Server> {
        let (version, is_durable) = with!(self.0, read, |session| query::server(session).await?)?;
        let schema = &self.0.store().db.schema;
        Ok(Server {
            kind: schema.dialect.name(),
            version,
            namespace: schema.namespace.clone(),
            is_durable,
        })
    }

    /// The present time, by the database's clock.
    pub async fn now(&self) -> Result<SystemTime> {
        with!(self.0, read, |session| time::to_system(claim::read_clock(session).await?))
    }

    /// The nodes, oldest first, and after them those that were lost within the last day.
    pub async fn nodes(&self) -> Result<Vec<Node>> {
        let members = self.0.store().members(Duration::ZERO, self.0.deadline()).await?;
        let (lost, now) =
            with!(self.0, read, |s| (cluster::lost(s).await?, claim::read_clock(s).await?))?;
        let node = |member: &Member| Node {
            id: node::label(&member.name, member.id),
            name: member.name.clone(),
            host: member.catalogue.host.clone(),
            version: member.catalogue.version.clone(),
            queues: member.catalogue.queues.clone(),
            jobs: member.catalogue.jobs.iter().map(|job| job.name.clone()).collect(),
            load: member.jobs as u64,
            is_live: member.is_live(now),
            started_at: time::to_system(member.started_at),
            seen_at: time::to_system(member.seen_at),
            lost_at: member.lost_at.map(time::to_system),
        };
        Ok(members.0.iter().chain(&lost.0).map(node).collect())
    }

    /// The jobs that the nodes have code for, by name, each as the newest node declares it.
    /// [`Request::named`](relino_core::request::Request::named) enqueues one.
    pub async fn catalogue(&self) -> Result<Vec<JobInfo>> {
        let members = self.0.store().members(Duration::ZERO, self.0.deadline()).await?;
        let jobs = members.0.iter().flat_map(|member| &member.catalogue.jobs);
        let jobs: BTreeMap<_, _> = jobs.map(|job| (&job.name, job)).collect();
        Ok(jobs.into_values().cloned().collect())
    }

    /// What waits, by name and queue. It shows the jobs that no live node can run.
    pub async fn backlogs(&self) -> Result<Vec<Backlog>> {
        let members = self.0.store().members(Duration::ZERO, self.0.deadline()).await?;
        let survey = with!(self.0, read, |session| survey(session, &[]).await?)?;
        let mut firsts = BTreeMap::new();
        for (lane, due) in survey.heads.iter().filter(|(lane, _)| !lane.starts_with(RESERVED)) {
            let lane = Lane::parse(lane);
            let first = firsts.entry((lane.name, members.queue(lane))).or_insert(NEVER);
            *first = (*first).min(*due);
        }
        let backlog = |((name, queue), due): ((&str, &str), _)| Backlog {
            name: name.to_owned(),
            queue: queue.to_owned(),
            due_at: time::unless_never(due),
            age: time::between(due, survey.now),
            is_paused: survey.pauses.stops(
                name,
                members.job(name).map_or(name, |job| &job.name),
                queue,
            ),
            is_runnable: members.live(survey.now).any(|node| node.runs(name, Some(queue))),
        };
        Ok(firsts.into_iter().map(backlog).collect())
    }

    /// What the nodes did in each `step` of the last `span`, oldest first, in at most 1,000 steps.
    /// They report with each heartbeat, and their reports stay for a day.
    pub async fn throughput(&self, span: Duration, step: Duration) -> Result<Vec<Throughput>> {
        let span = time::span(span.min(crate::LONGEST));
        let step = time::span(step.min(crate::LONGEST)).max(span / 1000).max(1);
        let (now, samples) = with!(self.0, read, |session| {
            let now = claim::read_clock(session).await?;
            (now, sample::since(session, (now - span) / step * step, step).await?)
        })?;
        let samples: BTreeMap<_, _> = samples.into_iter().collect();
        let point = |at| {
            let sample = samples.get(&at).copied().unwrap_or_default();
            let [succeeded, failed, retried] =
                [sample.succeeded, sample.failed, sample.retried].map(|n| n as u64);
            Throughput {
                at: time::to_system(at),
                succeeded,
                failed,
                retried,
                age: time::between(0, sample.age),
            }
        };
        Ok(((now - span) / step..=now / step).map(|nth| point(nth * step)).collect())
    }
}
