//! Lanes: the jobs that share a name, queue, priority and node, and how a node shares slots among
//! them.
//!
//! A lane is stored as the job's name, followed after tabs by the request's own queue and priority
//! and the node that it was routed to, if any. So finding work needs one index and no table of lanes.

use std::cmp::Reverse;

use crate::id::JobId;
use crate::time::{Millis, NEVER};

/// Among how many lanes any claim may divide a queue's room. Each costs a statement.
pub const FEW_SHARES: usize = 8;

/// How many jobs make a further statement worth its cost.
const GOOD_SHARE: usize = 32;

/// The parts of a stored lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lane<'a> {
    /// The job's name.
    pub name: &'a str,
    /// The queue, if the request overrode the job's.
    pub queue: Option<&'a str>,
    /// The priority, if the request overrode the job's.
    pub priority: Option<i16>,
    /// The node that alone may claim it, while that node lives.
    pub node: Option<i64>,
}

impl<'a> Lane<'a> {
    /// Takes a stored lane apart.
    pub fn parse(text: &'a str) -> Self {
        let mut parts = text.split('\t');
        Self {
            name: parts.next().unwrap_or_default(),
            queue: parts.next().filter(|queue| !queue.is_empty()),
            priority: parts.next().and_then(|priority| priority.parse().ok()),
            node: parts.next().and_then(|node| node.parse().ok()),
        }
    }

    /// The text that is stored.
    pub fn encode(&self) -> String {
        let number = |number: Option<i64>| number.map(|n| n.to_string()).unwrap_or_default();
        let (priority, node) = (number(self.priority.map(i64::from)), number(self.node));
        let parts = [self.name, self.queue.unwrap_or_default(), &priority, &node];
        parts.join("\t").trim_end_matches('\t').to_owned()
    }
}

/// A place in a lane's order. Claims resume from one, and so pass over no dead rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor {
    /// The due time of the row.
    pub run_at: Millis,
    /// Its id.
    pub id: JobId,
}

/// What a node knows of the front of one lane.
#[derive(Debug)]
pub struct Head<T> {
    /// Whatever the node needs to claim and run the lane's jobs.
    pub lane: T,
    /// The lane's priority.
    pub priority: i16,
    /// Every free job of the lane comes after this.
    pub cursor: Cursor,
}

impl<T> Head<T> {
    /// A lane whose first free job is due at `run_at`.
    pub fn new(lane: T, priority: i16, run_at: Millis) -> Self {
        Self { lane, priority, cursor: Cursor { run_at, id: JobId::MIN } }
    }

    /// Notes that the lane has nothing more that is due.
    pub fn exhaust(&mut self) {
        self.cursor.run_at = NEVER;
    }
}

/// Chooses the lane to claim from next, and how many of a queue's `room` jobs to take from it: the
/// highest priority first, and among equals the one whose front has waited longest.
pub fn choose<T>(
    heads: &mut [Head<T>],
    now: Millis,
    room: usize,
    most_shares: usize,
) -> Option<(&mut Head<T>, usize)> {
    let is_due = |head: &Head<T>| head.cursor.run_at <= now;
    let priority = heads.iter().filter(|head| is_due(head)).map(|head| head.priority).max()?;
    let equals = heads.iter().filter(|head| is_due(head) && head.priority == priority).count();
    let due = heads.iter_mut().filter(|head| is_due(head));
    let head = due.min_by_key(|head| (Reverse(head.priority), head.cursor))?;
    let shares = (room / GOOD_SHARE).min(most_shares).max(FEW_SHARES);
    Some((head, room.div_ceil(equals.min(shares))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lane_reads_back_as_it_was_written() {
        for queue in [None, Some("mail"), Some("7")] {
            for priority in [None, Some(i16::MIN), Some(0)] {
                for node in [None, Some(i64::MAX)] {
                    let lane = Lane { name: "send é", queue, priority, node };
                    assert_eq!(Lane::parse(&lane.encode()), lane);
                }
            }
        }
    }

    #[test]
    fn priority_comes_before_age_and_the_future_never_counts() {
        let mut heads = [
            Head::new("old", 0, 1),
            Head::new("urgent, newer", 5, 9),
            Head::new("urgent, older", 5, 8),
            Head::new("future", 9, 11),
        ];
        let mut order = Vec::new();
        while let Some((head, share)) = choose(&mut heads, 10, 100, FEW_SHARES) {
            order.push((head.lane, share));
            head.exhaust();
        }
        assert_eq!(order, [("urgent, older", 50), ("urgent, newer", 100), ("old", 100)]);
    }

    #[test]
    fn only_a_large_claim_is_spread_over_many_lanes() {
        let mut heads: Vec<_> = (0..100).map(|lane| Head::new(lane, 0, 1)).collect();
        for (room, most_shares, share) in [(80, 64, 10), (3200, 64, 50), (3200, FEW_SHARES, 400)] {
            assert_eq!(choose(&mut heads, 10, room, most_shares).unwrap().1, share);
        }
    }
}
