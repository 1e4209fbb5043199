//! Prunes what has expired. The node on duty does it after each heartbeat, and goes on for as long as
//! there is more, so a drain cannot outrun it.

use std::time::Instant;

use super::Node;
use crate::db::session;
use crate::error::Result;
use crate::store::{Store, prune, sample, shelf};

/// Looking through the gates gets at most this share of the time.
const GATE_SHARE: u32 = 50;

pub async fn tidy(node: &Node) {
    let (mut beats, mut next_gates) = (node.beats.clone(), Instant::now());
    while node.settings.prunes && beats.changed().await.is_ok() {
        if node.is_on_duty()
            && let Err(error) = round(node.store(), &mut next_gates).await
        {
            tracing::warn!(%error, "could not prune, and will try again");
        }
    }
}

async fn round(store: &Store, next_gates: &mut Instant) -> Result<()> {
    let (db, mut has_more) = (&store.db, true);
    let mut shelves = session!(db.read(), |session| shelf::oldest(session).await?).await?;
    // One batch from each shelf in turn, so that none waits for another to be emptied.
    while has_more {
        let now = db.clock().now();
        shelves.retain(|shelf| shelf.keep.is_some_and(|keep| shelf.ended_at + keep <= now));
        has_more = false;
        for shelf in &mut shelves {
            let pruned =
                session!(db.write(), |session| prune::prune(session, shelf, now).await?).await?;
            shelf.keep = shelf.keep.filter(|_| pruned == prune::BATCH);
            has_more |= pruned == prune::BATCH;
        }
    }

    if Instant::now() >= *next_gates {
        let (began, mut after) = (Instant::now(), Some(String::new()));
        while let Some(last) = after {
            let (amiss, next) =
                session!(db.read(), |s| prune::inspect_gates(s, &last).await?).await?;
            if !amiss.is_empty()
                && session!(db.write(), |s| prune::mend_gates(s, amiss).await?).await?
            {
                store.shared.wakeup.hint();
            }
            after = next;
        }
        *next_gates = Instant::now() + began.elapsed() * GATE_SHARE;
    }

    let now = db.clock().now();
    if let Some(end) = session!(db.read(), |session| sample::expired(session, now).await?).await? {
        session!(db.write(), |session| sample::prune(session, end).await?).await?;
    }
    Ok(())
}
