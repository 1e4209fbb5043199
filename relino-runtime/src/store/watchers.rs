//! Tells the tasks of this process that a job they wait for has ended, sooner than polling would.

use std::collections::HashMap;

use parking_lot::Mutex;
use relino_core::id::JobId;
use tokio::sync::watch;

#[derive(Default)]
pub struct Watchers(Mutex<HashMap<JobId, watch::Sender<()>>>);

/// One task's interest in one job.
pub struct Watcher<'a> {
    watchers: &'a Watchers,
    id: JobId,
    news: watch::Receiver<()>,
}

impl Watchers {
    pub fn watch(&self, id: JobId) -> Watcher<'_> {
        Watcher { watchers: self, id, news: self.0.lock().entry(id).or_default().subscribe() }
    }

    pub fn tell(&self, ids: impl Iterator<Item = JobId>) {
        let watchers = self.0.lock();
        if !watchers.is_empty() {
            ids.filter_map(|id| watchers.get(&id)).for_each(|news| news.send_replace(()));
        }
    }
}

impl Watcher<'_> {
    /// Waits until there is reason to look at the job again.
    pub async fn told(&mut self) {
        if self.news.changed().await.is_err() {
            std::future::pending().await
        }
    }
}

impl Drop for Watcher<'_> {
    fn drop(&mut self) {
        let mut watchers = self.watchers.0.lock();
        // The receiver must go while the lock is held, or two last watchers could each see the other.
        self.news = watch::channel(()).1;
        if watchers.get(&self.id).is_some_and(|news| news.receiver_count() == 0) {
            watchers.remove(&self.id);
        }
    }
}
