//! The shelves of history: see [`relino_core::commit::shelf`].

use relino_core::status::Status;
use relino_core::time::Millis;

use crate::db::{Query, Row, Session};
use crate::error::Result;

#[derive(Clone)]
pub struct Shelf {
    pub number: i64,
    /// The lane of one of its jobs.
    pub lane: String,
    pub status: Status,
    pub keep: Option<Millis>,
    /// When its oldest or its newest job ended, whichever was asked for.
    pub ended_at: Millis,
}

/// Every shelf, with the end of its oldest job.
pub async fn oldest(session: &mut Session<'_>) -> Result<Vec<Shelf>> {
    walk(session, "shelf > {last} ORDER BY shelf, ended_at", -1).await
}

/// Every shelf, with the end of its newest job.
pub async fn newest(session: &mut Session<'_>) -> Result<Vec<Shelf>> {
    walk(session, "shelf < {last} ORDER BY shelf DESC, ended_at DESC", i64::MAX).await
}

/// Steps from shelf to shelf on the index, so the size of history plays no part.
async fn walk(session: &mut Session<'_>, next: &str, first: i64) -> Result<Vec<Shelf>> {
    let history = session.dialect().by_index("history", "shelf");
    let select =
        format!("SELECT shelf, lane, status, keep, ended_at FROM {history} WHERE {next} LIMIT 1");
    let read = |row: &mut Row<'_>| {
        let (number, lane, status) = (row.get()?, row.get()?, row.get()?);
        Ok(Shelf { number, lane, status, keep: row.get()?, ended_at: row.get()? })
    };
    let mut shelves: Vec<Shelf> = Vec::new();
    loop {
        let last = shelves.last().map_or(first, |shelf| shelf.number);
        match session.fetch(&Query::new(select.clone()).bind("last", last), read).await?.pop() {
            Some(shelf) => shelves.push(shelf),
            None => return Ok(shelves),
        }
    }
}
