//! Adds to the history what relino's API and the application's table say at the end.

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use relino::admin::{Admin, Filter, JobSummary, MAX_PAGE};
use relino::{Failure, Status};
use serde::Deserialize;

use crate::history::{Ask, Event, Failed, Found, Kind, micros};
use crate::workload::Client;

/// It must be taken while the workers run.
pub async fn of_nodes(client: &Client) -> Result<()> {
    let admin = client.relino.admin();
    let unrunnable = admin.backlogs().await?.into_iter().filter(|backlog| !backlog.is_runnable);
    for kind in unrunnable.filter_map(|backlog| Kind::of(&backlog.name)) {
        client.journal.note(Event::Unrunnable(kind));
    }
    for node in admin.nodes().await? {
        if let Some(lost_at) = node.lost_at {
            let silence = micros(lost_at) - micros(node.seen_at);
            client.journal.note(Event::Lost { node: node.id, silence });
        }
    }
    Ok(())
}

/// It must be taken when no worker runs.
pub async fn of_jobs(client: &Client) -> Result<()> {
    let jobs = list(&client.relino.admin(), &Filter::default()).await?;
    for jobs in jobs.chunks(MAX_PAGE) {
        for found in try_join_all(jobs.iter().map(|job| describe(client, job))).await? {
            client.journal.note(Event::Found(found));
        }
    }
    for (ticket, item, pass) in client.app.ledger().await? {
        client.journal.note(Event::Posted { ticket: ticket as u64, item, pass: pass as u64 });
    }
    Ok(())
}

/// Every job that `filter` chooses.
pub async fn list(admin: &Admin, filter: &Filter) -> Result<Vec<JobSummary>> {
    let (mut jobs, mut after) = (Vec::new(), None);
    loop {
        let page = admin.jobs(filter, after.as_deref(), MAX_PAGE).await?;
        jobs.extend(page.items);
        after = page.next;
        if after.is_none() {
            return Ok(jobs);
        }
    }
}

async fn describe(client: &Client, job: &JobSummary) -> Result<Found> {
    #[derive(Deserialize)]
    struct Args {
        ask: Ask,
    }

    let handle = client.relino.handle::<u64>(job.id);
    let (output, failures) = match job.status {
        Status::Succeeded => (Some(handle.result().await?), Vec::from_iter(job.last_error.clone())),
        _ => (None, handle.failures().await?),
    };
    let failed = |failure: &Failure| Failed {
        attempt: failure.attempt(),
        cause: failure.cause(),
        step: failure.step().map(str::to_owned),
        message: failure.message(),
    };
    Ok(Found {
        job: job.id,
        kind: Kind::of(&job.name).with_context(|| format!("nobody asked for {job:?}"))?,
        ticket: serde_json::from_str(&job.args_preview).ok().map(|args: Args| args.ask.ticket),
        status: job.status,
        attempt: job.attempt,
        output,
        failures: failures.iter().filter(|it| it.step_try().is_none()).map(failed).collect(),
    })
}
