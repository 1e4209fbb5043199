//! Declares silent nodes lost, and frees their jobs. The node that finds one silent frees its jobs at
//! once. To spare the database, only the node on duty goes on looking for more.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::heartbeat::Beat;
use super::node::Node;
use crate::db::session;
use crate::error::Result;
use crate::store::cluster::Member;
use crate::store::orphan::{Orphan, Stretch};
use crate::store::{Store, node, search};

/// The longest pause between sweeps, in leases.
const MAX_PAUSE: u32 = 64;

/// The rest that a sweep earns for each full stretch that it reads. Its time is no measure of its
/// cost: one that met a stall would put off the next for minutes.
const REST_PER_STRETCH: Duration = Duration::from_secs(1);

struct Reaper {
    node: Arc<Node>,
    /// The live nodes, as last seen.
    known: HashSet<i64>,
    /// The orphans whose rows were locked. Each heartbeat tries them again.
    locked: Vec<Orphan>,
    next_sweep: Instant,
    pause: Duration,
    /// Set when this node has declared another lost, until it has freed that one's jobs.
    must_sweep: bool,
}

/// Acts after each heartbeat.
pub async fn reap(node: Arc<Node>) {
    let (mut beats, pause) = (node.beats.clone(), node.settings.heartbeat());
    let mut reaper = Reaper {
        must_sweep: node.settings.sweeps_at_start,
        node,
        known: HashSet::new(),
        locked: Vec::new(),
        next_sweep: Instant::now() + pause / 2,
        pause,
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
            self.node.doubts_schedules.notify_one();
        }
        self.known = live;

        store.free(&mut self.locked).await?;
        // A lost node's last claim may commit after any one sweep, so sweeps go on, ever more rarely.
        if self.must_sweep || (self.node.is_on_duty() && Instant::now() >= self.next_sweep) {
            let full_stretches;
            (self.locked, full_stretches) = sweep(store).await?;
            let rest = (self.pause / 2).max(REST_PER_STRETCH * full_stretches);
            (self.must_sweep, self.next_sweep) = (false, Instant::now() + rest);
            self.pause = (self.pause * 2).min(settings.lease * MAX_PAUSE);
        }
        Ok(())
    }
}

/// Declares lost each node that has been silent for its whole lease while this one was heard. Gives
/// the others, and whether there was any.
async fn live_nodes(store: &Store, beat: &Beat) -> Result<(HashSet<i64>, bool)> {
    let (db, once) = (&store.db, Some(Instant::now()));
    let members = store.members(Duration::ZERO, once).await?;
    let mut live: HashSet<_> = members.0.iter().map(|peer| peer.id).collect();
    let is_silent = |peer: &&Member| beat.at - peer.seen_at.max(beat.healthy_since) > peer.lease;
    for peer in members.0.iter().filter(is_silent) {
        let node = node::label(&peer.name, peer.id);
        match session!(db.write(), |s| node::declare_lost_if_unseen(s, peer).await?).await {
            Ok(()) => {
                tracing::warn!(node, "a node has gone silent, and is declared lost");
                live.remove(&peer.id);
            }
            // One that hangs in a heartbeat has its row locked, and must not shield the others.
            Err(error) => tracing::warn!(node, %error, "a silent node cannot be declared lost yet"),
        }
    }
    let has_lost = live.len() < members.0.len();
    if has_lost {
        // The jobs that were routed to it are anyone's now. After an error, the next round sees that.
        let _ = store.members(Duration::ZERO, once).await;
    }
    Ok((live, has_lost))
}

/// Frees the jobs whose owner is no live node. Gives those that were locked, and how many of the
/// stretches were full.
async fn sweep(store: &Store) -> Result<(Vec<Orphan>, u32)> {
    let (db, mut locked, mut full_stretches) = (&store.db, Vec::new(), 0);
    let lanes = session!(db.read(), |s| search::lanes(s, None).await?).await?;
    let first = |(lane, run_at): (String, i64)| Stretch { lane, after: run_at.saturating_sub(1) };
    // Claims take a lane from its front, so every lane's first stretch comes before any second.
    let mut stretches: VecDeque<_> = lanes.into_iter().map(first).collect();
    while let Some(stretch) = stretches.pop_front() {
        let (end, mut orphans) = session!(db.read(), |session| {
            let end = stretch.end(session).await?;
            (end, stretch.orphans(session, end).await?)
        })
        .await?;
        store.free(&mut orphans).await?;
        locked.append(&mut orphans);
        full_stretches += u32::from(end.is_some());
        stretches.extend(end.map(|after| Stretch { after, ..stretch }));
    }
    Ok((locked, full_stretches))
}
