//! Polls a handler until it returns, waits for good, or must be dropped.

use std::future::{pending, poll_fn};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use relino_core::conclude::{Facts, Outcome};
use relino_core::fault::Fault;
use tokio::time::{Instant, sleep, sleep_until};

use super::node::Node;
use crate::builtin::{split, undo};
use crate::context::{Context, Pass, Run, Stop, check_output, logged};

/// How often a running job saves its progress and looks for a cancellation.
const CHECK_IN: Duration = Duration::from_millis(500);

/// Gives the outcome of the pass, or `None` if its end has already been stored.
pub async fn drive(node: &Node, pass: &Arc<Pass>) -> Option<Outcome> {
    let outcome = match pass.flow(|flow| flow.verdict()) {
        Some(outcome) => outcome,
        None if !pass.lease.is_held() => Outcome::GivenBack,
        None => match call_handler(node, pass).await {
            // A handler that sees `is_cancelled` after the lease has lapsed rightly gives up.
            Outcome::Failed(_) if !pass.lease.is_held() => Outcome::GivenBack,
            outcome => outcome,
        },
    };
    pass.end_flow(outcome)
}

async fn call_handler(node: &Node, pass: &Arc<Pass>) -> Outcome {
    let ctx = Context::new(pass.clone(), None);
    let handler = match pass.is_undoing {
        true => undo::run(&ctx),
        false if pass.is_split() => split::run(&ctx),
        false => (pass.code.entry.run)(&ctx),
    };
    let mut handler = logged(&ctx, handler);
    let deadline = pass.state(|state| Facts::time_left(pass.code.entry.spec, state));
    let deadline =
        deadline.and_then(|(left, limit)| Some((Instant::now().checked_add(left)?, limit)));

    // A job that never waits pays for no timer and no subscription.
    let outcome = match poll_fn(|cx| Poll::Ready(poll(pass, &mut handler, cx))).await {
        Poll::Ready(outcome) => outcome,
        Poll::Pending => Box::pin(supervise(node, pass, &mut handler, deadline)).await,
    };
    // Dropping a handler runs the user's destructors.
    catch_unwind(AssertUnwindSafe(|| drop(handler)))
        .map_or_else(|panic| Outcome::Failed(Fault::panic(panic)), |()| outcome)
}

fn poll(pass: &Pass, handler: &mut Run<'_>, cx: &mut std::task::Context<'_>) -> Poll<Outcome> {
    let polled = catch_unwind(AssertUnwindSafe(|| handler.as_mut().poll(cx)));
    polled.unwrap_or_else(|panic| Poll::Ready(Err(Fault::panic(panic)))).map(|result| {
        match check_output(pass, result) {
            Ok(output) => Outcome::Returned(output.0),
            Err(fault) => Outcome::Failed(fault),
        }
    })
}

async fn supervise(
    node: &Node,
    pass: &Pass,
    handler: &mut Run<'_>,
    deadline: Option<(Instant, Duration)>,
) -> Outcome {
    let timeout = async {
        let Some((deadline, limit)) = deadline else { return pending().await };
        sleep_until(deadline).await;
        Outcome::Failed(Fault::timeout(limit))
    };
    // Checkpoints wake this task often. The rare events have a waker of their own, so that each of
    // those wakes does not poll them all again.
    let mut rare = FuturesUnordered::from_iter([async {
        tokio::select! {
            outcome = timeout => outcome,
            () = pass.lease.lapsed.cancelled() => Outcome::GivenBack,
            () = node.out_of_grace.cancelled() => Outcome::GivenBack,
            () = check_in_until_cancelled(node, pass) => Outcome::Cancelled,
        }
    }]);
    tokio::select! {
        biased;
        outcome = poll_fn(|cx| poll(pass, handler, cx)) => outcome,
        outcome = verdict(pass) => outcome,
        Some(outcome) = rare.next() => outcome,
    }
}

/// Waits until the pass can do no more.
async fn verdict(pass: &Pass) -> Outcome {
    loop {
        pass.flow_changed.notified().await;
        // A combinator may have yielded before it polled all of its futures. The handler is polled
        // again at each yield, and is done only once that changes nothing.
        let changes = pass.flow(|flow| flow.changes());
        tokio::task::yield_now().await;
        match pass.flow(|flow| (flow.changes() == changes, flow.verdict())) {
            (false, Some(Outcome::Suspended(_))) => pass.flow_changed.notify_one(),
            (_, Some(outcome)) => return outcome,
            (_, None) => {}
        }
    }
}

/// Returns once the job has been cancelled and its steps in flight have had their grace.
async fn check_in_until_cancelled(node: &Node, pass: &Pass) {
    while !pass.flow(|flow| matches!(flow.stopped(), Some(Stop::Cancelled))) {
        // All of a node's jobs check in at the same moments, and so share one statement.
        let phase = node.started.elapsed().as_millis() % CHECK_IN.as_millis();
        sleep(CHECK_IN - Duration::from_millis(phase as u64)).await;
        pass.check_in().await;
    }
    sleep(node.settings.cancel_grace).await;
}
