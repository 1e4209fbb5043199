//! The live rows that one transaction changes: locked, changed by the rules of
//! [`relino_core::commit::Row`], and written back together.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};

use relino_core::commit::{End, Row};
use relino_core::id::{self, JobId};
use relino_core::job::{self, Options};
use relino_core::time::{Millis, NEVER};

use super::ending::{self, Ending};
use super::query;
use crate::db::{BY_ID, IfTaken, Query, Role, Rows, Session, chunks};
use crate::error::Result;

#[derive(Default)]
pub struct Live<'a> {
    /// The database's time when rows were last locked.
    pub now: Millis,
    /// The permits that have been given up, and by whom. Their gates have yet to learn of it.
    pub freed: Vec<(String, JobId)>,
    jobs: BTreeMap<JobId, Locked<'a>>,
    endings: Vec<Ending<'a>>,
    /// The wakes that could not be given, by job.
    owed: BTreeMap<JobId, i64>,
}

pub struct Locked<'a> {
    pub row: Row,
    /// A state to store with it.
    pub state: Option<&'a str>,
    pub rewrite: Option<Rewrite<'a>>,
    pub lane: String,
    pub options: Option<String>,
    as_read: Row,
}

/// New values for what a request fixed. `None` keeps the old one.
pub struct Rewrite<'a> {
    pub lane: &'a str,
    pub args: Option<&'a str>,
    pub options: Option<String>,
}

impl<'a> Live<'a> {
    /// Locks those of `ids` that are live, in order of id. It waits for a transaction whose commit
    /// is in doubt, so what it reads is settled.
    pub async fn lock(&mut self, session: &mut Session<'_>, ids: Vec<JobId>) -> Result<()> {
        let lock = session.dialect().lock();
        self.read(session, ids, lock).await
    }

    /// Like [`Live::lock`], for a caller's transaction. On MySQL, locking a row that is gone would
    /// lock the gap where it was, and enqueues with it. Gives where each job stood just before.
    pub async fn lock_unless_ended(
        &mut self,
        session: &mut Session<'_>,
        mut ids: Vec<JobId>,
    ) -> Result<HashMap<JobId, query::Found>> {
        let found = query::find(session, &ids).await?;
        ids.retain(|id| found.get(id).is_none_or(|job| !job.status.has_ended()));
        self.lock(session, ids).await.map(|()| found)
    }

    /// Like [`Live::lock`], but passes over the rows that others have locked, and gives those.
    pub async fn try_lock(
        &mut self,
        session: &mut Session<'_>,
        mut ids: Vec<JobId>,
    ) -> Result<Vec<JobId>> {
        let lock = session.dialect().lock_unless_locked();
        self.read(session, ids.clone(), lock).await?;
        ids.retain(|id| !self.jobs.contains_key(id));
        ids.sort_unstable();
        ids.dedup();
        let found = query::find(session, &ids).await?;
        // Another's transaction may have a snapshot from before the job was enqueued.
        let may_be_unseen = session.role() != Role::Engine;
        ids.retain(|id| found.get(id).map_or(may_be_unseen, |job| !job.status.has_ended()));
        Ok(ids)
    }

    /// Locks those of `ids` that are free. The others are owed a wake for each time that they
    /// are named, so that an open transaction on one job holds up no other.
    pub async fn lock_or_owe(&mut self, session: &mut Session<'_>, ids: &[JobId]) -> Result<()> {
        let busy: HashSet<_> = match session.role() {
            // It would keep the locks for as long as it likes.
            Role::Caller => ids.iter().copied().filter(|id| !self.jobs.contains_key(id)).collect(),
            _ => self.try_lock(session, ids.to_vec()).await?.into_iter().collect(),
        };
        for id in ids.iter().filter(|id| busy.contains(id)) {
            *self.owed.entry(*id).or_default() += 1;
        }
        Ok(())
    }

    /// Wakes each of `ids`, now or once its row is free.
    pub async fn wake_or_owe(&mut self, session: &mut Session<'_>, ids: Vec<JobId>) -> Result<()> {
        self.lock_or_owe(session, &ids).await?;
        ids.into_iter().for_each(|id| _ = self.wake(id));
        Ok(())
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
            "SELECT {{now}}, t.id, t.owner, t.pass, t.status, t.run_at, t.wakes, t.wake_on, t.saved,
                    t.cancelled, t.cleanup, t.permit, t.lost_by, t.lane, t.options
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
                saved: cells.get()?,
                cancelled: cells.get()?,
                cleanup: cells.get()?,
                permit: cells.get()?,
                lost_by: cells.get()?,
            };
            let (lane, options, as_read) = (cells.get()?, cells.get()?, row.clone());
            self.jobs
                .insert(id, Locked { row, state: None, rewrite: None, lane, options, as_read });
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

    /// Makes a locked job due, if it still waits in a line.
    pub fn call(&mut self, id: JobId) -> Option<&mut Row> {
        let now = self.now;
        let row = &mut self.get(id).filter(|job| job.row.is_in_line())?.row;
        row.run_at = now;
        Some(row)
    }

    pub fn give_up_permit(&mut self, id: JobId) {
        let permit = self.get(id).and_then(|job| job.row.permit.take());
        self.freed.extend(permit.map(|gate| (gate, id)));
    }

    /// Moves a job to history, if its `pass` is still the one given. It need not be locked, unless
    /// it holds a permit.
    pub fn end_if_owned(
        &mut self,
        id: JobId,
        pass: i64,
        end: Cow<'a, End>,
        state: Option<&'a str>,
    ) {
        if let Some(job) = self.get(id).filter(|job| job.row.pass == pass) {
            let permit = job.row.permit.take();
            job.row.status = end.status;
            self.freed.extend(permit.map(|gate| (gate, id)));
        }
        self.endings.push(Ending { id, pass, end, state });
    }

    /// Cancels those of `ids` that are live. A job that is running, or that has something to clean
    /// up, is only marked: its owner ends it.
    pub async fn cancel(&mut self, session: &mut Session<'_>, ids: &[JobId]) -> Result<()> {
        self.lock(session, ids.to_vec()).await?;
        let (now, mut watchers) = (self.now, Vec::new());
        for &id in ids {
            let Some(job) = self.get(id) else { continue };
            // Freeing a permit locks its gate, which a caller's transaction would keep shut.
            let needs_gate = job.row.permit.is_some() && session.role() == Role::Caller;
            if job.row.owner.is_some() || job.row.cleanup || needs_gate {
                job.row.cancel(now);
                continue;
            }
            let options: Options = job::decode(job.options.as_deref()).unwrap_or_default();
            let (end, pass) = (End::cancelled(&job.lane, &options), job.row.pass);
            self.end_if_owned(id, pass, Cow::Owned(end), None);
            watchers.extend(options.watcher());
        }
        self.wake_or_owe(session, watchers).await
    }

    /// Writes every change. Gives whether any job may have become claimable.
    pub async fn write(self, session: &mut Session<'_>) -> Result<bool> {
        debug_assert!(
            self.freed.is_empty(),
            "`line::settle` comes first, or permits would be lost"
        );
        let live = || self.jobs.iter().filter(|(_, job)| !job.row.status.has_ended());
        let is_changed = |job: &Locked<'_>| job.row != job.as_read || job.state.is_some();
        let changed: Vec<_> = live().filter(|(_, job)| is_changed(job)).collect();
        let rewrites: Vec<_> =
            live().filter_map(|(id, job)| Some((*id, job.rewrite.as_ref()?))).collect();
        if !changed.is_empty() {
            update(session, &changed).await?;
        }
        if !rewrites.is_empty() {
            rewrite(session, &rewrites).await?;
        }
        if !self.endings.is_empty() {
            ending::store(session, &self.endings).await?;
        }
        if !self.owed.is_empty() {
            owe(session, &Vec::from_iter(&self.owed)).await?;
            return Ok(true);
        }
        let is_free = |job: &Locked<'_>| job.row.owner.is_none() && job.row.run_at != NEVER;
        let has_moved =
            |job: &Locked<'_>| job.as_read.owner.is_some() || job.row.run_at != job.as_read.run_at;
        Ok(changed.iter().any(|(_, job)| is_free(job) && has_moved(job)))
    }
}

async fn update(session: &mut Session<'_>, jobs: &[(&JobId, &Locked<'_>)]) -> Result<()> {
    let rows = Rows::of(jobs)
        .id("id", |(id, _)| **id)
        .int("owner", |(_, job)| job.row.owner)
        .int("pass", |(_, job)| job.row.pass)
        .int("status", |(_, job)| job.row.status as i64)
        .int("run_at", |(_, job)| job.row.run_at)
        .int("wakes", |(_, job)| job.row.wakes)
        .int("wake_on", |(_, job)| job.row.wake_on)
        .int("saved", |(_, job)| job.row.saved)
        .int("cancelled", |(_, job)| i64::from(job.row.cancelled))
        .int("cleanup", |(_, job)| i64::from(job.row.cleanup))
        .optional_text("permit", |(_, job)| job.row.permit.as_ref())
        .optional_text("lost_by", |(_, job)| job.row.lost_by.as_ref())
        .optional_text("state", |(_, job)| job.state);
    let set = [
        ("owner", "r.owner"),
        ("pass", "r.pass"),
        ("status", "r.status"),
        ("run_at", "r.run_at"),
        ("wakes", "r.wakes"),
        ("wake_on", "r.wake_on"),
        ("saved", "r.saved"),
        ("cancelled", "r.cancelled"),
        ("cleanup", "r.cleanup"),
        ("permit", "r.permit"),
        ("lost_by", "r.lost_by"),
        ("state", "COALESCE(r.state, t.state)"),
    ];
    let update = session.dialect().update("job", BY_ID, &set, "true");
    session.execute(&Query::new(update).rows(rows)).await.map(drop)
}

async fn rewrite(session: &mut Session<'_>, jobs: &[(JobId, &Rewrite<'_>)]) -> Result<()> {
    let set = [
        ("lane", "r.lane"),
        ("args", "COALESCE(r.args, t.args)"),
        ("options", "COALESCE(r.options, t.options)"),
    ];
    for jobs in chunks(jobs, |(_, new)| 300 + new.args.map_or(0, str::len)) {
        let rows = Rows::of(jobs)
            .id("id", |(id, _)| *id)
            .text("lane", |(_, new)| new.lane)
            .optional_text("args", |(_, new)| new.args)
            .optional_text("options", |(_, new)| new.options.as_ref());
        let update = session.dialect().update("job", BY_ID, &set, "true");
        session.execute(&Query::new(update).rows(rows)).await?;
    }
    Ok(())
}

async fn owe(session: &mut Session<'_>, owed: &[(&JobId, &i64)]) -> Result<()> {
    let rows = Rows::of(owed)
        .int("id", |_| id::random())
        .id("job", |(job, _)| **job)
        .int("wakes", |(_, wakes)| **wakes);
    session.insert("wake", rows, IfTaken::Fail).await.map(drop)
}
