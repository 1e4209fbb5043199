//! A stored schedule, and which of its ticks to run, given where it last stood.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::id::JobId;
use crate::job::Options;
use crate::json;
use crate::new_job::{Due, NewJob};
use crate::schedule::{Misfire, Schedule, Timing};
use crate::spec::JobSpec;
use crate::status::Status;
use crate::time::{Millis, NEVER};

/// The most runs that one pass starts, and the most unfinished ones that a schedule follows.
const MAX_RUNS: usize = 100;

/// How late a tick may be before it counts as missed.
pub const GRACE: Millis = 60_000;

/// How often a schedule that waits for its last run looks again, in case that run was deleted.
const RECHECK: Millis = 60_000;

/// The attribute of a schedule's job that holds its [`Standing`].
pub const STANDING: &str = "standing";

/// Comes before the job's name in the lane of a schedule that code declares.
pub const DECLARED: &str = "relino:schedule:";

/// The arguments of a schedule's job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    /// Its ticks.
    pub schedule: Schedule,
    /// Whether an operator has paused it.
    pub is_paused: bool,
    /// The lane of its runs.
    pub lane: String,
    /// Their arguments.
    pub args: String,
    /// Their options.
    pub options: Options,
}

impl Definition {
    /// Runs a job like `run` at each tick of `schedule`.
    pub fn new(schedule: Schedule, run: NewJob) -> Self {
        // Each tick is a run of its own, which a key would merge with the last.
        let options = Options { key: None, trace: BTreeMap::new(), ..run.options };
        Self { schedule, is_paused: false, lane: run.lane.into_owned(), args: run.args, options }
    }

    /// The schedule that `spec` declares, if it has one.
    pub fn declared(spec: &JobSpec) -> Option<Self> {
        let run = NewJob::new(spec, "{}".to_owned(), Options::default());
        Some(Self::new(spec.schedule.clone()?, run))
    }

    /// The job that the schedule named `name` is, in `lane`.
    pub fn job(&self, lane: String, name: &str) -> NewJob {
        let options = Options { key: Some(name.to_owned()), ..Options::default() };
        NewJob { key_ttl: Duration::ZERO, ..NewJob::stored(lane.into(), json::own(self), options) }
    }

    /// A run of the schedule whose job is `id`.
    pub fn run(&self, id: JobId, standing: &Standing, due: Due) -> NewJob {
        let schedule = (!self.schedule.overlap).then_some(id);
        let tick = if let Due::At(tick) = due { Some(tick) } else { None };
        let options = Options {
            schedule,
            tick,
            consecutive_failures: standing.failures,
            ..self.options.clone()
        };
        NewJob { due, ..NewJob::stored(self.lane.clone().into(), self.args.clone(), options) }
    }
}

/// Where a schedule stands. It is stored with the commit that starts its runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    /// The timing that `next` was worked out from.
    timing: Option<Timing>,
    /// The first tick that has been neither run nor skipped.
    next: Option<Millis>,
    /// When the schedule last found that it had missed a tick, or was late for one.
    pub missed_at: Option<Millis>,
    /// When the latest run ended.
    pub last_end: Option<Millis>,
    /// The runs that had not ended when the schedule last looked, oldest first.
    pub runs: Vec<JobId>,
    /// How many runs in a row have failed.
    pub failures: u32,
}

/// What a schedule does now.
#[derive(Debug, PartialEq, Eq)]
pub struct Plan {
    /// The ticks to start a run for.
    pub ticks: Vec<Millis>,
    /// When to look again.
    pub until: Millis,
}

impl Standing {
    /// Notes that a run has started.
    pub fn started(&mut self, run: JobId) {
        self.runs.push(run);
        self.runs.drain(..self.runs.len().saturating_sub(MAX_RUNS));
    }

    /// The next tick, if it has been worked out from `timing`.
    pub fn next_tick(&self, timing: &Timing) -> Option<Millis> {
        self.next.filter(|_| self.timing.as_ref() == Some(timing))
    }

    /// Forgets the next tick. When the schedule goes on, it does so from then.
    pub fn stop(&mut self) {
        (self.timing, self.next) = (None, Some(NEVER));
    }

    /// Notes that a run has ended.
    pub fn ended(&mut self, run: JobId, status: Status, at: Millis) {
        self.runs.retain(|id| *id != run);
        self.last_end = self.last_end.max(Some(at));
        match status {
            Status::Failed => self.failures = self.failures.saturating_add(1),
            Status::Succeeded => self.failures = 0,
            _ => {}
        }
    }

    /// Moves on to `now`. A schedule that has never moved counts from `created_at`.
    pub fn advance(
        &mut self,
        schedule: &Schedule,
        created_at: Millis,
        now: Millis,
    ) -> Result<Plan, String> {
        let wait = |until| Ok(Plan { ticks: Vec::new(), until });
        if !schedule.enabled {
            self.stop();
            return wait(NEVER);
        }
        let ticks = schedule.timing.ticks()?;
        let after = |time| ticks.after(time).unwrap_or(NEVER);
        let is_blocked = !schedule.overlap && !self.runs.is_empty();

        if let Timing::FixedDelay(_) = schedule.timing {
            self.stop();
            return match self.last_end.map_or(now, after) {
                _ if !self.runs.is_empty() => wait(now + RECHECK),
                due if due > now => wait(due),
                due => Ok(Plan { ticks: vec![due], until: now + RECHECK }),
            };
        }

        let mut next = match self.next {
            Some(next) if self.timing.as_ref() == Some(&schedule.timing) => next,
            // Every tick that has run lies before both times, so a changed timing repeats none.
            Some(next) => after(now.min(next - 1)),
            None => after(created_at),
        };
        if now - next > GRACE {
            self.missed_at = Some(now);
        }
        let mut due = Vec::new();
        if next <= now && !is_blocked {
            if schedule.misfire == Misfire::All {
                while next <= now && due.len() < if schedule.overlap { MAX_RUNS } else { 1 } {
                    due.push(next);
                    next = after(next);
                }
            } else {
                let latest = ticks.latest(now).map_or(next, |latest| latest.max(next));
                next = after(now);
                let is_punctual = now - latest <= GRACE.min((next - latest) / 2);
                due.extend((schedule.misfire == Misfire::Once || is_punctual).then_some(latest));
            }
        }
        (self.timing, self.next) = (Some(schedule.timing.clone()), Some(next));
        let until = if next <= now && !schedule.overlap { now + RECHECK } else { next };
        Ok(Plan { ticks: due, until })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn every(seconds: u64, misfire: Misfire, overlap: bool) -> Schedule {
        let timing = Timing::Every(Duration::from_secs(seconds));
        Schedule { timing, misfire, overlap, enabled: true }
    }

    #[test]
    fn missed_ticks_follow_the_misfire_rule() {
        let missed =
            |misfire, now| Standing::default().advance(&every(10, misfire, true), 0, now).unwrap();
        assert_eq!(missed(Misfire::Once, 38_000), Plan { ticks: vec![30_000], until: 40_000 });
        assert_eq!(missed(Misfire::Skip, 38_000), Plan { ticks: vec![], until: 40_000 });
        assert_eq!(missed(Misfire::Skip, 30_100).ticks, [30_000]);
        assert_eq!(missed(Misfire::All, 38_000).ticks, [10_000, 20_000, 30_000]);
    }

    #[test]
    fn a_tick_waits_for_the_run_before_it() {
        let (schedule, run) = (every(10, Misfire::Once, false), JobId::generate());
        let mut standing = Standing::default();
        assert_eq!(standing.advance(&schedule, 0, 10_000).unwrap().ticks, [10_000]);
        standing.started(run);
        assert_eq!(standing.advance(&schedule, 0, 25_000).unwrap().ticks, [0; 0]);
        standing.ended(run, Status::Failed, 26_000);
        assert_eq!(standing.advance(&schedule, 0, 26_000).unwrap().ticks, [20_000]);
        assert_eq!(standing.failures, 1);
    }

    #[test]
    fn no_tick_runs_twice_or_early_while_old_and_new_code_take_turns() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let misfire = [Misfire::Once, Misfire::Skip, Misfire::All][seed as usize % 3];
            let schedules = [every(6, misfire, true), every(4, misfire, true)];
            let (mut standing, mut now, mut last) = (Standing::default(), 0, 0);
            for _ in 0..50 {
                now += 500 * random.i64(0..20);
                for tick in standing.advance(&schedules[random.usize(..2)], 0, now).unwrap().ticks {
                    assert!(last < tick && tick <= now, "seed {seed}");
                    last = tick;
                }
            }
            assert!(last > 0);
        }
    }

    #[test]
    fn misfire_all_runs_every_tick_once_however_late_the_schedule_looks() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let schedule = every(1, Misfire::All, random.bool());
            let (mut standing, mut now, mut ran) = (Standing::default(), 0, Vec::new());
            for _ in 0..10 {
                now += random.i64(0..if seed % 4 == 0 { 250_000 } else { 3000 });
                // As after a restart, only what was stored is known.
                standing = serde_json::from_str(&json::own(&standing)).unwrap();
                let due =
                    std::iter::repeat_with(|| standing.advance(&schedule, 0, now).unwrap().ticks);
                ran.extend(due.take_while(|ticks| !ticks.is_empty()).flatten());
            }
            assert!(ran.into_iter().eq((1000..=now).step_by(1000)), "seed {seed}");
        }
    }
}
