//! Gives the wakes that are owed, whenever a survey has seen some.

use super::node::Node;
use crate::db::session;
use crate::error::Result;
use crate::store::{Store, owed};

pub async fn give(node: &Node) {
    loop {
        node.has_owed_wakes.notified().await;
        if let Err(error) = pass_through(node.store()).await {
            tracing::debug!(%error, "could not give the wakes that are owed, and will try again");
        }
    }
}

async fn pass_through(store: &Store) -> Result<()> {
    let (db, mut next) = (&store.db, Some(i64::MIN));
    while let Some(after) = next {
        let has_new_work;
        (has_new_work, next) = session!(db.write(), |s| owed::give(s, after).await?).await?;
        if has_new_work {
            store.shared.wakeup.hint();
        }
    }
    Ok(())
}
