//! Schedules, whether code declares them or they are made at run time.

use std::time::{Duration, SystemTime};

use relino_core::id::JobId;
use relino_core::lane::Lane;
use relino_core::name;
use relino_core::new_job::Due;
use relino_core::request::Request;
use relino_core::schedule::{Schedule, Timing};
use relino_core::tick::Definition;
use relino_core::time::{self, Millis};
use serde::Serialize;

use super::json::show;
use super::view::Page;
use super::{Admin, MAX_PAGE};
use crate::client::{Handle, Relino, with};
use crate::error::{Error, Result};
use crate::store::claim;
use crate::store::cluster::{Members, RECENT};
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
    /// Whether code declares it, rather than a call of [`Relino::schedule`].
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

impl ScheduleInfo {
    /// `active`, or why it does not tick: `paused`, `orphaned` or `disabled`.
    pub fn state(&self) -> &'static str {
        match self {
            Self { is_paused: true, .. } => "paused",
            Self { is_orphaned: true, .. } => "orphaned",
            _ if !self.schedule.enabled => "disabled",
            _ => "active",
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

fn check(name: &str) -> Result<()> {
    name::check("schedule name", name).map_err(Error::Invalid)
}

impl Relino {
    /// Runs `request` at each tick of `schedule`, from now until the schedule is deleted. If there is
    /// one of this name it is changed, with no tick lost or run twice, and stays paused if it is.
    ///
    /// Each tick is a job of its own, so the request's key is left out.
    pub async fn schedule<T>(
        &self,
        name: &str,
        schedule: Schedule,
        request: Request<T>,
    ) -> Result<()> {
        check(name)?;
        let refuse = |reason: &str| Error::Invalid(format!("schedule `{name}`: {reason}"));
        let now = self.store().now(self.deadline()).await?;
        let mut ticks =
            schedule.ticks_after(time::to_system(now)).map_err(|reason| refuse(&reason))?;
        ticks.next().ok_or_else(|| refuse("its last tick has passed"))?;
        let mut run = [request.prepare(self.payload_limit()).map_err(|reason| refuse(&reason))?];
        self.store().stamp(&mut run, self.deadline()).await?;
        let [run] = run;
        if run.due != Due::NOW
            || run.options.position.as_ref().is_some_and(|at| at.number.is_some())
        {
            return Err(refuse(
                "its ticks say when it runs; remove `delay`, `at`, `debounce` and `sequence_at`",
            ));
        }
        let members = self.store().members(RECENT, self.deadline()).await?;
        if members.0.iter().any(|node| node.catalogue.declares(name)) {
            return Err(refuse(
                "code declares a schedule of this name; change it there, or choose another name",
            ));
        }
        let definition = Definition::new(schedule, run);
        let job = definition.job(name::SCHEDULE.to_owned(), name);
        self.store().schedules.call((job, definition), self.write_deadline()?).await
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
