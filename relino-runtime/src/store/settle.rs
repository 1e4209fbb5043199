//! An operator's word on a step that is in doubt, which brings its job back from history.

use relino_core::id::JobId;
use relino_core::job::{self, State};
use relino_core::json;
use relino_core::status::{Status, StepStatus};

use super::{BY_ID, commit, query};
use crate::db::{Query, Rows, Session};
use crate::error::{Error, Result};

/// Records that the step at `path` took effect and gave `output` or, with `None`, that it did not.
/// Then lets the job go on, with a fresh budget of retries.
pub async fn settle(
    session: &mut Session<'_>,
    id: JobId,
    path: &str,
    output: Option<&str>,
) -> Result<()> {
    let (dialect, ids) = (session.dialect(), [id]);
    let lock = format!(
        "SELECT t.state FROM {} WHERE t.status = {{failed}} {}",
        dialect.join("history", BY_ID),
        dialect.lock()
    );
    let lock = Query::new(lock).rows(Rows::ids(&ids)).bind("failed", Status::Failed as i64);
    let state = session.fetch(&lock, |row| row.get::<Option<String>>()).await?.pop();
    let records = query::records(session, &ids).await?.into_iter().flatten().flatten();
    let mut doubts = records.filter(|record| record.detail.status == StepStatus::InDoubt);
    let (Some(state), Some(mut record)) = (state, doubts.find(|record| record.path == path)) else {
        return Err(Error::Invalid(format!(
            "job {id} has not failed with a step `{path}` in doubt"
        )));
    };

    let detail = &mut record.detail;
    (detail.unknown_end, detail.is_final, detail.failures, detail.due) = (false, false, 0, None);
    (detail.status, detail.fault) = match output {
        Some(_) => (StepStatus::Succeeded, None),
        None => (StepStatus::Retrying, detail.fault.take()),
    };
    commit::put_records(session, &[(id, &record, output)]).await?;

    let mut state: State =
        job::decode(state.as_deref()).map_err(|fault| Error::Schema(fault.message()))?;
    state.forgive();
    (state.started_at, state.spent) = (None, 0);
    let status = if state.ending.is_some() { Status::Undoing } else { Status::Retrying };
    let state = json::own(&state);
    // `pass` and `wakes` go on from where they were. `cleanup` only makes the next owner look.
    let revive = Query::new(
        "INSERT INTO {job} (id, run_at, enqueued_at, pass, wakes, status, cleanup, lane, args, options, state)
         SELECT h.id, {now}, h.enqueued_at, h.pass + 1,
                (SELECT COALESCE(max(s.number), 0) FROM {signal} s WHERE s.job = {id}),
                {status}, 1, h.lane, h.args, h.options, {state}
         FROM {history} h WHERE h.id = {id}",
    );
    session
        .execute(&revive.bind("id", id).bind("status", status as i64).bind("state", state.as_str()))
        .await?;
    session
        .execute(&Query::new("DELETE FROM {history} WHERE id = {id}").bind("id", id))
        .await
        .map(drop)
}
