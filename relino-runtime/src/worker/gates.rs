//! Mends the gates of limits. The node on duty does it, even while it stops: a job that was locked
//! when a permit came free has nothing else to wait for.

use std::time::{Duration, Instant};

use super::node::Node;
use crate::db::session;
use crate::error::Result;
use crate::store::{Store, mend};

/// The rest that a look through the gates earns for each page of them.
const REST_PER_PAGE: Duration = Duration::from_secs(1);

pub async fn mend(node: &Node) {
    let (mut beats, mut due) = (node.beats.clone(), Instant::now());
    while beats.changed().await.is_ok() {
        if node.is_on_duty() && Instant::now() >= due {
            match pass_through(node.store()).await {
                Ok(pages) => due = Instant::now() + REST_PER_PAGE * pages,
                Err(error) => tracing::warn!(%error, "could not mend limits, and will try again"),
            }
        }
    }
}

/// Gives how many pages there were.
async fn pass_through(store: &Store) -> Result<u32> {
    let (db, mut next, mut pages) = (&store.db, Some(String::new()), 0);
    while let Some(after) = next {
        let amiss;
        (amiss, next) = session!(db.read(), |s| mend::inspect_gates(s, &after).await?).await?;
        if !amiss.is_empty() && session!(db.write(), |s| mend::mend_gates(s, amiss).await?).await? {
            store.shared.wakeup.hint();
        }
        pages += u32::from(next.is_some());
    }
    Ok(pages)
}
