//! SIGKILL at random moments, again and again.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use relino::{Cause, Context, Handle, Relino, Request, Succeeded, job, step};

use super::jobs::write;
use super::{causes, output};
use crate::support::process::{Parent, Plan, Process};
use crate::support::{Probe, eventually, setup};

const BURSTS: usize = 3;
const KILLS_PER_BURST: usize = 4;
const JOBS_PER_KILL: usize = 12;

/// Feeds two nodes with jobs, and kills and replaces one of them while those run. Each burst of
/// kills after the first begins as lost jobs resume, so that it hits recovery too.
///
/// Gives the jobs, and the nodes that are left to finish them.
async fn kill_repeatedly<T>(
    relino: &Relino,
    plan: Plan,
    probe: &Probe,
    request: impl Fn(usize) -> Request<T>,
) -> (Vec<Handle<T>>, Vec<Process>) {
    let plan = Plan { concurrency: JOBS_PER_KILL / 3, ..plan };
    let mut nodes = vec![plan.spawn("n", probe), plan.spawn("n", probe)];
    let mut jobs: Vec<Handle<T>> = Vec::new();
    for burst in 0..BURSTS {
        let resumed = probe.count("resumed");
        eventually(async || {
            burst == 0 || probe.count("resumed") > resumed || all_have_ended(&jobs).await
        })
        .await;
        for _ in 0..KILLS_PER_BURST {
            let steps = probe.count("step") + fastrand::usize(1..=JOBS_PER_KILL);
            let wave = (jobs.len()..).take(JOBS_PER_KILL).map(&request);
            jobs.extend(relino.enqueue_many(wave).await.unwrap());
            probe.seen_times("step", steps).await;
            nodes.remove(0).kill().await;
            nodes.push(plan.spawn("n", probe));
        }
    }
    eventually(async || all_have_ended(&jobs).await).await;
    assert!(probe.count("resumed") > 0, "no kill hit a running job");
    (jobs, nodes)
}

async fn all_have_ended<T>(jobs: &[Handle<T>]) -> bool {
    tokio::time::sleep(Duration::from_millis(50)).await;
    let statuses = futures_util::future::try_join_all(jobs.iter().map(Handle::status)).await;
    statuses.unwrap().iter().all(|status| status.has_ended())
}

fn note_if_resumed(ctx: &Context, parent: &Parent) {
    if ctx.last_error().is_some_and(|failure| failure.cause() == Cause::LostNode) {
        parent.note("resumed");
    }
}

async fn work_a_little(parent: &Parent, most_millis: u64) {
    parent.note("step");
    tokio::time::sleep(Duration::from_millis(fastrand::u64(..most_millis))).await;
}

const STEPS: usize = 4;

/// Gives another number each time that it runs.
#[step]
async fn draw(_: &Context, #[state] parent: &Parent, step: &str) -> anyhow::Result<u32> {
    parent.note(format_args!("ran {step}"));
    work_a_little(parent, 40).await;
    Ok(fastrand::u32(..))
}

#[job(retries = 0, on_success = nodes_drawn)]
async fn nodes_draws(
    ctx: &Context,
    #[state] parent: &Parent,
    n: usize,
) -> anyhow::Result<Vec<u32>> {
    note_if_resumed(ctx, parent);
    let mut numbers = Vec::new();
    for i in 0..STEPS {
        let step = format!("{n}.{i}");
        let number = draw(ctx, &step).key(i).await?;
        parent.note(format_args!("got {step} {number}"));
        numbers.push(number);
    }
    Ok(numbers)
}

#[job]
async fn nodes_drawn(
    ctx: &Context,
    #[state] parent: &Parent,
    job: Succeeded<Vec<u32>>,
) -> anyhow::Result<()> {
    parent.note(format_args!("callback {} {}", job.id, ctx.job_id()));
    parent.note(format_args!("called back for {}", job.id));
    Ok(())
}

/// The judge is what the processes said as they ran. A step that has returned to its job has been
/// checkpointed.
#[tokio::test]
async fn jobs_finish_and_no_checkpointed_step_runs_again() {
    let (site, relino, probe) = setup().await;
    let plan = Plan::new(&site, &["nodes_draws", "nodes_drawn"]);
    let (jobs, _nodes) = kill_repeatedly(&relino, plan, &probe, nodes_draws).await;
    for job in &jobs {
        output(job).await;
        probe.seen(&format!("called back for {}", job.id())).await;
    }

    let (events, mut got, mut callbacks) = (probe.events(), HashMap::new(), HashSet::new());
    for event in &events {
        match event.split(' ').collect::<Vec<_>>()[..] {
            ["ran", step] => assert!(!got.contains_key(step), "step {step} ran again"),
            ["got", step, number] => assert_eq!(*got.entry(step).or_insert(number), number),
            ["callback", ..] => _ = callbacks.insert(event),
            _ => {}
        }
    }
    assert_eq!(callbacks.len(), jobs.len(), "each job has one callback");
    for (n, job) in jobs.iter().enumerate() {
        for (i, number) in output(job).await.into_iter().enumerate() {
            probe.seen(&format!("got {n}.{i} {number}")).await;
        }
        assert!(causes(job).await.iter().all(|cause| *cause == Cause::LostNode));
    }
}

const ACCOUNTS: usize = 5;

/// The two halves of transfer `n`: an account, and what it gains.
fn halves(n: usize) -> [(usize, i64); 2] {
    [(n % ACCOUNTS, -1 - n as i64), (n / 2 % ACCOUNTS, 1 + n as i64)]
}

#[job(backoff = "100ms")]
async fn nodes_transfer(ctx: &Context, #[state] parent: &Parent, n: usize) -> anyhow::Result<()> {
    note_if_resumed(ctx, parent);
    for (key, (account, amount)) in ["debit", "credit"].into_iter().zip(halves(n)) {
        let sql = format!(
            "UPDATE ns_account SET balance = balance + {amount} WHERE id = {account};
             INSERT INTO ns_ledger VALUES ({amount})"
        );
        write(ctx, parent, key, &sql, work_a_little(parent, 10)).await?;
    }
    Ok(())
}

#[tokio::test]
async fn transfers_in_tx_steps_take_effect_exactly_once() {
    let (site, relino, probe) = setup().await;
    site.sql(
        "CREATE TABLE ns_account (id BIGINT PRIMARY KEY, balance BIGINT NOT NULL);
         CREATE TABLE ns_ledger (amount BIGINT NOT NULL);
         INSERT INTO ns_account VALUES (0, 1000), (1, 1000), (2, 1000), (3, 1000), (4, 1000)",
    )
    .await;
    let plan = Plan::new(&site, &["nodes_transfer"]);
    let (jobs, _nodes) = kill_repeatedly(&relino, plan, &probe, nodes_transfer).await;

    let (mut balances, mut ledger) = ([1000; ACCOUNTS], Vec::new());
    for (n, job) in jobs.iter().enumerate() {
        output(job).await;
        for (account, amount) in halves(n) {
            balances[account] += amount;
            ledger.push(amount);
        }
    }
    ledger.sort();
    assert_eq!(site.sql("SELECT amount FROM ns_ledger ORDER BY amount").await, ledger);
    let stored = site.sql("SELECT balance FROM ns_account ORDER BY id").await;
    assert_eq!(stored.iter().sum::<i64>(), 5000);
    assert_eq!(stored, balances);
}
