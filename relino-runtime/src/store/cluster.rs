//! The nodes and their catalogues, as this process last read them.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use relino_core::catalogue::{Catalogue, JobInfo};
use relino_core::lane::Lane;
use relino_core::new_job::NewJob;
use relino_core::route::Candidate;
use relino_core::spec::DEFAULT_QUEUE;
use relino_core::time::Millis;

use crate::db::{Db, Query, Row, Session, session};
use crate::error::Result;

/// How old a view may be where a wrong one costs only some time.
pub const RECENT: Duration = Duration::from_millis(500);

pub struct Member {
    pub id: i64,
    pub name: String,
    pub started_at: Millis,
    pub seen_at: Millis,
    pub lease: Millis,
    pub lost_at: Option<Millis>,
    /// The jobs that it had at its last heartbeat.
    pub jobs: i64,
    /// The jobs that this process has routed to it since.
    pub routed: AtomicI64,
    pub catalogue: Arc<Catalogue>,
}

impl Member {
    /// Whether its lease reaches to `now`. The last node to die is declared lost by nobody.
    pub fn is_live(&self, now: Millis) -> bool {
        self.lost_at.is_none() && now - self.seen_at <= self.lease
    }
}

/// Some nodes, oldest first.
#[derive(Default)]
pub struct Members(pub Vec<Member>);

impl Members {
    pub fn get(&self, id: i64) -> Option<&Member> {
        self.0.iter().find(|member| member.id == id)
    }

    /// The job named `name`, as the newest node that has it declares it.
    pub fn job(&self, name: &str) -> Option<&JobInfo> {
        self.0.iter().rev().find_map(|member| member.catalogue.job(name))
    }

    /// The queue of a lane, unless that is its job's own and no node has the job's code.
    pub fn known_queue<'a>(&'a self, lane: Lane<'a>) -> Option<&'a str> {
        lane.queue.or_else(|| Some(&self.job(lane.name)?.queue))
    }

    /// The queue of a lane, as far as the nodes tell.
    pub fn queue<'a>(&'a self, lane: Lane<'a>) -> &'a str {
        self.known_queue(lane).unwrap_or(DEFAULT_QUEUE)
    }

    /// What the nodes have published whose leases reach to `now`.
    pub fn live(&self, now: Millis) -> impl Iterator<Item = &Catalogue> {
        self.0.iter().filter(move |member| member.is_live(now)).map(|member| &*member.catalogue)
    }

    /// The nodes that run jobs named `name` in `queue`, or else in their own queue.
    pub fn candidates(&self, name: &str, queue: Option<&str>) -> Vec<Candidate<'_>> {
        let able = self.0.iter().filter(|member| member.catalogue.runs(name, queue));
        able.map(|node| Candidate {
            id: node.id,
            name: &node.name,
            load: node.jobs + node.routed.load(Relaxed),
        })
        .collect()
    }

    /// Gives the jobs that were made without their code what the nodes have published of it.
    pub fn stamp(&self, jobs: &mut [NewJob]) {
        for job in jobs.iter_mut().filter(|job| job.lacks_spec) {
            if let Some(info) = self.job(job.name()) {
                info.stamp(job);
            }
        }
    }
}

/// The nodes that have not been declared lost.
#[derive(Default)]
pub struct Cluster {
    view: Mutex<Arc<Members>>,
    /// When the read that gave the view began.
    read_at: tokio::sync::Mutex<Option<Instant>>,
}

impl Cluster {
    /// The last view, however old.
    pub fn known(&self) -> Arc<Members> {
        self.view.lock().clone()
    }

    /// A view that was no older than `age` when this was called. Callers share one read.
    pub async fn members(
        &self,
        db: &Db,
        age: Duration,
        deadline: Option<Instant>,
    ) -> Result<Arc<Members>> {
        let asked = Instant::now();
        db.retry(deadline, || async {
            let mut read_at = self.read_at.lock().await;
            if read_at.is_none_or(|at| at + age < asked) {
                let (began, known) = (Instant::now(), self.known());
                let members =
                    session!(db.read(), |session| read(session, "IS NULL", &known).await?).await?;
                (*self.view.lock(), *read_at) = (Arc::new(members), Some(began));
            }
            Ok(self.known())
        })
        .await
    }
}

/// The nodes that were declared lost within the last day.
pub async fn lost(session: &mut Session<'_>) -> Result<Members> {
    read(session, "IS NOT NULL", &Members::default()).await
}

/// A catalogue never changes, so only those that are not `known` are read.
async fn read(session: &mut Session<'_>, lost_at: &str, known: &Members) -> Result<Members> {
    let select = format!(
        "SELECT id, name, started_at, seen_at, lease, lost_at, jobs FROM {{node}} WHERE lost_at {lost_at}"
    );
    let read = |row: &mut Row<'_>| {
        let (id, name, started_at, seen_at) = (row.get()?, row.get()?, row.get()?, row.get()?);
        let unchanged = known.get(id).filter(|known| known.seen_at == seen_at);
        Ok(Member {
            id,
            name,
            started_at,
            seen_at,
            lease: row.get()?,
            lost_at: row.get()?,
            jobs: row.get()?,
            routed: unchanged.map_or(0, |known| known.routed.load(Relaxed)).into(),
            catalogue: known.get(id).map(|known| known.catalogue.clone()).unwrap_or_default(),
        })
    };
    let mut members = session.fetch(&Query::new(select), read).await?;
    members.sort_by_key(|member| (member.started_at, member.id));
    for member in members.iter_mut().filter(|member| known.get(member.id).is_none()) {
        let select =
            Query::new("SELECT catalogue FROM {node} WHERE id = {id}").bind("id", member.id);
        let text = session.fetch(&select, |row| row.get::<String>()).await?.pop();
        member.catalogue = serde_json::from_str(&text.unwrap_or_default()).unwrap_or_default();
    }
    Ok(Members(members))
}
