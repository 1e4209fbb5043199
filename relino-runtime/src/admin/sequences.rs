//! Sequences that cannot go on by themselves.

use relino_core::id::JobId;
use relino_core::name;
use relino_core::status::Status;
use serde::Serialize;

use super::view::Page;
use super::{Admin, MAX_PAGE};
use crate::client::with;
use crate::error::{Error, Result};
use crate::store::sequence::{self, Head};

/// How many sequences one page looks at.
const WINDOW: usize = 2000;

/// A sequence in which jobs wait behind a position that will not succeed by itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BlockedSequence {
    /// Its name.
    pub name: String,
    /// The position.
    pub position: u64,
    /// What is the matter with it.
    pub reason: Blocker,
    /// Its job, unless that is missing.
    pub job: Option<JobId>,
}

/// Why a position blocks its sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Blocker {
    /// Its job has failed. Retry it, or skip the position.
    Failed,
    /// Its job was cancelled. Retry it, or skip the position.
    Cancelled,
    /// It has not been enqueued, or its job was deleted. Enqueue it, or skip it.
    Missing,
}

impl Admin {
    /// Up to `limit` of the blocked sequences, by name. `after` is the `next` of the page before.
    pub async fn blocked_sequences(
        &self,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Page<BlockedSequence>> {
        after
            .iter()
            .try_for_each(|after| name::check("sequence", after))
            .map_err(Error::Invalid)?;
        let limit = limit.clamp(1, MAX_PAGE);
        let heads = with!(self.0, read, |session| {
            let sequences =
                sequence::with_waiters(session, after.unwrap_or_default(), WINDOW).await?;
            sequence::heads(session, sequences).await?
        })?;
        let last = heads.last().filter(|_| heads.len() == WINDOW).map(|head| head.sequence.clone());
        let blocked = |head: Head| {
            let reason = match head.job {
                Some((_, Status::Failed)) => Blocker::Failed,
                Some(_) => Blocker::Cancelled,
                None => Blocker::Missing,
            };
            let (position, job) = (head.number as u64, head.job.map(|(id, _)| id));
            BlockedSequence { name: head.sequence, position, reason, job }
        };
        let items: Vec<_> =
            heads.into_iter().filter(Head::is_blocked).map(blocked).take(limit).collect();
        let next = items.get(limit - 1).map(|blocked| blocked.name.clone());
        Ok(Page { is_partial: next.is_none() && last.is_some(), next: next.or(last), items })
    }

    /// Lets a sequence go on past the position that blocks it. A failed job there stays failed.
    /// A position that has already been passed is left at that.
    pub async fn skip(&self, sequence: &str, position: u64) -> Result<()> {
        name::check("sequence", sequence).map_err(Error::Invalid)?;
        let position = i64::try_from(position).unwrap_or(i64::MAX);
        with!(self.0, write, |session| sequence::skip(session, sequence, position).await?)
    }
}
