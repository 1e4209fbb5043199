//! The one value that every change to a claimed job takes, and its effect on the job's live row.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use uuid::Uuid;

use crate::failure::Failure;
use crate::gate::Entry;
use crate::id::JobId;
use crate::job::Options;
use crate::json;
use crate::lane::Lane;
use crate::new_job::{Due, NewJob};
use crate::record::Record;
use crate::spec::JobSpec;
use crate::status::Status;
use crate::time::{self, Millis, NEVER};

/// Everything that one write of a job's owner changes. It lands whole, or not at all if the job's
/// `pass` has moved on.
#[derive(Debug)]
pub struct Commit {
    /// The job.
    pub id: JobId,
    /// The claim that the write belongs to.
    pub pass: i64,
    /// What becomes of the job's row.
    pub fate: Fate,
    /// The job's new state, if it has changed.
    pub state: Option<String>,
    /// The place of that state among those of its pass. Checkpoints may overtake each other.
    pub state_order: i64,
    /// What is written beside the row. A plain completion has none.
    pub effects: Option<Box<Effects>>,
}

/// What becomes of a job's live row.
#[derive(Debug, PartialEq)]
pub enum Fate {
    /// The owner keeps it.
    Stay,
    /// The owner gives it back, and it keeps its place.
    Release,
    /// The owner gives it up until it is due again.
    Wait(Status, Wait),
    /// It moves to history.
    End(End),
}

/// When a parked job is due again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    /// At this time at the latest.
    pub due: Due,
    /// Sooner, once its wake counter has reached this.
    pub wake_on: Option<i64>,
}

impl Wait {
    /// A wait that only time ends.
    pub fn until(due: Due) -> Self {
        Self { due, wake_on: None }
    }
}

/// How a job ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct End {
    /// Succeeded, failed or cancelled.
    pub status: Status,
    /// When its last attempt began.
    pub started_at: Option<Millis>,
    /// Its output, unless that is `null`.
    pub output: Option<String>,
    /// How long history holds it. `None`: until someone deletes it. Zero: not at all.
    pub keep: Option<Millis>,
    /// See [`shelf`].
    pub shelf: i64,
    /// The [`Failure::group`] of a failed job.
    pub group: Option<String>,
}

impl End {
    /// An end with no output, of a job whose options ask for it to be kept for `keep`.
    pub fn new(status: Status, lane: &str, options: &Options, keep: Duration) -> Self {
        let keep = time::span(keep).max(options.needs_history().into());
        let keep = (status != Status::Failed).then_some(keep);
        let shelf = shelf(lane, status, keep);
        Self { status, started_at: None, output: None, keep, shelf, group: None }
    }

    /// The end of a job that is cancelled by a process which may not have its code. Its records and
    /// signals are left to the pruning, so history must remember it.
    pub fn cancelled(lane: &str, options: &Options) -> Self {
        let keep = options.keep.map_or(JobSpec::DEFAULT.keep, |keep| time::between(0, keep.max(1)));
        Self::new(Status::Cancelled, lane, options, keep)
    }
}

/// The number of the ended jobs that share a name, queue, status and `keep`. On a shelf, jobs expire
/// in the order in which they ended, so one index serves both listing and pruning.
///
/// What a shelf holds is read from one of its rows, so the hash may differ between releases.
pub fn shelf(lane: &str, status: Status, keep: Option<Millis>) -> i64 {
    let (Lane { name, queue, .. }, mut hasher) = (Lane::parse(lane), DefaultHasher::new());
    (name, queue, status, keep).hash(&mut hasher);
    (hasher.finish() >> 1) as i64
}

/// What a commit writes beside the job's row.
#[derive(Debug, Default)]
pub struct Effects {
    /// Records to write or overwrite. That of a spawn is given the children as its output.
    pub records: Vec<Record>,
    /// Failures to add to the job's account.
    pub failures: Vec<StoredFailure>,
    /// Jobs to enqueue.
    pub spawns: Vec<NewJob>,
    /// Jobs to cancel.
    pub cancels: Vec<JobId>,
    /// A job to wake.
    pub wake: Option<JobId>,
    /// The gates to pass. If one refuses, the job is parked until that gate wakes it.
    pub entry: Option<Entry>,
    /// The head of a sequence, and the position that has now succeeded.
    pub passed: Option<(String, i64)>,
    /// The limit that the job's code sets, for the gate whose permit it frees. A line that drains
    /// thereby follows a deploy.
    pub concurrency: Option<u32>,
    /// The job's new lane.
    pub lane: Option<String>,
    /// Whether the job leaves no history, and may have records, failures or signals to delete.
    pub forget: bool,
}

/// One entry in a job's account of its failures.
#[derive(Debug)]
pub struct StoredFailure {
    /// Makes writing it twice harmless.
    pub id: Uuid,
    /// The [`Failure`], as JSON.
    pub detail: String,
}

impl Commit {
    /// A commit that changes only the row.
    pub fn new(id: JobId, pass: i64, fate: Fate) -> Self {
        Self { id, pass, fate, state: None, state_order: i64::MAX, effects: None }
    }

    /// The effects, for adding to them.
    pub fn effects(&mut self) -> &mut Effects {
        self.effects.get_or_insert_default()
    }

    /// Whether it only moves the job to history. Such a commit locks no row but the job's own.
    pub fn is_plain(&self) -> bool {
        self.effects.is_none() && matches!(self.fate, Fate::End(_))
    }

    /// The one record that it writes, if it changes nothing else.
    pub fn sole_record(&self) -> Option<&Record> {
        let Effects {
            records,
            failures,
            spawns,
            cancels,
            wake: None,
            entry: None,
            passed: None,
            concurrency: None,
            lane: None,
            forget: false,
        } = self.effects.as_deref()?
        else {
            return None;
        };
        let [record] = &records[..] else { return None };
        let leaves_row = self.fate == Fate::Stay && self.state.is_none() && !record.needs_cleanup();
        (leaves_row && failures.is_empty() && spawns.is_empty() && cancels.is_empty())
            .then_some(record)
    }

    /// Whether applying it twice does no harm.
    pub fn is_repeatable(&self) -> bool {
        self.effects.as_ref().is_none_or(|effects| effects.spawns.is_empty())
    }

    /// Adds `failure` to the job's account, unless the job ends and leaves no history.
    pub fn note(&mut self, failure: &Failure) {
        match &self.fate {
            Fate::End(End { keep: Some(0), .. }) => return,
            // Pruning looks for the failures only of a job that has a state.
            Fate::End(_) => _ = self.state.get_or_insert_with(|| "{}".to_owned()),
            _ => {}
        }
        self.effects()
            .failures
            .push(StoredFailure { id: Uuid::now_v7(), detail: json::own(failure) });
    }

    /// About how many bytes it adds to a statement.
    pub fn weight(&self) -> usize {
        let len = |text: &Option<String>| text.as_ref().map_or(0, String::len);
        let output = if let Fate::End(end) = &self.fate { len(&end.output) } else { 0 };
        let effects = self.effects.as_ref().map_or(0, |effects| {
            let records = effects.records.iter().map(|r| 200 + r.path.len() + len(&r.output));
            let failures = effects.failures.iter().map(|failure| 2 * failure.detail.len());
            let spawns = effects.spawns.iter().map(NewJob::weight);
            records.chain(failures).chain(spawns).sum::<usize>() + 40 * effects.cancels.len()
        });
        100 + output + len(&self.state) + effects
    }
}

/// The part of a live row that changes, as read under its lock.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// The node that has the job.
    pub owner: Option<i64>,
    /// Raised by every claim and every release.
    pub pass: i64,
    /// What the job does when no node has it.
    pub status: Status,
    /// When it is due.
    pub run_at: Millis,
    /// Raised by every signal, and by the end of every job that this one watches.
    pub wakes: i64,
    /// The count of wakes that makes it due at once.
    pub wake_on: Option<i64>,
    /// The [`Commit::state_order`] of the state that its owner has stored.
    pub saved: Option<i64>,
    /// Whether someone has asked to cancel it.
    pub cancelled: bool,
    /// Whether it has children or steps to undo, so that only a node with its code can cancel it.
    pub cleanup: bool,
    /// The gate whose permit it holds. It keeps that through a crash, until it waits or ends.
    pub permit: Option<String>,
    /// Its last owner, if that node was lost and no later owner has taken note.
    pub lost_by: Option<String>,
}

impl Row {
    /// Takes the job from its owner, whose writes are refused from now on.
    pub fn release(&mut self) {
        (self.owner, self.saved) = (None, None);
        self.pass += 1;
    }

    /// Parks the job until `due`, unless what it waits for came while its pass was running.
    pub fn park(&mut self, status: Status, due: Millis, wake_on: Option<i64>, now: Millis) {
        self.release();
        (self.status, self.run_at, self.wake_on) = (status, due.max(now), wake_on);
        self.hasten(now);
    }

    /// Whether only a gate will make it due.
    pub fn is_in_line(&self) -> bool {
        self.status == Status::Blocked && self.run_at == NEVER
    }

    /// Raises the wake counter.
    pub fn wake(&mut self, now: Millis) {
        self.wakes += 1;
        self.hasten(now);
    }

    /// Asks the job's present or next owner to cancel it.
    pub fn cancel(&mut self, now: Millis) {
        self.cancelled = true;
        self.hasten(now);
    }

    fn hasten(&mut self, now: Millis) {
        let is_woken = self.wake_on.is_some_and(|count| self.wakes >= count);
        // An undo is what a cancellation leads to, so its waits are left to run their course.
        if is_woken || (self.cancelled && self.status != Status::Undoing) {
            self.run_at = self.run_at.min(now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::NEVER;

    fn running() -> Row {
        Row {
            owner: Some(7),
            pass: 1,
            status: Status::Queued,
            run_at: 0,
            wakes: 0,
            wake_on: None,
            saved: None,
            cancelled: false,
            cleanup: false,
            permit: None,
            lost_by: None,
        }
    }

    #[test]
    fn the_last_awaited_wake_makes_a_job_due_wherever_the_parking_falls() {
        for awaited in 1..6 {
            for before_parking in 0..=awaited {
                let mut row = running();
                (0..before_parking).for_each(|_| row.wake(10));
                row.park(Status::Waiting, NEVER, Some(awaited), 10);
                for _ in before_parking..awaited {
                    assert_eq!(row.run_at, NEVER);
                    row.wake(10);
                }
                assert_eq!((row.run_at, row.owner, row.pass), (10, None, 2));
            }
        }
    }

    #[test]
    fn a_wake_never_cuts_a_backoff_short_but_a_cancellation_does() {
        let mut row = running();
        row.park(Status::Retrying, 500, None, 10);
        row.wake(20);
        assert_eq!(row.run_at, 500);
        row.cancel(30);
        assert_eq!(row.run_at, 30);
    }
}
