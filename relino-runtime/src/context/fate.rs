//! Gathers what the rules of [`Facts`] need from a pass, and adds its callbacks to their commit.

use std::panic::{AssertUnwindSafe, catch_unwind};

use relino_core::callback::Ended;
use relino_core::commit::{Commit, End, Fate};
use relino_core::conclude::{Facts, Outcome};
use relino_core::failure::{Decision, Failure};
use relino_core::fault::Fault;
use relino_core::job::State;
use relino_core::record::Record;
use relino_core::status::{Status, StepStatus};

use super::pass::Pass;

impl Pass {
    /// Applies one of the rules of [`Facts`] to the job's state.
    pub fn with_facts<T>(&self, rule: impl FnOnce(&Facts<'_>, &mut State) -> T) -> T {
        self.with_facts_and(None, rule)
    }

    fn with_facts_and<T>(
        &self,
        doubt: Option<&str>,
        rule: impl FnOnce(&Facts<'_>, &mut State) -> T,
    ) -> T {
        let has_cleanup = self.loaded_steps().is_some_and(|steps| steps.journal.lock().has_cleanup);
        let facts = Facts {
            job: &self.job,
            spec: self.code.entry.spec,
            options: &self.options,
            decide: &|failure| self.decide(failure),
            node: &self.lease.label,
            started_at: self.started_at,
            now: self.now(),
            has_records: self.job.pass > 1 || self.loaded_steps().is_some(),
            has_cleanup: self.job.cleanup || has_cleanup,
            has_permit: self.job.permit.is_some() || self.code.entry.spec.concurrency.is_some(),
            doubt,
        };
        self.with_state(|state| rule(&facts, state))
    }

    /// The commit that ends the pass. The state in memory is left as it is.
    pub fn conclude(&self, outcome: Outcome) -> Commit {
        let doubt = self.loaded_steps().and_then(|steps| steps.journal.lock().doubt().cloned());
        self.decide_fate(doubt, |facts, state| facts.conclude(state, outcome)).0
    }

    /// The commit that takes note of a lost owner, who may have left a step in `doubt`.
    pub fn recover(&self, lost_node: &str, doubt: Option<Record>) -> Commit {
        let (commit, state) =
            self.decide_fate(doubt, |facts, state| facts.recover(state, lost_node));
        self.with_state(|known| *known = state);
        commit
    }

    fn decide_fate(
        &self,
        doubt: Option<Record>,
        rule: impl FnOnce(&Facts<'_>, &mut State) -> Commit,
    ) -> (Commit, State) {
        let doubt = doubt.filter(|_| !self.is_undoing);
        let (mut commit, state) =
            self.with_facts_and(doubt.as_ref().map(|r| &*r.path), |facts, state| {
                let mut state = state.clone();
                (rule(facts, &mut state), state)
            });
        if let (Some(mut record), Fate::End(End { status: Status::Failed, .. })) =
            (doubt, &commit.fate)
        {
            record.detail.status = StepStatus::InDoubt;
            commit.effects().records.push(record);
        }
        self.add_callback(&mut commit, state.last_error.as_deref());
        (commit, state)
    }

    fn decide(&self, failure: &Failure) -> Decision {
        let Some(on_error) = self.code.entry.on_error else { return Decision::Default };
        catch_unwind(AssertUnwindSafe(|| on_error(failure))).unwrap_or(Decision::Default)
    }

    fn add_callback(&self, commit: &mut Commit, failure: Option<&Failure>) {
        let (Fate::End(end), entry) = (&commit.fate, self.code.entry) else { return };
        let Some(callback) = (match end.status {
            // The job that a part belongs to has the callbacks.
            _ if self.options.shard.is_some() => None,
            Status::Succeeded => entry.on_success,
            Status::Failed => entry.on_failure,
            _ => None,
        }) else {
            return;
        };
        let (name, output) = (entry.spec.name, end.output.as_deref().unwrap_or("null"));
        let ended = Ended { id: self.job.id, name, args: &self.job.args, output, failure };
        let request = catch_unwind(AssertUnwindSafe(|| callback(&ended)));
        let request = request.unwrap_or_else(|panic| Err(Fault::panic(panic).message()));
        // It holds the arguments and the output, each of which has passed the limit.
        match request
            .and_then(|request| request.trace(self.options.trace.clone()).prepare(usize::MAX))
        {
            Ok(job) => commit.effects().spawns.push(job),
            Err(reason) => {
                let fault =
                    Fault::invalid(format_args!("its callback could not be enqueued: {reason}"));
                tracing::error!(job = name, id = %self.job.id, error = ?fault.message(), "callback lost");
                commit.note(&self.with_facts(|facts, state| facts.failure(state, fault)));
            }
        }
    }
}
