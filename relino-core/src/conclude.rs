//! Turns the outcome of a pass into its commit. Errors, panics, timeouts and lost nodes all take
//! this one path.

use std::time::Duration;

use crate::commit::{Commit, End, Fate, Wait};
use crate::failure::{Decision, Failure};
use crate::fault::{Advice, Cause, Fault};
use crate::gate::MAX_CONCURRENCY;
use crate::job::{Claimed, Ending, Losses, Options, State};
use crate::new_job::Due;
use crate::spec::JobSpec;
use crate::status::Status;
use crate::time::{self, Millis};
use crate::{json, replay};

/// The pause of an endless job where any other would fail for good.
const ENDLESS_DELAY: Duration = Duration::from_secs(60);

/// How a pass came to its end.
#[derive(Debug)]
pub enum Outcome {
    /// The handler returned this output, as JSON.
    Returned(String),
    /// The attempt failed.
    Failed(Fault),
    /// Everything in the handler waits.
    Suspended(Wait),
    /// The job's `rate` tells it to come back at this time.
    Limited(Millis),
    /// The job was cancelled.
    Cancelled,
    /// The node could not go on. No attempt is used.
    GivenBack,
}

/// What the rules need to know about a pass.
pub struct Facts<'a> {
    /// The job, as it was claimed.
    pub job: &'a Claimed,
    /// Its code's options.
    pub spec: &'a JobSpec,
    /// Its request's options.
    pub options: &'a Options,
    /// Its `on_error`.
    pub decide: &'a dyn Fn(&Failure) -> Decision,
    /// The name of this node.
    pub node: &'a str,
    /// When the pass began.
    pub started_at: Millis,
    /// The present time.
    pub now: Millis,
    /// Whether the job may have records.
    pub has_records: bool,
    /// Whether it may have children or steps to undo.
    pub has_cleanup: bool,
    /// An `at_most_once` step that has started, and has no recorded end.
    pub doubt: Option<&'a str>,
    /// Whether it may hold a permit.
    pub has_permit: bool,
}

impl Facts<'_> {
    /// The commit that ends the pass. Updates `state` to match.
    pub fn conclude(&self, state: &mut State, outcome: Outcome) -> Commit {
        state.running.clear();
        if !matches!(outcome, Outcome::GivenBack | Outcome::Limited(_)) {
            state.losses = Losses::default();
        }
        state.losses.on_trial = false;
        match outcome {
            Outcome::Returned(output) => match state.ending.clone() {
                None => {
                    self.end(state, Status::Succeeded, Some(output).filter(|json| json != "null"))
                }
                Some(ending) => self.reach(state, ending),
            },
            Outcome::Failed(fault) => self.fail(state, fault),
            Outcome::Suspended(wait) => {
                state.started_at.get_or_insert(self.started_at);
                state.spent += (self.now - self.started_at).max(0);
                self.park(state, Status::Waiting, wait)
            }
            Outcome::Limited(due) => {
                state.rate_due = Some(due);
                self.park(state, Status::Blocked, Wait::until(Due::At(due)))
            }
            Outcome::Cancelled => self.unwind(state, Ending::Cancelled),
            Outcome::GivenBack => self.commit(state, Fate::Release),
        }
    }

    /// The commit that takes note of a lost owner. Its fate is [`Fate::Stay`] if the job is to run
    /// now. No attempt is used.
    pub fn recover(&self, state: &mut State, lost_node: &str) -> Commit {
        state.losses.note();
        state.scheduled_at.get_or_insert(self.job.run_at);
        state.running.clear();
        let is_poison = state.losses.is_poison();
        let message = match is_poison {
            true => format!("node {lost_node} was lost, like each node that ran this job before"),
            false => format!("node {lost_node} was lost while it had the job"),
        };
        let mut failure = self.failure(state, Fault::new(Cause::LostNode, message));
        failure.node = lost_node.to_owned();
        failure.started_at = state.started_at.unwrap_or(self.job.run_at);
        state.last_error = Some(Box::new(failure.clone()));

        let decision = if is_poison { Decision::GiveUp } else { self.decision(&failure) };
        let mut commit = match decision {
            Decision::Default | Decision::RetryNow => self.commit(state, Fate::Stay),
            Decision::RetryAfter(delay) => self.retry(state, delay),
            Decision::GiveUp => self.give_up(state, &failure),
        };
        commit.note(&failure);
        commit
    }

    /// Whether the job has already had all the attempts that its options now allow.
    pub fn is_out_of_retries(&self, state: &State) -> bool {
        state.counted_failures() > self.retries(state)
    }

    /// The account of one failed try of a step.
    pub fn step_failure(
        &self,
        state: &State,
        fault: Fault,
        step_try: u32,
        began: Millis,
    ) -> Failure {
        Failure { step_try: Some(step_try), started_at: began, ..self.failure(state, fault) }
    }

    fn fail(&self, state: &mut State, fault: Fault) -> Commit {
        let failure = self.failure(state, fault);
        state.scheduled_at.get_or_insert(self.job.run_at);
        state.failures = state.failures.saturating_add(1);
        state.last_error = Some(Box::new(failure.clone()));

        let mut commit = match self.next_delay(state, &failure) {
            Some(delay) => {
                (state.started_at, state.spent) = (None, 0);
                self.retry(state, delay)
            }
            None => self.give_up(state, &failure),
        };
        commit.note(&failure);
        commit
    }

    fn next_delay(&self, state: &State, failure: &Failure) -> Option<Duration> {
        if failure.fault.advice == Advice::Fatal {
            return None;
        }
        match (self.decision(failure), failure.fault.advice) {
            (Decision::GiveUp, _) => None,
            (Decision::RetryNow, _) => Some(Duration::ZERO),
            (Decision::RetryAfter(delay), _) => Some(delay),
            (Decision::Default, _) if self.is_out_of_retries(state) => None,
            (Decision::Default, Advice::RetryAfter(delay)) => Some(delay),
            (Decision::Default, _) => {
                let backoff = self.options.backoff.unwrap_or(self.spec.backoff);
                Some(backoff.delay(state.counted_failures(), fastrand::f64()))
            }
        }
    }

    /// `on_error` is about the job's own work. An undo is not for it to give up.
    fn decision(&self, failure: &Failure) -> Decision {
        if failure.undo { Decision::Default } else { (self.decide)(failure) }
    }

    fn retries(&self, state: &State) -> u32 {
        let retries = self.options.retries.unwrap_or(self.spec.retries);
        // A job that must not be retried still wants its steps undone.
        if state.ending.is_some() { retries.max(JobSpec::DEFAULT.retries) } else { retries }
    }

    /// The account of a failure of the present attempt.
    pub fn failure(&self, state: &State, fault: Fault) -> Failure {
        Failure {
            fault,
            attempt: state.attempt(),
            node: self.node.to_owned(),
            started_at: state.started_at.unwrap_or(self.started_at),
            ended_at: self.now,
            step_try: None,
            undo: state.ending.is_some(),
            consecutive_failures: self.options.consecutive_failures,
        }
    }

    fn retry(&self, state: &mut State, delay: Duration) -> Commit {
        self.park(state, Status::Retrying, Wait::until(Due::After(delay)))
    }

    fn give_up(&self, state: &mut State, failure: &Failure) -> Commit {
        if self.spec.is_endless() {
            state.losses = Losses::default();
            return self.retry(state, ENDLESS_DELAY);
        }
        // No later pass will come upon the step, and find that it is in doubt.
        if let Some(path) = self.doubt.filter(|_| failure.cause() != Cause::InDoubt) {
            let doubt = Failure { fault: replay::doubt(path), ..failure.clone() };
            state.last_error = Some(Box::new(doubt));
            return self.end(state, Status::Failed, None);
        }
        // A job in doubt may yet go on, so nothing is undone until an operator has settled it.
        if failure.undo || failure.cause() == Cause::InDoubt {
            return self.end(state, Status::Failed, None);
        }
        self.unwind(state, Ending::Failed(Box::new(failure.clone())))
    }

    /// Heads for `ending`, by way of a pass that cleans up if the job needs one.
    fn unwind(&self, state: &mut State, ending: Ending) -> Commit {
        if !self.has_cleanup {
            return self.reach(state, ending);
        }
        state.forgive();
        (state.ending, state.spent, state.losses) = (Some(ending), 0, Losses::default());
        self.park(state, Status::Undoing, Wait::until(Due::NOW))
    }

    fn reach(&self, state: &mut State, ending: Ending) -> Commit {
        match ending {
            Ending::Cancelled => self.end(state, Status::Cancelled, None),
            Ending::Failed(failure) => {
                state.last_error = Some(failure);
                self.end(state, Status::Failed, None)
            }
        }
    }

    fn park(&self, state: &mut State, status: Status, wait: Wait) -> Commit {
        state.scheduled_at.get_or_insert(self.job.run_at);
        let status = if state.ending.is_some() { Status::Undoing } else { status };
        self.commit(state, Fate::Wait(status, wait))
    }

    fn end(&self, state: &State, status: Status, output: Option<String>) -> Commit {
        let keep = self.spec.retention(self.options.key.as_deref());
        let started_at = Some(state.started_at.unwrap_or(self.started_at));
        let failure = state.last_error.as_ref().filter(|_| status == Status::Failed);
        let end = End {
            started_at,
            output,
            group: failure.map(|failure| failure.group()),
            ..End::new(status, &self.job.lane, self.options, keep)
        };
        let forget = end.keep == Some(0) && self.has_records;
        let position = self.options.position.as_ref().filter(|_| status == Status::Succeeded);
        let passed = position.and_then(|position| Some((position.head(), position.number?)));
        let wake = self.options.watcher();

        let mut commit = self.commit(state, Fate::End(end));
        // Only a commit with effects locks the row, and so finds the permit to give up.
        if forget || wake.is_some() || passed.is_some() || self.has_permit {
            let effects = commit.effects();
            (effects.forget, effects.wake, effects.passed) = (forget, wake, passed);
            effects.concurrency =
                self.has_permit.then(|| self.spec.concurrency.unwrap_or(MAX_CONCURRENCY));
        }
        commit
    }

    fn commit(&self, state: &State, fate: Fate) -> Commit {
        // A plain job has no state, and is spared the column.
        let is_plain = self.job.state.is_none() && !self.has_records && state.is_empty();
        let state = (!is_plain).then(|| json::own(state));
        Commit { state, ..Commit::new(self.job.id, self.job.pass, fate) }
    }

    /// What is left of the attempt's timeout, and the whole of it.
    pub fn time_left(spec: &JobSpec, state: &State) -> Option<(Duration, Duration)> {
        let timeout = spec.timeout.filter(|_| state.ending.is_none())?;
        Some((timeout.saturating_sub(time::between(0, state.spent)), timeout))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::id::JobId;

    /// Feeds a job seeded outcomes until it ends. Gives its status and how many attempts failed.
    fn live(seed: u64, retries: u32, has_cleanup: bool) -> (Status, u32) {
        let job = Claimed {
            lane: "job".into(),
            permit: None,
            id: JobId::MIN,
            pass: 1,
            run_at: 0,
            enqueued_at: 0,
            cancelled: false,
            cleanup: false,
            lost_by: None,
            args: String::new(),
            options: None,
            state: None,
        };
        let facts = Facts {
            job: &job,
            spec: &JobSpec { retries, ..JobSpec::DEFAULT },
            options: &Options::default(),
            decide: &|_| Decision::Default,
            node: "a",
            started_at: 0,
            now: 1,
            has_records: has_cleanup,
            has_cleanup,
            has_permit: false,
            doubt: None,
        };
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut state, mut failed) = (State::default(), 0);
        loop {
            let commit = match random.u8(..4) {
                0 => facts.conclude(&mut state, Outcome::GivenBack),
                1 => facts.conclude(&mut state, Outcome::Suspended(Wait::until(Due::NOW))),
                2 => facts.recover(&mut state, "b"),
                _ if state.ending.is_some() => {
                    facts.conclude(&mut state, Outcome::Returned("1".into()))
                }
                _ => {
                    failed += 1;
                    facts.conclude(&mut state, Outcome::Failed(Fault::new(Cause::Error, "no")))
                }
            };
            state = commit.state.map_or(state, |json| serde_json::from_str(&json).unwrap());
            if let Fate::End(end) = commit.fate {
                assert_eq!((end.keep, state.last_error.unwrap().message()), (None, "no".into()));
                return (end.status, failed);
            }
        }
    }

    #[test]
    fn only_failed_attempts_use_up_retries() {
        for seed in 0..300 {
            let retries = seed as u32 % 5;
            assert_eq!(live(seed, retries, seed % 2 == 0), (Status::Failed, retries + 1));
        }
    }
}
