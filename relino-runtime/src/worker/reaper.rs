//! Declares silent nodes lost, and frees their jobs. Every node does the first; to spare the
//! database, only the live node with the lowest id does the second.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Node;
use super::heartbeat::Beat;
use crate::builtin::schedule;
use crate::error::Result;
use crate::store::Store;
use crate::store::node::{self, Peer};

/// The most jobs that one transaction frees.
const BATCH: usize = 2000;

/// The longest pause between sweeps, in leases.
const MAX_PAUSE: u32 = 64;

struct Reaper {
    node: Arc<Node>,
    /// The live nodes, as last seen.
    known: HashSet<i64>,
    next_sweep: Instant,
    pause: Duration,
    /// Set when a node has left, until this node's schedules have been looked at.
    must_ensure_schedules: bool,
}

/// Acts after each heartbeat.
pub async fn reap(node: Arc<Node>) {
    let (mut beats, pause) = (node.beats.clone(), node.settings.heartbeat());
    let mut reaper = Reaper {
        node,
        known: HashSet::new(),
        next_sweep: Instant::now(),
        pause,
        must_ensure_schedules: false,
    };
    loop {
        let beat = beats.borrow_and_update().clone();
        if let Err(error) = reaper.round(&beat).await {
            tracing::debug!(%error, "could not look for lost nodes");
        }
        if beats.changed().await.is_err() {
            return;
        }
    }
}

impl Reaper {
    async fn round(&mut self, beat: &Beat) -> Result<()> {
        let (store, settings) = (self.node.store(), &self.node.settings);
        let live = live_nodes(store, beat).await?;
        if !self.known.is_subset(&live) {
            (self.next_sweep, self.pause) = (Instant::now(), settings.heartbeat());
            self.must_ensure_schedules = true;
        }
        self.known = live;

        // A lost node's last claim may commit after any one sweep, so sweeps go on, ever more rarely.
        if self.known.iter().min() == Some(&beat.lease.node) && Instant::now() >= self.next_sweep {
            if sweep(store).await? {
                self.pause = settings.heartbeat();
            }
            self.next_sweep = Instant::now() + self.pause / 2;
            self.pause = (self.pause * 2).min(settings.lease * MAX_PAUSE);
        }

        // In a rolling deploy the node that left may have been the last to time a schedule.
        if self.must_ensure_schedules {
            schedule::ensure(&self.node.host.relino, &self.node.schedules).await?;
            self.must_ensure_schedules = false;
        }
        Ok(())
    }
}

/// Declares lost each node that has been silent for its whole lease while this one was heard.
async fn live_nodes(store: &Store, beat: &Beat) -> Result<HashSet<i64>> {
    let mut link = store.db.read().await?;
    let peers = node::peers(&mut link.session()).await?;
    link.finish().await?;
    let is_silent = |peer: &Peer| beat.at - peer.seen_at.max(beat.healthy_since) > peer.lease;
    let (silent, live): (Vec<_>, Vec<_>) = peers.into_iter().partition(is_silent);
    for peer in silent {
        tracing::warn!(
            node = node::label(&peer.name, peer.id),
            "a node has gone silent, and is declared lost"
        );
        let mut link = store.db.write().await?;
        node::declare_lost_if_unseen(&mut link.session(), &peer).await?;
        link.finish().await?;
    }
    Ok(live.iter().map(|peer| peer.id).collect())
}

/// Frees the jobs whose owner is no live node. Gives whether there were any.
async fn sweep(store: &Store) -> Result<bool> {
    let mut has_found = false;
    loop {
        let mut link = store.db.read().await?;
        let orphans = node::orphans(&mut link.session(), BATCH as i64).await?;
        link.finish().await?;
        if orphans.is_empty() {
            return Ok(has_found);
        }
        has_found = true;
        let mut link = store.db.write().await?;
        let has_freed = node::free_if_unmoved(&mut link.session(), &orphans).await?;
        link.finish().await?;
        store.announcer.wakeup.hint();
        if orphans.len() < BATCH || !has_freed {
            return Ok(true);
        }
    }
}
