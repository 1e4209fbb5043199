//! What a program holds of a running worker.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::health::Monitor;
use super::life;
use super::node::Node;
use super::settings::Settings;
use super::signals::Signals;
use crate::client::Relino;
use crate::error::Result;

/// How long a shutdown waits, after its grace, for the jobs that it stopped to be given back.
const LAST_WRITES: Duration = Duration::from_secs(1);

/// A running worker. Dropping it leaves the worker running.
pub struct Worker {
    node: Arc<Node>,
    has_left: CancellationToken,
}

impl Worker {
    pub(crate) fn start(relino: Relino, settings: Settings) -> BoxFuture<'static, Result<Self>> {
        Box::pin(async {
            let (node, heartbeat) = life::begin(relino, settings).await?;
            let has_left = CancellationToken::new();
            tokio::spawn(life::live(node.clone(), heartbeat, has_left.clone().drop_guard()));
            Ok(Self { node, has_left })
        })
    }

    /// Something for a liveness probe to ask how the worker is.
    pub fn monitor(&self) -> Monitor {
        Monitor::new(&self.node)
    }

    /// Waits for SIGINT or SIGTERM, then shuts the worker down. A second signal ends the grace.
    pub async fn run(self) -> Result<()> {
        self.shutdown_on(Signals::new()?).await;
        Ok(())
    }

    pub(super) async fn shutdown_on(self, mut signals: Signals) {
        signals.next().await;
        self.shutdown_unless(signals.next()).await;
    }

    /// Claims nothing more, and lets running jobs finish until `shutdown_grace` is over. Then it
    /// stops them and gives them back, which uses none of their retries.
    ///
    /// A plain `fn` cannot be stopped. It keeps its job until it returns or the process ends.
    pub async fn shutdown(self) {
        self.shutdown_unless(std::future::pending()).await;
    }

    /// Shuts down, with a grace that ends early if `hurry` finishes.
    async fn shutdown_unless(self, hurry: impl Future<Output = ()>) {
        self.node.stop();
        tokio::select! {
            () = self.has_left.cancelled() => return,
            () = self.node.out_of_grace.cancelled() => {}
            () = hurry => self.node.out_of_grace.cancel(),
        }
        if timeout(LAST_WRITES, self.has_left.cancelled()).await.is_err() {
            tracing::warn!(
                "some jobs are not yet given back; if the process ends, they wait for its lease to run out"
            );
        }
    }

    #[cfg(feature = "testing")]
    pub(crate) fn runs(&self, lane: &str, pauses: &crate::store::pause::Pauses) -> bool {
        let lane = relino_core::lane::Lane::parse(lane);
        let spec = self.node.registry.code(lane.name).map(|code| code.entry.spec);
        spec.is_some_and(|spec| {
            !pauses.stops(lane.name, spec.name, lane.queue.unwrap_or(spec.queue))
        })
    }

    #[cfg(feature = "testing")]
    pub(crate) fn abort(&self) {
        self.node.stop();
        self.node.out_of_grace.cancel();
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let node = &self.node.beats.borrow().lease.label;
        f.debug_struct("Worker").field("node", node).finish_non_exhaustive()
    }
}
