//! Prunes what has expired. The node on duty does it after each heartbeat, and goes on for as long as
//! there is more, so a drain cannot outrun it.

use std::time::{Duration, Instant};

use super::node::Node;
use crate::db::{Db, session, witness};
use crate::error::Result;
use crate::store::{Store, mend, prune, sample, shelf};

/// The rest that a look through the gates earns for each page of them.
const REST_PER_PAGE: Duration = Duration::from_secs(1);

/// The pause between looks for old witnesses, which have no index.
const WITNESS_PAUSE: Duration = Duration::from_secs(3600);

/// When the rarer chores are next due.
struct Due {
    gates: Instant,
    witnesses: Instant,
}

pub async fn tidy(node: &Node) {
    let (mut beats, now) = (node.beats.clone(), Instant::now());
    let mut due = Due { gates: now, witnesses: now };
    while node.settings.prunes && beats.changed().await.is_ok() {
        if node.is_on_duty()
            && let Err(error) = round(node.store(), &mut due).await
        {
            tracing::warn!(%error, "could not prune, and will try again");
        }
    }
}

async fn round(store: &Store, due: &mut Due) -> Result<()> {
    let db = &store.db;
    prune_history(db).await?;
    let began = Instant::now();
    if began >= due.gates {
        let pages = mend_gates(store).await?;
        due.gates = Instant::now() + REST_PER_PAGE * pages;
    }
    if began >= due.witnesses {
        due.witnesses = began + WITNESS_PAUSE;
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

/// Gives how many pages there were.
async fn mend_gates(store: &Store) -> Result<u32> {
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
