//! What a node has begun does not count once its job has gone to another.

#![cfg(unix)]

use relino::{Context, Status, StepStatus, job};

use super::*;
use crate::nodes::jobs::{nodes_quick, write};
use crate::support::process::{Parent, Plan, Process};
use crate::support::{LEASE, Site, eventually, output, setup};

/// Notes `pass over on <node>` when it is dropped.
struct Pass<'a>(&'a Parent);

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        self.0.note(format_args!("pass over on {}", self.0.node));
    }
}

async fn pause(parent: &Parent) {
    parent.note(format_args!("paused on {}", parent.node));
    parent.says("go").await;
}

#[job(retries = 0)]
async fn proof_late_tx(
    ctx: &Context,
    #[state] parent: &Parent,
    pauses_inside: bool,
) -> anyhow::Result<()> {
    let _pass = Pass(parent);
    if !pauses_inside {
        pause(parent).await;
    }
    let insert = format!("INSERT INTO ns_ledger VALUES ({})", parent.node);
    let then = async {
        if pauses_inside {
            pause(parent).await;
        }
        parent.note(format_args!("wrote on {}", parent.node));
    };
    Ok(write(ctx, parent, "only", &insert, then).await?)
}

#[job(retries = 0)]
async fn proof_late_spawn(ctx: &Context, #[state] parent: &Parent) -> anyhow::Result<()> {
    let _pass = Pass(parent);
    pause(parent).await;
    ctx.spawn("child", nodes_quick(format!("child of {}", parent.node))).await?;
    Ok(())
}

/// A job that is paused on the node `1`, which has so long a lease that it learns of nothing.
struct Takeover {
    site: Site,
    probe: Probe,
    plan: Plan,
    job: Handle<()>,
    first: Process,
}

impl Takeover {
    async fn of(request: Request<()>) -> Self {
        let (site, relino, probe) = setup().await;
        site.sql("CREATE TABLE ns_ledger (node BIGINT NOT NULL)").await;
        let plan = Plan { concurrency: 1, ..Plan::new(&site, &[request.name()]) };
        let job = relino.enqueue(request).await.unwrap();
        let first = Plan { lease: LEASE * 1000, ..plan.clone() }.spawn("1", &probe);
        probe.seen("paused on 1").await;
        Self { site, probe, plan, job, first }
    }

    /// Gives the job to the node `2`. Then lets `1` go on, and after it `2`.
    async fn finish(mut self) -> (Site, Probe) {
        self.site.sql("UPDATE ns_node SET lost_at = seen_at").await;
        let mut second = self.plan.spawn("2", &self.probe);
        self.probe.seen("paused on 2").await;
        self.first.tell("go").await;
        self.probe.seen("pass over on 1").await;
        self.first.terminate().await;
        assert_eq!(self.job.status().await.unwrap(), Status::Running);
        assert_eq!(self.site.sql("SELECT count(*) FROM ns_record").await, [0]);

        second.tell("go").await;
        output(&self.job).await;
        (self.site, self.probe)
    }
}

#[tokio::test]
async fn a_tx_step_that_begins_after_the_takeover_is_rolled_back() {
    let (site, _) = Takeover::of(proof_late_tx(false)).await.finish().await;
    assert_eq!(site.sql("SELECT node FROM ns_ledger").await, [2]);
}

/// On SQLite an open transaction keeps every other node from taking over.
#[tokio::test]
#[ignore = "needs a server"]
async fn a_tx_step_that_is_open_during_the_takeover_is_rolled_back() {
    let takeover = Takeover::of(proof_late_tx(true)).await;
    // The node reports a slow step. If that were refused, it would never get to the commit.
    let is_running = |step: &relino::StepInfo| step.status() == StepStatus::Running;
    eventually(async || takeover.job.steps().await.unwrap().iter().any(is_running)).await;
    let (site, probe) = takeover.finish().await;
    assert_eq!(probe.count("wrote on 1"), 1);
    assert_eq!(site.sql("SELECT node FROM ns_ledger").await, [2]);
}

#[tokio::test]
async fn a_spawn_after_the_takeover_starts_no_child() {
    let (site, _) = Takeover::of(proof_late_spawn()).await.finish().await;
    let children = "SELECT count(*) FROM ns_job WHERE args LIKE '%child of";
    assert_eq!(site.sql(&format!("{children} 1%' UNION ALL {children} 2%'")).await, [0, 1]);
}

/// Its first choice would work on any node but `1`.
#[job(retries = 0)]
async fn proof_falls_back(ctx: &Context, #[state] parent: &Parent) -> anyhow::Result<()> {
    let first_choice = async {
        parent.note(format_args!("first choice on {}", parent.node));
        anyhow::ensure!(parent.node != "1", "it is down");
        Ok(())
    };
    if ctx.step("first choice", first_choice).await.is_err() {
        let fallback = async {
            pause(parent).await;
            anyhow::Ok(())
        };
        ctx.step("fallback", fallback).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_kill_inside_the_fallback_does_not_bring_back_the_first_choice() {
    let Takeover { site, probe, plan, job, first } = Takeover::of(proof_falls_back()).await;
    first.kill().await;
    site.sql("UPDATE ns_node SET lost_at = seen_at").await;
    let mut second = plan.spawn("2", &probe);
    second.tell("go").await;
    output(&job).await;
    second.terminate().await;
    assert_eq!(probe.events(), ["first choice on 1", "paused on 1", "paused on 2"]);
}
