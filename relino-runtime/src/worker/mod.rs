//! A node: the loops that claim and run jobs, keep the lease and recover from lost nodes.

mod admit;
mod builder;
mod drive;
mod fetch;
mod health;
mod heartbeat;
mod inbox;
mod meter;
mod node;
mod owed;
mod queue;
mod reaper;
mod run;
mod settings;
mod signals;
mod tidy;
mod vitals;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

pub use self::builder::WorkerBuilder;
pub use self::health::{Health, Monitor};
use self::heartbeat::Heartbeat;
use self::node::Node;
#[cfg(feature = "testing")]
pub(crate) use self::settings::Settings;
use self::signals::Signals;
use self::vitals::Vitals;
use crate::builtin::schedule;
use crate::client::Relino;
use crate::context::{Host, has_log_layer};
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
    pub(crate) async fn start(relino: Relino, settings: settings::Settings) -> Result<Self> {
        let (registry, host) = prepare(&relino, &settings).map_err(Error::Invalid)?;
        let schedules = if settings.starts_schedules { registry.scheduled() } else { Vec::new() };
        schedule::ensure(&relino, &schedules).await?;
        #[cfg(feature = "alerts")]
        let registry = with_alerts(registry, &host).await?;

        let (db, vitals) = (relino.store().db.apart(), Arc::new(Vitals::default()));
        let catalogue = settings.catalogue(registry.describe());
        let heartbeat =
            Heartbeat::start(db, &settings, &catalogue, vitals.clone(), relino.deadline()).await?;
        let jobs: Vec<_> = registry.jobs().map(|job| job.spec.name).collect();
        tracing::info!(node = heartbeat.beats.borrow().lease.label, ?jobs, "worker started");

        let beats = heartbeat.beats.clone();
        let node = Arc::new(Node::new(host, registry, schedules, settings, beats, vitals));
        let has_left = CancellationToken::new();
        let leaving = has_left.clone().drop_guard();
        tokio::spawn(live(node.clone(), heartbeat, leaving));
        Ok(Self { node, has_left })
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

    async fn shutdown_on(self, mut signals: Signals) {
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

fn prepare(relino: &Relino, settings: &settings::Settings) -> Result<(Registry, Host), String> {
    settings.check()?;
    let registry = Registry::new(settings.only.as_deref())?;
    if settings.checks_state {
        registry.check_job_states(&settings.states)?;
        if settings.only.is_none() {
            registry::check_step_states(&settings.states)?;
        }
    }
    if let Some(job) = registry.jobs().find(|job| job.spec.log && !has_log_layer()) {
        tracing::warn!(
            job = job.spec.name,
            "`log = true` stores nothing until the subscriber has `relino::log_layer()`"
        );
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

#[cfg(feature = "alerts")]
async fn with_alerts(mut registry: Registry, host: &Host) -> Result<Registry> {
    if let Some(alerts) = host.states.get::<crate::alerts::Alerts>() {
        if alerts.notifiers.is_empty() {
            return Err(Error::Invalid(
                "the alerts go nowhere; add a notifier with `Alerts::to`".to_owned(),
            ));
        }
        let check = |name: &String| relino_core::name::check("notifier name", name);
        alerts.notifiers.keys().try_for_each(check).map_err(Error::Invalid)?;
        registry.add_builtin(crate::builtin::alert::lanes(alerts));
        crate::builtin::alert::ensure(&host.relino).await?;
    }
    Ok(registry)
}

/// The node's whole life. The heartbeat goes on for as long as the node holds any job.
async fn live(node: Arc<Node>, heartbeat: Heartbeat, _leaving: DropGuard) {
    let db = &node.store().db;
    let background = AbortOnDropHandle::new(db.spawn(background(node.clone())));
    if let Err(error) = AbortOnDropHandle::new(db.spawn(fetch::fetch(node.clone()))).await {
        tracing::error!(%error, "the worker can claim no more jobs, and stops");
        node.stop();
    }
    node.vitals.slots.close();
    node.vitals.slots.wait().await;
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
    let chores = async {
        tokio::join!(
            Box::pin(inbox::empty(&node)),
            Box::pin(owed::give(&node)),
            Box::pin(tidy::tidy(&node)),
            Box::pin(meter::gauge(&node))
        );
    };
    let chores = node.stopping.run_until_cancelled(chores);
    tokio::join!(
        grace,
        chores,
        Box::pin(reaper::reap(node.clone())),
        store.shared.wakeup.listen(&store.db)
    );
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let node = &self.node.beats.borrow().lease.label;
        f.debug_struct("Worker").field("node", node).finish_non_exhaustive()
    }
}
