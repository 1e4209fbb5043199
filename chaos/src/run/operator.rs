//! Once the faults have stopped, does what the docs leave to a person, and waits for the end.
//!
//! It never helps a job that should go on by itself.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use relino::admin::{Action, Admin, Filter, JobSummary, MAX_PAGE};
use relino::{Cause, Error, JobId, Status};

use super::census::list;
use crate::history::{self, BY_OPERATOR, Event, Kind};
use crate::workload::{Client, SIGNAL, SIGNALS};

const PAUSE: Duration = Duration::from_millis(300);

/// How long the number of live jobs may stand still. The checker then reports those that are left.
const PATIENCE: Duration = Duration::from_secs(60);

/// A job that changes its status between two counts is missed, so one quiet round proves nothing.
const QUIET_ROUNDS: u32 = 3;

const LIVE: [Status; 6] = [
    Status::Queued,
    Status::Blocked,
    Status::Running,
    Status::Retrying,
    Status::Waiting,
    Status::Undoing,
];

struct Operator<'a> {
    client: &'a Client,
    admin: Admin,
    /// The waiters that have been sent all their signals.
    signalled: HashSet<JobId>,
    /// The failed jobs that have been looked at, and when each had ended.
    seen: HashSet<(JobId, Option<SystemTime>)>,
    /// The schedules that have yet to show that they still tick.
    ticking: Vec<Kind>,
    calm_since: SystemTime,
}

/// Returns when every job has ended that can, or when nothing has moved for a long time.
pub async fn see_through(client: &Client, history: &Path) -> Result<()> {
    // The last entries of the producers must have reached the file.
    tokio::time::sleep(PAUSE).await;
    let signals = tokio::task::block_in_place(|| history::read(history, "Signalled"))?;
    let signalled = signals.into_iter().filter_map(|entry| match entry.event {
        Event::Signalled { job, value: SIGNALS } => Some(job),
        _ => None,
    });
    let mut operator = Operator {
        client,
        admin: client.relino.admin(),
        signalled: signalled.collect(),
        seen: HashSet::new(),
        ticking: vec![Kind::Cron, Kind::Every],
        calm_since: SystemTime::now(),
    };
    let (mut fewest, mut moved_at, mut quiet_rounds) = (u64::MAX, Instant::now(), 0);
    while quiet_rounds < QUIET_ROUNDS && moved_at.elapsed() < PATIENCE {
        operator.stop_schedules().await?;
        operator.mend_failed_jobs().await?;
        operator.send_missing_signals().await?;
        operator.skip_blockers().await?;
        let live = operator.count_live().await? + operator.ticking.len() as u64;
        if live < fewest {
            (fewest, moved_at) = (live, Instant::now());
        }
        quiet_rounds = if live == 0 { quiet_rounds + 1 } else { 0 };
        tokio::time::sleep(PAUSE).await;
    }
    Ok(())
}

impl Operator<'_> {
    /// Pauses each schedule once it has started a run in the calm.
    async fn stop_schedules(&mut self) -> Result<()> {
        for kind in self.ticking.clone() {
            let filter = Filter { since: Some(self.calm_since), ..named(kind, Status::Succeeded) };
            if list(&self.admin, &filter).await?.iter().any(|run| run.enqueued_at > self.calm_since)
            {
                self.admin.pause_schedule(&kind.to_string()).await?;
                self.ticking.retain(|other| *other != kind);
            }
        }
        Ok(())
    }

    async fn mend_failed_jobs(&mut self) -> Result<()> {
        for job in list(&self.admin, &Filter::status(Status::Failed)).await? {
            if !self.seen.insert((job.id, job.ended_at)) {
                continue;
            }
            match job.last_error.as_ref().map(|failure| failure.cause()) {
                Some(Cause::InDoubt) => self.settle(&job).await?,
                Some(Cause::LostNode) if Kind::of(&job.name) != Some(Kind::Killer) => {
                    self.pardon(job.id).await?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    async fn settle(&self, job: &JobSummary) -> Result<()> {
        let handle = self.client.relino.handle::<u64>(job.id);
        for step in self.admin.job(job.id).await?.in_doubt {
            let is_done = Kind::of(&job.name) == Some(Kind::Wire) && fastrand::bool();
            self.note(Event::Settling { job: job.id, is_done });
            match is_done {
                true => handle.mark_done(&step, BY_OPERATOR).await?,
                false => handle.mark_not_done(&step).await?,
            }
        }
        Ok(())
    }

    /// Retries a job that was taken for a killer. The checker decides whether that was fair.
    async fn pardon(&self, job: JobId) -> Result<()> {
        let failures = self.client.relino.handle::<u64>(job).failures().await?;
        let losses = failures.iter().filter(|failure| failure.cause() == Cause::LostNode);
        let lost = losses.filter_map(|loss| loss.node().split('#').next()?.parse().ok());
        self.note(Event::Condemned { job, lost: lost.collect() });
        unless_refused(self.admin.change_job(Action::Retry, job).await)
    }

    /// Stands in for the producers that were stopped before their last signal was acknowledged.
    async fn send_missing_signals(&mut self) -> Result<()> {
        for job in list(&self.admin, &named(Kind::Waiter, Status::Waiting)).await? {
            if self.signalled.insert(job.id) {
                let handle = self.client.relino.handle::<u64>(job.id);
                for _ in 0..SIGNALS {
                    unless_refused(handle.signal(SIGNAL, BY_OPERATOR).await)?;
                }
            }
        }
        Ok(())
    }

    async fn skip_blockers(&self) -> Result<()> {
        let mut after = None;
        loop {
            let page = self.admin.blocked_sequences(after.as_deref(), MAX_PAGE).await?;
            for blocked in page.items {
                let (group, position) = (blocked.name.parse()?, blocked.position);
                self.note(Event::Skipping { group, position });
                unless_refused(self.admin.skip(&blocked.name, position).await)?;
            }
            after = page.next;
            if after.is_none() {
                return Ok(());
            }
        }
    }

    async fn count_live(&self) -> Result<u64> {
        let mut live = 0;
        for status in LIVE {
            live += self.admin.count(&Filter::status(status)).await?;
        }
        Ok(live.saturating_sub(self.admin.count(&named(Kind::Stranger, Status::Queued)).await?))
    }

    fn note(&self, event: Event) {
        self.client.journal.note(event);
    }
}

fn named(kind: Kind, status: Status) -> Filter {
    Filter { name: Some(kind.to_string()), ..Filter::status(status) }
}

/// A job may have moved on since it was listed, and one that has been undone cannot be retried.
fn unless_refused<T>(result: relino::Result<T>) -> Result<()> {
    match result {
        Ok(_) | Err(Error::Invalid(_) | Error::Ended(_)) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
