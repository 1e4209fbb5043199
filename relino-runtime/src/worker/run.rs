//! Runs one claimed job, in stages.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::{Duration, Instant};

use relino_core::commit::{Commit, Fate, Wait};
use relino_core::conclude::Outcome;
use relino_core::fault::Fault;
use relino_core::request::Due;
use relino_core::status::Status;
use tracing::Instrument;

use super::Node;
use super::drive::drive;
use super::queue::{Queue, Ready};
use crate::context::{Pass, Stop};

/// A commit up to this size is left to the group commit, and its slot goes to the next job.
const SMALL_COMMIT: usize = 4096;

/// How long a suspect waits in its slot for its trial, and then outside it.
const TRIAL_PATIENCE: Duration = Duration::from_millis(200);
const TRIAL_DELAY: Duration = Duration::from_secs(1);

/// Runs `first`, and then whatever the queue has ready, in one slot.
pub async fn fill_slot(node: Arc<Node>, queue: Arc<Queue>, first: Ready) {
    let (mut next, mut began) = (Some(first), Instant::now());
    while let Some(ready) = next {
        run(&node, ready).await;
        let now = Instant::now();
        let (successor, is_low) = queue.next(began, now);
        (next, began) = (successor, now);
        if is_low {
            node.has_room.notify_one();
        }
        tokio::task::coop::consume_budget().await;
    }
}

async fn run(node: &Node, Ready { job, code, lease }: Ready) {
    if !lease.is_held() || node.is_stopping() {
        return node.give_back(&job);
    }
    let pass = Pass::new(node.host.clone(), lease, code, job);
    let span = tracing::info_span!("job", job = code.entry.spec.name, id = %pass.job.id, attempt = pass.attempt);
    let stages = async {
        match admit(node, &pass).await {
            Continue(()) => conclude(&pass, drive(node, &pass).await).await,
            Break(commit) => commit,
        }
    };
    let Some(commit) = stages.instrument(span).await else { return };
    // A suspect keeps its place until its outcome is stored, or the next could take it down too.
    if commit.weight() > SMALL_COMMIT || pass.is_on_trial() {
        node.save(commit).await;
    } else {
        node.save_later(commit);
    }
}

/// The stages before the handler. Any of them may end the pass, with a commit or without.
async fn admit(node: &Node, pass: &Pass) -> ControlFlow<Option<Commit>> {
    // A job on its first pass has no past to deal with.
    if pass.job.pass > 1 && pass.flow(|flow| flow.stopped().is_none()) {
        Box::pin(async {
            recover(pass).await?;
            check_budget(pass);
            try_suspect(node, pass).await
        })
        .await?;
    }
    Continue(())
}

/// Takes note of a lost owner, before the job gets a chance to kill this node too.
async fn recover(pass: &Pass) -> ControlFlow<Option<Commit>> {
    let Some(lost_node) = &pass.job.lost_by else { return Continue(()) };
    tracing::warn!(node = ?lost_node, "the job's node was lost");
    let commit = pass.recover(lost_node);
    if commit.fate != Fate::Stay {
        return Break(Some(commit));
    }
    pass.save(commit).await.map_or(Break(None), |_| Continue(()))
}

/// Fails a job whose `retries` have been lowered below the attempts that it has had.
fn check_budget(pass: &Pass) {
    if pass.code.entry.on_error.is_none()
        && pass.with_facts(|facts, state| facts.is_out_of_retries(state))
    {
        pass.stop(Stop::Halted(Fault::invalid(
            "the job has used all the attempts that its `retries` allow",
        )));
    }
}

/// Lets a job that may have been killing nodes start only as this node's one suspect.
async fn try_suspect(node: &Node, pass: &Pass) -> ControlFlow<Option<Commit>> {
    if !pass.state(|state| state.losses.is_suspect()) {
        return Continue(());
    }
    let Ok(Ok(place)) =
        tokio::time::timeout(TRIAL_PATIENCE, node.trial.clone().acquire_owned()).await
    else {
        let status = if pass.is_undoing { Status::Undoing } else { Status::Retrying };
        let wait = Wait::until(Due::After(TRIAL_DELAY.mul_f32(0.5 + fastrand::f32())));
        return Break(Some(Commit::new(pass.job.id, pass.job.pass, Fate::Wait(status, wait))));
    };
    pass.begin_trial(place);
    pass.save(pass.checkpoint()).await.map_or(Break(None), |_| Continue(()))
}

/// The commit for `outcome`, once nothing of the handler is left. `None` if the row needs nothing.
async fn conclude(pass: &Pass, outcome: Option<Outcome>) -> Option<Commit> {
    pass.drained().await;
    let outcome = outcome?;
    let error = if let Outcome::Failed(fault) = &outcome { Some(fault.message()) } else { None };
    let commit = pass.conclude(outcome);
    match (error, &commit.fate) {
        (Some(error), Fate::Wait(Status::Retrying, _)) => {
            tracing::warn!(?error, "the attempt failed, and will be retried")
        }
        (Some(error), _) => tracing::error!(?error, "the job failed"),
        (None, _) => {}
    }
    Some(commit)
}
