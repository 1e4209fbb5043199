//! Gives the wakes that were put off, because another transaction had the job's row locked.

use std::collections::HashSet;

use relino_core::id::JobId;

use super::live::Live;
use crate::db::{BY_ID, Query, Row, Rows, Session};
use crate::error::Result;

const BATCH: usize = 2000;

struct Owed {
    id: i64,
    job: JobId,
    wakes: i64,
}

/// Gives a batch of the wakes numbered above `after`, but for those whose job is still locked. Tells
/// whether any job may have become claimable, and where to go on from.
pub async fn give(session: &mut Session<'_>, after: i64) -> Result<(bool, Option<i64>)> {
    let dialect = session.dialect();
    let select = format!(
        "SELECT id, job, wakes FROM {{wake}} t WHERE id > {{after}} ORDER BY id LIMIT {{limit}} {}",
        dialect.lock_unless_locked()
    );
    let select = Query::new(select).bind("after", after).bind("limit", BATCH as i64);
    let read = |row: &mut Row<'_>| Ok(Owed { id: row.get()?, job: row.get()?, wakes: row.get()? });
    let mut owed = session.fetch(&select, read).await?;
    let next = owed.get(BATCH - 1).map(|last| last.id);

    let mut live = Live::default();
    let busy = live.try_lock(session, owed.iter().map(|owed| owed.job).collect()).await?;
    let busy: HashSet<_> = busy.into_iter().collect();
    owed.retain(|owed| !busy.contains(&owed.job));
    if owed.is_empty() {
        return Ok((false, next));
    }
    // A row does not say whether its job waits for a count or for its turn. A wake too many is harmless.
    for Owed { job, wakes, .. } in &owed {
        (0..*wakes).for_each(|_| _ = live.wake(*job));
        live.call(*job);
    }
    session.delete("wake", BY_ID, Rows::of(&owed).int("id", |owed| owed.id)).await?;
    Ok((live.write(session).await?, next))
}
