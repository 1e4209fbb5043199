//! Lists and counts jobs.

use std::fmt;

use relino_core::status::Status;
use serde::Serialize;

use super::filter::Filter;
use super::scan::{Cursor, Depth, Part, Scan, Sources};
use super::view::{JobSummary, Page};
use super::{Admin, MAX_PAGE};
use crate::client::with;
use crate::db::Session;
use crate::error::Result;
use crate::store::cluster::RECENT;

/// How many jobs one page looks at for those that only their contents choose.
const WINDOW: usize = 2000;

/// How far a quick count goes. A live job costs more to count, since its row must be read.
pub(super) const MOST_ENDED: u64 = 50_000;
const MOST_LIVE: u64 = 5_000;

/// A number of jobs. `{}` writes one that was cut short as in `50000+`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Count {
    /// The jobs that were counted.
    pub jobs: u64,
    /// Whether that is all of them.
    pub is_exact: bool,
}

type Counts = Vec<(Status, Count)>;

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}{}", self.jobs, if self.is_exact { "" } else { "+" }))
    }
}

impl Admin {
    pub(super) async fn scan<'a>(&self, filter: &'a Filter, depth: Depth) -> Result<Scan<'a>> {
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
    /// 50,000 of an ended status, at 5,000 of a live one, and sooner if it must read their contents.
    pub async fn counts(&self, filter: &Filter) -> Result<Vec<(Status, Count)>> {
        if filter.is_quick_to_count() {
            return self.count_indexed(filter, Depth::Quick).await;
        }
        let page = self.jobs(filter, None, MAX_PAGE).await?;
        let count = |status| page.items.iter().filter(|job| job.status == status).count() as u64;
        let count = |status| (status, Count { jobs: count(status), is_exact: page.next.is_none() });
        Ok(statuses(filter).map(count).collect())
    }

    async fn count_indexed(&self, filter: &Filter, depth: Depth) -> Result<Counts> {
        let (live, ended) = match depth {
            Depth::Quick => (MOST_LIVE, MOST_ENDED),
            Depth::Full => (u64::MAX, u64::MAX),
        };
        let (live, ended) = tokio::try_join!(
            self.count_live(filter, depth, live),
            self.count_ended(filter, ended)
        )?;
        Ok([live, ended].concat())
    }

    async fn count_live(&self, filter: &Filter, depth: Depth, most: u64) -> Result<Counts> {
        let mut counts = Vec::new();
        for status in statuses(filter).filter(|status| !status.has_ended()) {
            let filter = Filter { status: Some(status), ..filter.clone() };
            let scan = self.scan(&filter, depth).await?;
            let part = if status == Status::Running { Part::Claimed } else { Part::Free };
            let count = with!(self.0, read, |session| {
                let sources = scan.sources(session, part).await?;
                count_runs(session, &scan, &sources, most).await?
            })?;
            counts.push((status, count));
        }
        Ok(counts)
    }

    async fn count_ended(&self, filter: &Filter, most: u64) -> Result<Counts> {
        let scan = self.scan(filter, Depth::Quick).await?;
        with!(self.0, read, |session| {
            let (shelves, mut counts) = (scan.shelves(session).await?, Vec::new());
            for status in statuses(filter).filter(|status| status.has_ended()) {
                let own = shelves.iter().filter(|shelf| shelf.status == status);
                let sources = Sources::Ended(own.cloned().collect());
                counts.push((status, count_runs(session, &scan, &sources, most).await?));
            }
            counts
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
