//! The pass that cleans up after a job that has failed for good or been cancelled.
//!
//! It works from the records alone. The job's own function is not called again.

use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;

use relino_core::fault::{Cause, Fault};
use relino_core::job::Ending;
use relino_core::record::Record;
use relino_core::replay;
use relino_core::spec::StepSpec;
use relino_core::status::StepStatus;

use crate::context::{Context, Interrupt, Open, Output, Pass, Run, Scope};

pub fn run(ctx: &Context) -> Run<'_> {
    Box::pin(async {
        match clean_up(ctx).await {
            Ok(Err(fault)) => Err(fault),
            result => super::finish(&ctx.pass, result.map(drop)).await,
        }
    })
}

/// The inner result is that of the undo steps.
async fn clean_up(ctx: &Context) -> Result<Result<(), Fault>, Interrupt> {
    let pass = &*ctx.pass;
    let journal = &pass.steps().await?.journal;
    let mut records: Vec<_> =
        journal.lock().records().filter(|record| record.needs_cleanup()).cloned().collect();
    records.sort_by_key(|record| Reverse(record.detail.order));

    if pass.state(|state| state.ending == Some(Ending::Cancelled)) {
        for children in
            records.iter().flat_map(Record::own_children).collect::<Vec<_>>().chunks(2000)
        {
            let mut commit = pass.checkpoint();
            commit.effects().cancels = children.to_vec();
            Open::new(pass, None).save(commit).await?;
        }
    }

    for mut record in records.into_iter().filter(|record| record.detail.undo.is_some()) {
        if pass.host.is_closing.load(Relaxed) {
            return Err(Open::new(pass, None).suspend(pass.now()).await);
        }
        record.detail.status = match record.detail.status {
            StepStatus::Succeeded => match undo(ctx, &record).await {
                Ok(_) => StepStatus::Undone,
                Err(fault) => return Ok(Err(fault)),
            },
            StepStatus::Running | StepStatus::InDoubt => StepStatus::InDoubt,
            _ if record.detail.unknown_end => StepStatus::InDoubt,
            _ => continue,
        };
        save(pass, &record).await?;
        if record.detail.status == StepStatus::InDoubt {
            return Err(replay::doubt(&record.path).into());
        }
    }
    Ok(Ok(()))
}

async fn undo(ctx: &Context, record: &Record) -> Result<Output, Fault> {
    let (pass, name) = (&ctx.pass, record.detail.undo.as_deref().unwrap_or_default());
    let Some(undo) = pass.host.undoable.get(name).and_then(|step| step.undo) else {
        let message = format!(
            "this program has no step `{name}` with an `undo`; if it was renamed, add `aliases`"
        );
        return Err(Fault::new(Cause::Error, message).in_step(&record.path));
    };
    let place = Record { path: relino_core::path::of_undo(&record.path), ..Record::default() };
    let inside =
        Context::new(pass.clone(), Some(Scope::new(&StepSpec::DEFAULT, place, pass.attempt)));
    let _open = Open::new(pass, None);
    undo(&inside, record.output.as_deref().unwrap_or("null")).await
}

/// Overwrites a record, which keeps its place in the order.
async fn save(pass: &Pass, record: &Record) -> Result<(), Interrupt> {
    let mut commit = pass.checkpoint();
    commit.effects().records.push(record.clone());
    Open::new(pass, None).save(commit).await.map(drop)
}
