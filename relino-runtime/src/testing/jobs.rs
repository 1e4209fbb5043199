//! Lists the jobs in a kit's database.

use std::time::SystemTime;

use relino_core::id::JobId;
use relino_core::job::Options;
use relino_core::lane::Lane;
use relino_core::name::RESERVED;
use relino_core::status::Status;
use relino_core::time::{self, Millis};
use serde_json::Value;

use super::Kit;
use crate::client::{Relino, with};
use crate::db::{Query, Row};
use crate::error::Result;

/// A job that has been enqueued in a [`Kit`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Enqueued {
    /// Its id.
    pub id: JobId,
    /// Its name.
    pub name: String,
    /// Its arguments: an object keyed by parameter name.
    pub args: Value,
    /// Where it stands.
    pub status: Status,
    /// When it is next due, unless it has ended or only a wake-up can start it.
    pub due: Option<SystemTime>,
    /// Its idempotency key.
    pub key: Option<String>,
    /// Its labels.
    pub tags: Vec<String>,
}

impl Kit {
    /// Every job that has been enqueued or spawned, oldest first, whether it has run or not.
    pub async fn enqueued(&self) -> Result<Vec<Enqueued>> {
        let select = "SELECT id, lane, args, status, run_at, options FROM {job}
                      UNION ALL SELECT id, lane, args, status, NULL, options FROM {history} ORDER BY id";
        let read = |row: &mut Row<'_>| {
            let (id, name) = (row.get()?, Lane::parse(&row.get::<String>()?).name.to_owned());
            let args = serde_json::from_str(&row.get::<String>()?).unwrap_or_default();
            let (status, due) =
                (row.get()?, row.get::<Option<Millis>>()?.and_then(time::unless_never));
            let Options { key, tags, .. } = row.get()?;
            Ok(Enqueued { id, name, args, status, due, key, tags })
        };
        let mut jobs = fetch(self, select, read).await?;
        jobs.retain(|job| !job.name.starts_with(RESERVED));
        Ok(jobs)
    }
}

/// Each lane, and the first time at which one of its jobs is due, whether it is claimed or not.
pub(super) async fn first_due(relino: &Relino) -> Result<Vec<(String, Millis)>> {
    fetch(relino, "SELECT lane, min(run_at) FROM {job} GROUP BY lane", |row| {
        Ok((row.get()?, row.get()?))
    })
    .await
}

async fn fetch<T: Send>(
    relino: &Relino,
    select: &'static str,
    read: fn(&mut Row<'_>) -> sqlx::Result<T>,
) -> Result<Vec<T>> {
    with!(relino, read, |session| session.fetch(&Query::new(select), read).await?)
}
