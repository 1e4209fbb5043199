//! The one writer of [`Commit`]s: checkpoints, completions and `#[tx]` alike.
//!
//! Locks are taken in one order: live rows by id, then keys, then gates, then the rows that wait
//! at those. Every write is fenced by the job's
//! `pass`, so that of a former owner changes nothing.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use relino_core::commit::{Commit, Effects, Fate};
use relino_core::id::JobId;
use relino_core::json;
use relino_core::new_job::Enqueued;
use relino_core::record::{Children, Record};
use relino_core::status::StepKind;

use super::enqueue::enqueue;
use super::line::{self, Traffic};
use super::live::{Live, Rewrite};
use super::{reader, record};
use crate::db::{Db, IfTaken, Rows, Session, session};
use crate::error::Result;

/// What the owner learns from a commit that was not refused.
#[derive(Debug, Default)]
pub struct Receipt {
    /// Whether someone has asked to cancel the job.
    pub cancelled: bool,
    /// Whether a gate has parked the job.
    pub is_blocked: bool,
    /// Whether its position was skipped before it came to its turn.
    pub is_skipped: bool,
    /// What became of the commit's spawns.
    pub spawned: Vec<Enqueued>,
}

/// The outcome of a batch of commits.
pub struct Applied {
    /// For each commit, its receipt, or `None` if it was refused.
    pub receipts: Vec<Option<Receipt>>,
    /// Whether any job may have become claimable.
    pub has_new_work: bool,
}

/// Applies `commits` in a transaction of their own.
pub async fn store(db: &Db, commits: &[&Commit], deadline: Option<Instant>) -> Result<Applied> {
    match commits.iter().all(|commit| commit.is_repeatable()) {
        true => session!(db.write(), |s| apply(s, commits).await?).await,
        false => session!(db.write_once(deadline), |s| apply(s, commits).await?).await,
    }
}

/// Applies `commits`.
///
/// A completion without effects is fenced by the move itself, and gets a receipt whether it was
/// refused or not. An owner that must know gives it empty effects.
pub async fn apply(session: &mut Session<'_>, commits: &[&Commit]) -> Result<Applied> {
    let mut live = Live::default();
    let mut ids = Vec::new();
    for commit in commits.iter().filter(|commit| !commit.is_plain()) {
        ids.push(commit.id);
        if let Some(effects) = &commit.effects {
            ids.extend(&effects.cancels);
        }
    }
    live.lock(session, ids).await?;

    let mut receipts = Vec::with_capacity(commits.len());
    for commit in commits {
        receipts.push(match &commit.fate {
            Fate::End(end) if commit.is_plain() => {
                live.end_if_owned(
                    commit.id,
                    commit.pass,
                    Cow::Borrowed(end),
                    commit.state.as_deref(),
                );
                Some(Receipt::default())
            }
            _ => change_if_owned(&mut live, commit, session),
        });
    }

    let mut accepted: Vec<_> = (commits.iter().zip(&mut receipts))
        .filter_map(|(commit, receipt)| {
            let (effects, receipt) = (commit.effects.as_deref()?, receipt.as_mut()?);
            Some(Accepted { id: commit.id, pass: commit.pass, effects, receipt })
        })
        .collect();
    let has_spawned = spawn(session, &mut accepted).await?;
    write_records(session, &accepted).await?;
    write_failures(session, &accepted).await?;
    let forgotten: Vec<_> =
        accepted.iter().filter(|job| job.effects.forget).map(|job| job.id).collect();
    record::forget(session, &forgotten).await?;
    let cancels: Vec<_> =
        accepted.iter().flat_map(|job| job.effects.cancels.iter().copied()).collect();
    live.cancel(session, &cancels).await?;
    live.wake_or_owe(session, accepted.iter().filter_map(|job| job.effects.wake).collect()).await?;
    pass_gates(session, &mut live, &mut accepted).await?;
    let has_new_work = live.write(session).await? || has_spawned;
    Ok(Applied { receipts, has_new_work })
}

fn change_if_owned<'a>(
    live: &mut Live<'a>,
    commit: &'a Commit,
    session: &Session<'_>,
) -> Option<Receipt> {
    let now = live.now;
    let job =
        live.get(commit.id).filter(|job| job.row.pass == commit.pass && job.row.owner.is_some())?;
    let receipt = Receipt { cancelled: job.row.cancelled, ..Receipt::default() };
    let records = commit.effects.iter().flat_map(|effects| &effects.records);
    job.row.cleanup |= records.into_iter().any(Record::needs_cleanup);
    if let Some(state) = commit.state.as_ref().filter(|_| Some(commit.state_order) >= job.row.saved)
    {
        job.row.saved = Some(commit.state_order);
        // An owner takes note of a loss before it writes any state.
        (job.state, job.row.lost_by) = (Some(state.as_str()), None);
    }
    if let Some(lane) = commit.effects.as_ref().and_then(|effects| effects.lane.as_deref()) {
        job.rewrite = Some(Rewrite { lane, args: None, options: None });
    }
    match &commit.fate {
        Fate::Stay => {}
        Fate::Release => job.row.release(),
        Fate::Wait(status, wait) => {
            job.row.park(*status, session.clock().due(now, wait.due), wait.wake_on, now);
            live.give_up_permit(commit.id);
        }
        Fate::End(end) => {
            live.end_if_owned(commit.id, commit.pass, Cow::Borrowed(end), commit.state.as_deref())
        }
    }
    Some(receipt)
}

/// A commit that passed the fence and has effects.
struct Accepted<'a> {
    id: JobId,
    pass: i64,
    effects: &'a Effects,
    receipt: &'a mut Receipt,
}

async fn pass_gates(
    session: &mut Session<'_>,
    live: &mut Live<'_>,
    accepted: &mut [Accepted<'_>],
) -> Result<()> {
    let entries = accepted.iter().filter_map(|job| Some((job.id, job.effects.entry.as_ref()?)));
    let passed = accepted.iter().filter_map(|job| job.effects.passed.as_ref()).collect();
    let limits = accepted.iter().filter_map(|job| Some((job.id, job.effects.concurrency?)));
    let limits: HashMap<_, _> = limits.collect();
    let limits = live.freed.iter().filter_map(|(gate, id)| Some((gate.clone(), *limits.get(id)?)));
    let (entries, limits) = (entries.collect(), limits.collect());
    let traffic = Traffic { entries, passed, limits, stalled: Vec::new() };
    let skipped = line::settle(session, live, traffic).await?;
    for job in accepted.iter_mut().filter(|job| job.effects.entry.is_some()) {
        job.receipt.is_blocked = live.get(job.id).is_none_or(|job| job.row.owner.is_none());
        job.receipt.is_skipped = skipped.contains(&job.id);
    }
    Ok(())
}

async fn spawn(session: &mut Session<'_>, accepted: &mut [Accepted<'_>]) -> Result<bool> {
    let jobs: Vec<_> = accepted.iter().flat_map(|job| &job.effects.spawns).collect();
    let mut enqueued = enqueue(session, &jobs).await?.into_iter();
    let mut reads = Vec::new();
    for job in accepted {
        job.receipt.spawned = enqueued.by_ref().take(job.effects.spawns.len()).collect();
        let children = job.effects.spawns.iter().zip(&job.receipt.spawned);
        let found = children.filter(|(new, old)| old.is_duplicate && new.options.parent.is_some());
        reads.extend(found.map(|(_, old)| (old.id, job.id)));
    }
    reader::insert(session, &reads).await?;
    Ok(!jobs.is_empty())
}

async fn write_records(session: &mut Session<'_>, accepted: &[Accepted<'_>]) -> Result<()> {
    // A statement may not write one row twice, so the later of two versions wins here.
    let mut latest = BTreeMap::new();
    for job in accepted {
        for record in &job.effects.records {
            let children = (record.detail.kind == StepKind::Spawn).then(|| {
                let spawned = job.receipt.spawned.iter();
                json::own(
                    &spawned.map(|child| (child.id, child.is_duplicate)).collect::<Children>(),
                )
            });
            latest.insert((job.id, &record.path), (record, children));
        }
    }
    let records: Vec<_> = (latest.iter())
        .map(|((id, _), (record, children))| {
            (*id, *record, children.as_deref().or(record.output.as_deref()))
        })
        .collect();
    record::put(session, &records).await
}

async fn write_failures(session: &mut Session<'_>, accepted: &[Accepted<'_>]) -> Result<()> {
    let failures: Vec<_> = (accepted.iter())
        .flat_map(|job| job.effects.failures.iter().map(|failure| (job.id, job.pass, failure)))
        .collect();
    let rows = Rows::of(&failures)
        .id("job", |(id, ..)| *id)
        .id("id", |(.., failure)| failure.id)
        .int("pass", |(_, pass, _)| *pass)
        .text("detail", |(.., failure)| &failure.detail);
    session.insert("failure", rows, IfTaken::Skip).await.map(drop)
}
