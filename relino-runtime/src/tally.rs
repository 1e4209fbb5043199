//! A count of things that are under way, which can be waited on.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tokio::sync::Notify;

#[derive(Default)]
pub struct Tally {
    count: AtomicUsize,
    /// Waiters are woken only at zero and when the count falls below this.
    limit: usize,
    fell: Notify,
}

/// Counts until it is dropped.
pub struct Token(Arc<Tally>);

impl Tally {
    pub fn with_limit(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, ..Self::default() })
    }

    pub fn token(self: &Arc<Self>) -> Token {
        self.count.fetch_add(1, SeqCst);
        Token(self.clone())
    }

    pub fn count(&self) -> usize {
        self.count.load(SeqCst)
    }

    pub fn is_full(&self) -> bool {
        self.count() >= self.limit
    }

    pub async fn has_room(&self) {
        self.falls_below(self.limit).await;
    }

    pub async fn is_zero(&self) {
        self.falls_below(1).await;
    }

    async fn falls_below(&self, bound: usize) {
        loop {
            let fell = self.fell.notified();
            if self.count.load(SeqCst) < bound {
                return;
            }
            fell.await;
        }
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        let before = self.0.count.fetch_sub(1, SeqCst);
        if before == 1 || before == self.0.limit {
            self.0.fell.notify_waiters();
        }
    }
}
