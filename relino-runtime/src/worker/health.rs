//! How a worker is, for liveness probes.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::node::Node;

/// How a worker is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Health {
    /// It holds its lease, and looks for work.
    Working,
    /// It cannot renew its lease. It goes on by itself when the database is back.
    NoDatabase,
    /// The database answers, but for a whole lease the worker has not looked for work, could not
    /// store outcomes, or had its runtime blocked.
    Stalled,
    /// It is shutting down.
    Stopping,
    /// It has shut down.
    Stopped,
}

impl Health {
    /// Whether a liveness probe should pass. A restart does not mend an outage of the database.
    pub fn is_alive(self) -> bool {
        !matches!(self, Self::Stalled | Self::Stopped)
    }
}

/// Tells how one worker is. Clones are cheap.
#[derive(Clone)]
pub struct Monitor {
    node: Weak<Node>,
    /// When a task was spawned on the worker's runtime that has not run yet.
    pinged_at: Arc<Mutex<Option<Instant>>>,
}

impl Monitor {
    pub(super) fn new(node: &Arc<Node>) -> Self {
        Self { node: Arc::downgrade(node), pinged_at: Arc::default() }
    }

    /// It answers at once from memory, so it can be called from any thread, as often as is liked.
    pub fn health(&self) -> Health {
        let Some(node) = self.node.upgrade() else { return Health::Stopped };
        let is_held = node.beats.borrow().lease.is_held();
        let patience = node.settings.lease + node.settings.poll_interval;
        let fetched_at = node.vitals.fetched_at.lock().unwrap_or(node.started);
        match (node.beats.has_changed().is_ok(), node.is_stopping()) {
            (false, _) => Health::Stopped,
            (true, true) => Health::Stopping,
            _ if !is_held => Health::NoDatabase,
            _ if fetched_at.elapsed().max(self.ping(&node)) > patience => Health::Stalled,
            _ => Health::Working,
        }
    }

    /// How long the runtime of the handlers has been keeping a task waiting.
    fn ping(&self, node: &Node) -> Duration {
        let mut pinged_at = self.pinged_at.lock();
        let pong = self.pinged_at.clone();
        let since = pinged_at.get_or_insert_with(|| {
            node.runtime.spawn(async move { *pong.lock() = None });
            Instant::now()
        });
        since.elapsed()
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Monitor").field(&self.health()).finish()
    }
}
