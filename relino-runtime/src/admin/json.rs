//! How the admin's views are written as JSON.

use std::time::{Duration, SystemTime};

use relino_core::failure::Failure;
use relino_core::{json, time};
use serde::{Serialize, Serializer};

/// A value whose stored or derived JSON is not the one to show.
pub trait Shown {
    fn shown(&self) -> impl Serialize;
}

pub fn show<S: Serializer>(value: &impl Shown, serializer: S) -> Result<S::Ok, S::Error> {
    value.shown().serialize(serializer)
}

impl<T: Shown> Shown for Option<T> {
    fn shown(&self) -> impl Serialize {
        self.as_ref().map(T::shown)
    }
}

impl<T: Shown> Shown for Vec<T> {
    fn shown(&self) -> impl Serialize {
        self.iter().map(T::shown).collect::<Vec<_>>()
    }
}

impl Shown for SystemTime {
    fn shown(&self) -> impl Serialize {
        time::format(*self)
    }
}

/// Seconds.
impl Shown for Duration {
    fn shown(&self) -> impl Serialize {
        self.as_secs_f64()
    }
}

/// A payload.
impl Shown for String {
    fn shown(&self) -> impl Serialize {
        json::shown(self)
    }
}

impl Shown for Failure {
    fn shown(&self) -> impl Serialize {
        serde_json::json!({
            "cause": self.cause(),
            "message": self.message(),
            "messages": self.messages(),
            "step": self.step(),
            "attempt": self.attempt(),
            "step_try": self.step_try(),
            "is_undo": self.is_undo(),
            "node": self.node(),
            "started_at": self.started_at().shown(),
            "ended_at": self.ended_at().shown(),
        })
    }
}
