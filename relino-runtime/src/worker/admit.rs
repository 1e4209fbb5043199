//! The stages before a handler. Any of them may end the pass, with a commit or without.

use std::ops::ControlFlow::{self, Break, Continue};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use relino_core::commit::{Commit, Fate, Wait};
use relino_core::conclude::Outcome;
use relino_core::fault::Fault;
use relino_core::gate::{Entry, Kind, Permit};
use relino_core::lane::Lane;
use relino_core::new_job::Due;
use relino_core::rate::{self, Verdict};
use relino_core::route::Route;
use relino_core::status::Status;

use super::node::Node;
use crate::context::{Context, KeyOf, Pass, Stop};
use crate::db::session;
use crate::error::Result;
use crate::store::cluster::RECENT;
use crate::store::gate::Start;
use crate::store::query;

/// About how long a suspect that found no place waits before it tries again.
const TRIAL_DELAY: Duration = Duration::from_secs(1);

type Stage = ControlFlow<Option<Commit>>;

pub async fn admit(node: &Node, pass: &Arc<Pass>) -> Stage {
    let spec = pass.code.entry.spec;
    let has_gate =
        spec.concurrency.is_some() || spec.rate.is_some() || pass.options.position.is_some();
    // A plain job on its first pass has nothing to deal with.
    if pass.job.pass == 1 && !has_gate && spec.route == Route::Any {
        return Continue(());
    }
    let goes_on = || pass.flow(|flow| flow.stopped().is_none());
    Box::pin(async {
        if goes_on() {
            recover(pass).await?;
            check_budget(pass);
        }
        if goes_on() && !pass.is_undoing {
            or_give_back(pass, route(pass).await)?;
            pass_gates(pass).await?;
        }
        if goes_on() && !pass.is_undoing {
            or_give_back(pass, check_rate(pass).await)?;
        }
        if goes_on() { try_suspect(node, pass).await } else { Continue(()) }
    })
    .await
}

fn or_give_back(pass: &Pass, stage: Result<Stage>) -> Stage {
    stage.unwrap_or_else(|_| Break(Some(pass.conclude(Outcome::GivenBack))))
}

/// Takes note of a lost owner, before the job gets a chance to kill this node too.
async fn recover(pass: &Pass) -> Stage {
    let Some(lost_node) = &pass.job.lost_by else { return Continue(()) };
    tracing::warn!(node = ?lost_node, "the job's node was lost");
    let db = &pass.store().db;
    let doubt = session!(db.read(), None, |session| query::doubt(session, pass.job.id).await?);
    let commit = pass.recover(lost_node, doubt.await.ok().flatten());
    if commit.fate != Fate::Stay {
        return Break(Some(commit));
    }
    let Some(_) = pass.save(commit).await else { return Break(None) };
    // If a later stage fails the job, its records tell whether a step is in doubt.
    let _ = pass.steps().await;
    Continue(())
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

/// Moves the job to the lane of the node that its `route` chooses, unless that is this one.
async fn route(pass: &Pass) -> Result<Stage> {
    let (route, lane, own) =
        (pass.code.entry.spec.route, Lane::parse(&pass.job.lane), pass.lease.node);
    if lane.node == Some(own) || pass.is_split() || (lane.node.is_none() && route == Route::Any) {
        return Ok(Continue(()));
    }
    // This node claimed another's job because it took that one for dead, and must make sure.
    let store = pass.store();
    let members =
        store.members(if lane.node.is_some() { Duration::ZERO } else { RECENT }, None).await?;
    let mut chosen = lane.node.filter(|id| members.get(*id).is_some());
    if chosen.is_none() {
        let turn = match route {
            Route::RoundRobin => store.counts.call(Kind::Rota.gate(lane.name, None), None).await?,
            _ => 0,
        };
        let part = pass.options.shard.map_or(0, |shard| shard.index);
        let subject = format!("{part}:{}", pass.options.key.as_ref().unwrap_or(&pass.job.args));
        chosen = route.choose(&members.candidates(lane.name, lane.queue), &subject, turn as u64);
        chosen.and_then(|id| members.get(id)).map(|member| member.routed.fetch_add(1, Relaxed));
    }
    if chosen.is_none_or(|id| id == own) {
        return Ok(Continue(()));
    }
    let mut commit = pass.conclude(Outcome::GivenBack);
    commit.effects().lane = Some(Lane { node: chosen, ..lane }.encode());
    Ok(Break(Some(commit)))
}

/// Waits for the job's turn in its sequence, and for a permit. A job that is split takes the turn,
/// and its parts the permits.
async fn pass_gates(pass: &Arc<Pass>) -> Stage {
    let entry = pass.code.entry;
    let turn = pass.options.position.as_ref().and_then(|at| Some((at.head(), at.number?)));
    let permit = entry.spec.concurrency.filter(|_| !pass.is_split()).and_then(|permits| {
        let priority = Lane::parse(&pass.job.lane).priority.unwrap_or(entry.spec.priority);
        let gate = gate(pass, Kind::Permits, entry.spec.name, entry.concurrency_key)?;
        Some(Permit { gate, permits, place: Permit::place(priority, pass.scheduled_at()) })
    });
    // Only a job that has had its turn is handed a permit.
    let has_permit =
        permit.as_ref().is_some_and(|permit| pass.job.permit.as_ref() == Some(&permit.gate));
    if has_permit || (turn.is_none() && permit.is_none()) {
        return Continue(());
    }
    pass.change_state(|state| state.scheduled_at = state.scheduled_at.or(Some(pass.job.run_at)));
    let mut commit = pass.checkpoint();
    commit.effects().entry = Some(Entry { turn, permit });
    match pass.save(commit).await {
        Some(receipt) if receipt.is_skipped => {
            pass.stop(Stop::Halted(Fault::invalid("its position in its sequence was skipped")));
            Continue(())
        }
        Some(receipt) if !receipt.is_blocked => Continue(()),
        _ => Break(None),
    }
}

/// Lets an attempt start only as its `rate` allows. Waking is no start.
async fn check_rate(pass: &Arc<Pass>) -> Result<Stage> {
    let (entry, is_waking) = (pass.code.entry, pass.state(|state| state.started_at.is_some()));
    let Some(rate) = entry.spec.rate.filter(|_| !is_waking && !pass.is_split()) else {
        return Ok(Continue(()));
    };
    let subject = rate::subject("job", entry.spec.name, entry.spec.rate_name);
    let Some(gate) = gate(pass, Kind::Rate, &subject, entry.rate_key) else {
        return Ok(Continue(()));
    };
    let given = pass.change_state(|state| state.rate_due.take());
    Ok(match pass.store().starts.call(Start { gate, rate, given }, None).await? {
        Verdict::Start => Continue(()),
        Verdict::ComeBack(due) => Break(Some(pass.conclude(Outcome::Limited(due)))),
    })
}

/// The name of one of the job's gates. If its key cannot be worked out, the job is halted.
fn gate(pass: &Arc<Pass>, kind: Kind, subject: &str, key_of: Option<KeyOf>) -> Option<String> {
    let ctx = Context::new(pass.clone(), None);
    let key = catch_unwind(AssertUnwindSafe(|| key_of.map(|key_of| key_of(&ctx)).transpose()));
    let key = key.unwrap_or_else(|panic| Err(Fault::panic(panic)));
    let key = key.map_err(|fault| pass.stop(Stop::Halted(fault))).ok()?;
    Some(kind.gate(subject, key.as_deref()))
}

/// Lets a job that may have been killing nodes start only in this node's places for suspects.
async fn try_suspect(node: &Node, pass: &Pass) -> Stage {
    let losses = pass.state(|state| state.losses);
    if !losses.is_suspect() {
        return Continue(());
    }
    let Some(place) = node.stopping.run_until_cancelled(node.trials.enter(losses)).await.flatten()
    else {
        let status = if pass.is_undoing { Status::Undoing } else { Status::Retrying };
        let wait = Wait::until(Due::After(TRIAL_DELAY.mul_f32(0.5 + fastrand::f32())));
        return Break(Some(Commit::new(pass.job.id, pass.job.pass, Fate::Wait(status, wait))));
    };
    pass.begin_trial(place);
    pass.save(pass.checkpoint()).await.map_or(Break(None), |_| Continue(()))
}
