//! Prunes what has expired. The node on duty does it after each heartbeat, and goes on for as long as
//! there is more, so a drain cannot outrun it.

use std::time::{Duration, Instant};

use super::node::Node;
use crate::db::{Db, session, witness};
use crate::error::Result;
use crate::store::{Store, prune, sample, shelf};

/// The pause between looks for old witnesses, which have no index.
const WITNESS_PAUSE: Duration = Duration::from_secs(3600);

pub async fn tidy(node: &Node) {
    let (mut beats, mut witnesses_due) = (node.beats.clone(), Instant::now());
    while node.settings.prunes && beats.changed().await.is_ok() {
        if node.is_on_duty()
            && let Err(error) = round(node.store(), &mut witnesses_due).await
        {
            tracing::warn!(%error, "could not prune, and will try again");
        }
    }
}

async fn round(store: &Store, witnesses_due: &mut Instant) -> Result<()> {
    let db = &store.db;
    prune_history(db).await?;
    if Instant::now() >= *witnesses_due {
        *witnesses_due = Instant::now() + WITNESS_PAUSE;
        session!(db.write(), |session| witness::prune(session).await?).await?;
    }
    let now = db.clock().now();
    if let Some(end) = session!(db.read(), |session| sample::expired(session, now).await?).await? {
        session!(db.write(), |session| sample::prune(session, end).await?).await?;
    }
    Ok(())
}

/// Takes one batch from each shelf in turn, so that none waits for another to be emptied.
async fn prune_history(db: &Db) -> Result<()> {
    let mut shelves = session!(db.read(), |session| shelf::oldest(session).await?).await?;
    while !shelves.is_empty() {
        let now = db.clock().now();
        shelves.retain(|shelf| shelf.keep.is_some_and(|keep| shelf.ended_at + keep <= now));
        for shelf in &mut shelves {
            let pruned = session!(db.write(), |s| prune::prune(s, shelf, now).await?).await?;
            shelf.keep = shelf.keep.filter(|_| pruned == prune::BATCH);
        }
    }
    Ok(())
}
