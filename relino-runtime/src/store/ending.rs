//! Moves jobs from the live table to history.

use std::borrow::Cow;

use relino_core::commit::End;
use relino_core::id::JobId;

use crate::db::{BY_ID, HISTORY, IS_KEPT, Query, Rows, Session, ended};
use crate::error::Result;

pub struct Ending<'a> {
    pub id: JobId,
    pub pass: i64,
    pub end: Cow<'a, End>,
    pub state: Option<&'a str>,
}

/// Ends each job whose `pass` still matches.
pub async fn store(session: &mut Session<'_>, endings: &[Ending<'_>]) -> Result<()> {
    let dialect = session.dialect();
    if forget(session, endings).await? {
        return Ok(());
    }
    let passes = || Rows::of(endings).id("id", |job| job.id).int("pass", |job| job.pass);
    let outcomes = passes()
        .int("shelf", |job| job.end.shelf)
        .int("status", |job| job.end.status as i64)
        .int("started_at", |job| job.end.started_at)
        .int("keep", |job| job.end.keep)
        .optional_text("output", |job| job.end.output.as_ref())
        .optional_text("state", |job| job.state)
        .optional_text("pattern", |job| job.end.group.as_ref());
    if let Some(statement) = dialect.move_to_history() {
        return session.execute(&Query::new(statement).folded_rows(outcomes)).await.map(drop);
    }
    let (values, jobs, lock) = (ended("{now}"), dialect.join("job", BY_ID), dialect.lock());
    let copy = format!(
        "INSERT INTO {{history}} ({HISTORY}) SELECT {values} FROM {jobs}
         WHERE t.pass = r.pass AND {IS_KEPT} {lock}"
    );
    session.execute(&Query::new(copy).folded_rows(outcomes)).await?;
    let delete = Query::new(dialect.delete("job", BY_ID, Some("t.pass = r.pass")));
    session.execute(&delete.folded_rows(passes())).await.map(drop)
}

/// Deletes jobs that leave no history and are all in the same pass. Gives whether that was all.
async fn forget(session: &mut Session<'_>, endings: &[Ending<'_>]) -> Result<bool> {
    let pass = endings.first().map_or(0, |job| job.pass);
    if !endings.iter().all(|job| job.end.keep == Some(0) && job.pass == pass) {
        return Ok(false);
    }
    let delete = Query::new(session.dialect().delete_ids("job", "t.pass = {pass} AND t.wakes = 0"));
    let delete = delete.rows(Rows::of(endings).id("id", |job| job.id)).bind("pass", pass);
    Ok(session.execute(&delete).await? == endings.len() as u64)
}
