//! The table of nodes.

use relino_core::time::Millis;

use super::cluster::Member;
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

/// How failures name a node. Names may repeat, ids do not.
pub fn label(name: &str, id: i64) -> String {
    format!("{name}#{id:016x}")
}
