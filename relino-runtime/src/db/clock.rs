//! The database's clock, as this process knows it.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use relino_core::new_job::Due;
use relino_core::time::{self, Millis};

pub enum Clock {
    /// The database runs in this process.
    Local,
    /// A server's clock, bracketed by the last reading of it. This machine's date plays no part.
    Server { origin: Instant, earliest: AtomicI64, latest: AtomicI64 },
    /// Stands still until a test moves it.
    #[cfg(feature = "testing")]
    Virtual(AtomicI64),
}

impl Clock {
    pub fn server() -> Self {
        Self::Server { origin: Instant::now(), earliest: 0.into(), latest: 0.into() }
    }

    /// Whether it has been read, if it is a server's.
    pub fn is_set(&self) -> bool {
        !matches!(self, Self::Server { earliest, .. } if earliest.load(Relaxed) == 0)
    }

    /// A time that the database's clock has reached.
    pub fn now(&self) -> Millis {
        match self {
            Self::Local => millis(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()),
            Self::Server { origin, earliest, .. } => {
                earliest.load(Relaxed) + millis(origin.elapsed())
            }
            #[cfg(feature = "testing")]
            Self::Virtual(now) => now.load(Relaxed),
        }
    }

    /// A time by which `delay` will have passed.
    pub fn after(&self, delay: Duration) -> Millis {
        let now = match self {
            Self::Server { origin, latest, .. } => latest.load(Relaxed) + millis(origin.elapsed()),
            _ => self.now(),
        };
        (now + self.span(delay)).min(time::NEVER)
    }

    /// The time that `due` stands for, given a reading of the clock.
    pub fn due(&self, now: Millis, due: Due) -> Millis {
        match due {
            Due::At(time) => time,
            Due::After(delay) => (now + self.span(delay)).min(time::NEVER),
        }
    }

    /// What to add to a reading of the clock, so that no less than `delay` passes.
    pub fn span(&self, delay: Duration) -> Millis {
        let span = time::span(delay);
        match self {
            #[cfg(feature = "testing")]
            Self::Virtual(_) => span,
            // A reading is rounded down, so part of its millisecond has already gone.
            _ => span + span.signum(),
        }
    }

    /// Notes that a statement which was sent at `sent`, and has just come back, read `now`.
    pub fn observe(&self, sent: Instant, now: Millis) {
        if let Self::Server { origin, earliest, latest } = self {
            earliest.store(now - millis(origin.elapsed()) - 1, Relaxed);
            latest.store(now - millis(sent - *origin) + 1, Relaxed);
        }
    }
}

fn millis(duration: Duration) -> Millis {
    Millis::try_from(duration.as_millis()).unwrap_or(time::NEVER)
}
