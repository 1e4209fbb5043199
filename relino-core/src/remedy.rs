//! The rules for bringing a job back from history.

use std::collections::BTreeMap;

use crate::fault::{Cause, Fault};
use crate::id::JobId;
use crate::job::{Ending, State};
use crate::record::Record;
use crate::status::{Status, StepKind, StepStatus};

/// Prepares `state` for a retry from the step that failed, or says why there can be none. Gives the
/// children that must be retried too, or the job would only be given their errors again.
pub fn retry(
    status: Status,
    state: &mut State,
    records: &[Record],
) -> Result<Vec<JobId>, &'static str> {
    if status == Status::Succeeded {
        return Err("it has succeeded; restart it to run it again");
    }
    if records.iter().any(|record| needs_settling(record, state)) {
        return Err("one of its steps is in doubt; mark that step done or not done");
    }
    let undo_failed = state.last_error.as_ref().is_some_and(|failure| failure.is_undo());
    if status == Status::Failed && undo_failed {
        return Ok(Vec::new());
    }
    if records.iter().any(|record| record.detail.status == StepStatus::Undone) {
        return Err("its steps have been undone; restart it instead");
    }
    let was_cancelled = state.ending.take() == Some(Ending::Cancelled);
    let children = records.iter().flat_map(|record| match record.detail.kind {
        StepKind::Join if record.detail.status == StepStatus::Failed && !record.detail.is_final => {
            record.decode::<BTreeMap<JobId, Fault>>().unwrap_or_default().into_keys().collect()
        }
        StepKind::Spawn if was_cancelled => record.own_children(),
        _ => Vec::new(),
    });
    Ok(children.collect())
}

/// Whether only an operator can say what became of a step. An error does not prove that an
/// `at_most_once` step had no effect, so one that failed its job counts too.
pub fn needs_settling(record: &Record, state: &State) -> bool {
    let failed_in = state.last_error.as_ref().and_then(|failure| failure.step());
    let detail = &record.detail;
    let is_cause = detail.status == StepStatus::Failed && failed_in == Some(&record.path);
    let has_no_end = detail.status == StepStatus::Running;
    let is_doubted = state.last_error.as_ref().is_some_and(|error| error.cause() == Cause::InDoubt);
    detail.status == StepStatus::InDoubt
        || (detail.is_settled && is_doubted && failed_in == Some(&record.path))
        || (detail.at_most_once && (has_no_end || (detail.is_final && is_cause)))
}

/// Records that a step took effect and gave `output` or, with `None`, that it did not.
pub fn settle(record: &mut Record, output: Option<&str>) {
    let detail = &mut record.detail;
    (detail.unknown_end, detail.is_final, detail.failures, detail.due) = (false, false, 0, None);
    (detail.status, detail.fault) = match output {
        Some(_) => (StepStatus::Succeeded, None),
        None => (StepStatus::Retrying, detail.fault.take()),
    };
    detail.is_settled = output.is_some();
    record.output = output.map(str::to_owned);
}

/// Grants a job that comes back a fresh budget, and gives its status.
pub fn revive(state: &mut State) -> Status {
    state.forgive();
    (state.started_at, state.spent, state.losses) = (None, 0, Default::default());
    if state.ending.is_some() { Status::Undoing } else { Status::Retrying }
}
