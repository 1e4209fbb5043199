//! Which node runs a job, and the parts into which a job is split.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// The most parts of one job.
pub const MAX_SHARDS: u32 = 10_000;

/// How a job's node is chosen, among the live nodes that can run it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    /// Whichever claims it.
    #[default]
    Any,
    /// The one that started first.
    First,
    /// Each in turn.
    RoundRobin,
    /// One at random.
    Random,
    /// Always the same one for the same key, or else for the same arguments.
    Hash,
    /// The one that runs the fewest jobs.
    LeastLoaded,
    /// All of them, each with a part of its own.
    Broadcast,
}

impl FromStr for Route {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let word = text.trim().to_ascii_lowercase().replace(['-', ' '], "_");
        serde_json::from_value(word.into()).map_err(|_| {
            format!(
                "{text:?} is not a route; use one of: any, first, round_robin, random, hash, \
                 least_loaded, broadcast"
            )
        })
    }
}

/// A node that can run a job.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    /// Its id.
    pub id: i64,
    /// Its name.
    pub name: &'a str,
    /// How many jobs it has.
    pub load: i64,
}

impl Route {
    /// Chooses among `nodes`, which are oldest first. `subject` is what a hash is taken of, and
    /// `turn` counts the jobs that were routed before.
    #[doc(hidden)]
    pub fn choose(self, nodes: &[Candidate<'_>], subject: &str, turn: u64) -> Option<i64> {
        let nth = |n: u64| nodes.get(n.checked_rem(nodes.len() as u64)? as usize);
        let node = match self {
            Self::Any | Self::Broadcast => None,
            Self::First => nodes.first(),
            Self::RoundRobin => nth(turn),
            Self::Random => nth(fastrand::u64(..)),
            Self::LeastLoaded => nodes.iter().min_by_key(|node| node.load),
            // Only the share of a node that comes or goes moves. A name outlasts a restart, so the
            // id only decides among nodes that share one.
            Self::Hash => {
                let subject = Uuid::new_v5(&Uuid::nil(), subject.as_bytes());
                let score = |bytes: &[u8]| Uuid::new_v5(&subject, bytes);
                let scores = |node: &&Candidate<'_>| {
                    (score(node.name.as_bytes()), score(&node.id.to_be_bytes()))
                };
                nodes.iter().max_by_key(scores)
            }
        };
        node.map(|node| node.id)
    }
}

/// Which part of a job's work a run is to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// This part's number, from 0.
    pub index: u32,
    /// The number of parts.
    pub count: u32,
}

impl Shard {
    /// The one part of a job that is not split.
    #[doc(hidden)]
    pub const WHOLE: Self = Self { index: 0, count: 1 };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hash_spreads_keys_and_moves_only_those_of_a_node_that_goes() {
        let nodes =
            [(1, "a"), (2, "b"), (3, "c")].map(|(id, name)| Candidate { id, name, load: 0 });
        let mut shares = [0; 3];
        for key in (0..900).map(|key| key.to_string()) {
            let before = Route::Hash.choose(&nodes, &key, 0).unwrap();
            let after = Route::Hash.choose(&nodes[..2], &key, 0).unwrap();
            assert!(before == after || before == 3);
            shares[before as usize - 1] += 1;
        }
        assert!(shares.iter().all(|share| (240..360).contains(share)), "{shares:?}");
    }

    #[test]
    fn no_route_chooses_among_no_nodes() {
        for route in ["first", "Round-Robin", "random", " hash", "least loaded"] {
            assert_eq!(route.parse::<Route>().unwrap().choose(&[], "", 3), None);
        }
    }
}
