//! The live rows that one transaction changes: locked, changed by the rules of
//! [`relino_core::commit::Row`], and written back together.

use std::borrow::Cow;
use std::collections::BTreeMap;

use relino_core::commit::{End, Row};
use relino_core::id::JobId;
use relino_core::job::{self, Options};
use relino_core::status::Status;
use relino_core::time::Millis;

use super::BY_ID;
use crate::db::{Query, Rows, Session};
use crate::error::Result;

#[derive(Default)]
pub struct Live<'a> {
    /// The database's time when rows were last locked.
    pub now: Millis,
    jobs: BTreeMap<JobId, Locked<'a>>,
    endings: Vec<Ending<'a>>,
}

pub struct Locked<'a> {
    pub row: Row,
    /// A state to store with it.
    pub state: Option<&'a str>,
    as_read: Row,
    options: Option<String>,
}

struct Ending<'a> {
    id: JobId,
    pass: i64,
    end: Cow<'a, End>,
    state: Option<&'a str>,
}

impl<'a> Live<'a> {
    /// Locks those of `ids` that are live, in order of id. It waits for a transaction whose commit
    /// is in doubt, so what it reads is settled.
    pub async fn lock(&mut self, session: &mut Session<'_>, ids: Vec<JobId>) -> Result<()> {
        let lock = session.dialect().lock();
        self.read(session, ids, lock).await
    }

    /// Like [`Live::lock`], but passes over the rows that others have locked.
    pub async fn lock_unless_locked(
        &mut self,
        session: &mut Session<'_>,
        ids: Vec<JobId>,
    ) -> Result<()> {
        let lock = session.dialect().lock_unless_locked();
        self.read(session, ids, lock).await
    }

    async fn read(
        &mut self,
        session: &mut Session<'_>,
        mut ids: Vec<JobId>,
        lock: &str,
    ) -> Result<()> {
        ids.retain(|id| !self.jobs.contains_key(id));
        if ids.is_empty() {
            return Ok(());
        }
        ids.sort_unstable();
        ids.dedup();
        let select = format!(
            "SELECT {{now}}, t.id, t.owner, t.pass, t.status, t.run_at, t.wakes, t.wake_on,
                    t.cancelled, t.cleanup, t.lost_by, t.options
             FROM {} {lock}",
            session.dialect().join("job", BY_ID)
        );
        let read = |cells: &mut crate::db::Row<'_>| {
            self.now = cells.get()?;
            let id = cells.get()?;
            let row = Row {
                owner: cells.get()?,
                pass: cells.get()?,
                status: cells.get()?,
                run_at: cells.get()?,
                wakes: cells.get()?,
                wake_on: cells.get()?,
                cancelled: cells.get()?,
                cleanup: cells.get()?,
                lost_by: cells.get()?,
            };
            self.jobs.insert(
                id,
                Locked { as_read: row.clone(), row, state: None, options: cells.get()? },
            );
            Ok(())
        };
        session.fetch(&Query::new(select).rows(Rows::ids(&ids)), read).await?;
        Ok(())
    }

    /// A job that is locked, and has not been ended.
    pub fn get(&mut self, id: JobId) -> Option<&mut Locked<'a>> {
        self.jobs.get_mut(&id).filter(|job| !job.row.status.has_ended())
    }

    /// Raises a locked job's wake counter, and gives the new count.
    pub fn wake(&mut self, id: JobId) -> Option<i64> {
        let now = self.now;
        let row = &mut self.get(id)?.row;
        row.wake(now);
        Some(row.wakes)
    }

    /// Moves a job to history, if its `pass` is still the one given. It need not be locked.
    pub fn end_if_owned(&mut self, id: JobId, pass: i64, end: &'a End, state: Option<&'a str>) {
        if let Some(job) = self.get(id).filter(|job| job.row.pass == pass) {
            job.row.status = end.status;
        }
        self.endings.push(Ending { id, pass, end: Cow::Borrowed(end), state });
    }

    /// Cancels those of `ids` that are live. A job that is running, or that has something to clean
    /// up, is only marked: its owner ends it.
    pub async fn cancel(&mut self, session: &mut Session<'_>, ids: &[JobId]) -> Result<()> {
        self.lock(session, ids.to_vec()).await?;
        let (now, mut watchers) = (self.now, Vec::new());
        for &id in ids {
            let Some(job) = self.get(id) else { continue };
            if job.row.owner.is_some() || job.row.cleanup {
                job.row.cancel(now);
                continue;
            }
            let options: Options = job::decode(job.options.as_deref()).unwrap_or_default();
            let mut end = End::cancelled(&options);
            // Its records and signals are not deleted here, so history must remember it.
            end.keep = end.keep.max(Some(1));
            job.row.status = Status::Cancelled;
            let pass = job.row.pass;
            self.endings.push(Ending { id, pass, end: Cow::Owned(end), state: None });
            watchers.extend(options.watcher());
        }
        self.lock(session, watchers.clone()).await?;
        for watcher in watchers {
            self.wake(watcher);
        }
        Ok(())
    }

    /// Writes every change. Gives whether any job may have become claimable.
    pub async fn write(self, session: &mut Session<'_>) -> Result<bool> {
        let dialect = session.dialect();
        let is_changed = |job: &Locked<'_>| job.row != job.as_read || job.state.is_some();
        let live = self.jobs.iter().filter(|(_, job)| !job.row.status.has_ended());
        let changed: Vec<_> = live.filter(|(_, job)| is_changed(job)).collect();
        if !changed.is_empty() {
            let rows = Rows::of(&changed)
                .id("id", |(id, _)| **id)
                .int("owner", |(_, job)| job.row.owner)
                .int("pass", |(_, job)| job.row.pass)
                .int("status", |(_, job)| job.row.status as i64)
                .int("run_at", |(_, job)| job.row.run_at)
                .int("wakes", |(_, job)| job.row.wakes)
                .int("wake_on", |(_, job)| job.row.wake_on)
                .int("cancelled", |(_, job)| i64::from(job.row.cancelled))
                .int("cleanup", |(_, job)| i64::from(job.row.cleanup))
                .optional_text("lost_by", |(_, job)| job.row.lost_by.as_ref())
                .optional_text("state", |(_, job)| job.state);
            let set = [
                ("owner", "r.owner"),
                ("pass", "r.pass"),
                ("status", "r.status"),
                ("run_at", "r.run_at"),
                ("wakes", "r.wakes"),
                ("wake_on", "r.wake_on"),
                ("cancelled", "r.cancelled"),
                ("cleanup", "r.cleanup"),
                ("lost_by", "r.lost_by"),
                ("state", "COALESCE(r.state, t.state)"),
            ];
            session
                .execute(&Query::new(dialect.update("job", BY_ID, &set, "true")).rows(rows))
                .await?;
        }
        if !self.endings.is_empty() {
            for statement in dialect.move_to_history() {
                let rows = Rows::of(&self.endings)
                    .id("id", |ending| ending.id)
                    .int("pass", |ending| ending.pass)
                    .int("status", |ending| ending.end.status as i64)
                    .int("started_at", |ending| ending.end.started_at)
                    .int("keep", |ending| ending.end.keep)
                    .optional_text("output", |ending| ending.end.output.as_ref())
                    .optional_text("state", |ending| ending.state);
                session.execute(&Query::new(statement).rows(rows)).await?;
            }
        }
        let has_moved =
            |job: &Locked<'_>| job.as_read.owner.is_some() || job.row.run_at != job.as_read.run_at;
        Ok(changed.iter().any(|(_, job)| job.row.owner.is_none() && has_moved(job)))
    }
}
