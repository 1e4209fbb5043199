//! The events that a job with `log = true` keeps.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::time::Millis;

const MAX_LINES: usize = 200;
const MAX_BYTES: usize = 32 << 10;

/// The most bytes in one line.
pub const MAX_LINE_BYTES: usize = 2048;

/// One `tracing` event.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Line {
    /// When it happened.
    pub at: Millis,
    /// Its level, as in `INFO`.
    pub level: String,
    /// The job's attempt.
    pub attempt: u32,
    /// The step that it happened in.
    pub step: Option<String>,
    /// Its message, then its fields.
    pub text: String,
}

/// A job's latest events.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Log {
    /// Oldest first.
    pub lines: VecDeque<Line>,
    /// How many older ones have made room for these.
    pub dropped: u64,
}

impl Log {
    /// Adds `line`, cut to fit.
    pub fn push(&mut self, mut line: Line) {
        if line.text.len() > MAX_LINE_BYTES {
            line.text.truncate(line.text.floor_char_boundary(MAX_LINE_BYTES));
            line.text.push('…');
        }
        self.lines.push_back(line);
        let bytes = |line: &Line| line.text.len() + line.step.as_ref().map_or(0, String::len);
        while self.lines.len() > MAX_LINES
            || self.lines.iter().map(bytes).sum::<usize>() > MAX_BYTES
        {
            self.lines.pop_front();
            self.dropped += 1;
        }
    }
}
