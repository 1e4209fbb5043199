//! The table of nodes, and the freeing of what lost nodes held.

use relino_core::id::JobId;
use relino_core::time::Millis;

use super::cluster::Member;
use super::live::Live;
use crate::db::{Query, Session};
use crate::error::Result;

/// How long the row of a lost node stays, so that its jobs can name it.
const REMEMBER: Millis = 24 * 60 * 60 * 1000;

pub async fn register(
    session: &mut Session<'_>,
    id: i64,
    name: &str,
    lease: Millis,
    catalogue: &str,
) -> Result<()> {
    let insert = "INSERT INTO {node} (id, started_at, seen_at, lease, name, catalogue)
                  VALUES ({id}, {now}, {now}, {lease}, {name}, {catalogue})";
    let insert = Query::new(insert).bind("id", id).bind("lease", lease).bind("name", name);
    session.execute(&insert.bind("catalogue", catalogue)).await.map(drop)
}

/// Renews a lease. Gives `false` if the node has been declared lost.
pub async fn renew_unless_lost(session: &mut Session<'_>, id: i64, load: i64) -> Result<bool> {
    // The time always changes, so the count is right whether it is of rows found or rows changed.
    let update = "UPDATE {node}
                  SET jobs = {load}, seen_at = CASE WHEN seen_at = {now} THEN seen_at + 1 ELSE {now} END
                  WHERE id = {id} AND lost_at IS NULL";
    Ok(session.execute(&Query::new(update).bind("id", id).bind("load", load)).await? == 1)
}

pub async fn deregister(session: &mut Session<'_>, id: i64) -> Result<()> {
    session
        .execute(&Query::new("DELETE FROM {node} WHERE id = {id}").bind("id", id))
        .await
        .map(drop)
}

/// Declares `peer` lost, unless it has been seen again. Forgets nodes that were lost long ago.
pub async fn declare_lost_if_unseen(session: &mut Session<'_>, peer: &Member) -> Result<()> {
    let update = "UPDATE {node} SET lost_at = {now} WHERE id = {id} AND seen_at = {seen_at} AND lost_at IS NULL";
    session.execute(&Query::new(update).bind("id", peer.id).bind("seen_at", peer.seen_at)).await?;
    let old = Query::new("SELECT id FROM {node} WHERE lost_at < {now} - {remember}")
        .bind("remember", REMEMBER);
    for id in session.fetch(&old, |row| row.get()).await? {
        deregister(session, id).await?;
    }
    Ok(())
}

/// A job whose owner is no live node.
pub struct Orphan {
    id: JobId,
    pass: i64,
    owner: String,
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
}

/// The orphans in `stretch`, which ends at `end`. A job that has an owner is always due.
pub async fn orphans(
    session: &mut Session<'_>,
    stretch: &Stretch,
    end: Option<Millis>,
) -> Result<Vec<Orphan>> {
    let select = format!(
        "SELECT t.id, t.pass, t.owner, n.name FROM {} LEFT JOIN {{node}} n ON n.id = t.owner
         WHERE t.lane = {{lane}} AND t.run_at > {{after}} AND t.run_at <= {}
           AND t.owner IS NOT NULL AND (n.id IS NULL OR n.lost_at IS NOT NULL)",
        session.dialect().by_index("job", "claim"),
        if end.is_some() { "{end}" } else { "{now}" }
    );
    let select = Query::new(select).bind("lane", stretch.lane.as_str());
    let select = select.bind("after", stretch.after).bind("end", end.unwrap_or(0));
    let read = |row: &mut crate::db::Row<'_>| {
        let (id, pass, owner) = (row.get()?, row.get()?, row.get::<i64>()?);
        Ok(Orphan {
            id,
            pass,
            owner: label(&row.get::<Option<String>>()?.unwrap_or_default(), owner),
        })
    };
    session.fetch(&select, read).await
}

/// Takes `orphans` from their owners, but for those that have moved on or that someone has locked.
/// Whoever claims one next has its code, and decides what the loss means.
pub async fn free_if_unmoved(session: &mut Session<'_>, orphans: &[Orphan]) -> Result<()> {
    let mut live = Live::default();
    live.lock_unless_locked(session, orphans.iter().map(|orphan| orphan.id).collect()).await?;
    for orphan in orphans {
        if let Some(job) = live.get(orphan.id).filter(|job| job.row.pass == orphan.pass) {
            job.row.release();
            job.row.lost_by.get_or_insert_with(|| orphan.owner.clone());
        }
    }
    live.write(session).await.map(drop)
}

/// How failures name a node. Names may repeat, ids do not.
pub fn label(name: &str, id: i64) -> String {
    format!("{name}#{id:016x}")
}
