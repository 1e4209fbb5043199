//! Keeps the schedules that this node's code declares in being.

use tokio::time::sleep;

use super::node::Node;
use crate::builtin::schedule;

/// In a rolling deploy, a node that leaves may have been the last to time a schedule.
pub async fn ensure(node: &Node) {
    loop {
        node.doubts_schedules.notified().await;
        while let Err(error) = schedule::ensure(&node.host.relino, &node.schedules).await {
            tracing::warn!(%error, "could not look after the schedules, and will try again");
            sleep(node.settings.heartbeat()).await;
        }
    }
}
