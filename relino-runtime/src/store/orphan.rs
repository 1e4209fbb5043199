//! Jobs that are stored with an owner, though that will never run them.

use relino_core::id::JobId;
use relino_core::job::Claimed;
use relino_core::time::Millis;

use super::live::Live;
use super::node;
use crate::db::{Query, Row, Session};
use crate::error::Result;

/// The most jobs that one transaction frees.
pub const BATCH: usize = 2000;

pub struct Orphan {
    pub id: JobId,
    pass: i64,
    /// If the claim was never stored, another node may have reached the same pass.
    owner: i64,
    /// Its owner's label, if that node was lost.
    lost_by: Option<String>,
}

impl Orphan {
    /// A job of a claim by `owner` whose commit may or may not have landed.
    pub fn unconfirmed(job: &Claimed, owner: i64) -> Self {
        Self { id: job.id, pass: job.pass, owner, lost_by: None }
    }
}

/// A stretch of one lane. `owner` has no index, so orphans are looked for a stretch at a time.
pub struct Stretch {
    pub lane: String,
    /// It holds the jobs that were due after this.
    pub after: Millis,
}

impl Stretch {
    /// About how many jobs it holds.
    const JOBS: i64 = 20_000;

    /// The due time of its last job, unless it reaches to the last that is due.
    pub async fn end(&self, session: &mut Session<'_>) -> Result<Option<Millis>> {
        let select = format!(
            "SELECT run_at FROM {} WHERE lane = {{lane}} AND run_at > {{after}} AND run_at <= {{now}}
             ORDER BY run_at LIMIT 1 OFFSET {{jobs}}",
            session.dialect().by_index("job", "claim")
        );
        let select = Query::new(select).bind("lane", self.lane.as_str()).bind("after", self.after);
        Ok(session.fetch(&select.bind("jobs", Self::JOBS), |row| row.get()).await?.pop())
    }

    /// Its jobs up to `end` whose owner is no live node. A job that has an owner is always due.
    pub async fn orphans(
        &self,
        session: &mut Session<'_>,
        end: Option<Millis>,
    ) -> Result<Vec<Orphan>> {
        let select = format!(
            "SELECT t.id, t.pass, t.owner, n.name FROM {} LEFT JOIN {{node}} n ON n.id = t.owner
             WHERE t.lane = {{lane}} AND t.run_at > {{after}} AND t.run_at <= {}
               AND t.owner IS NOT NULL AND (n.id IS NULL OR n.lost_at IS NOT NULL)",
            session.dialect().by_index("job", "claim"),
            if end.is_some() { "{end}" } else { "{now}" }
        );
        let select = Query::new(select).bind("lane", self.lane.as_str());
        let select = select.bind("after", self.after).bind("end", end.unwrap_or(0));
        let read = |row: &mut Row<'_>| {
            let (id, pass, owner) = (row.get()?, row.get()?, row.get()?);
            let name = row.get::<Option<String>>()?.unwrap_or_default();
            Ok(Orphan { id, pass, owner, lost_by: Some(node::label(&name, owner)) })
        };
        session.fetch(&select, read).await
    }
}

/// Takes `orphans` from their owners, but for those that have moved on. Whoever claims one next has
/// its code, and decides what a loss means. Gives whether it freed any, and those that are locked.
pub async fn free_if_unmoved(
    session: &mut Session<'_>,
    orphans: &[Orphan],
) -> Result<(bool, Vec<JobId>)> {
    let mut live = Live::default();
    let locked = live.try_lock(session, orphans.iter().map(|orphan| orphan.id).collect()).await?;
    for orphan in orphans {
        if let Some(job) = live.get(orphan.id)
            && (job.row.owner, job.row.pass) == (Some(orphan.owner), orphan.pass)
        {
            job.row.release();
            job.row.lost_by = job.row.lost_by.take().or_else(|| orphan.lost_by.clone());
        }
    }
    Ok((live.write(session).await?, locked))
}
