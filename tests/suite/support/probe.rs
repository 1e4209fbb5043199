//! State through which a test sees what its jobs do, and holds them up.

use std::sync::Arc;

use tokio::sync::watch;

/// A list of events that jobs and tests add to and wait for.
#[derive(Clone, Default)]
pub struct Probe(Arc<watch::Sender<Vec<String>>>);

impl Probe {
    /// Adds `event`, and gives how often it has now happened.
    pub fn note(&self, event: impl ToString) -> usize {
        let (event, mut count) = (event.to_string(), 0);
        self.0.send_modify(|events| {
            count = 1 + count_in(events, &event);
            events.push(event);
        });
        count
    }

    pub fn count(&self, event: &str) -> usize {
        count_in(&self.0.borrow(), event)
    }

    pub fn events(&self) -> Vec<String> {
        self.0.borrow().clone()
    }

    /// Waits until `event` has happened.
    pub async fn seen(&self, event: &str) {
        self.seen_times(event, 1).await;
    }

    pub async fn seen_times(&self, event: &str, times: usize) {
        let mut events = self.0.subscribe();
        let seen =
            async { events.wait_for(|events| count_in(events, event) >= times).await.is_ok() };
        let seen = tokio::time::timeout(super::PATIENCE, seen).await;
        assert_eq!(seen, Ok(true), "waited for {times} of {event:?} in {:?}", self.events());
    }
}

fn count_in(events: &[String], event: &str) -> usize {
    events.iter().filter(|other| *other == event).count()
}
