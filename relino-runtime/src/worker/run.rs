//! Runs one claimed job, in stages.

use std::ops::ControlFlow::{Break, Continue};
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use relino_core::commit::{Commit, Fate};
use relino_core::conclude::Outcome;
use relino_core::status::Status;
use tracing::Instrument;

use super::admit::admit;
use super::drive::drive;
use super::meter;
use super::node::Node;
use super::queue::{Queue, Ready};
use crate::context::Pass;

/// A commit up to this size is left to the group commit, and its slot goes to the next job.
const SMALL_COMMIT: usize = 4096;

/// Runs `first`, and then whatever the queue has ready, in one slot.
pub async fn fill_slot(node: Arc<Node>, queue: Arc<Queue>, first: Ready) {
    let (mut next, mut began) = (Some(first), Instant::now());
    while let Some(ready) = next {
        run(&node, ready, began).await;
        let now = Instant::now();
        let (successor, is_low) = queue.next(began, now);
        (next, began) = (successor, now);
        if is_low {
            node.has_room.notify_one();
        }
        tokio::task::coop::consume_budget().await;
    }
}

async fn run(node: &Node, Ready { job, code, lease }: Ready, began: Instant) {
    if !lease.is_held() || node.is_stopping() {
        return node.give_back(&job);
    }
    let pass = Pass::new(node.host.clone(), lease, code, job);
    let span = tracing::info_span!("job", job = code.entry.spec.name, id = %pass.job.id, attempt = pass.attempt);
    #[cfg(feature = "opentelemetry")]
    crate::trace::adopt(&span, &pass.options.trace);
    let stages = async {
        match admit(node, &pass).await {
            Break(commit) => (commit.as_ref().and_then(status), commit),
            Continue(()) => match conclude(&pass, drive(node, &pass).await).await {
                Some(commit) => (status(&commit), Some(commit)),
                // Its `#[tx]` has stored its success.
                None => (Some(Status::Succeeded), None),
            },
        }
    };
    let (status, commit) = pin!(stages).instrument(span).await;
    status.inspect(|status| meter::note(node, &pass, *status, began.elapsed()));
    let Some(commit) = commit else { return };
    // A suspect keeps its place until its outcome is stored, or the next could take it down too.
    if commit.weight() > SMALL_COMMIT || pass.is_on_trial() {
        node.save(commit).await;
    } else {
        node.save_later(commit);
    }
}

/// The status that a commit leaves its job with, unless that merely waits at a gate or is given back.
fn status(commit: &Commit) -> Option<Status> {
    match &commit.fate {
        Fate::Stay | Fate::Release | Fate::Wait(Status::Blocked, _) => None,
        Fate::Wait(status, _) => Some(*status),
        Fate::End(end) => Some(end.status),
    }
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
