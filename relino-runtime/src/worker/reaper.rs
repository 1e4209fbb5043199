//! Declares silent nodes lost, and frees their jobs. The node that finds one silent frees its jobs at
//! once. To spare the database, only the node on duty goes on looking for more.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::heartbeat::Beat;
use super::node::Node;
use crate::builtin::schedule;
use crate::db::session;
use crate::error::Result;
use crate::store::cluster::Member;
use crate::store::node::{self, Stretch};
use crate::store::{Store, search};

/// The most jobs that one transaction frees.
const BATCH: usize = 2000;

/// The longest pause between sweeps, in leases.
const MAX_PAUSE: u32 = 64;

/// Routine sweeps get at most this share of the time.
const SWEEP_SHARE: u32 = 50;

struct Reaper {
    node: Arc<Node>,
    /// The live nodes, as last seen.
    known: HashSet<i64>,
    next_sweep: Instant,
    pause: Duration,
    /// Set when this node has declared another lost, until it has freed that one's jobs.
    must_sweep: bool,
    /// Set when a node has left, until this node's schedules have been looked at.
    must_ensure_schedules: bool,
}

/// Acts after each heartbeat.
pub async fn reap(node: Arc<Node>) {
    let (mut beats, pause) = (node.beats.clone(), node.settings.heartbeat());
    let mut reaper = Reaper {
        must_sweep: node.settings.sweeps_at_start,
        node,
        known: HashSet::new(),
        next_sweep: Instant::now() + pause / 2,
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
        let (live, has_lost) = live_nodes(store, beat).await?;
        self.must_sweep |= has_lost;
        if !self.known.is_subset(&live) {
            (self.next_sweep, self.pause) = (Instant::now(), settings.heartbeat());
            self.must_ensure_schedules = true;
        }
        self.known = live;

        // A lost node's last claim may commit after any one sweep, so sweeps go on, ever more rarely.
        if self.must_sweep || (self.node.is_on_duty() && Instant::now() >= self.next_sweep) {
            let began = Instant::now();
            if sweep(store).await? {
                self.pause = settings.heartbeat();
            }
            let rest = (self.pause / 2).max(began.elapsed() * SWEEP_SHARE);
            (self.must_sweep, self.next_sweep) = (false, Instant::now() + rest);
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

/// Declares lost each node that has been silent for its whole lease while this one was heard. Gives
/// the others, and whether there was any.
async fn live_nodes(store: &Store, beat: &Beat) -> Result<(HashSet<i64>, bool)> {
    let (db, once) = (&store.db, Some(Instant::now()));
    let members = store.members(Duration::ZERO, once).await?;
    let is_silent = |peer: &&Member| beat.at - peer.seen_at.max(beat.healthy_since) > peer.lease;
    let (silent, live): (Vec<_>, Vec<_>) = members.0.iter().partition(is_silent);
    for peer in &silent {
        let node = node::label(&peer.name, peer.id);
        tracing::warn!(node, "a node has gone silent, and is declared lost");
        session!(db.write(), |session| node::declare_lost_if_unseen(session, peer).await?).await?;
        // The jobs that were routed to it are anyone's now.
        store.members(Duration::ZERO, once).await?;
    }
    Ok((live.iter().map(|peer| peer.id).collect(), !silent.is_empty()))
}

/// Frees the jobs whose owner is no live node. Gives whether there were any.
async fn sweep(store: &Store) -> Result<bool> {
    let (db, mut has_found) = (&store.db, false);
    let lanes = session!(db.read(), |s| search::lanes(s, None).await?).await?;
    let first = |(lane, run_at): (String, i64)| Stretch { lane, after: run_at.saturating_sub(1) };
    // Claims take a lane from its front, so every lane's first stretch comes before any second.
    let mut stretches: VecDeque<_> = lanes.into_iter().map(first).collect();
    while let Some(stretch) = stretches.pop_front() {
        let (end, orphans) = session!(db.read(), |session| {
            let end = stretch.end(session).await?;
            (end, node::orphans(session, &stretch, end).await?)
        })
        .await?;
        for orphans in orphans.chunks(BATCH) {
            session!(db.write(), |s| node::free_if_unmoved(s, orphans).await?).await?;
            store.shared.wakeup.hint();
            has_found = true;
        }
        stretches.extend(end.map(|after| Stretch { after, ..stretch }));
    }
    Ok(has_found)
}
