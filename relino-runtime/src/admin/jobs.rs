//! Lists, counts and shows jobs.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::time::SystemTime;

use relino_core::id::JobId;
use relino_core::lane::Lane;
use relino_core::record::StepInfo;
use relino_core::remedy;
use relino_core::spec::JobSpec;
use relino_core::status::{Status, StepKind, StepStatus};
use relino_core::time::{self, Millis};
use serde::Serialize;

use super::filter::Filter;
use super::json::show;
use super::scan::{Cursor, Depth, Part, Scan, Sources};
use super::view::{JobDetail, JobSummary, LogLine, Page, WaitsFor};
use super::{Admin, MAX_PAGE};
use crate::client::with;
use crate::db::Session;
use crate::error::{Error, Result};
use crate::store::cluster::RECENT;
use crate::store::search::{self, Stored};
use crate::store::{claim, query, sequence};

/// How many jobs one page looks at for those that only their contents choose.
const WINDOW: usize = 4000;

/// How far a quick count goes. A live job costs more to count, since its row must be read.
const MOST_ENDED: u64 = 100_000;
const MOST_LIVE: u64 = 20_000;

/// A number of jobs. `{}` writes one that was cut short as in `100000+`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Count {
    /// The jobs that were counted.
    pub jobs: u64,
    /// Whether that is all of them.
    pub is_exact: bool,
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}{}", self.jobs, if self.is_exact { "" } else { "+" }))
    }
}

/// Jobs of one name whose last errors came from one step, and have one pattern.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FailureGroup {
    /// The name of the jobs.
    pub name: String,
    /// The step, without keys. It is empty if the error came from no step.
    pub step: String,
    /// The [`Failure::pattern`](relino_core::failure::Failure::pattern).
    pub pattern: String,
    /// Where the jobs stand.
    pub status: Status,
    /// How many there are.
    pub jobs: u64,
    /// When the first failed.
    #[serde(serialize_with = "show")]
    pub first_at: SystemTime,
    /// When the last failed.
    #[serde(serialize_with = "show")]
    pub last_at: SystemTime,
}

impl FailureGroup {
    /// Chooses the group's jobs.
    pub fn filter(&self) -> Filter {
        let (name, step, pattern) = (self.name.clone(), self.step.clone(), self.pattern.clone());
        Filter {
            name: Some(name),
            step: Some(step),
            pattern: Some(pattern),
            ..Filter::status(self.status)
        }
    }
}

/// Failures, grouped.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Failures {
    /// The largest first.
    pub groups: Vec<FailureGroup>,
    /// Whether there were too many jobs to look at all of them.
    pub is_partial: bool,
}

impl Admin {
    async fn scan<'a>(&self, filter: &'a Filter, depth: Depth) -> Result<Scan<'a>> {
        filter.check()?;
        Ok(Scan::new(filter, self.0.store().members(RECENT, self.0.deadline()).await?, depth))
    }

    /// Up to `limit` of the jobs that `filter` chooses: those that nodes have, then the other live
    /// ones by due time, then the ended ones newest first. By id, key, tag or parent the order is
    /// newest first. `after` is the `next` of the page before.
    pub async fn jobs(
        &self,
        filter: &Filter,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Page<JobSummary>> {
        self.page(filter, after, limit, Depth::Quick).await
    }

    /// Hands `visit` each job that `filter` chooses.
    pub(super) async fn each(
        &self,
        filter: &Filter,
        mut visit: impl FnMut(JobSummary),
    ) -> Result<()> {
        let mut after = None;
        loop {
            let page = self.page(filter, after.as_deref(), MAX_PAGE, Depth::Full).await?;
            page.items.into_iter().for_each(&mut visit);
            after = page.next;
            if after.is_none() {
                return Ok(());
            }
        }
    }

    async fn page(
        &self,
        filter: &Filter,
        after: Option<&str>,
        limit: usize,
        depth: Depth,
    ) -> Result<Page<JobSummary>> {
        let (scan, cursor) = (self.scan(filter, depth).await?, Cursor::parse(after, filter)?);
        let limit = limit.clamp(1, MAX_PAGE);
        let (items, next) = with!(self.0, read, |s| scan.page(s, cursor, limit, WINDOW).await?)?;
        Ok(Page {
            is_partial: next.is_some() && items.len() < limit,
            next: next.map(|c| c.encode()),
            items,
        })
    }

    /// Counts all the jobs that `filter` chooses. The time that this takes grows with their number.
    pub async fn count(&self, filter: &Filter) -> Result<u64> {
        if filter.is_quick_to_count() {
            let counts = self.count_indexed(filter, Depth::Full).await?;
            return Ok(counts.iter().map(|(_, count)| count.jobs).sum());
        }
        let mut count = 0;
        self.each(filter, |_| count += 1).await?;
        Ok(count)
    }

    /// Counts the jobs that `filter` chooses by status, and stops early to answer quickly: at
    /// 100,000 of an ended status, at 20,000 of a live one, and sooner if it must read their contents.
    pub async fn counts(&self, filter: &Filter) -> Result<Vec<(Status, Count)>> {
        if filter.is_quick_to_count() {
            return self.count_indexed(filter, Depth::Quick).await;
        }
        let page = self.jobs(filter, None, MAX_PAGE).await?;
        let count = |status| page.items.iter().filter(|job| job.status == status).count() as u64;
        let count = |status| (status, Count { jobs: count(status), is_exact: page.next.is_none() });
        Ok(statuses(filter).map(count).collect())
    }

    async fn count_indexed(&self, filter: &Filter, depth: Depth) -> Result<Vec<(Status, Count)>> {
        let (live, ended) = match depth {
            Depth::Quick => (MOST_LIVE, MOST_ENDED),
            Depth::Full => (u64::MAX, u64::MAX),
        };
        let mut counts = Vec::new();
        let all = self.scan(filter, depth).await?;
        let Sources::Ended(shelves) = with!(self.0, read, |s| all.sources(s, Part::Ended).await?)?
        else {
            return Ok(counts);
        };
        for status in statuses(filter) {
            let filter = Filter { status: Some(status), ..filter.clone() };
            let scan = self.scan(&filter, depth).await?;
            let count = with!(self.0, read, |session| {
                let (sources, most) = match status {
                    Status::Running => (scan.sources(session, Part::Claimed).await?, live),
                    _ if !status.has_ended() => (scan.sources(session, Part::Free).await?, live),
                    _ => (
                        Sources::Ended(
                            shelves.iter().filter(|s| s.status == status).cloned().collect(),
                        ),
                        ended,
                    ),
                };
                count_runs(session, &scan, &sources, most).await?
            })?;
            counts.push((status, count));
        }
        Ok(counts)
    }

    /// Groups the jobs that `filter` chooses by name, step and error. Without a status it chooses
    /// failed jobs, of which it looks at the newest 100,000.
    pub async fn failures(&self, filter: &Filter) -> Result<Failures> {
        self.failures_up_to(filter, MOST_ENDED).await
    }

    pub(crate) async fn failures_up_to(&self, filter: &Filter, most: u64) -> Result<Failures> {
        let status = filter.status.unwrap_or(Status::Failed);
        let filter = Filter { status: Some(status), ..filter.clone() };
        let (faults, is_partial) = if status == Status::Failed && filter.is_indexed(status) {
            let scan = self.scan(&filter, Depth::Quick).await?;
            with!(self.0, read, |session| indexed_faults(session, &scan, most).await?)?
        } else {
            let page = self.jobs(&filter, None, MAX_PAGE).await?;
            let fault = |job: JobSummary| {
                let at = time::from_system(job.last_error.as_ref()?.ended_at());
                Some((job.name, (job.last_error?.group(), 1, at, at)))
            };
            (page.items.into_iter().filter_map(fault).collect(), page.next.is_some())
        };

        let mut sums = BTreeMap::new();
        for (name, (fault, jobs, first, last)) in faults {
            let sum = sums.entry((name, fault)).or_insert((0, first, last));
            *sum = (sum.0 + jobs, sum.1.min(first), sum.2.max(last));
        }
        let group = |((name, fault), (jobs, first, last)): ((_, String), _)| {
            let (step, pattern) = fault.split_once('\t').unwrap_or_default();
            let (first_at, last_at) = (time::to_system(first), time::to_system(last));
            FailureGroup {
                name,
                step: step.to_owned(),
                pattern: pattern.to_owned(),
                status,
                jobs,
                first_at,
                last_at,
            }
        };
        let mut groups: Vec<_> = sums.into_iter().map(group).collect();
        groups.sort_by_key(|group| Reverse((group.jobs, group.last_at)));
        Ok(Failures { groups, is_partial })
    }

    /// One job in full.
    pub async fn job(&self, id: JobId) -> Result<JobDetail> {
        let members = self.0.store().members(RECENT, self.0.deadline()).await?;
        let (job, records, failures) = with!(self.0, read, |session| {
            let job = search::load(session, &[id], i32::MAX).await?.pop();
            (job, query::records(session, &[id]).await?, query::failures(session, id).await?)
        })?;
        let job = job.ok_or(Error::NotFound(id))?;
        let records: Vec<_> = records.into_iter().flatten().flatten().collect();
        let summary = JobSummary::new(&job, &members);
        let doubts = records.iter().filter(|record| remedy::needs_settling(record, &job.state));
        let in_doubt =
            doubts.filter(|_| job.status == Status::Failed).map(|r| r.path.clone()).collect();
        let children = records.iter().map(|record| record.own_children().len()).sum();
        let steps = StepInfo::list(records, &job.state);

        let mut waits_for = Vec::new();
        if !job.status.has_ended() && job.owner.is_none() {
            let name = members.job(&summary.name).map_or(&summary.name, |job| &job.name);
            waits_for =
                with!(self.0, read, |session| waits(session, &job, name, &summary, &steps)
                    .await?)?;
            let (lane, now) = (Lane::parse(&job.lane), self.0.store().db.clock().now());
            let is_runnable = members.live(now).any(|node| node.runs(lane.name, lane.queue));
            waits_for.extend((!is_runnable).then_some(WaitsFor::Node));
            waits_for.extend(waits_for.is_empty().then_some(WaitsFor::Slot));
        }
        let Stored { args, output, options, state, status, cancelled, .. } = job;
        let line = |line: relino_core::log::Line| {
            let (level, attempt, step, text) = (line.level, line.attempt, line.step, line.text);
            LogLine { at: time::to_system(line.at), level, attempt, step, text }
        };
        Ok(JobDetail {
            summary,
            args,
            output: (status == Status::Succeeded)
                .then(|| output.unwrap_or_else(|| "null".to_owned())),
            version: options.version.unwrap_or(JobSpec::DEFAULT.version),
            sequence: options.position.and_then(|at| Some((at.sequence, at.number?))),
            restarted_as: state.restarted_as,
            is_cancelling: cancelled,
            waits_for,
            steps,
            in_doubt,
            failures,
            children,
            attributes: state.attributes,
            log: state.log.lines.into_iter().map(line).collect(),
            log_dropped: state.log.dropped,
        })
    }
}

fn statuses(filter: &Filter) -> impl Iterator<Item = Status> + Send {
    Status::ALL.into_iter().filter(|status| filter.allows_status(*status))
}

async fn count_runs(
    session: &mut Session<'_>,
    scan: &Scan<'_>,
    sources: &Sources,
    most: u64,
) -> Result<Count> {
    let mut jobs = 0;
    for (run, _) in scan.runs(sources) {
        jobs += run.count(session, (most - jobs).saturating_add(1)).await?;
        if jobs > most {
            return Ok(Count { jobs: most, is_exact: false });
        }
    }
    Ok(Count { jobs, is_exact: true })
}

/// A job name, one of its faults, the count of that, and the first and last time of it.
type Fault = (String, (String, u64, Millis, Millis));

async fn indexed_faults(
    session: &mut Session<'_>,
    scan: &Scan<'_>,
    mut left: u64,
) -> Result<(Vec<Fault>, bool)> {
    let (sources, mut faults) = (scan.sources(session, Part::Ended).await?, Vec::new());
    let Sources::Ended(shelves) = &sources else { return Ok((faults, false)) };
    let mut is_partial = false;
    for (shelf, (run, _)) in shelves.iter().zip(scan.runs(&sources)) {
        // One name with a flood of failures must not hide the others.
        let limit = left.max(MAX_PAGE as u64);
        let found = run.faults(session, limit).await?;
        let jobs: u64 = found.iter().map(|(_, jobs, ..)| jobs).sum();
        (is_partial, left) = (is_partial || jobs == limit, left.saturating_sub(jobs));
        faults.extend(
            found.into_iter().map(|fault| (Lane::parse(&shelf.lane).name.to_owned(), fault)),
        );
    }
    Ok((faults, is_partial))
}

/// What a live job that no node has is waiting for, but for nodes and their slots. `name` is
/// that of its code, which may have been renamed.
async fn waits(
    session: &mut Session<'_>,
    job: &Stored,
    name: &str,
    summary: &JobSummary,
    steps: &[StepInfo],
) -> Result<Vec<WaitsFor>> {
    let (survey, now) = (claim::survey(session).await?, claim::read_clock(session).await?);
    let is_paused = survey.pauses.stops(&summary.name, name, &summary.queue);
    let mut waits = Vec::from_iter(is_paused.then_some(WaitsFor::Resume));
    if job.run_at <= Some(now) {
        return Ok(waits);
    }
    let open = steps.iter().filter(|_| matches!(job.status, Status::Waiting | Status::Undoing));
    let step = |step: &StepInfo| match (step.status(), step.kind()) {
        (StepStatus::Retrying, _) => Some(WaitsFor::Step(step.name().to_owned())),
        (StepStatus::Waiting, StepKind::Sleep) => Some(WaitsFor::Sleep(step.name().to_owned())),
        (StepStatus::Waiting, StepKind::Signal) => Some(WaitsFor::Signal(step.own_name())),
        (StepStatus::Waiting, StepKind::Join) => Some(WaitsFor::Children),
        (StepStatus::Waiting, _) => Some(WaitsFor::Rate),
        _ => None,
    };
    let open: Vec<_> = open.filter_map(step).collect();
    match (job.status, &job.options.position) {
        (Status::Blocked, _) if summary.due_at.is_some() => waits.push(WaitsFor::Rate),
        (Status::Blocked, Some(at)) => {
            let heads = sequence::heads(session, vec![at.sequence.clone()]).await?;
            let is_early = heads.iter().any(|head| Some(head.number) < at.number);
            waits.push(if is_early {
                WaitsFor::Turn(at.sequence.clone())
            } else {
                WaitsFor::Permit
            });
        }
        (Status::Blocked, None) => waits.push(WaitsFor::Permit),
        _ if open.is_empty() => waits.push(WaitsFor::Time),
        _ => waits.extend(open),
    }
    Ok(waits)
}
