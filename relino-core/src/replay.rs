//! The rules of a step: what its record means to a new pass, and what the end of a try records.

use std::time::Duration;

use crate::fault::{Advice, Cause, Fault};
use crate::record::{Detail, Record};
use crate::spec::StepSpec;
use crate::status::StepStatus;
use crate::time::Millis;

/// Where in a job's life a call is made.
#[derive(Clone, Copy, Debug)]
pub struct Turn {
    /// The job's attempt.
    pub attempt: u32,
    /// The try of the enclosing step, or else the job's attempt. A failure stands for one round.
    pub round: u32,
    /// Whether a new attempt of the job starts again from the first step.
    pub job_is_reentrant: bool,
}

impl Turn {
    /// Whether `detail` belongs to an attempt that a reentrant job has left behind.
    pub fn has_left(&self, detail: &Detail) -> bool {
        self.job_is_reentrant && detail.attempt != self.attempt
    }

    /// Whether the failure in `detail` is replayed, rather than tried again.
    pub fn repeats_failure(&self, detail: &Detail) -> bool {
        detail.is_final || detail.round == self.round
    }
}

/// What a call of a step does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replay {
    /// Run the step, no sooner than `due`, with `failures` of its budget spent.
    Run {
        /// The end of its backoff.
        due: Option<Millis>,
        /// Tries that have failed.
        failures: u32,
    },
    /// Return the recorded output.
    Output,
    /// Return the recorded error.
    Error,
    /// Fail the job in doubt.
    Doubt,
}

/// Decides what a call of the step does, given its record.
pub fn replay(spec: &StepSpec, turn: Turn, record: Option<&Record>) -> Replay {
    const AFRESH: Replay = Replay::Run { due: None, failures: 0 };
    let Some(Record { detail, output, .. }) = record else { return AFRESH };
    if turn.has_left(detail) && !spec.succeeds_once() {
        return AFRESH;
    }
    match detail.status {
        StepStatus::Succeeded | StepStatus::Undone => match (spec.reentrant, output) {
            (Some(true), _) | (_, None) => AFRESH,
            _ => Replay::Output,
        },
        StepStatus::Failed if turn.repeats_failure(detail) => Replay::Error,
        StepStatus::Failed => AFRESH,
        StepStatus::InDoubt => Replay::Doubt,
        StepStatus::Running if spec.at_most_once => Replay::Doubt,
        StepStatus::Running | StepStatus::Retrying | StepStatus::Waiting => {
            Replay::Run { due: detail.due, failures: detail.failures }
        }
    }
}

/// Writes a success into the record of the try that began with it.
pub fn succeed(spec: &StepSpec, record: &mut Record, output: &str) {
    record.output = (spec.reentrant != Some(true)).then(|| output.to_owned());
    let detail = &mut record.detail;
    (detail.status, detail.failures, detail.unknown_end) = (StepStatus::Succeeded, 0, false);
    detail.tries = detail.tries.saturating_add(1);
}

/// Writes a failure into the record of the try that began with it. Gives the delay before the
/// step's next try, if it has one.
pub fn fail(
    spec: &StepSpec,
    detail: &mut Detail,
    mut fault: Fault,
    jitter: f64,
) -> Option<Duration> {
    // An output that cannot be stored leaves as little behind as a timeout. What comes up from an
    // inner step says nothing about this one's end.
    let cut_short = matches!(fault.cause, Cause::Timeout | Cause::Panic | Cause::Invalid)
        && fault.step.is_none();
    detail.unknown_end |= cut_short && spec.records_start();
    detail.tries = detail.tries.saturating_add(1);
    detail.failures = detail.failures.saturating_add(1);

    // An error does not prove that the effect did not happen. Only the step's author can say so,
    // by giving the step retries or the error a delay.
    if spec.at_most_once && spec.retries == 0 && fault.advice == Advice::None {
        (fault.advice, detail.is_final) = (Advice::Fatal, true);
    }
    let in_doubt = spec.at_most_once && cut_short;
    let delay = match fault.advice {
        _ if in_doubt || detail.failures > spec.retries => None,
        Advice::Fatal => None,
        Advice::RetryAfter(delay) => Some(delay),
        Advice::None => Some(spec.backoff.delay(detail.failures, jitter)),
    };
    detail.status = match delay {
        _ if in_doubt => StepStatus::InDoubt,
        Some(_) => StepStatus::Retrying,
        None => StepStatus::Failed,
    };
    detail.fault = Some(fault);
    delay
}

/// The fault of a job whose step at `path` may or may not have taken effect.
pub fn doubt(path: &str) -> Fault {
    let message = format!(
        "step `{path}` started, and whether it took effect is unknown; find out, then settle it \
         with `mark_done` or `mark_not_done` on the job's handle"
    );
    Fault::new(Cause::InDoubt, message).in_step(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Calls a step through seeded histories of successes, errors, timeouts, crashes and retries
    /// of the job. Gives what each call did, with `None` for a crash in the middle of a run.
    fn history(spec: &StepSpec, job_is_reentrant: bool, seed: u64) -> Vec<(Replay, Option<bool>)> {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut stored, mut attempt, mut calls) = (None::<Record>, 1, Vec::new());
        for _ in 0..30 {
            let turn = Turn { attempt, round: attempt, job_is_reentrant };
            let (verdict, mut succeeded) = (replay(spec, turn, stored.as_ref()), None);
            if let Replay::Run { failures, .. } = verdict {
                let status = StepStatus::Running;
                let detail =
                    Detail { status, attempt, round: attempt, failures, ..Detail::default() };
                let mut record = Record { detail, ..Record::default() };
                match random.u8(..6) {
                    0 => succeed(spec, &mut record, "1"),
                    1 => {}
                    2 => drop(fail(spec, &mut record.detail, Fault::timeout(Duration::MAX), 0.5)),
                    _ => drop(fail(spec, &mut record.detail, Fault::new(Cause::Error, "no"), 0.5)),
                }
                let status = record.detail.status;
                succeeded =
                    (status != StepStatus::Running).then_some(status == StepStatus::Succeeded);
                if succeeded.is_some() || spec.records_start() {
                    stored = Some(record);
                }
            }
            calls.push((verdict, succeeded));
            attempt += u32::from(random.bool());
        }
        calls
    }

    #[test]
    fn a_recorded_success_is_never_run_again() {
        let pinned = StepSpec { reentrant: Some(false), retries: 2, ..StepSpec::DEFAULT };
        for seed in 0..500 {
            for calls in [history(&StepSpec::DEFAULT, false, seed), history(&pinned, true, seed)] {
                let mut later = calls.iter().skip_while(|(_, end)| *end != Some(true)).skip(1);
                assert!(later.all(|(verdict, _)| *verdict == Replay::Output), "seed {seed}");
            }
        }
    }

    #[test]
    fn an_at_most_once_step_runs_at_most_once() {
        let spec = StepSpec { at_most_once: true, ..StepSpec::DEFAULT };
        for seed in 0..500 {
            let calls = history(&spec, seed % 2 == 0, seed);
            let runs = calls.iter().filter(|(verdict, _)| matches!(verdict, Replay::Run { .. }));
            assert_eq!(runs.count(), 1, "seed {seed}");
        }
    }
}
