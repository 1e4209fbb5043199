//! How a program sets up a worker.

use std::fmt;
use std::time::Duration;

use super::handle::Worker;
use super::settings::Settings;
use super::signals::Signals;
use crate::LONGEST;
use crate::client::Relino;
use crate::error::Result;

/// The settings of a worker, which runs the jobs that this program declares.
#[must_use = "a worker does nothing until `run` or `start` is awaited"]
pub struct WorkerBuilder {
    pub(super) relino: Relino,
    pub(crate) settings: Settings,
}

impl Relino {
    /// Starts from the default settings of a worker.
    pub fn worker(&self) -> WorkerBuilder {
        WorkerBuilder { relino: self.clone(), settings: Settings::default() }
    }
}

impl WorkerBuilder {
    /// Gives handlers a value for their `#[state]` parameters. A `T`, an `Arc<T>` or a `Box<T>` all
    /// serve a parameter `&T`, where `T` may be a `dyn Trait`.
    pub fn state<S: Send + Sync + 'static>(mut self, state: S) -> Self {
        self.settings.states.insert(state);
        self
    }

    /// Sets how many jobs of each queue run at once on this node. The default is 100.
    pub fn concurrency(mut self, slots: usize) -> Self {
        self.settings.concurrency = slots;
        self
    }

    /// Sets the concurrency of one queue. With 0, this node leaves the queue to others.
    pub fn queue(mut self, name: impl Into<String>, slots: usize) -> Self {
        self.settings.queues.insert(name.into(), slots);
        self
    }

    /// Runs only the jobs with these names, and their schedules. The state of steps is then checked
    /// when they are called, since nothing tells which steps a job uses.
    pub fn only(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.only = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Runs only these queues.
    pub fn only_queues(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.only_queues = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Sets the name by which failures know this node. It need not be unique. The default is the
    /// host name.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.settings.name = name.into();
        self
    }

    /// Sets the version of the application, for operators to see beside the node.
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.settings.version = Some(version.into());
        self
    }

    /// Has this node take part in looking for problems, and in delivering alerts about them.
    #[cfg(feature = "alerts")]
    pub fn alerts(self, alerts: crate::alerts::Alerts) -> Self {
        self.state(alerts)
    }

    /// Sets how often the node renews its lease. The default is a sixth of the lease: 5 s.
    pub fn heartbeat(mut self, interval: Duration) -> Self {
        self.settings.heartbeat = Some(interval.min(LONGEST));
        self
    }

    /// Sets how long the node may be silent before others take over its jobs. The default is 30 s.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.settings.lease = lease.min(LONGEST);
        self
    }

    /// Sets the longest that an idle node goes without looking for work. The default is 250 ms.
    /// Jobs from this process, and on PostgreSQL from any, are noticed at once.
    pub fn poll_interval(mut self, interval: Duration) -> Self {
        self.settings.poll_interval = interval.min(LONGEST);
        self
    }

    /// Sets how long running jobs have to finish at a shutdown. In its second half they start no
    /// new step. The default is 25 s.
    pub fn shutdown_grace(mut self, grace: Duration) -> Self {
        self.settings.shutdown_grace = grace.min(LONGEST);
        self
    }

    /// Sets how long the steps in flight of a cancelled job have to finish. The default is 25 s.
    pub fn cancel_grace(mut self, grace: Duration) -> Self {
        self.settings.cancel_grace = grace.min(LONGEST);
        self
    }

    /// Starts the worker in the background.
    ///
    /// Missing state, two jobs with one name and a program without jobs are errors.
    pub async fn start(self) -> Result<Worker> {
        Worker::start(self.relino, self.settings).await
    }

    /// Runs the worker until SIGINT or SIGTERM, then shuts it down. A second signal ends the grace.
    pub async fn run(self) -> Result<()> {
        let signals = Signals::new()?;
        self.start().await?.shutdown_on(signals).await;
        Ok(())
    }
}

impl fmt::Debug for WorkerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerBuilder").field("name", &self.settings.name).finish_non_exhaustive()
    }
}
