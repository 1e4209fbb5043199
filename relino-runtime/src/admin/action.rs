//! Changes jobs, one or many.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::time::{Duration, Instant, SystemTime};

use futures_util::future::BoxFuture;
use relino_core::id::JobId;
use relino_core::status::Status;
use serde::Serialize;

use super::filter::Filter;
use super::view::JobSummary;
use super::{Admin, MAX_PAGE};
use crate::error::{Error, Result};
use crate::store::remedy::{self, Target, Verdicts};

const UNKNOWN_QUEUE: &str = "its queue is not known while no node has its code; choose it by name";

/// What to do to a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Lets a failed or cancelled job go on from the step that failed, with a fresh budget of
    /// retries, and with the failed children that it waited for. Ends the backoff of a retrying job.
    Retry,
    /// Enqueues an ended job again as a new job, with none of its steps done. The new job takes over
    /// its key and its position, and a failed job then counts as cancelled. A child without a key
    /// is restarted only with its parent, unless that has succeeded.
    Restart,
    /// Does what [`Handle::cancel`](crate::Handle::cancel) does.
    Cancel,
    /// Removes a job and all that is stored of it. One that is running, or that has children or steps
    /// to undo, must have ended first. One whose result a parent may still read is left.
    Delete,
}

impl Action {
    /// The part of `filter` that an operator means by this action. With no status given, only
    /// failed jobs run again, and a cancel leaves out the jobs that have ended.
    pub fn within_reach(self, filter: Filter) -> Filter {
        match (self, filter.status) {
            (Self::Retry | Self::Restart, None) => {
                Filter { status: Some(Status::Failed), ..filter }
            }
            (Self::Cancel, None) => Filter { is_live: true, ..filter },
            _ => filter,
        }
    }

    /// Leaves out of `filter` the jobs that end or are enqueued after an operator was asked at
    /// `time`. A cancel is meant to stop those too.
    pub fn as_of(self, time: SystemTime, filter: Filter) -> Filter {
        let end = time.checked_add(Duration::from_millis(1)).filter(|_| self != Self::Cancel);
        Filter { until: filter.until.into_iter().chain(end).min(), ..filter }
    }
}

/// What a [`Change`] did, or would do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The jobs that were changed.
    pub changed: u64,
    /// How many were left as they were, by the reason.
    pub skipped: BTreeMap<&'static str, u64>,
}

impl Report {
    /// The jobs that were looked at.
    pub fn total(&self) -> u64 {
        self.changed + self.skipped.values().sum::<u64>()
    }

    fn skip(&mut self, reason: &'static str, jobs: usize) {
        if jobs > 0 {
            *self.skipped.entry(reason).or_default() += jobs as u64;
        }
    }
}

/// An [`Action`] on the jobs that a filter chooses. Await it.
///
/// It commits up to 1,000 jobs at a time, so one that fails or is dropped has done a part.
#[must_use = "a change does nothing until it is awaited"]
pub struct Change<'a> {
    admin: Admin,
    action: Action,
    filter: Filter,
    is_dry: bool,
    spread: Duration,
    on_progress: Box<dyn FnMut(&Report) + Send + 'a>,
}

impl Admin {
    /// Does `action` to every job that `filter` chooses.
    pub fn change<'a>(&self, action: Action, filter: Filter) -> Change<'a> {
        let (admin, spread) = (self.clone(), Duration::ZERO);
        Change { admin, action, filter, is_dry: false, spread, on_progress: Box::new(|_| {}) }
    }

    /// Does `action` to one job, or says why that cannot be done. Gives the job's id, or after a
    /// restart that of the new job.
    pub async fn change_job(&self, action: Action, id: JobId) -> Result<JobId> {
        let status = self.0.handle::<()>(id).status().await?;
        let target = Target { id, status, delay: Duration::ZERO, successor: JobId::generate() };
        match verdict(action, &self.apply(action, &[target], false).await?, id) {
            Ok(()) => Ok(if action == Action::Restart { target.successor } else { id }),
            Err(reason) => Err(Error::Invalid(format!("job {id} was left as it is: {reason}"))),
        }
    }

    /// A dry run does the same, and rolls back.
    async fn apply(&self, action: Action, targets: &[Target], is_dry: bool) -> Result<Verdicts> {
        let (store, deadline) = (self.0.store(), self.0.write_deadline()?);
        let apply = || async move {
            let mut link = store.db.write_once(deadline).await?;
            let session = &mut link.session();
            let mut targets = targets.to_vec();
            let mut verdicts = remedy::drop_changed(session, &mut targets).await?;
            verdicts.extend(match action {
                Action::Retry => remedy::retry(session, &targets).await?,
                Action::Restart => remedy::restart(session, &targets).await?,
                Action::Cancel => remedy::cancel(session, &targets).await?,
                Action::Delete => remedy::delete(session, &targets).await?,
            });
            if is_dry {
                link.roll_back().await?
            } else {
                link.finish().await?
            };
            Ok(verdicts)
        };
        let verdicts = store.db.retry(deadline, apply).await?;
        store.shared.wakeup.hint();
        store.shared.watchers.tell(targets.iter().map(|target| target.id));
        Ok(verdicts)
    }
}

fn verdict(action: Action, verdicts: &Verdicts, id: JobId) -> Result<(), &'static str> {
    verdicts.get(&id).copied().unwrap_or(Err(match action {
        Action::Delete => "it is running or has something to clean up; cancel it first",
        _ => "it has not ended",
    }))
}

impl<'a> Change<'a> {
    /// Only finds out what would be done.
    pub fn dry_run(mut self, is_dry: bool) -> Self {
        self.is_dry = is_dry;
        self
    }

    /// Spreads the retries or restarts evenly over `time`, instead of making them all due at once.
    pub fn spread(mut self, time: Duration) -> Self {
        self.spread = time.min(crate::LONGEST);
        self
    }

    /// Calls `tell` after each commit, with all that has been done so far.
    pub fn on_progress(mut self, tell: impl FnMut(&Report) + Send + 'a) -> Self {
        self.on_progress = Box::new(tell);
        self
    }

    async fn run(mut self) -> Result<Report> {
        let (mut report, mut seen) = (Report::default(), HashSet::new());
        // A live job can move from the part of the list that is still to come to one that has been
        // read, so a cancel of jobs in any status looks once more.
        let looks_again =
            self.action == Action::Cancel && self.filter.status.is_none() && !self.is_dry;
        for _ in 0..=u8::from(looks_again) {
            // The jobs are chosen first. One that is changed may come again further down the list.
            let (mut jobs, by_queue) = (Vec::new(), self.filter.queue.is_some());
            let choose = |job: JobSummary| match seen.insert(job.id) {
                true if by_queue && !job.has_known_queue => report.skip(UNKNOWN_QUEUE, 1),
                true => jobs.push((job.id, job.status)),
                false => {}
            };
            self.admin.each(&self.filter, choose).await?;
            jobs.sort_unstable_by_key(|(id, _)| *id);
            self.apply(&jobs, &mut report).await?;
        }
        let missing = self.filter.ids.iter().flatten().filter(|id| seen.insert(**id)).count();
        report.skip("it does not exist, or the filters leave it out", missing);
        Ok(report)
    }

    async fn apply(&mut self, ids: &[(JobId, Status)], report: &mut Report) -> Result<()> {
        let (mut earlier, began) = (Verdicts::new(), Instant::now());
        for (page, chunk) in ids.chunks(MAX_PAGE).enumerate() {
            let target = |(i, (id, status)): (usize, &(JobId, Status))| {
                let due = self.spread.mul_f64((page * MAX_PAGE + i) as f64 / ids.len() as f64);
                Target {
                    id: *id,
                    status: *status,
                    delay: due.saturating_sub(began.elapsed()),
                    successor: JobId::generate(),
                }
            };
            // A retry also brings back children, which come after their parent.
            let targets = chunk
                .iter()
                .enumerate()
                .filter(|(_, (id, _))| !earlier.contains_key(id))
                .map(target);
            earlier.extend(
                self.admin.apply(self.action, &targets.collect::<Vec<_>>(), self.is_dry).await?,
            );
            for (id, _) in chunk {
                match verdict(self.action, &earlier, *id) {
                    Ok(()) => report.changed += 1,
                    Err(reason) => report.skip(reason, 1),
                }
                earlier.remove(id);
            }
            (self.on_progress)(report);
        }
        Ok(())
    }
}

impl<'a> IntoFuture for Change<'a> {
    type Output = Result<Report>;
    type IntoFuture = BoxFuture<'a, Result<Report>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}

impl fmt::Debug for Change<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Change");
        debug.field("action", &self.action).field("filter", &self.filter).finish_non_exhaustive()
    }
}
