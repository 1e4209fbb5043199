//! What happened in a run, as its processes told it: one line of JSON for each entry.
//!
//! All processes write to one pipe, so the lines have one order, and that order respects cause and
//! effect. An entry is written some time after the deed before it and some time before the deed
//! after it. A frozen process can make either gap as long as it likes.

mod journal;
mod names;

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use relino::{Cause, JobId, Status};
use serde::{Deserialize, Serialize};

pub use self::journal::{Journal, Recorder, micros};
pub use self::names::{Database, Fault, Kind};

/// A true time, in microseconds since 1970, or a span of them.
pub type Micros = i64;

/// The number of a process. The runner is 0, and no number is used twice.
pub type Process = u32;

/// Stands in for a pass or a signal, in a value that the operator supplied.
pub const BY_OPERATOR: u64 = 0;

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    /// Its place in the history, from 1.
    #[serde(skip)]
    pub line: usize,
    pub at: Micros,
    pub by: Process,
    pub event: Event,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    /// A process began. It has code for the jobs that it `knows`.
    Booted { hours_off: i64, knows: Vec<Kind> },
    /// The runner is about to send a signal.
    Told { process: Process, signal: String },
    /// A process ended, with a code or by a signal.
    Exited { process: Process, code: Option<i32>, signal: Option<i32> },
    /// A process did not shut down when told to.
    Hung { process: Process },
    /// Something other than a job's own code panicked.
    Panicked(String),
    /// A write ran into the limit on file sizes.
    WriteRefused,

    /// A fault is about to be tried, on one process or on all.
    Injecting { fault: Fault, process: Option<Process> },
    /// A fault took effect, and is over.
    Injected(Fault),
    /// Whether a new job ran to its end while a transaction was left open.
    Probed { has_succeeded: bool },
    /// The faults and the producers have stopped.
    Calm,

    /// A job is about to be enqueued.
    Asked(Ask),
    /// What came of that.
    Answered { ticket: u64, answer: Answer },
    /// A signal was acknowledged.
    Signalled { job: JobId, value: u64 },
    /// A job is about to be cancelled.
    Cancelling { job: JobId },

    /// A job's code did something. `pass` is unique to one entry into its function.
    Did { job: JobId, pass: u64, act: Act },
    /// An undo step ran, and was given `value`.
    Undid { job: JobId, step: String, value: u64 },

    /// The operator is about to settle a step that is in doubt.
    Settling { job: JobId, is_done: bool },
    /// The operator found a job that failed because it lost these nodes, and is about to retry it.
    Condemned { job: JobId, lost: Vec<Process> },
    /// The operator is about to skip a position.
    Skipping { group: u64, position: u64 },

    /// At the end: a job, as relino's API gives it.
    Found(Found),
    /// At the end: the API says that no node can run the jobs of this kind.
    Unrunnable(Kind),
    /// At the end: the API says that a node was declared lost, after this long a silence.
    Lost { node: String, silence: Micros },
    /// At the end: a row of the application's own table.
    Posted { ticket: u64, item: String, pass: u64 },
}

/// A request for one job. It is also that job's argument.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ask {
    /// Unique to the request.
    pub ticket: u64,
    pub kind: Kind,
    /// Whether the job is meant to fail for good.
    #[serde(skip_serializing_if = "is_default")]
    pub fails: bool,
    /// Whether it goes ahead of the backlog.
    #[serde(skip_serializing_if = "is_default")]
    pub is_urgent: bool,
    /// Whether it is enqueued in a transaction, beside a row of the application's.
    #[serde(skip_serializing_if = "is_default")]
    pub has_order: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub due: Option<Micros>,
    #[serde(skip_serializing_if = "is_default")]
    pub key: Option<String>,
    /// Its sequence, or the key of its limit.
    #[serde(skip_serializing_if = "is_default")]
    pub group: u64,
    /// Its place in its sequence, from 1.
    #[serde(skip_serializing_if = "is_default")]
    pub position: u64,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    Stored(JobId),
    Duplicate(JobId),
    RolledBack,
    /// An error, after which the job may or may not exist.
    Unknown(String),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Act {
    /// The job's function was called. The `ticket` of a scheduled run is its tick.
    Entered { kind: Kind, ticket: u64, attempt: u32 },
    /// The body of a step began.
    Began(String),
    /// The body of a step is about to return the number of its pass.
    Ended(String),
    /// A step, a wait or a join gave the job a value.
    Got(String, u64),
    /// It is about to sleep, until this time at the least.
    Sleeps(Micros),
    /// Its sleep is over.
    Woke,
    /// It is still running.
    Beat,
    /// It is about to return the number of its pass.
    Returned,
    /// It is about to return an error, or to panic.
    Erred,
    /// It is about to end its process.
    Kills,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Found {
    pub job: JobId,
    pub kind: Kind,
    /// From its stored arguments, if they can be read.
    pub ticket: Option<u64>,
    pub status: Status,
    pub attempt: u32,
    pub output: Option<u64>,
    /// Its failed attempts and lost nodes. Of a job that succeeded, only the last.
    pub failures: Vec<Failed>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Failed {
    pub attempt: u32,
    pub cause: Cause,
    pub step: Option<String>,
    pub message: String,
}

pub fn span(duration: Duration) -> Micros {
    duration.as_micros() as Micros
}

/// Whether the history has `text` past its first `bytes`.
pub fn has_since(path: &Path, bytes: u64, text: &str) -> std::io::Result<bool> {
    let (mut file, mut tail) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(bytes))?;
    file.read_to_end(&mut tail)?;
    Ok(String::from_utf8_lossy(&tail).contains(text))
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Reads the entries whose line contains `text`. A last line that is still being written is left out.
pub fn read(path: &Path, text: &str) -> anyhow::Result<Vec<Entry>> {
    let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
    let (mut file, mut json, mut entries) = (BufReader::new(file), String::new(), Vec::new());
    for line in 1.. {
        json.clear();
        file.read_line(&mut json)?;
        if !json.ends_with('\n') {
            break;
        }
        if json.contains(text) {
            let entry = serde_json::from_str(&json).with_context(|| format!("line {line}"))?;
            entries.push(Entry { line, ..entry });
        }
    }
    Ok(entries)
}
