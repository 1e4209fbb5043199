//! Takes work. No feature changes this: what must not run yet is simply not due.

use std::sync::Arc;
use std::time::Instant;

use relino_core::job::Claimed;
use relino_core::lane::Cursor;
use relino_core::time::Millis;

use crate::db::{BY_ID, Claim, Query, Rows, Session};
use crate::error::Result;

/// Reads the database's clock, and corrects this process's idea of it.
pub async fn read_clock(session: &mut Session<'_>) -> Result<Millis> {
    let sent = Instant::now();
    let now = session.fetch(&Query::new("SELECT {now}"), |row| row.get()).await?.pop();
    let now = now.ok_or(sqlx::Error::RowNotFound)?;
    session.clock().observe(sent, now);
    Ok(now)
}

/// Gives `owner` up to `limit` of the due jobs in `lane` that come after `cursor`, in order.
pub async fn claim(
    session: &mut Session<'_>,
    owner: i64,
    lane: &Arc<str>,
    cursor: Cursor,
    limit: usize,
) -> Result<Vec<Claimed>> {
    let dialect = session.dialect();
    let (statement, needs_update) = match dialect.claim() {
        Claim::Updating(statement) => (statement, false),
        Claim::Locking(statement) => (statement, true),
    };
    let query = Query::new(statement)
        .bind("owner", owner)
        .bind("lane", &**lane)
        .bind("after_run_at", cursor.run_at)
        .bind("after_id", cursor.id)
        .bind("limit", limit as i64);
    let read = |row: &mut crate::db::Row<'_>| {
        Ok(Claimed {
            lane: lane.clone(),
            pass: row.get()?,
            id: row.get()?,
            run_at: row.get()?,
            enqueued_at: row.get()?,
            args: row.get()?,
            options: row.get()?,
            state: row.get()?,
            cancelled: false,
            cleanup: false,
            permit: None,
            lost_by: None,
        })
    };
    let mut jobs = session.fetch(&query, read).await?;
    jobs.sort_unstable_by_key(|job| (job.run_at, job.id));

    if needs_update && !jobs.is_empty() {
        let update =
            dialect.update("job", BY_ID, &[("owner", "{owner}"), ("pass", "t.pass + 1")], "true");
        let rows = Rows::of(&jobs).id("id", |job| job.id);
        session.execute(&Query::new(update).rows(rows).bind("owner", owner)).await?;
    }
    read_marks(session, &mut jobs).await.map(|()| jobs)
}

/// Reads what only an earlier pass can have left. Each cell of a claim costs every job its time.
async fn read_marks(session: &mut Session<'_>, jobs: &mut [Claimed]) -> Result<()> {
    let resumed = jobs.iter().zip(0..).filter(|(job, _)| job.pass > 1);
    let resumed: Vec<_> = resumed.map(|(job, place)| (job.id, place)).collect();
    if resumed.is_empty() {
        return Ok(());
    }
    let join = session.dialect().join("job", BY_ID);
    let select = format!("SELECT r.place, t.cancelled, t.cleanup, t.permit, t.lost_by FROM {join}");
    let rows = Rows::of(&resumed).id("id", |(id, _)| *id).int("place", |(_, place)| *place);
    let read = |row: &mut crate::db::Row<'_>| {
        let job = &mut jobs[row.get::<i64>()? as usize];
        (job.cancelled, job.cleanup) = (row.get()?, row.get()?);
        (job.permit, job.lost_by) = (row.get()?, row.get()?);
        Ok(())
    };
    session.fetch(&Query::new(select).rows(rows), read).await.map(drop)
}
