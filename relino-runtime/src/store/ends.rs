//! Tells the tasks of this process that a job they wait for has ended, sooner than polling would.

use std::collections::HashMap;

use parking_lot::Mutex;
use relino_core::id::JobId;
use tokio::sync::watch;

#[derive(Default)]
pub struct Ends(Mutex<HashMap<JobId, watch::Sender<()>>>);

/// One task's interest in one job.
pub struct Waiter<'a> {
    waiters: &'a Ends,
    id: JobId,
    news: watch::Receiver<()>,
}

impl Ends {
    pub fn watch(&self, id: JobId) -> Waiter<'_> {
        Waiter { waiters: self, id, news: self.0.lock().entry(id).or_default().subscribe() }
    }

    pub fn tell(&self, ids: impl Iterator<Item = JobId>) {
        let waiters = self.0.lock();
        if !waiters.is_empty() {
            ids.filter_map(|id| waiters.get(&id)).for_each(|news| news.send_replace(()));
        }
    }
}

impl Waiter<'_> {
    /// Waits until there is reason to look at the job again.
    pub async fn told(&mut self) {
        if self.news.changed().await.is_err() {
            std::future::pending().await
        }
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let mut waiters = self.waiters.0.lock();
        // The receiver must go while the lock is held, or two last waiters could each see the other.
        self.news = watch::channel(()).1;
        if waiters.get(&self.id).is_some_and(|news| news.receiver_count() == 0) {
            waiters.remove(&self.id);
        }
    }
}
