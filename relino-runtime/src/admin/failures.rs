//! Failures, grouped by job, step and error.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::SystemTime;

use relino_core::lane::Lane;
use relino_core::status::Status;
use relino_core::time::{self, Millis};
use serde::Serialize;

use super::filter::Filter;
use super::jobs::MOST_ENDED;
use super::json::show;
use super::scan::{Depth, Scan};
use super::view::JobSummary;
use super::{Admin, MAX_PAGE};
use crate::client::with;
use crate::db::Session;
use crate::error::Result;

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
    /// Groups the jobs that `filter` chooses by name, step and error. Without a status it chooses
    /// failed jobs, of which it looks at about 50,000.
    pub async fn failures(&self, filter: &Filter) -> Result<Failures> {
        self.failures_up_to(filter, MOST_ENDED).await
    }

    pub(crate) async fn failures_up_to(&self, filter: &Filter, most: u64) -> Result<Failures> {
        let status = filter.status.unwrap_or(Status::Failed);
        let filter = Filter { status: Some(status), ..filter.clone() };
        let (patterns, is_partial) = if status == Status::Failed && filter.is_indexed(status) {
            let scan = self.scan(&filter, Depth::Quick).await?;
            with!(self.0, read, |session| indexed_patterns(session, &scan, most).await?)?
        } else {
            let page = self.jobs(&filter, None, MAX_PAGE).await?;
            let pattern = |job: JobSummary| {
                let at = time::from_system(job.last_error.as_ref()?.ended_at());
                Some((job.name, (job.last_error?.group(), 1, at, at)))
            };
            (page.items.into_iter().filter_map(pattern).collect(), page.next.is_some())
        };

        let mut sums = BTreeMap::new();
        for (name, (pattern, jobs, first, last)) in patterns {
            let sum = sums.entry((name, pattern)).or_insert((0, first, last));
            *sum = (sum.0 + jobs, sum.1.min(first), sum.2.max(last));
        }
        let group = |((name, stored), (jobs, first, last)): ((_, String), _)| {
            let (step, pattern) = stored.split_once('\t').unwrap_or_default();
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
}

/// A job name, one of its patterns, the count of that, and the first and last time of it.
type Tally = (String, (String, u64, Millis, Millis));

async fn indexed_patterns(
    session: &mut Session<'_>,
    scan: &Scan<'_>,
    mut left: u64,
) -> Result<(Vec<Tally>, bool)> {
    let (mut patterns, mut is_partial) = (Vec::new(), false);
    for shelf in scan.shelves(session).await? {
        // One name with a flood of failures must not hide the others.
        let limit = left.max(MAX_PAGE as u64);
        let found = scan.run_of(&shelf).patterns(session, limit).await?;
        let jobs: u64 = found.iter().map(|(_, jobs, ..)| jobs).sum();
        (is_partial, left) = (is_partial || jobs == limit, left.saturating_sub(jobs));
        patterns.extend(
            found.into_iter().map(|pattern| (Lane::parse(&shelf.lane).name.to_owned(), pattern)),
        );
    }
    Ok((patterns, is_partial))
}
