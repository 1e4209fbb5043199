//! Writes the history.
//!
//! Entries reach the file through a pipe. A write to it is whole or absent whenever its process is
//! killed, and the limit on file sizes that simulates a full disk does not apply to it.

use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::{SystemTime, UNIX_EPOCH};

use super::{Entry, Event, Micros, Process};

const HOUR: Micros = 3_600_000_000;

/// One process's end of the history. Clones share it.
#[derive(Clone)]
pub struct Journal {
    pipe: Arc<File>,
    process: Process,
    hours_off: i64,
    numbers: Arc<AtomicU64>,
}

impl Journal {
    /// `lately` is a true time of some minutes ago at most. It shows how far off this clock is.
    pub fn new(pipe: OwnedFd, process: Process, lately: Micros) -> Self {
        let hours_off = (micros(SystemTime::now()) - lately + HOUR / 2).div_euclid(HOUR);
        let numbers = Arc::new(AtomicU64::new(u64::from(process) * 1_000_000_000 + 10));
        Self { pipe: Arc::new(pipe.into()), process, hours_off, numbers }
    }

    pub fn hours_off(&self) -> i64 {
        self.hours_off
    }

    /// The true time.
    pub fn now(&self) -> Micros {
        micros(SystemTime::now()) - self.hours_off * HOUR
    }

    /// A multiple of ten that is unique in the run. Its billions are the process's number.
    pub fn number(&self) -> u64 {
        self.numbers.fetch_add(10, Relaxed)
    }

    /// Once this returns, no kill can lose the entry. While others write too, it must be under the
    /// 4,096 bytes that a pipe takes in one piece.
    pub fn note(&self, event: Event) {
        let entry = Entry { line: 0, at: self.now(), by: self.process, event };
        let mut json = serde_json::to_vec(&entry).expect("an entry is plain data");
        json.push(b'\n');
        if (&*self.pipe).write_all(&json).is_err() {
            // The runner has gone, and nothing may happen unrecorded.
            std::process::exit(1);
        }
    }
}

pub fn micros(time: SystemTime) -> Micros {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as Micros
}

/// Copies a pipe to a file.
pub struct Recorder(JoinHandle<io::Result<u64>>);

impl Recorder {
    pub fn start(path: &Path) -> io::Result<(Self, PipeWriter)> {
        let (mut file, (mut reader, writer)) = (File::create(path)?, io::pipe()?);
        Ok((Self(std::thread::spawn(move || io::copy(&mut reader, &mut file))), writer))
    }

    /// Blocks until every writer has closed the pipe, and all is in the file.
    pub fn finish(self) -> io::Result<()> {
        self.0.join().expect("copying does not panic").map(drop)
    }
}
