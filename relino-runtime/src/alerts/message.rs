//! What an alert holds, and how it reads.

use std::fmt;
use std::time::Duration;

use relino_core::duration;
use serde::{Deserialize, Serialize};

/// Everything that was found in one look. `{}` gives it as plain text, one line for each problem.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Alert {
    /// The same on every try of a delivery, since one may arrive twice.
    pub id: String,
    /// The namespace that it is about.
    pub namespace: String,
    /// Up to 50 problems.
    pub problems: Vec<Problem>,
    /// How many more there were.
    pub omitted: usize,
}

/// One thing that is wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Problem {
    /// Jobs have failed for good.
    Failed {
        /// Their name.
        job: String,
        /// The step that they failed in. It is empty if that was none.
        step: String,
        /// The pattern of their errors.
        error: String,
        /// How many there are.
        count: u64,
    },
    /// A schedule has missed a tick, or is over a minute late for one.
    MissedTick {
        /// Its name.
        schedule: String,
    },
    /// A node has been declared lost.
    LostNode {
        /// Its name and id.
        node: String,
    },
    /// The oldest due job of a queue has waited too long. It is reported again each time that the
    /// wait has doubled.
    Backlog {
        /// The queue.
        queue: String,
        /// The wait.
        seconds: u64,
    },
}

impl Alert {
    /// One line that counts the problems, as in `[relino] 40000 failed jobs, 1 lost node`. It holds
    /// no name of a job and no text of an error.
    pub fn summary(&self) -> String {
        let mut counts =
            ["failed job", "late schedule", "lost node", "backlog"].map(|noun| (noun, 0_u64));
        for problem in &self.problems {
            let (kind, count) = match problem {
                Problem::Failed { count, .. } => (0, *count),
                Problem::MissedTick { .. } => (1, 1),
                Problem::LostNode { .. } => (2, 1),
                Problem::Backlog { .. } => (3, 1),
            };
            counts[kind].1 = counts[kind].1.saturating_add(count);
        }
        let parts = counts.into_iter().filter(|(_, count)| *count > 0);
        let parts: Vec<_> =
            parts.map(|(noun, count)| format!("{count} {noun}{}", plural(count))).collect();
        let more = if self.omitted > 0 { " and more" } else { "" };
        format!("[{}] {}{more}", plain(&self.namespace), parts.join(", "))
    }
}

impl fmt::Display for Alert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.problems.iter().try_for_each(|problem| writeln!(f, "{problem}"))?;
        if self.omitted > 0 { writeln!(f, "and {} more", self.omitted) } else { Ok(()) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&plain(&match self {
            Self::Failed { job, step, error, count } => {
                let place = if step.is_empty() { String::new() } else { format!(" in `{step}`") };
                format!("{count} `{job}` job{} failed{place}: {error}", plural(*count))
            }
            Self::MissedTick { schedule } => format!("the schedule `{schedule}` missed a tick"),
            Self::LostNode { node } => format!("the node {node} was lost"),
            Self::Backlog { queue, seconds } => {
                let wait = duration::format(Duration::from_secs(*seconds));
                format!("jobs in the queue `{queue}` have waited for {wait}")
            }
        }))
    }
}

fn plural(count: u64) -> &'static str {
    if count == 1 { "" } else { "s" }
}

/// Puts a space for each character that could end a line, steer a terminal or reverse the text.
pub(super) fn plain(text: &str) -> String {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(steers, " ")
}
