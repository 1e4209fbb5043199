//! One job in full.

use relino_core::id::JobId;
use relino_core::lane::Lane;
use relino_core::record::StepInfo;
use relino_core::remedy;
use relino_core::spec::JobSpec;
use relino_core::status::{Status, StepKind, StepStatus};
use relino_core::time::{self, Millis};

use super::view::{JobDetail, JobSummary, LogLine, WaitsFor};
use super::{Admin, MAX_PAGE};
use crate::client::with;
use crate::db::Session;
use crate::error::{Error, Result};
use crate::store::cluster::RECENT;
use crate::store::search::{self, Stored};
use crate::store::{claim, pause, query, sequence};

impl Admin {
    /// One job in full.
    pub async fn job(&self, id: JobId) -> Result<JobDetail> {
        let members = self.0.store().members(RECENT, self.0.deadline()).await?;
        let (job, records, failures) = with!(self.0, read, |session| {
            let job = search::load(session, &[id], i32::MAX).await?.pop();
            (
                job,
                query::records(session, &[id]).await?,
                query::failures(session, id, MAX_PAGE as i64).await?,
            )
        })?;
        let job = job.ok_or(Error::NotFound(id))?;
        let records: Vec<_> = records.into_iter().flatten().flatten().collect();
        let summary = JobSummary::new(&job, &members);
        let doubts = records.iter().filter(|record| remedy::needs_settling(record, &job.state));
        let in_doubt =
            doubts.filter(|_| job.status == Status::Failed).map(|r| r.path.clone()).collect();
        let children = records.iter().map(|record| record.own_children().len()).sum();
        let steps = StepInfo::list(records, &job.state);

        let mut waits_for = Vec::new();
        if !job.status.has_ended() && job.owner.is_none() {
            let name = members.job(&summary.name).map_or(&summary.name, |job| &job.name);
            let now;
            (waits_for, now) = with!(self.0, read, |session| {
                let now = claim::read_clock(session).await?;
                (waits(session, &job, name, &summary, &steps, now).await?, now)
            })?;
            let lane = Lane::parse(&job.lane);
            let is_runnable = members.live(now).any(|node| node.runs(lane.name, lane.queue));
            waits_for.extend((!is_runnable).then_some(WaitsFor::Node));
            waits_for.extend(waits_for.is_empty().then_some(WaitsFor::Slot));
        }
        let Stored { args, output, options, state, status, cancelled, .. } = job;
        let line = |line: relino_core::log::Line| {
            let (level, attempt, step, text) = (line.level, line.attempt, line.step, line.text);
            LogLine { at: time::to_system(line.at), level, attempt, step, text }
        };
        Ok(JobDetail {
            summary,
            args,
            output: (status == Status::Succeeded)
                .then(|| output.unwrap_or_else(|| "null".to_owned())),
            version: options.version.unwrap_or(JobSpec::DEFAULT.version),
            sequence: options.position.and_then(|at| Some((at.sequence, at.number?))),
            restarted_as: state.restarted_as,
            is_cancelling: cancelled,
            waits_for,
            steps,
            in_doubt,
            failures,
            children,
            attributes: state.attributes,
            log: state.log.lines.into_iter().map(line).collect(),
            log_dropped: state.log.dropped,
        })
    }
}

/// What a live job that no node has is waiting for, but for nodes and their slots. `name` is
/// that of its code, which may have been renamed.
async fn waits(
    session: &mut Session<'_>,
    job: &Stored,
    name: &str,
    summary: &JobSummary,
    steps: &[StepInfo],
    now: Millis,
) -> Result<Vec<WaitsFor>> {
    let is_paused = pause::all(session).await?.stops(&summary.name, name, &summary.queue);
    let mut waits = Vec::from_iter(is_paused.then_some(WaitsFor::Resume));
    if job.run_at <= Some(now) {
        return Ok(waits);
    }
    let open = steps.iter().filter(|_| matches!(job.status, Status::Waiting | Status::Undoing));
    let step = |step: &StepInfo| match (step.status(), step.kind()) {
        (StepStatus::Retrying, _) => Some(WaitsFor::Step(step.name().to_owned())),
        (StepStatus::Waiting, StepKind::Sleep) => Some(WaitsFor::Sleep(step.name().to_owned())),
        (StepStatus::Waiting, StepKind::Signal) => Some(WaitsFor::Signal(step.own_name())),
        (StepStatus::Waiting, StepKind::Join) => Some(WaitsFor::Children),
        (StepStatus::Waiting, _) => Some(WaitsFor::Rate),
        _ => None,
    };
    let open: Vec<_> = open.filter_map(step).collect();
    match (job.status, &job.options.position) {
        (Status::Blocked, _) if summary.due_at.is_some() => waits.push(WaitsFor::Rate),
        (Status::Blocked, Some(at)) => {
            let heads = sequence::heads(session, vec![at.sequence.clone()]).await?;
            let is_early = heads.iter().any(|head| Some(head.number) < at.number);
            waits.push(if is_early {
                WaitsFor::Turn(at.sequence.clone())
            } else {
                WaitsFor::Permit
            });
        }
        (Status::Blocked, None) => waits.push(WaitsFor::Permit),
        _ if open.is_empty() => waits.push(WaitsFor::Time),
        _ => waits.extend(open),
    }
    Ok(waits)
}
