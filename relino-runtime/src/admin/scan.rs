//! Walks through the jobs that a [`Filter`] may choose, from a cursor.
//!
//! The list has three parts: the jobs that nodes have, the other live jobs by due time, and the ended
//! jobs newest first. Each part is a merge of [`Run`]s. A filter that names its jobs by id, key, tag
//! or parent has one part instead, newest first.

use std::cmp::Reverse;
use std::sync::Arc;

use relino_core::id::JobId;
use relino_core::name::RESERVED;
use relino_core::record::Record;
use relino_core::status::Status;
use relino_core::time::{Millis, NEVER};

use super::filter::Filter;
use super::view::{JobSummary, PREVIEW};
use crate::db::Session;
use crate::error::{Error, Result};
use crate::store::cluster::Members;
use crate::store::search::{self, Place, Run};
use crate::store::shelf::{self, Shelf};
use crate::store::{key, query};

/// How many jobs at the front of all lanes a quick scan looks at first, for those that nodes have.
const CLAIMED_WINDOW: i64 = 2500;

/// Whether a scan may miss a running job that has many newcomers ahead of it in its lane.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Quick,
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Claimed,
    Free,
    Ended,
    Named,
}

/// Where a scan goes on from.
#[derive(Clone, Copy, Debug)]
pub struct Cursor {
    part: Part,
    after: Place,
}

impl Cursor {
    const PARTS: [Part; 4] = [Part::Claimed, Part::Free, Part::Ended, Part::Named];

    fn start_of(part: Part) -> Self {
        let is_rising = matches!(part, Part::Claimed | Part::Free);
        Self {
            part,
            after: if is_rising { (Millis::MIN, JobId::MIN) } else { (NEVER, JobId::MAX) },
        }
    }

    pub fn parse(text: Option<&str>, filter: &Filter) -> Result<Self> {
        let first = if filter.is_by_id() { Part::Named } else { Part::Claimed };
        let Some(text) = text else { return Ok(Self::start_of(first)) };
        let parse = || {
            let (part, (time, id)) = text
                .trim()
                .split_once('_')
                .and_then(|(part, rest)| Some((part, rest.split_once('_')?)))?;
            let part = *Self::PARTS.get(part.parse::<usize>().ok()?)?;
            Some(Self { part, after: (time.parse().ok()?, id.parse().ok()?) })
        };
        let cursor = parse().filter(|cursor| (cursor.part == Part::Named) == filter.is_by_id());
        cursor.ok_or_else(|| {
            Error::Invalid(format!("{text:?} is not the `next` of a page of this list"))
        })
    }

    pub fn encode(&self) -> String {
        format!("{}_{}_{}", self.part as usize, self.after.0, self.after.1)
    }
}

/// The lanes or shelves of one part that a filter allows, each with the first time in its order.
pub enum Sources {
    /// Each with the window of its [`Run::Claimed`].
    Claimed(Vec<(String, Millis, Option<i64>)>),
    Free(Vec<(String, Millis, Option<Status>)>),
    Ended(Vec<Shelf>),
    /// Newest first. `None`: the jobs with the filter's tag.
    Named(Option<Vec<JobId>>),
}

pub struct Scan<'a> {
    pub filter: &'a Filter,
    members: Arc<Members>,
    depth: Depth,
    patterns: Option<(String, String)>,
}

impl<'a> Scan<'a> {
    pub fn new(filter: &'a Filter, members: Arc<Members>, depth: Depth) -> Self {
        Self { filter, members, depth, patterns: filter.patterns() }
    }

    pub async fn sources(&self, session: &mut Session<'_>, part: Part) -> Result<Sources> {
        Ok(match part {
            Part::Claimed if !self.filter.allows_status(Status::Running) => {
                Sources::Claimed(Vec::new())
            }
            Part::Claimed => {
                let lanes = self.lanes(session, None).await?;
                Sources::Claimed(self.windows(session, lanes).await?)
            }
            Part::Free => Sources::Free(self.free(session).await?),
            Part::Ended => Sources::Ended(self.shelves(session).await?),
            Part::Named => Sources::Named(self.named(session).await?),
        })
    }

    pub async fn shelves(&self, session: &mut Session<'_>) -> Result<Vec<Shelf>> {
        let filter = self.filter;
        if !Status::ALL.into_iter().any(|status| status.has_ended() && filter.allows_status(status))
        {
            return Ok(Vec::new());
        }
        let mut shelves = shelf::newest(session).await?;
        shelves.retain(|shelf| {
            filter.allows_status(shelf.status)
                && filter.allows_lane(&shelf.lane, Some(shelf.status), &self.members)
        });
        Ok(shelves)
    }

    async fn lanes(
        &self,
        session: &mut Session<'_>,
        status: Option<Status>,
    ) -> Result<Vec<(String, Millis)>> {
        let mut lanes = search::lanes(session, status).await?;
        lanes.retain(|(lane, _)| self.filter.allows_lane(lane, None, &self.members));
        Ok(lanes)
    }

    /// Reads each lane whole if the filter allows every status, and otherwise by status. So a search
    /// for an error spends nothing on the jobs that are queued.
    async fn free(
        &self,
        session: &mut Session<'_>,
    ) -> Result<Vec<(String, Millis, Option<Status>)>> {
        let free = Status::ALL.into_iter().filter(|s| !s.has_ended() && *s != Status::Running);
        let statuses = match free.clone().all(|status| self.filter.allows_status(status)) {
            true => vec![None],
            false => free.filter(|status| self.filter.allows_status(*status)).map(Some).collect(),
        };
        let mut runs = Vec::new();
        for status in statuses {
            let lanes = self.lanes(session, status).await?;
            runs.extend(lanes.into_iter().map(|(lane, first)| (lane, first, status)));
        }
        Ok(runs)
    }

    /// The lanes in which nodes have jobs. A window grows until most of it is free.
    async fn windows(
        &self,
        session: &mut Session<'_>,
        lanes: Vec<(String, Millis)>,
    ) -> Result<Vec<(String, Millis, Option<i64>)>> {
        if self.depth == Depth::Full {
            return Ok(lanes.into_iter().map(|(lane, first)| (lane, first, None)).collect());
        }
        let (least, mut windows) =
            ((CLAIMED_WINDOW / lanes.len().max(1) as i64).max(20), Vec::new());
        for (lane, first) in lanes {
            let mut window = least;
            let claimed = loop {
                let run = Run::Claimed { lane: &lane, window: Some(window) };
                match run.count(session, u64::MAX).await? as i64 {
                    claimed if claimed <= window / 2 => break claimed,
                    _ => window *= 4,
                }
            };
            windows.extend((claimed > 0).then_some((lane, first, Some(window))));
        }
        Ok(windows)
    }

    async fn named(&self, session: &mut Session<'_>) -> Result<Option<Vec<JobId>>> {
        let mut ids = match (&self.filter.ids, &self.filter.key, self.filter.parent) {
            (Some(ids), ..) => ids.clone(),
            (_, Some(key), _) => self.holders(session, key).await?,
            (.., Some(parent)) => {
                let records = query::records(session, &[parent]).await?;
                records.iter().flatten().flatten().flat_map(Record::own_children).collect()
            }
            _ => return Ok(None),
        };
        ids.sort_unstable_by_key(|id| Reverse(*id));
        ids.dedup();
        Ok(Some(ids))
    }

    async fn holders(&self, session: &mut Session<'_>, key: &str) -> Result<Vec<JobId>> {
        let (mut ids, mut after) = (Vec::new(), String::new());
        while let Some(name) = search::next_key_name(session, &after).await? {
            if self.filter.name.as_ref().is_none_or(|wanted| *wanted == name) {
                ids.extend(key::holder(session, &name, key).await?);
            }
            // Every sequence has a name among these. `;` sorts right after `:`.
            after = if name.starts_with(RESERVED) { RESERVED.replace(':', ";") } else { name };
        }
        Ok(ids)
    }

    /// The part of `shelf` that the filter may choose.
    pub fn run_of(&self, shelf: &Shelf) -> Run<'_> {
        let (since, until) = self.filter.times();
        let patterns = self.patterns.as_ref().filter(|_| shelf.status == Status::Failed);
        Run::Shelf { number: shelf.number, since, until, patterns }
    }

    /// Each run, with a time that none of its jobs comes before.
    pub fn runs<'s>(&'s self, sources: &'s Sources) -> Vec<(Run<'s>, Millis)> {
        match sources {
            Sources::Claimed(lanes) => (lanes.iter())
                .map(|(lane, first, window)| (Run::Claimed { lane, window: *window }, *first))
                .collect(),
            Sources::Free(lanes) => lanes
                .iter()
                .map(|(lane, first, status)| (Run::Free { lane, status: *status }, *first))
                .collect(),
            Sources::Ended(shelves) => {
                shelves.iter().map(|shelf| (self.run_of(shelf), shelf.ended_at)).collect()
            }
            Sources::Named(_) => Vec::new(),
        }
    }

    /// The next `limit` places of a part.
    async fn places(
        &self,
        session: &mut Session<'_>,
        sources: &Sources,
        after: Place,
        limit: usize,
    ) -> Result<Vec<Place>> {
        if let Sources::Named(ids) = sources {
            let ids = match ids {
                Some(ids) => ids[ids.partition_point(|id| *id >= after.1)..]
                    .iter()
                    .take(limit)
                    .copied()
                    .collect(),
                None => {
                    search::tagged(
                        session,
                        self.filter.tag.as_deref().unwrap_or_default(),
                        after.1,
                        limit,
                    )
                    .await?
                }
            };
            return Ok(ids.into_iter().map(|id| (0, id)).collect());
        }
        let is_rising = !matches!(sources, Sources::Ended(_));
        let order = |a: &Place, b: &Place| if is_rising { a.cmp(b) } else { b.cmp(a) };
        let mut runs = self.runs(sources);
        runs.sort_by(|(_, a), (_, b)| order(&(*a, JobId::MIN), &(*b, JobId::MIN)));
        let mut places: Vec<Place> = Vec::new();
        for (run, first) in runs {
            // Once there are enough, only what comes before the last of them is of use.
            let end = places
                .get(limit - 1)
                .map_or(if is_rising { Millis::MAX } else { 0 }, |last| last.0);
            if order(&(first, JobId::MIN), &(end, JobId::MIN)).is_gt() {
                break;
            }
            places.extend(run.read(session, after, end, limit).await?);
            places.sort_unstable_by(order);
            places.truncate(limit);
        }
        Ok(places)
    }

    /// Looks at up to `window` jobs after `cursor`, and gives the first `limit` that the filter
    /// chooses. Also gives where to go on from, unless the list has ended.
    pub async fn page(
        &self,
        session: &mut Session<'_>,
        mut cursor: Cursor,
        limit: usize,
        mut window: usize,
    ) -> Result<(Vec<JobSummary>, Option<Cursor>)> {
        let (mut jobs, mut chunk) = (Vec::new(), limit + 1);
        let mut sources = self.sources(session, cursor.part).await?;
        while window > 0 {
            let places = self.places(session, &sources, cursor.after, chunk).await?;
            let ids: Vec<_> = places.iter().map(|(_, id)| *id).collect();
            let mut stored =
                search::load(session, &ids, PREVIEW as i32 * 4).await?.into_iter().peekable();
            for place in &places {
                let job = stored
                    .next_if(|job| job.id == place.1)
                    .map(|job| JobSummary::new(&job, &self.members));
                match job.filter(|job| self.filter.allows(job)) {
                    Some(_) if jobs.len() == limit => return Ok((jobs, Some(cursor))),
                    // A job may move on to a later part while the page is read.
                    Some(job)
                        if cursor.part != Part::Named
                            && jobs.iter().any(|other: &JobSummary| other.id == job.id) => {}
                    job => jobs.extend(job),
                }
                cursor.after = *place;
            }
            window = window.saturating_sub(places.len());
            if places.len() == chunk {
                chunk = (chunk * 4).min(2000);
                continue;
            }
            cursor = match cursor.part {
                Part::Claimed => Cursor::start_of(Part::Free),
                Part::Free => Cursor::start_of(Part::Ended),
                Part::Ended | Part::Named => return Ok((jobs, None)),
            };
            sources = self.sources(session, cursor.part).await?;
        }
        Ok((jobs, Some(cursor)))
    }
}
