//! A node's places for jobs that are suspected of killing nodes.

use std::sync::Arc;
use std::time::Duration;

use relino_core::job::Losses;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

/// How long a suspect waits in its slot for its trial.
const PATIENCE: Duration = Duration::from_millis(200);

/// The same for one that needs every place. No other trial begins meanwhile, so those under way can
/// end. Only one suspect waits this long, or they could take all slots.
const LONG_PATIENCE: Duration = Duration::from_secs(5);

pub struct Trials {
    places: Arc<Semaphore>,
    long_wait: Mutex<()>,
}

impl Trials {
    pub fn new() -> Self {
        Self {
            places: Arc::new(Semaphore::new(Losses::PLACES as usize)),
            long_wait: Mutex::new(()),
        }
    }

    /// The places for a job with these `losses`, unless it must come back later.
    pub async fn enter(&self, losses: Losses) -> Option<OwnedSemaphorePermit> {
        let long_wait = (losses.places() > 1).then(|| self.long_wait.try_lock().ok()).flatten();
        let patience = if long_wait.is_some() { LONG_PATIENCE } else { PATIENCE };
        timeout(patience, self.places.clone().acquire_many_owned(losses.places())).await.ok()?.ok()
    }
}
