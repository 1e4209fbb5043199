//! Keeps the node's lease, from a thread and a connection that handlers cannot starve.
//!
//! The node counts its lease on its own monotonic clock, from when a heartbeat was sent. Others
//! count on the database's clock, from when it was written. So the node always gives up first.
//! When the lease lapses, its passes stop and give their jobs back. If the node has been declared
//! lost by the time that it gets through again, it registers under a new id.

use std::sync::Arc;
use std::time::{Duration, Instant};

use relino_core::catalogue::Catalogue;
use relino_core::time::{self, Millis};
use relino_core::{id, json};
use tokio::sync::{oneshot, watch};

use super::settings::Settings;
use super::vitals::Vitals;
use crate::context::Lease;
use crate::db::{Db, RetryDelay, Session};
use crate::error::{Error, Result};
use crate::store::sample::{self, Sample};
use crate::store::{claim, node};
use crate::thread;

/// The latest heartbeat that landed.
#[derive(Clone)]
pub struct Beat {
    pub lease: Arc<Lease>,
    /// When, by the database's clock.
    pub at: Millis,
    /// Since when this node's heartbeats have landed without a gap. Silence from before that may
    /// have been the database's, and is held against nobody.
    pub healthy_since: Millis,
}

/// Dropping it stops the heartbeat, and leaves the node to be declared lost.
pub struct Heartbeat {
    pub beats: watch::Receiver<Beat>,
    leave: oneshot::Sender<oneshot::Sender<()>>,
}

impl Heartbeat {
    /// Registers the node, trying until `deadline`.
    pub async fn start(
        db: Db,
        settings: &Settings,
        catalogue: &Catalogue,
        vitals: Arc<Vitals>,
        deadline: Option<Instant>,
    ) -> Result<Self> {
        let (name, catalogue) = (settings.name.clone(), json::own(catalogue));
        let heart = Heart {
            db,
            name,
            catalogue,
            vitals,
            interval: settings.heartbeat(),
            lease: settings.lease,
        };
        let (started, first) = oneshot::channel();
        let (leave, told_to_leave) = oneshot::channel();
        thread::spawn("relino-heartbeat", heart.live(deadline, started, told_to_leave)).await?;
        let died = |_| Error::Invalid("the heartbeat's thread has died".to_owned());
        Ok(Self { beats: first.await.map_err(died)??, leave })
    }

    /// Removes the node, which must hold no job any more.
    pub async fn leave(self) {
        let (done, left) = oneshot::channel();
        let _ = self.leave.send(done);
        let _ = left.await;
    }
}

struct Heart {
    db: Db,
    name: String,
    catalogue: String,
    vitals: Arc<Vitals>,
    interval: Duration,
    lease: Duration,
}

impl Heart {
    async fn live(
        self,
        deadline: Option<Instant>,
        started: oneshot::Sender<Result<watch::Receiver<Beat>>>,
        told_to_leave: oneshot::Receiver<oneshot::Sender<()>>,
    ) {
        let beats = match self.db.retry(deadline, || self.beat(None)).await {
            Ok(first) => watch::Sender::new(first),
            Err(error) => return drop(started.send(Err(error))),
        };
        let _ = started.send(Ok(beats.subscribe()));
        let done = tokio::select! {
            done = told_to_leave => done,
            () = self.keep_beating(&beats) => return,
            () = watch_for_lapses(beats.subscribe()) => return,
        };
        let lease = beats.borrow().lease.clone();
        lease.lapse();
        if let Ok(done) = done {
            if let Err(error) = self.deregister(lease.node).await {
                tracing::warn!(%error, "the node could not remove itself, and will be declared lost");
            }
            let _ = done.send(());
        }
    }

    async fn keep_beating(&self, beats: &watch::Sender<Beat>) {
        loop {
            tokio::time::sleep(self.interval).await;
            let (last, mut pause) = (beats.borrow().clone(), RetryDelay::new());
            let beat = loop {
                // A connection that has gone silent must leave time to try another.
                let limit = (self.lease / 3).max(Duration::from_secs(1));
                match tokio::time::timeout(limit, self.beat(Some(&last)))
                    .await
                    .unwrap_or(Err(Error::Timeout(limit)))
                {
                    Ok(beat) => break beat,
                    Err(error) => pause.after(&error).await,
                }
            };
            beats.send_replace(beat);
        }
    }

    async fn beat(&self, last: Option<&Beat>) -> Result<Beat> {
        let mut link = self.db.write().await?;
        let sent = Instant::now();
        let session = &mut link.session();
        let load = self.vitals.slots.len() as i64;
        let renewed = match last {
            Some(last) => {
                node::renew_unless_lost(session, last.lease.node, load).await?.then_some(last)
            }
            None => None,
        };
        let id = renewed.map_or_else(id::random, |last| last.lease.node);
        if renewed.is_none() {
            node::register(session, id, &self.name, time::span(self.lease), &self.catalogue)
                .await?;
        }
        let sample = self.report(session, id).await?;
        let at = claim::read_clock(session).await?;
        link.finish().await?;
        self.vitals.subtract(sample);

        // The last tenth is the time that running handlers have to stop.
        let end = sent + self.lease.mul_f32(0.9);
        let lease = match renewed.filter(|last| last.lease.is_held()) {
            Some(last) => {
                last.lease.extend(end);
                last.lease.clone()
            }
            None => {
                last.inspect(|last| last.lease.lapse());
                Arc::new(Lease::new(id, node::label(&self.name, id), end))
            }
        };
        let unbroken = renewed.filter(|last| at - last.at <= time::span(self.lease / 2));
        Ok(Beat { lease, at, healthy_since: unbroken.map_or(at, |last| last.healthy_since) })
    }

    /// Stores what the node has done since it last reported, if that is anything.
    async fn report(&self, session: &mut Session<'_>, id: i64) -> Result<Sample> {
        let sample = self.vitals.sample();
        if sample != Sample::default() {
            sample::record(session, id, sample).await?;
        }
        Ok(sample)
    }

    async fn deregister(&self, id: i64) -> Result<()> {
        let mut link = self.db.write().await?;
        self.report(&mut link.session(), id).await?;
        node::deregister(&mut link.session(), id).await?;
        link.finish_and_close().await
    }
}

/// Stops the node's passes as soon as its lease runs out, even while a heartbeat hangs.
async fn watch_for_lapses(mut beats: watch::Receiver<Beat>) {
    loop {
        let lease = beats.borrow_and_update().lease.clone();
        if tokio::time::timeout_at(lease.end().into(), beats.changed()).await.is_err()
            && !lease.is_held()
        {
            tracing::warn!(
                node = lease.label,
                "the lease could not be renewed; running jobs are stopped"
            );
            lease.lapse();
            let _ = beats.changed().await;
        }
    }
}
