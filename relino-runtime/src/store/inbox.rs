//! The table through which other programs enqueue. A row and its job are one commit.

use relino_core::inbox::Letter;

use crate::db::{BY_ID, Query, Row, Rows, Session};
use crate::error::Result;

/// A row that was seen in the inbox.
pub struct Seen {
    pub id: i64,
    pub bytes: usize,
}

/// Up to `limit` rows after the one numbered `after`.
pub async fn peek(session: &mut Session<'_>, after: i64, limit: i64) -> Result<Vec<Seen>> {
    let select =
        "SELECT id, octet_length(args) FROM {inbox} WHERE id > {after} ORDER BY id LIMIT {limit}";
    let read = |row: &mut Row<'_>| Ok(Seen { id: row.get()?, bytes: size(row)? });
    session.fetch(&Query::new(select).bind("after", after).bind("limit", limit), read).await
}

/// Deletes those of `rows` that nobody else has taken, and gives them in order. No text is read
/// beyond what could be within its limit.
pub async fn take(
    session: &mut Session<'_>,
    rows: &[Seen],
    payload_limit: usize,
) -> Result<Vec<Letter>> {
    let dialect = session.dialect();
    let select = format!(
        "SELECT t.id, substr(t.name, 1, 1000), octet_length(t.args),
                CASE WHEN octet_length(t.args) > {{limit}} THEN substr(t.args, 1, 10000) ELSE t.args END,
                substr(t.job_key, 1, 1000), t.run_at_ms, t.priority
         FROM {} {}",
        dialect.join("inbox", BY_ID),
        dialect.lock_unless_locked()
    );
    let select = Query::new(select).rows(Rows::of(rows).int("id", |row| row.id));
    let read = |row: &mut Row<'_>| {
        let (id, name, bytes, args): (i64, _, _, _) =
            (row.get()?, row.get()?, size(row)?, row.get()?);
        Ok((
            id,
            Letter {
                name,
                args,
                bytes,
                job_key: row.get()?,
                run_at_ms: row.get()?,
                priority: row.get()?,
            },
        ))
    };
    let limit = i64::try_from(payload_limit).unwrap_or(i64::MAX);
    let mut letters = session.fetch(&select.bind("limit", limit), read).await?;
    letters.sort_by_key(|(id, _)| *id);
    session.delete("inbox", BY_ID, Rows::of(&letters).int("id", |(id, _)| *id)).await?;
    Ok(letters.into_iter().map(|(_, letter)| letter).collect())
}

fn size(row: &mut Row<'_>) -> sqlx::Result<usize> {
    Ok(row.get::<Option<i64>>()?.unwrap_or(0) as usize)
}
