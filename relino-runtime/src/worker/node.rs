//! What the loops and slots of one worker share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use relino_core::commit::{Commit, Fate};
use relino_core::job::Claimed;
use relino_core::spec::JobSpec;
use tokio::runtime::Handle;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use super::heartbeat::Beat;
use super::queue::MAX_CLAIM;
use super::settings::Settings;
use super::trial::Trials;
use super::vitals::Vitals;
use crate::context::Host;
use crate::registry::Registry;
use crate::store::{Pending, Store};
use crate::tally::Tally;

pub struct Node {
    pub host: Arc<Host>,
    pub registry: Registry,
    /// The jobs whose schedules this node keeps in being.
    pub schedules: Vec<&'static JobSpec>,
    pub settings: Settings,
    pub beats: watch::Receiver<Beat>,
    pub started: Instant,
    pub vitals: Arc<Vitals>,
    /// The application's runtime, on which handlers run.
    pub runtime: Handle,
    /// Tells that the inbox has rows.
    pub has_letters: Notify,
    /// Tells that wakes are owed.
    pub has_owed_wakes: Notify,
    /// Tells that the node's schedules need another look.
    pub doubts_schedules: Notify,
    /// Outcomes that are not yet stored. While there are too many, nothing is claimed.
    pub unsaved: Arc<Tally>,
    /// Tells the fetch loop that a queue is running low.
    pub has_room: Notify,
    pub trials: Trials,
    pub stopping: CancellationToken,
    pub out_of_grace: CancellationToken,
    /// The same as `stopping`, without a lock.
    is_stopping: AtomicBool,
}

impl Node {
    pub fn new(
        host: Host,
        registry: Registry,
        schedules: Vec<&'static JobSpec>,
        settings: Settings,
        beats: watch::Receiver<Beat>,
        vitals: Arc<Vitals>,
    ) -> Self {
        Self {
            host: Arc::new(host),
            registry,
            schedules,
            settings,
            beats,
            started: Instant::now(),
            vitals,
            runtime: Handle::current(),
            has_letters: Notify::new(),
            has_owed_wakes: Notify::new(),
            doubts_schedules: Notify::new(),
            unsaved: Tally::with_limit(4 * MAX_CLAIM),
            has_room: Notify::new(),
            trials: Trials::new(),
            stopping: CancellationToken::new(),
            out_of_grace: CancellationToken::new(),
            is_stopping: AtomicBool::new(false),
        }
    }

    pub fn store(&self) -> &Store {
        self.host.relino.store()
    }

    /// Whether the chores that one node does for all fall to this one: it has the lowest id. If two
    /// think so, the chores are merely done twice.
    pub fn is_on_duty(&self) -> bool {
        let members = self.store().shared.cluster.known();
        let beat = self.beats.borrow();
        members.0.iter().filter(|node| node.is_live(beat.at)).all(|node| node.id >= beat.lease.node)
    }

    pub fn stop(&self) {
        self.is_stopping.store(true, Relaxed);
        self.stopping.cancel();
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping.load(Relaxed)
    }

    /// Stores the last commit of a pass. If it is refused, the job is another node's business.
    pub async fn save(&self, commit: Commit) {
        let _ =
            self.store().commits.call(Pending { commit, _token: self.unsaved.token() }, None).await;
    }

    /// Like [`Node::save`], without waiting.
    pub fn save_later(&self, commit: Commit) {
        self.store()
            .commit_later(Pending { commit, _token: self.unsaved.token() }, self.unsaved.count());
    }

    /// Gives back a job that has not started.
    pub fn give_back(&self, job: &Claimed) {
        self.save_later(Commit::new(job.id, job.pass, Fate::Release));
    }
}
