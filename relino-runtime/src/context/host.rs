//! What a pass needs from the node that it runs on.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::entry::StepEntry;
use super::states::States;
use crate::client::Relino;

pub struct Host {
    pub relino: Relino,
    pub states: States,
    /// The steps that have an undo step, by name and alias.
    pub undoable: HashMap<&'static str, &'static StepEntry>,
    /// The length of a lease.
    pub lease: Duration,
    /// Set late in a shutdown, when a step that starts might not have time to finish.
    pub is_closing: AtomicBool,
    /// Set once a `#[tx]` has failed because its job's row had changed since its snapshot.
    pub has_strict_snapshots: AtomicBool,
    /// Lets the test kit crash a job between its steps.
    #[cfg(feature = "testing")]
    pub probe: Option<Probe>,
}

/// Is told the path of each result that has been stored, and gives whether its pass should vanish.
#[cfg(feature = "testing")]
pub type Probe = std::sync::Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// One unbroken stretch of time for which a node knows that nobody has taken its jobs. Once it has
/// lapsed it stays so: the next heartbeat that lands begins another.
pub struct Lease {
    pub node: i64,
    /// How failures name the node.
    pub label: String,
    pub lapsed: CancellationToken,
    origin: Instant,
    /// Milliseconds from `origin` to its end.
    end: AtomicU64,
}

impl Lease {
    pub fn new(node: i64, label: String, end: Instant) -> Self {
        let (origin, lapsed) = (Instant::now(), CancellationToken::new());
        let lease = Self { node, label, lapsed, origin, end: AtomicU64::new(0) };
        lease.extend(end);
        lease
    }

    pub fn extend(&self, end: Instant) {
        self.end.store(end.saturating_duration_since(self.origin).as_millis() as u64, Relaxed);
    }

    pub fn end(&self) -> Instant {
        self.origin + Duration::from_millis(self.end.load(Relaxed))
    }

    /// Asks the clock, not the heartbeat's thread: after a freeze, that may not have run yet.
    pub fn is_held(&self) -> bool {
        Instant::now() < self.end()
    }

    pub fn lapse(&self) {
        self.end.store(0, Relaxed);
        self.lapsed.cancel();
    }
}
