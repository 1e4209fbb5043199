//! Writes and deletes what jobs remember.

use relino_core::commit::Commit;
use relino_core::id::JobId;
use relino_core::json;
use relino_core::record::Record;

use crate::db::{IfTaken, Query, Rows, Session};
use crate::error::Result;

/// A record, with its job and its output.
pub type Entry<'a> = (JobId, &'a Record, Option<&'a str>);

fn rows<'a, T>(items: &'a [T], entry: impl Fn(&'a T) -> Entry<'a>) -> Rows<'a, T> {
    Rows::of(items)
        .id("job", |item| entry(item).0)
        .text("path", |item| &entry(item).1.path)
        .text("detail", |item| json::own(&entry(item).1.detail))
        .optional_text("output", |item| entry(item).2)
}

/// Writes or overwrites records.
pub async fn put(session: &mut Session<'_>, records: &[Entry<'_>]) -> Result<()> {
    session.insert("record", rows(records, |entry| *entry), IfTaken::Replace(2)).await.map(drop)
}

/// Stores checkpoints that each add one record, in one compound statement. Gives whether it stored
/// all, and fails if one exists. It overwrites nothing and is fenced, so it does no harm if it
/// lands late or twice.
pub async fn add_if_owned(session: &mut Session<'_>, commits: &[&Commit]) -> Result<bool> {
    let records = commits.iter().filter_map(|commit| Some((*commit, commit.sole_record()?)));
    let records: Vec<_> = records.collect();
    if let [(commit, Record { path, output: Some(output), detail })] = records[..] {
        // A chain of steps waits for each in turn, and arrays would take a fifth of that time.
        let insert = "INSERT INTO {record} (job, path, detail, output)
                      SELECT {id}, {path}, {detail}, {output} WHERE {fence_one}({id}, {pass})";
        let detail = json::own(detail);
        let insert = Query::new(insert).bind("id", commit.id).bind("pass", commit.pass);
        let insert =
            insert.bind("path", &**path).bind("detail", &*detail).bind("output", &**output);
        return Ok(session.execute(&insert).await? == commits.len() as u64);
    }
    let rows = rows(&records, |(commit, record)| (commit.id, record, record.output.as_deref()));
    let insert = "WITH new AS (SELECT * FROM {rows})
                  INSERT INTO {record} (job, path, detail, output)
                  SELECT job, path, detail, output FROM new
                  WHERE (SELECT {fence}(array_agg(job), array_agg(pass)) FROM new)";
    let insert = Query::new(insert).rows(rows.int("pass", |(commit, _)| commit.pass));
    Ok(session.execute(&insert).await? == commits.len() as u64)
}

/// Deletes the records, failures and signals of jobs that leave no history.
pub async fn forget(session: &mut Session<'_>, ids: &[JobId]) -> Result<()> {
    for table in ["record", "failure", "signal"] {
        session.delete(table, &[("job", "id")], Rows::ids(ids)).await?;
    }
    Ok(())
}
