//! Gates: the rows under whose lock limits and sequences are checked, after the claim.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::id::JobId;
use crate::json::is_default;
use crate::name;
use crate::rate::Window;
use crate::time::{Millis, NEVER};

/// The highest `concurrency`. A gate lists the jobs that hold its permits.
pub const MAX_CONCURRENCY: u32 = 10_000;

/// What a gate is for. Its name starts with [`Kind::prefix`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A `concurrency` limit.
    Permits,
    /// A `rate` limit.
    Rate,
    /// Counts the positions of a sequence that have been passed.
    Head,
    /// Counts the positions of a sequence that have been given out. It is apart from the head, so
    /// that an open transaction which enqueues stops no job.
    Tail,
    /// Counts the jobs that `round_robin` has routed.
    Rota,
}

impl Kind {
    /// Starts the name of each gate of this kind.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Permits => "permits:",
            Self::Rate => "rate:",
            Self::Head => "head:",
            Self::Tail => "tail:",
            Self::Rota => "rota:",
        }
    }

    /// The name of the gate for `subject`, which holds no tab, or for one `key` of it.
    pub fn gate(self, subject: &str, key: Option<&str>) -> String {
        let prefix = self.prefix();
        match key.map(|key| name::escape(key, &[])) {
            None => format!("{prefix}{subject}"),
            Some(key) if key.len() <= name::MAX_BYTES => format!("{prefix}{subject}\t{key}"),
            Some(key) => {
                format!("{prefix}{subject}\t\t{}", Uuid::new_v5(&Uuid::nil(), key.as_bytes()))
            }
        }
    }
}

/// What a gate stores. Each kind uses some of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gate {
    /// What a head, a tail or a rota has counted.
    #[serde(skip_serializing_if = "is_default")]
    pub count: i64,
    /// The number of permits, as the job that asked last knew it.
    #[serde(skip_serializing_if = "is_default")]
    pub permits: u32,
    /// The jobs that hold one.
    #[serde(skip_serializing_if = "is_default")]
    pub holders: Vec<JobId>,
    /// Whether jobs may be waiting for one.
    #[serde(skip_serializing_if = "is_default")]
    pub has_line: bool,
    /// The starts under a rate limit.
    #[serde(skip_serializing_if = "is_default")]
    pub window: Window,
}

impl Gate {
    /// The permits that nobody holds.
    pub fn room(&self) -> usize {
        (self.permits as usize).saturating_sub(self.holders.len())
    }

    /// Whether a new gate would behave just the same.
    pub fn is_idle(&self, now: Millis) -> bool {
        self.count == 0 && self.holders.is_empty() && !self.has_line && self.window.is_idle(now)
    }
}

/// A job's place in a sequence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// The sequence's name.
    pub sequence: String,
    /// The place, from 1. `None` until the enqueue gives it the next one.
    pub number: Option<i64>,
}

impl Position {
    /// The gate at which the job waits for its turn.
    pub fn head(&self) -> String {
        Kind::Head.gate(&self.sequence, None)
    }

    /// The name under which the sequence's positions are taken, like the keys of a job name.
    pub fn key_name(&self) -> String {
        format!("{}sequence:{}", name::RESERVED, self.sequence)
    }
}

/// What a job needs before it may run. It waits for its turn first, so as to waste no permit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    /// The head of its sequence, and its position.
    pub turn: Option<(String, i64)>,
    /// A permit of its `concurrency` limit.
    pub permit: Option<Permit>,
}

/// A request for a permit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Permit {
    /// The gate.
    pub gate: String,
    /// How many permits it has.
    pub permits: u32,
    /// Its place if it must wait. The lowest goes first.
    pub place: i64,
}

impl Permit {
    /// The place of a job in line: by priority, then by when it was first due.
    pub fn place(priority: i16, due: Millis) -> i64 {
        (i64::from(!priority) << 48) + due.clamp(0, NEVER)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_line_is_ordered_by_priority_and_then_by_age() {
        let line = [(i16::MAX, 0), (i16::MAX, NEVER), (1, 9), (0, 3), (0, 4), (i16::MIN, NEVER)];
        assert!(line.map(|(priority, due)| Permit::place(priority, due)).is_sorted());
    }

    #[test]
    fn every_key_has_a_gate_of_its_own_with_a_short_name() {
        let (long, longer) = ("x".repeat(5000), "x".repeat(5001));
        let keys = [None, Some(""), Some("\t"), Some("%09"), Some(&*long), Some(&*longer)];
        let gates = keys.map(|key| Kind::Permits.gate("job", key));
        assert_eq!(gates.iter().collect::<std::collections::HashSet<_>>().len(), keys.len());
        assert!(gates.iter().all(|gate| gate.len() < 600));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_two_places_compare_by_priority_and_then_by_age(
            priority: i16, step in -1..=1_i16, due in 0..=NEVER, other_due in 0..=NEVER,
        ) {
            let other = priority.saturating_add(step);
            let order = Permit::place(priority, due).cmp(&Permit::place(other, other_due));
            prop_assert_eq!(order, other.cmp(&priority).then(due.cmp(&other_due)));
        }

        #[test]
        fn keys_share_a_gate_only_if_they_are_equal(
            length in prop_oneof![0..1_usize, 245..260_usize],
            ends in prop::collection::hash_set("(\t|\\x00|%|09|00|é){0,3}", 1..40),
        ) {
            let gate = |end| Kind::Rate.gate("job", Some(&format!("{}{end}", "x".repeat(length))));
            let gates: std::collections::HashSet<_> = ends.iter().map(gate).collect();
            prop_assert_eq!(gates.len(), ends.len());
            prop_assert!(gates.iter().all(|gate| gate.len() < 300 && !gate.contains('\0')));
        }
    }
}
