//! A node: the loops that claim and run jobs, keep the lease and recover from lost nodes.

mod builder;
mod drive;
mod fetch;
mod heartbeat;
mod node;
mod queue;
mod reaper;
mod run;
mod signals;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

#[cfg(feature = "testing")]
pub(crate) use self::builder::Settings;
pub use self::builder::WorkerBuilder;
use self::heartbeat::Heartbeat;
use self::node::Node;
use crate::builtin::schedule;
use crate::client::Relino;
use crate::context::Host;
use crate::error::{Error, Result};
use crate::registry::{self, Registry};

/// How long a shutdown waits, after its grace, for the jobs that it stopped to be given back.
const LAST_WRITES: Duration = Duration::from_secs(1);

/// A running worker. Dropping it leaves the worker running.
pub struct Worker {
    node: Arc<Node>,
    has_left: CancellationToken,
}

impl Worker {
    pub(crate) async fn start(relino: Relino, settings: builder::Settings) -> Result<Self> {
        let (registry, host) = prepare(&relino, &settings).map_err(Error::Invalid)?;
        let schedules = if settings.starts_schedules { registry.scheduled() } else { Vec::new() };
        schedule::ensure(&relino, &schedules).await?;
        let heartbeat =
            Heartbeat::start(relino.store().db.apart(), &settings, relino.deadline()).await?;

        let jobs: Vec<_> = registry.jobs().map(|job| job.spec.name).collect();
        tracing::info!(node = heartbeat.beats.borrow().lease.label, ?jobs, "worker started");
        let node =
            Arc::new(Node::new(host, registry, schedules, settings, heartbeat.beats.clone()));
        let has_left = CancellationToken::new();
        let leaving = has_left.clone().drop_guard();
        tokio::spawn(live(node.clone(), heartbeat, leaving));
        Ok(Self { node, has_left })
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
    pub(crate) fn runs(&self, name: &str) -> bool {
        self.node.registry.code(name).is_some()
    }

    #[cfg(feature = "testing")]
    pub(crate) fn abort(&self) {
        self.node.stop();
        self.node.out_of_grace.cancel();
    }
}

fn prepare(relino: &Relino, settings: &builder::Settings) -> Result<(Registry, Host), String> {
    settings.check()?;
    let registry = Registry::new(settings.only.as_deref())?;
    if settings.checks_state {
        registry.check_job_states(&settings.states)?;
        if settings.only.is_none() {
            registry::check_step_states(&settings.states)?;
        }
    }
    let host = Host {
        relino: relino.clone(),
        states: settings.states.clone(),
        undoable: registry::undoable_steps()?,
        lease: settings.lease,
        is_closing: false.into(),
        #[cfg(feature = "testing")]
        probe: settings.probe.clone(),
    };
    Ok((registry, host))
}

/// The node's whole life. The heartbeat goes on for as long as the node holds any job.
async fn live(node: Arc<Node>, heartbeat: Heartbeat, _leaving: DropGuard) {
    let background = AbortOnDropHandle::new(tokio::spawn(background(node.clone())));
    fetch::fetch(node.clone()).await;
    node.tasks.close();
    node.tasks.wait().await;
    node.unsaved.is_zero().await;
    drop(background);
    node.store().db.close_idle();
    heartbeat.leave().await;
    tracing::info!("worker stopped");
}

async fn background(node: Arc<Node>) {
    let grace = async {
        node.stopping.cancelled().await;
        sleep(node.settings.shutdown_grace / 2).await;
        node.host.is_closing.store(true, Relaxed);
        sleep(node.settings.shutdown_grace / 2).await;
        node.out_of_grace.cancel();
    };
    let store = node.store();
    tokio::join!(grace, reaper::reap(node.clone()), store.announcer.wakeup.listen(&store.db));
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let node = &self.node.beats.borrow().lease.label;
        f.debug_struct("Worker").field("node", node).finish_non_exhaustive()
    }
}
