//! A schedule is a keyed job that enqueues the run of each tick, and waits for the next.
//!
//! The run and the schedule's new position are one fenced commit, so a tick has one run however
//! many nodes there are. Its lane is claimed only by nodes whose code declares the schedule, and
//! each uses its own declaration: one that is removed from the code simply stops.

use std::time::Duration;

use futures_util::future::try_join_all;
use relino_core::backoff::Backoff;
use relino_core::fault::Fault;
use relino_core::job::Options;
use relino_core::request::{Due, NewJob};
use relino_core::spec::JobSpec;
use relino_core::status::Status;
use relino_core::tick::Position;
use relino_core::time::Millis;

use crate::client::Relino;
use crate::context::{Context, Interrupt, JobEntry, Open, Stop};
use crate::error::Result;
use crate::store::query;
use crate::store::wake::{Kind, Message};

/// Comes before the job's name in the name of its schedule.
pub const PREFIX: &str = "relino:schedule:";

const POSITION: &str = "position";

static SPEC: JobSpec = JobSpec {
    name: "relino:schedule",
    queue: super::QUEUE,
    key_ttl: Duration::ZERO,
    retries: u32::MAX,
    backoff: Backoff::Exponential { base: Duration::from_secs(1), cap: Duration::from_secs(60) },
    ..JobSpec::DEFAULT
};

pub static ENTRY: JobEntry = JobEntry {
    run: |ctx| Box::pin(async { super::finish(&ctx.pass, run(ctx).await).await }),
    ..JobEntry::new(&SPEC, module_path!())
};

/// Creates the schedules of `jobs` that do not exist, and has the others look at their code again.
pub async fn ensure(relino: &Relino, jobs: &[&'static JobSpec]) -> Result<()> {
    if jobs.is_empty() {
        return Ok(());
    }
    let schedule = |job: &&JobSpec| {
        let options = Options { key: Some(job.name.to_owned()), ..Options::default() };
        NewJob {
            lane: format!("{PREFIX}{}", job.name).into(),
            ..NewJob::new(&SPEC, "{}".to_owned(), options)
        }
    };
    let (store, deadline) = (relino.store(), relino.deadline());
    let schedules = store.enqueues.call(jobs.iter().map(schedule).collect(), deadline).await?;
    let existing = schedules.iter().filter(|schedule| schedule.is_duplicate);
    let wakes = existing.map(|schedule| {
        store.messages.call(Message { job: schedule.id, kind: Kind::Wake }, deadline)
    });
    try_join_all(wakes).await.map(drop)
}

async fn run(ctx: &Context) -> Result<(), Interrupt> {
    let (pass, job) = (&*ctx.pass, ctx.pass.code.subject);
    let Some(schedule) = &job.schedule else { return Ok(()) };
    let open = Open::new(pass, None);
    let mut position: Position = ctx.get(POSITION).ok().flatten().unwrap_or_default();
    loop {
        let wakes =
            follow_runs(ctx, &mut position).await.map_err(|_| Interrupt::Stop(Stop::Abandoned))?;
        let plan =
            position.advance(schedule, pass.job.enqueued_at, pass.now()).map_err(Fault::invalid)?;
        let run_of = |tick: &Millis| {
            let schedule = (!schedule.overlap).then_some(pass.job.id);
            let options =
                Options { schedule, failed_ticks: position.failures, ..Options::default() };
            NewJob { due: Due::At(*tick), ..NewJob::new(job, "{}".to_owned(), options) }
        };
        let runs: Vec<_> = plan.ticks.iter().map(run_of).collect();
        runs.iter().for_each(|run| position.started(run.id));

        // Nothing is awaited between these, so no other commit can save the position alone.
        ctx.set(POSITION, &position).map_err(|error| Fault::of(&error))?;
        if !runs.is_empty() {
            let mut commit = pass.checkpoint();
            commit.effects().spawns = runs;
            open.save(commit).await?;
        }
        open.wait(plan.until, Some(wakes + 1)).await?;
    }
}

/// Notes which runs have ended. Gives the schedule's wake counter, as read with them.
async fn follow_runs(ctx: &Context, position: &mut Position) -> Result<i64> {
    let (id, db) = (ctx.job_id(), &ctx.pass.store().db);
    let ids: Vec<_> = std::iter::once(id).chain(position.runs.iter().copied()).collect();
    let found = db.retry(None, |_| async {
        let mut link = db.read().await?;
        let found = query::find(&mut link.session(), &ids).await?;
        link.finish().await.map(|()| found)
    });
    let found = found.await?;
    for run in &ids[1..] {
        match found.get(run) {
            Some(job) => {
                job.ended_at.into_iter().for_each(|at| position.ended(*run, job.status, at))
            }
            // Failed jobs are always kept.
            None => position.ended(*run, Status::Succeeded, ctx.pass.now()),
        }
    }
    Ok(found.get(&id).map_or(0, |schedule| schedule.wakes))
}
