//! What the nodes did between heartbeats, for charts. A node that dies loses its last counts.

use relino_core::time::Millis;

use crate::db::{Query, Row, Session};
use crate::error::Result;

/// How long samples stay.
const KEEP: Millis = 24 * 60 * 60 * 1000;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Sample {
    pub succeeded: i64,
    pub failed: i64,
    /// Attempts that failed, and will be retried.
    pub retried: i64,
    /// How long the oldest due job had waited.
    pub age: Millis,
}

pub async fn record(session: &mut Session<'_>, node: i64, sample: Sample) -> Result<()> {
    let insert = format!(
        "INSERT INTO {{sample}} (taken_at, node, succeeded, failed, retried, age)
         VALUES ({{now}}, {{of}}, {{succeeded}}, {{failed}}, {{retried}}, {{age}}) {}",
        session.dialect().if_absent("sample", "age")
    );
    let insert = Query::new(insert).bind("of", node).bind("succeeded", sample.succeeded);
    let insert = insert.bind("failed", sample.failed).bind("retried", sample.retried);
    session.execute(&insert.bind("age", sample.age)).await.map(drop)
}

/// The samples since `since`, summed up by the multiple of `step` before them.
pub async fn since(
    session: &mut Session<'_>,
    since: Millis,
    step: Millis,
) -> Result<Vec<(Millis, Sample)>> {
    // Every database makes a decimal of a sum, and each casts it back in its own words.
    let sums =
        ["succeeded", "failed", "retried"].map(|column| format!("concat(sum({column}), '')"));
    let select = format!(
        "SELECT taken_at - taken_at % {{step}}, max(age), {} FROM {{sample}}
         WHERE taken_at >= {{since}} GROUP BY 1",
        sums.join(", ")
    );
    let read = |row: &mut Row<'_>| {
        let (at, age) = (row.get()?, row.get()?);
        let mut sum = || row.get::<String>().map(|sum| sum.parse().unwrap_or(0));
        Ok((at, Sample { succeeded: sum()?, failed: sum()?, retried: sum()?, age }))
    };
    session.fetch(&Query::new(select).bind("step", step).bind("since", since), read).await
}

/// The end of the first hour of the samples that are too old, if there are enough to bother with.
pub async fn expired(session: &mut Session<'_>, now: Millis) -> Result<Option<Millis>> {
    let oldest = Query::new("SELECT min(taken_at) FROM {sample}");
    let oldest = session.fetch(&oldest, |row| row.get::<Option<Millis>>()).await?.pop().flatten();
    let oldest = oldest.filter(|oldest| *oldest < now - KEEP - KEEP / 100);
    Ok(oldest.map(|oldest| (now - KEEP).min(oldest + KEEP / 24)))
}

pub async fn prune(session: &mut Session<'_>, end: Millis) -> Result<()> {
    let delete = Query::new("DELETE FROM {sample} WHERE taken_at < {end}");
    session.execute(&delete.bind("end", end)).await.map(drop)
}
