//! The job names and queues that no node may claim.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::db::{Query, Session};
use crate::error::Result;

pub const JOB: &str = "job:";
pub const QUEUE: &str = "queue:";

/// What is paused.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Pauses {
    /// Job names.
    pub jobs: BTreeSet<String>,
    /// Queues.
    pub queues: BTreeSet<String>,
}

impl Pauses {
    pub(super) fn insert(&mut self, stored: &str) {
        self.jobs.extend(stored.strip_prefix(JOB).map(str::to_owned));
        self.queues.extend(stored.strip_prefix(QUEUE).map(str::to_owned));
    }

    /// Whether a job that is stored as `stored`, and whose code is named `name`, may not start.
    pub(crate) fn stops(&self, stored: &str, name: &str, queue: &str) -> bool {
        self.jobs.contains(stored) || self.jobs.contains(name) || self.queues.contains(queue)
    }
}

pub async fn all(session: &mut Session<'_>) -> Result<Pauses> {
    let (select, mut pauses) = (Query::new("SELECT name FROM {pause}"), Pauses::default());
    session.fetch(&select, |row| row.get().map(|name: String| pauses.insert(&name))).await?;
    Ok(pauses)
}

pub async fn pause(session: &mut Session<'_>, name: &str) -> Result<()> {
    let insert = format!(
        "INSERT INTO {{pause}} (name, paused_at) VALUES ({{name}}, {{now}}) {}",
        session.dialect().if_absent("pause", "paused_at")
    );
    session.execute(&Query::new(insert).bind("name", name)).await.map(drop)
}

/// Gives whether it was paused.
pub async fn resume(session: &mut Session<'_>, name: &str) -> Result<bool> {
    let delete = Query::new("DELETE FROM {pause} WHERE name = {name}").bind("name", name);
    Ok(session.execute(&delete).await? > 0)
}
