//! The table of nodes, and the freeing of what lost nodes held.

use relino_core::id::JobId;
use relino_core::time::Millis;

use super::cluster::Member;
use super::live::Live;
use crate::db::{Query, Session};
use crate::error::Result;

/// How long the row of a lost node stays, so that its jobs can name it.
const REMEMBER: Millis = 24 * 60 * 60 * 1000;

/// A random id. A node has a new one at each start.
pub fn new_id() -> i64 {
    // The second half of a UUIDv7 comes from a generator that the operating system seeds.
    (uuid::Uuid::now_v7().as_u64_pair().1 & i64::MAX as u64) as i64
}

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

/// Finds up to `limit` orphans. `owner` has no index, so this reads the whole live table.
pub async fn orphans(session: &mut Session<'_>, limit: i64) -> Result<Vec<Orphan>> {
    let select = Query::new(
        "SELECT t.id, t.pass, t.owner, n.name FROM {job} t LEFT JOIN {node} n ON n.id = t.owner
         WHERE t.owner IS NOT NULL AND (n.id IS NULL OR n.lost_at IS NOT NULL) LIMIT {limit}",
    );
    let read = |row: &mut crate::db::Row<'_>| {
        let (id, pass, owner) = (row.get()?, row.get()?, row.get::<i64>()?);
        Ok(Orphan {
            id,
            pass,
            owner: label(&row.get::<Option<String>>()?.unwrap_or_default(), owner),
        })
    };
    session.fetch(&select.bind("limit", limit), read).await
}

/// Takes `orphans` from their owners, but for those that have moved on or that someone has locked.
/// Whoever claims one next has its code, and decides what the loss means. Gives whether any
/// was freed.
pub async fn free_if_unmoved(session: &mut Session<'_>, orphans: &[Orphan]) -> Result<bool> {
    let mut live = Live::default();
    live.lock_unless_locked(session, orphans.iter().map(|orphan| orphan.id).collect()).await?;
    for orphan in orphans {
        if let Some(job) = live.get(orphan.id).filter(|job| job.row.pass == orphan.pass) {
            job.row.release();
            job.row.lost_by.get_or_insert_with(|| orphan.owner.clone());
        }
    }
    live.write(session).await
}

/// How failures name a node. Names may repeat, ids do not.
pub fn label(name: &str, id: i64) -> String {
    format!("{name}#{id:016x}")
}
