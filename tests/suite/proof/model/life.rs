//! What should become of `proof_life` jobs. It knows nothing of how relino stores them.

use std::collections::{HashMap, VecDeque};

use relino::Status;

/// The job's delay, backoff and `key_ttl`, in minutes.
const HOUR: u32 = 60;

/// What one move of the clock adds, in minutes. No multiple of it is near an hour.
pub const LEAP: u32 = 40;

/// Something that a user or an operator does. A job is known by its number.
#[derive(Clone, Copy, Debug)]
pub enum Op {
    Enqueue {
        key: Option<u8>,
        is_delayed: bool,
    },
    /// Tells one attempt whether to succeed.
    Signal(usize, bool),
    Cancel(usize),
    Retry(usize),
    Restart(usize),
    Delete(usize),
    MoveClock,
    StartOrStopWorker,
}

/// What the caller is told.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reply {
    Done,
    Created,
    Duplicate(usize),
    Refused,
    NotFound,
}

/// What can be seen of a job.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct View {
    pub status: Status,
    pub failures: usize,
    /// How often its first step has run.
    pub runs: usize,
}

struct Job {
    view: View,
    key: Option<u8>,
    /// When it is due or, after its end, when that was.
    at: u32,
    retries_left: u32,
    signals: VecDeque<bool>,
    is_replaced: bool,
}

#[derive(Default)]
pub struct Model {
    /// A deleted job leaves a gap.
    jobs: Vec<Option<Job>>,
    /// The job that last took each key.
    pub keys: HashMap<u8, usize>,
    now: u32,
    is_stopped: bool,
}

impl Model {
    pub fn views(&self) -> Vec<Option<View>> {
        self.jobs.iter().map(|job| job.as_ref().map(|job| job.view)).collect()
    }

    /// Does `op`, and then all that the worker can do.
    pub fn apply(&mut self, op: Op) -> Reply {
        let reply = self.answer(op).unwrap_or(Reply::NotFound);
        if !self.is_stopped {
            self.jobs.iter_mut().flatten().for_each(|job| job.run(self.now));
        }
        reply
    }

    fn answer(&mut self, op: Op) -> Option<Reply> {
        let now = self.now;
        match op {
            Op::Enqueue { key, is_delayed } => {
                let holder = key.and_then(|key| self.keys.get(&key).copied());
                return Some(
                    match holder.filter(|&n| self.job(n).is_some_and(|j| j.holds_key(now))) {
                        Some(holder) => Reply::Duplicate(holder),
                        None => self.create(key, if is_delayed { now + HOUR } else { now }),
                    },
                );
            }
            Op::Signal(n, succeeds) => match self.job(n)? {
                job if job.view.status.has_ended() => return Some(Reply::Refused),
                job => job.signals.push_back(succeeds),
            },
            Op::Cancel(n) => match self.job(n)? {
                job if job.view.status == Status::Cancelled => {}
                job if job.view.status.has_ended() => return Some(Reply::Refused),
                job => job.set(Status::Cancelled, now),
            },
            Op::Retry(n) => match (self.job(n)?.view.status, self.can_come_back(n)?) {
                (Status::Retrying, _) => self.job(n)?.at = now,
                (Status::Failed | Status::Cancelled, true) => {
                    let job = self.job(n)?;
                    job.set(Status::Retrying, now);
                    job.retries_left = 1;
                    let key = job.key;
                    self.keys.extend(key.map(|key| (key, n)));
                }
                _ => return Some(Reply::Refused),
            },
            Op::Restart(n) if !self.can_come_back(n)? => return Some(Reply::Refused),
            Op::Restart(n) => {
                let job = self.job(n)?;
                if job.view.status != Status::Succeeded {
                    job.set(Status::Cancelled, now);
                    job.is_replaced = true;
                }
                let key = job.key;
                return Some(self.create(key, now));
            }
            Op::Delete(n) => {
                self.jobs[n].take()?;
                self.keys.retain(|_, holder| *holder != n);
            }
            Op::MoveClock => self.now += LEAP,
            Op::StartOrStopWorker => self.is_stopped ^= true,
        }
        Some(Reply::Done)
    }

    fn job(&mut self, n: usize) -> Option<&mut Job> {
        self.jobs[n].as_mut()
    }

    /// Whether the job has ended, and no newer one stands in its place.
    fn can_come_back(&self, n: usize) -> Option<bool> {
        let job = self.jobs[n].as_ref()?;
        let holder = job.key.and_then(|key| self.keys.get(&key));
        Some(job.view.status.has_ended() && !job.is_replaced && holder.is_none_or(|h| *h == n))
    }

    fn create(&mut self, key: Option<u8>, at: u32) -> Reply {
        self.keys.extend(key.map(|key| (key, self.jobs.len())));
        let (view, signals) = (View { status: Status::Queued, failures: 0, runs: 0 }, [].into());
        self.jobs.push(Some(Job { view, key, at, retries_left: 1, signals, is_replaced: false }));
        Reply::Created
    }
}

impl Job {
    fn set(&mut self, status: Status, at: u32) {
        (self.view.status, self.at) = (status, at);
    }

    fn holds_key(&self, now: u32) -> bool {
        !matches!(self.view.status, Status::Succeeded | Status::Cancelled) || now < self.at + HOUR
    }

    fn run(&mut self, now: u32) {
        if self.view.status.has_ended() || self.at > now {
            return;
        }
        let verdict = self.signals.pop_front();
        self.view.runs = 1;
        self.view.failures += usize::from(verdict == Some(false));
        match verdict {
            None => self.set(Status::Waiting, now),
            Some(true) => self.set(Status::Succeeded, now),
            Some(false) if self.retries_left == 0 => self.set(Status::Failed, now),
            Some(false) => {
                self.retries_left -= 1;
                self.set(Status::Retrying, now + HOUR);
            }
        }
    }
}
