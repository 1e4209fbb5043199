//! Finds what is wrong and has not been told.
//!
//! Each look covers the stretch of time since the last. What happens is timed before it commits, so a
//! stretch stops short of the present. A commit can take much longer than that, on a busy database or
//! through an outage, so later looks seek failures and lost nodes in a stretch again until it settles.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use relino_core::tick::GRACE;
use relino_core::time::{self, Millis};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::admin::{Admin, Filter, MAX_PAGE};
use crate::alerts::DELIVERY;
use crate::alerts::Problem;
use crate::error::Result;

/// The most problems in one alert.
const MAX_PROBLEMS: usize = 50;

/// The most groups of failures, and the most late schedules, that are remembered.
const MAX_REMEMBERED: usize = 1000;

/// How far short of the present a stretch stops.
const LAG: Millis = 2000;

/// A stretch is searched for the last time by the first look that comes this long after its end.
const SETTLING: Millis = 60_000;

/// A job's name, a step, and the pattern of an error.
type Group = (String, String, String);

#[derive(Serialize, Deserialize)]
struct Stretch {
    times: Range<Millis>,
    /// The failures that it had, by the digest of their group, unless there were too many groups.
    failures: Option<BTreeMap<Uuid, u64>>,
}

impl Stretch {
    fn new(times: Range<Millis>) -> Self {
        Self { times, failures: Some(BTreeMap::new()) }
    }

    fn append(&mut self, next: Self) {
        self.times.end = next.times.end;
        self.failures = self.failures.take().zip(next.failures).map(|(mut sum, more)| {
            more.into_iter().for_each(|(group, jobs)| *sum.entry(group).or_default() += jobs);
            sum
        });
    }
}

/// What has been told.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Told {
    /// The stretches that have not settled, oldest first.
    stretches: Vec<Stretch>,
    /// The nodes that were lost in them.
    lost: BTreeSet<String>,
    /// The schedules that are late.
    late: BTreeSet<String>,
    /// The queues that have a backlog, and its age in seconds when it was told.
    backlogs: BTreeMap<String, u64>,
}

impl Told {
    /// Leaves untold what happened before `start`.
    pub fn before(start: Millis) -> Self {
        // Nodes read the database's clock only roughly, and the first tick may be missed at once.
        Self { stretches: vec![Stretch::new(start - LAG..start - LAG)], ..Self::default() }
    }

    /// Gives the new problems that fit in an alert, and how many more there are. All count as told.
    pub async fn look(
        &mut self,
        admin: &Admin,
        backlog_age: Duration,
        now: Millis,
    ) -> Result<(Vec<Problem>, usize)> {
        let start = self.stretches.last().map_or(now - LAG, |last| last.times.end);
        let new = start..start.max(now - LAG);
        self.stretches.push(Stretch::new(new.clone()));
        let found = [
            self.lost_nodes(admin).await?,
            self.backlogs(admin, backlog_age).await?,
            self.missed_ticks(admin, &new, now).await?,
            self.failures(admin).await?,
        ];
        self.settle(new.end);
        Ok(fit(found))
    }

    /// Joins short stretches and drops old ones, so that there are few however often it looks.
    fn settle(&mut self, end: Millis) {
        for stretch in mem::take(&mut self.stretches) {
            match self.stretches.last_mut() {
                Some(last) if last.times.end - last.times.start < SETTLING => last.append(stretch),
                _ => self.stretches.push(stretch),
            }
        }
        self.stretches.retain(|stretch| end - stretch.times.end < SETTLING);
    }

    async fn lost_nodes(&mut self, admin: &Admin) -> Result<Vec<Problem>> {
        let is_recent = |at| self.stretches.iter().any(|stretch| is_in(&stretch.times, at));
        let lost = admin.nodes().await?.into_iter().filter(|node| is_recent(node.lost_at));
        let told = mem::replace(&mut self.lost, lost.map(|node| node.id).collect());
        let untold = self.lost.difference(&told);
        Ok(untold.map(|node| Problem::LostNode { node: node.clone() }).collect())
    }

    async fn backlogs(&mut self, admin: &Admin, least: Duration) -> Result<Vec<Problem>> {
        let (told, mut ages) = (&mut self.backlogs, BTreeMap::new());
        for backlog in admin.backlogs().await? {
            if !backlog.is_paused && backlog.age > least {
                let age = ages.entry(backlog.queue).or_default();
                *age = backlog.age.as_secs().max(*age);
            }
        }
        told.retain(|queue, _| ages.contains_key(queue));
        ages.retain(|queue, age| told.get(queue).is_none_or(|told| *age > 2 * told));
        told.extend(ages.clone());
        Ok(ages.into_iter().map(|(queue, seconds)| Problem::Backlog { queue, seconds }).collect())
    }

    async fn missed_ticks(
        &mut self,
        admin: &Admin,
        new: &Range<Millis>,
        now: Millis,
    ) -> Result<Vec<Problem>> {
        let (was_late, mut after, mut problems) = (mem::take(&mut self.late), None, Vec::new());
        let (overdue, end) = (time::to_system(now - GRACE), time::to_system(new.end));
        loop {
            let page = admin.schedules(after.as_deref(), MAX_PAGE).await?;
            for schedule in page.items {
                let is_late = schedule.next_ticks.first().is_some_and(|tick| *tick < overdue);
                let is_told = was_late.contains(&schedule.name);
                let has_missed = is_late || is_in(new, schedule.missed_at);
                if has_missed && !is_told {
                    problems.push(Problem::MissedTick { schedule: schedule.name.clone() });
                }
                // One that has just caught up is about to be seen as having missed the same tick.
                let has_caught_up = is_told && schedule.missed_at >= Some(end);
                if (is_late || has_caught_up) && self.late.len() < MAX_REMEMBERED {
                    self.late.insert(schedule.name);
                }
            }
            after = page.next;
            if after.is_none() {
                return Ok(problems);
            }
        }
    }

    /// The largest group first.
    async fn failures(&mut self, admin: &Admin) -> Result<Vec<Problem>> {
        let mut groups = BTreeMap::<Group, u64>::new();
        for stretch in &mut self.stretches {
            let Some(told) = &stretch.failures else { continue };
            let mut counted = BTreeMap::new();
            for (group, jobs) in count_failures(admin, &stretch.times).await? {
                let digest = digest(&group);
                counted.insert(digest, jobs);
                *groups.entry(group).or_default() +=
                    jobs.saturating_sub(*told.get(&digest).unwrap_or(&0));
            }
            stretch.failures = Some(counted).filter(|counted| counted.len() <= MAX_REMEMBERED);
        }
        let mut groups: Vec<_> = groups.into_iter().filter(|(_, jobs)| *jobs > 0).collect();
        groups.sort_by_key(|(_, jobs)| Reverse(*jobs));
        Ok(groups.into_iter().map(failed).collect())
    }
}

fn is_in(times: &Range<Millis>, at: Option<SystemTime>) -> bool {
    at.is_some_and(|at| times.contains(&time::from_system(at)))
}

async fn count_failures(admin: &Admin, times: &Range<Millis>) -> Result<BTreeMap<Group, u64>> {
    let [since, until] = [times.start, times.end].map(|at| Some(time::to_system(at)));
    let filter = Filter { since, until, ..Filter::default() };
    let groups = admin.failures_up_to(&filter, u32::MAX.into()).await?.groups.into_iter();
    // A delivery that has failed must not set off another.
    let groups = groups.filter(|group| !group.name.starts_with(DELIVERY));
    Ok(groups.map(|group| ((group.name, group.step, group.pattern), group.jobs)).collect())
}

fn failed(((job, step, pattern), count): (Group, u64)) -> Problem {
    // The problem names the step already.
    let error = pattern.strip_prefix(&format!("step `{step}` failed: ")).unwrap_or(&pattern);
    Problem::Failed { job, step, error: error.to_owned(), count }
}

fn digest((job, step, error): &Group) -> Uuid {
    Uuid::new_v5(&Uuid::nil(), format!("{job}\t{step}\t{error}").as_bytes())
}

/// Cuts the longest lists, so that a flood of one kind hides no other. Gives how many were cut too.
fn fit(kinds: [Vec<Problem>; 4]) -> (Vec<Problem>, usize) {
    let total = |each: usize| kinds.iter().map(|kind| kind.len().min(each)).sum::<usize>();
    let each = (0..=MAX_PROBLEMS).rfind(|each| total(*each) <= MAX_PROBLEMS).unwrap_or(0);
    let omitted = total(usize::MAX) - total(each);
    (kinds.into_iter().flat_map(|kind| kind.into_iter().take(each)).collect(), omitted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_stretches_cover_the_last_minute_however_often_it_looks() {
        for interval in [100, 30_000, 960_000] {
            let mut told = Told::default();
            for end in (1..2000).map(|look| look * interval) {
                told.stretches.push(Stretch::new(end - interval..end));
                told.settle(end);
                let times = Vec::from_iter(told.stretches.iter().map(|stretch| &stretch.times));
                assert!(times.len() <= 2 && times[0].start <= (end - SETTLING).max(0), "{times:?}");
                assert!(times.is_sorted_by(|a, b| a.end == b.start), "{times:?}");
            }
        }
    }
}
