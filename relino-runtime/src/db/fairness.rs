//! Leaves other connections a chance at a database that has one writer at a time.
//!
//! SQLite has no queue for its write lock: whoever waits sleeps and tries again. A worker that
//! drains a backlog takes the lock back within microseconds, and would starve the application's own
//! writes and every heartbeat.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// After a transaction this long, a short pause lets relino's other connections in.
const LONG_TRANSACTION: Duration = Duration::from_millis(20);
const SHORT_PAUSE: Duration = Duration::from_millis(2);

/// After holding the lock for most of a window, a pause outlasts the 100 ms that SQLite's busy
/// handler sleeps. Its usual timeout of 5 s spans two windows.
const WINDOW: Duration = Duration::from_secs(2);
const LONG_PAUSE: Duration = Duration::from_millis(105);

pub struct Fairness(Mutex<Window>);

struct Window {
    start: Instant,
    held: Duration,
    free_until: Instant,
}

impl Fairness {
    pub fn new() -> Self {
        let now = Instant::now();
        Self(Mutex::new(Window { start: now, held: Duration::ZERO, free_until: now }))
    }

    /// Waits until others have had their chance.
    pub async fn give_way(&self) {
        let free_until = self.0.lock().free_until;
        if free_until > Instant::now() {
            tokio::time::sleep_until(free_until.into()).await;
        }
    }

    /// Notes that the lock, taken at `since`, has just been let go.
    pub fn note(&self, since: Instant) {
        let (mut window, now) = (self.0.lock(), Instant::now());
        window.held += now - since;
        if now - since >= LONG_TRANSACTION {
            window.free_until = now + SHORT_PAUSE;
        }
        if now - window.start >= WINDOW {
            if window.held > (now - window.start).mul_f32(0.75) {
                window.free_until = now + LONG_PAUSE;
            }
            (window.start, window.held) = (now, Duration::ZERO);
        }
    }
}
