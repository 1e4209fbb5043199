//! Messages about failed jobs, missed ticks, lost nodes and backlogs.
//!
//! One node at a time looks for them, and gathers all that it finds in one [`Alert`]. Each delivery is
//! a job of its own, so it outlasts a crash and is retried, for up to nine hours.

mod email;
mod message;
mod tls;
mod webhook;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use relino_core::fault::BoxError;

pub use self::email::Email;
pub use self::message::{Alert, Problem};
pub use self::webhook::Webhook;

/// The longest that one try of a delivery may take.
pub(crate) const DELIVERY_TIMEOUT: Duration = Duration::from_secs(60);

/// Comes before a notifier's name in the lane of its deliveries.
pub(crate) const DELIVERY: &str = "relino:alert:";

/// The timeout of a [`Webhook`] or an [`Email`] that was given none.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// The least that an interval or a timeout can be.
const SHORTEST: Duration = Duration::from_millis(100);

/// Somewhere to send alerts: a [`Webhook`], an [`Email`], or an async closure that takes an [`Alert`].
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

    /// Sends every alert to `notifier` too. Its deliveries are stored under `name`, and it takes the
    /// place of an earlier notifier of that name.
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
        self.interval = interval.clamp(SHORTEST, crate::LONGEST);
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
