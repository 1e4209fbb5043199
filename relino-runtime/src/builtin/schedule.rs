//! A schedule is a keyed job that enqueues the run of each tick, and waits for the next.
//!
//! The run and the schedule's new standing are one fenced commit, so a tick has one run however many
//! nodes there are. One that is made at run time has its definition as its arguments, and any node
//! times it. One that code declares has a lane that only nodes with that code claim, and each uses
//! its own declaration: a schedule that is removed from the code simply stops.

use futures_util::future::try_join_all;
use relino_core::fault::Fault;
use relino_core::name;
use relino_core::new_job::Due;
use relino_core::spec::JobSpec;
use relino_core::status::Status;
use relino_core::tick::{DECLARED, Definition, STANDING, Standing};

use crate::client::Relino;
use crate::context::{Context, Interrupt, JobEntry, Open, Pass, Stop};
use crate::error::Result;

static SPEC: JobSpec = JobSpec { name: name::SCHEDULE, ..super::ENDLESS };

pub static ENTRY: JobEntry = JobEntry {
    run: |ctx| Box::pin(async { super::finish(&ctx.pass, run(ctx).await).await }),
    ..JobEntry::new(&SPEC, module_path!())
};

/// The lane of the schedule that `job` declares.
pub fn lane(job: &JobSpec) -> String {
    format!("{DECLARED}{}", job.name)
}

/// Creates the schedules of `jobs` that do not exist, and has the others look at their code again.
pub async fn ensure(relino: &Relino, jobs: &[&'static JobSpec]) -> Result<()> {
    let put = |job: &&JobSpec| {
        let definition = Definition::declared(job)?;
        let schedule = definition.job(lane(job), job.name);
        Some(relino.store().schedules.call((schedule, definition), relino.deadline()))
    };
    try_join_all(jobs.iter().filter_map(put)).await.map(drop)
}

async fn run(ctx: &Context) -> Result<(), Interrupt> {
    let pass = &*ctx.pass;
    let stored: Definition = serde_json::from_str(&pass.job.args).map_err(Fault::invalid)?;
    let is_paused = stored.is_paused;
    let mut definition = Definition::declared(pass.code.subject).unwrap_or(stored);
    definition.schedule.enabled &= !is_paused;

    let open = Open::new(pass, None);
    let mut standing: Standing = ctx.get(STANDING).ok().flatten().unwrap_or_default();
    loop {
        let wakes =
            follow_runs(pass, &mut standing).await.map_err(|_| Interrupt::Stop(Stop::Abandoned))?;
        let plan = standing.advance(&definition.schedule, pass.job.enqueued_at, pass.now());
        let plan = plan.map_err(Fault::invalid)?;
        let runs =
            plan.ticks.iter().map(|tick| definition.run(pass.job.id, &standing, Due::At(*tick)));
        let runs: Vec<_> = runs.collect();
        runs.iter().for_each(|run| standing.started(run.id));
        super::advance(ctx, &open, &standing, runs).await?;
        open.wait(plan.until, Some(wakes + 1)).await?;
    }
}

/// Notes which runs have ended. Gives the schedule's wake counter, as it was no later than that.
async fn follow_runs(pass: &Pass, standing: &mut Standing) -> Result<i64> {
    let (wakes, found) = pass.store().find_watched(pass.job.id, standing.runs.clone()).await?;
    for (run, found) in standing.runs.clone().into_iter().zip(found) {
        match found {
            Some(job) => {
                job.ended_at.into_iter().for_each(|at| standing.ended(run, job.status, at))
            }
            // Failed jobs are always kept.
            None => standing.ended(run, Status::Succeeded, pass.now()),
        }
    }
    Ok(wakes)
}
