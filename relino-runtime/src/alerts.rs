//! Messages about failed jobs, missed ticks, lost nodes and backlogs.
//!
//! One node at a time looks for them, and gathers all that it finds in one [`Alert`]. Each delivery is
//! a job of its own, so it outlasts a crash and is retried, for about nine hours.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use relino_core::duration;
use relino_core::fault::BoxError;
use serde::{Deserialize, Serialize};

/// Everything that was found in one look. `{}` gives it as plain text, one line for each problem.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Alert {
    /// The same on every try of a delivery, since one may arrive twice.
    pub id: String,
    /// The namespace that it is about.
    pub namespace: String,
    /// Up to 50 problems.
    pub problems: Vec<Problem>,
    /// How many more there were.
    pub omitted: usize,
}

/// One thing that is wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Problem {
    /// Jobs have failed for good.
    Failed {
        /// Their name.
        job: String,
        /// The step that they failed in. It is empty if that was none.
        step: String,
        /// The pattern of their errors.
        error: String,
        /// How many there are.
        count: u64,
    },
    /// A schedule has missed a tick, or is over a minute late for one.
    MissedTick {
        /// Its name.
        schedule: String,
    },
    /// A node has been declared lost.
    LostNode {
        /// Its name and id.
        node: String,
    },
    /// The oldest due job of a queue has waited too long. It is reported again each time that the
    /// wait has doubled.
    Backlog {
        /// The queue.
        queue: String,
        /// The wait.
        seconds: u64,
    },
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed { job, step, error, count } => {
                write!(f, "{count} `{job}` job{} failed", if *count == 1 { "" } else { "s" })?;
                if !step.is_empty() {
                    write!(f, " in `{step}`")?;
                }
                write!(f, ": {error}")
            }
            Self::MissedTick { schedule } => write!(f, "the schedule `{schedule}` missed a tick"),
            Self::LostNode { node } => write!(f, "the node {node} was lost"),
            Self::Backlog { queue, seconds } => {
                write!(
                    f,
                    "jobs in the queue `{queue}` have waited for {}",
                    duration::format(Duration::from_secs(*seconds))
                )
            }
        }
    }
}

impl fmt::Display for Alert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.problems.iter().try_for_each(|problem| writeln!(f, "{problem}"))?;
        if self.omitted > 0 { writeln!(f, "and {} more", self.omitted) } else { Ok(()) }
    }
}

/// Somewhere to send alerts. An async closure that takes an [`Alert`] is one.
pub trait Notifier: Send + Sync + 'static {
    /// Delivers `alert`. After an error it is called again.
    fn notify(&self, alert: Alert) -> impl Future<Output = Result<(), BoxError>> + Send;
}

impl<F, R, E> Notifier for F
where
    F: Fn(Alert) -> R + Send + Sync + 'static,
    R: Future<Output = Result<(), E>> + Send,
    E: Into<BoxError>,
{
    async fn notify(&self, alert: Alert) -> Result<(), BoxError> {
        self(alert).await.map_err(Into::into)
    }
}

type Notify = Arc<dyn Fn(Alert) -> BoxFuture<'static, Result<(), BoxError>> + Send + Sync>;

/// Where alerts go, and when. Give every worker the same, with
/// [`WorkerBuilder::alerts`](crate::WorkerBuilder::alerts).
#[derive(Clone)]
#[must_use = "alerts do nothing until they are given to a worker"]
pub struct Alerts {
    pub(crate) notifiers: BTreeMap<String, Notify>,
    pub(crate) interval: Duration,
    pub(crate) backlog_age: Duration,
}

impl Default for Alerts {
    fn default() -> Self {
        let (interval, backlog_age) = (Duration::from_secs(30), Duration::from_secs(300));
        Self { notifiers: BTreeMap::new(), interval, backlog_age }
    }
}

impl Alerts {
    /// Starts from the default settings, with nowhere to send.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sends every alert to `notifier` too. Its deliveries are stored under `name`.
    pub fn to(mut self, name: impl Into<String>, notifier: impl Notifier) -> Self {
        let notifier = Arc::new(notifier);
        let notify: Notify = Arc::new(move |alert| {
            let notifier = notifier.clone();
            Box::pin(async move { notifier.notify(alert).await })
        });
        self.notifiers.insert(name.into(), notify);
        self
    }

    /// Sets how often to look. While each look finds something the pause doubles, up to 32 times
    /// this. The default is 30 s, and the least 100 ms.
    pub fn interval(mut self, interval: Duration) -> Self {
        self.interval = interval.clamp(Duration::from_millis(100), crate::LONGEST);
        self
    }

    /// Sets how long a due job may wait for a node before that is a backlog. The default is 5 min.
    pub fn backlog_age(mut self, age: Duration) -> Self {
        self.backlog_age = age;
        self
    }
}

impl fmt::Debug for Alerts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Alerts").field("notifiers", &self.notifiers.keys()).finish_non_exhaustive()
    }
}
