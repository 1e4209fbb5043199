//! How the admin's views are written as JSON.

use std::time::{Duration, SystemTime};

use relino_core::failure::Failure;
use relino_core::record::StepInfo;
use relino_core::time;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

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

/// A payload is shown as the very text that was stored, so that every number stays exact. One that
/// is not JSON is shown as a string.
impl Shown for String {
    fn shown(&self) -> impl Serialize {
        payload(self)
    }
}

fn payload(text: &str) -> Box<RawValue> {
    let quoted = |_| serde_json::value::to_raw_value(text);
    RawValue::from_string(text.to_owned()).or_else(quoted).unwrap_or_default()
}

impl Shown for Failure {
    fn shown(&self) -> impl Serialize {
        json!({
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

impl Shown for StepInfo {
    fn shown(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Step {
            #[serde(flatten)]
            facts: Value,
            output: Option<Box<RawValue>>,
        }

        let facts = json!({
            "name": self.name(),
            "kind": self.kind(),
            "status": self.status(),
            "attempt": self.attempt(),
            "tries": self.tries(),
            "error": self.error().map(|error| error.message()),
            "started_at": self.started_at().shown(),
            "ended_at": self.ended_at().shown(),
            "due_at": self.due_at().shown(),
        });
        Step { facts, output: self.output().map(payload) }
    }
}
