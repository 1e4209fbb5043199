//! A node from its start-up checks to its leaving.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio::time::sleep;
use tokio_util::sync::DropGuard;
use tokio_util::task::AbortOnDropHandle;

use super::heartbeat::Heartbeat;
use super::node::Node;
use super::settings::Settings;
use super::vitals::Vitals;
use super::{fetch, gates, inbox, meter, owed, reaper, schedules, tidy};
use crate::builtin::schedule;
use crate::client::Relino;
use crate::context::{Host, has_log_layer};
use crate::db::Class;
use crate::error::{Error, Result};
use crate::registry::{self, Registry};

/// Checks the settings and the jobs, and joins the cluster.
pub async fn begin(relino: Relino, settings: Settings) -> Result<(Arc<Node>, Heartbeat)> {
    let (registry, host) = prepare(&relino, &settings).map_err(Error::Invalid)?;
    let schedules = if settings.starts_schedules { registry.scheduled() } else { Vec::new() };
    let is_put_off = match schedule::ensure(&relino, &schedules).await {
        // A node that hangs with a schedule's row locked must not keep its successor from starting.
        Err(error) if relino.store().db.classify(&error) == Class::Contention => true,
        result => result.map(|()| false)?,
    };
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
    if is_put_off {
        node.doubts_schedules.notify_one();
    }
    Ok((node, heartbeat))
}

fn prepare(relino: &Relino, settings: &Settings) -> Result<(Registry, Host), String> {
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
        has_strict_snapshots: false.into(),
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
pub async fn live(node: Arc<Node>, heartbeat: Heartbeat, _leaving: DropGuard) {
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
            Box::pin(schedules::ensure(&node)),
            Box::pin(tidy::tidy(&node)),
            Box::pin(meter::gauge(&node))
        );
    };
    let chores = node.stopping.run_until_cancelled(chores);
    tokio::join!(
        grace,
        chores,
        Box::pin(gates::mend(&node)),
        Box::pin(reaper::reap(node.clone())),
        store.shared.wakeup.listen(&store.db)
    );
}
