//! Schedules, whether code declares them or they are made at run time.

use std::time::{Duration, SystemTime};

use relino_core::id::JobId;
use relino_core::lane::Lane;
use relino_core::schedule::{Schedule, Timing};
use relino_core::time::{self, Millis};
use serde::Serialize;

use super::json::show;
use super::view::Page;
use super::{Admin, MAX_PAGE};
use crate::client::{Handle, with};
use crate::error::{Error, Result};
use crate::store::claim;
use crate::store::cluster::Members;
use crate::store::schedule::{self, Stored};

/// How many ticks a [`ScheduleInfo`] lists.
const TICKS: usize = 5;

/// A stored schedule.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ScheduleInfo {
    /// Its name. That of a schedule which code declares is its job's.
    pub name: String,
    /// The job that it runs.
    pub job: String,
    /// The arguments of that job, as JSON.
    #[serde(serialize_with = "show")]
    pub args: String,
    /// Its timing and its rules.
    pub schedule: Schedule,
    /// Whether code declares it, rather than a call of [`Relino::schedule`](crate::Relino::schedule).
    pub is_declared: bool,
    /// Whether it is declared, but by no live node, so that it does not tick.
    pub is_orphaned: bool,
    /// Whether an operator has paused it.
    pub is_paused: bool,
    /// Its next five ticks. The first is in the past if the schedule is late.
    #[serde(serialize_with = "show")]
    pub next_ticks: Vec<SystemTime>,
    /// Its runs that had not ended when it last looked.
    pub runs: Vec<JobId>,
    /// When its latest run ended.
    #[serde(serialize_with = "show")]
    pub last_ended_at: Option<SystemTime>,
    /// When it last found that it had missed a tick, or was over a minute late for one.
    #[serde(serialize_with = "show")]
    pub missed_at: Option<SystemTime>,
    /// How many of its runs in a row have failed.
    pub consecutive_failures: u32,
}

/// Whether a schedule ticks, or why not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ScheduleStatus {
    /// It ticks.
    Active,
    /// An operator has paused it.
    Paused,
    /// No live node declares it.
    Orphaned,
    /// Its `enabled` is false.
    Disabled,
}

impl ScheduleInfo {
    /// Whether it ticks, or why not.
    pub fn status(&self) -> ScheduleStatus {
        match self {
            Self { is_paused: true, .. } => ScheduleStatus::Paused,
            Self { is_orphaned: true, .. } => ScheduleStatus::Orphaned,
            _ if !self.schedule.enabled => ScheduleStatus::Disabled,
            _ => ScheduleStatus::Active,
        }
    }

    fn new(stored: Stored, members: &Members, now: Millis) -> Self {
        let is_declared = stored.is_declared();
        let is_orphaned = is_declared && !members.live(now).any(|node| node.declares(&stored.name));
        let Stored { name, definition, standing, run_at, .. } = stored;
        let (schedule, is_paused) = (definition.schedule, definition.is_paused);
        let first = match schedule.timing {
            Timing::FixedDelay(_) => standing.runs.is_empty().then_some(run_at),
            _ => standing.next_tick(&schedule.timing),
        };
        let later = schedule
            .ticks_after(time::to_system(first.unwrap_or(now).max(now)))
            .into_iter()
            .flatten();
        let ticks = first.and_then(time::unless_never).into_iter().chain(later);
        let is_ticking = schedule.enabled && !is_paused && !is_orphaned;
        Self {
            name,
            job: Lane::parse(&definition.lane).name.to_owned(),
            args: definition.args,
            next_ticks: ticks.take(if is_ticking { TICKS } else { 0 }).collect(),
            schedule,
            is_declared,
            is_orphaned,
            is_paused,
            runs: standing.runs,
            last_ended_at: standing.last_end.map(time::to_system),
            missed_at: standing.missed_at.map(time::to_system),
            consecutive_failures: standing.failures,
        }
    }
}

impl Admin {
    /// Up to `limit` schedules, by name. `after` is the `next` of the page before.
    pub async fn schedules(&self, after: Option<&str>, limit: usize) -> Result<Page<ScheduleInfo>> {
        let members = self.0.store().members(Duration::ZERO, self.0.deadline()).await?;
        let (after, limit) = (after.unwrap_or_default(), limit.clamp(1, MAX_PAGE));
        let ((stored, next), now) = with!(self.0, read, |s| (
            schedule::list(s, after, limit).await?,
            claim::read_clock(s).await?
        ))?;
        let schedules = stored.into_iter().map(|stored| ScheduleInfo::new(stored, &members, now));
        Ok(Page { items: schedules.collect(), next, is_partial: false })
    }

    /// The schedule named `name`.
    pub async fn schedule(&self, name: &str) -> Result<ScheduleInfo> {
        let members = self.0.store().members(Duration::ZERO, self.0.deadline()).await?;
        let (stored, now) =
            with!(self.0, read, |s| (schedule::find(s, name).await?, claim::read_clock(s).await?))?;
        Ok(ScheduleInfo::new(
            stored.ok_or_else(|| Error::NoSchedule(name.to_owned()))?,
            &members,
            now,
        ))
    }

    /// Stops a schedule's ticks until it is resumed, whatever is deployed meanwhile.
    pub async fn pause_schedule(&self, name: &str) -> Result<()> {
        with!(self.0, write, |session| schedule::set_paused(session, name, true).await?)
    }

    /// Lets a schedule tick again. The ticks that fell in its pause are not made up for.
    pub async fn resume_schedule(&self, name: &str) -> Result<()> {
        with!(self.0, write, |session| schedule::set_paused(session, name, false).await?)
    }

    /// Starts a run of a schedule now, paused or not. If its runs may not overlap and one is
    /// unfinished, this gives that one's handle, as a duplicate.
    pub async fn trigger(&self, name: &str) -> Result<Handle> {
        let run = with!(self.0, write, |session| schedule::trigger(session, name).await?)?;
        Ok(Handle::new(&self.0, run))
    }

    /// Deletes a schedule that no live node declares. Runs that have started go on.
    pub async fn delete_schedule(&self, name: &str) -> Result<()> {
        let schedule = self.schedule(name).await?;
        if schedule.is_declared && !schedule.is_orphaned {
            let reason =
                format!("code declares the schedule `{name}`; pause it, or remove it there");
            return Err(Error::Invalid(reason));
        }
        with!(self.0, write, |session| schedule::delete(session, name).await?)
    }
}
