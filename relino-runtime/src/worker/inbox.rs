//! Empties the inbox whenever a survey has seen rows there.

use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::node::Node;
use crate::db::session;
use crate::error::Result;
use crate::store::cluster::RECENT;
use crate::store::inbox;

const BATCH: usize = 2000;

/// How long the rows behind it wait for one whose key an open transaction holds.
const PATIENCE: Duration = Duration::from_millis(300);

pub async fn empty(node: &Node) {
    loop {
        node.has_letters.notified().await;
        if let Err(error) = pass_through(node).await {
            tracing::warn!(%error, "a row of the inbox could not be enqueued, and will be tried again");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

/// Tries each row once. Gives the last error, if there was one.
async fn pass_through(node: &Node) -> Result<()> {
    let (store, mut after, mut result) = (node.store(), i64::MIN, Ok(()));
    let db = &store.db;
    loop {
        let rows = session!(db.read(), |s| inbox::peek(s, after, BATCH as i64).await?).await?;
        let Some(last) = rows.last() else { return result };
        let (is_full, deadline) = (rows.len() == BATCH, Some(Instant::now() + PATIENCE));
        after = last.id;
        // The jobs are stamped from the nodes' catalogues.
        store.members(RECENT, deadline).await?;
        let results = join_all(rows.into_iter().map(|row| store.letters.call(row, deadline))).await;
        result = results.into_iter().fold(result, Result::and);
        if !is_full {
            return result;
        }
    }
}
