//! Following a job from outside.

use std::time::SystemTime;

use anyhow::Context as _;
use relino::{Cause, Context, Error, JobId, Status, job, step};

use super::*;
use crate::support::{eventually, reaches};

#[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
struct Receipt {
    id: u64,
    total: f64,
}

const RECEIPT: Receipt = Receipt { id: u64::MAX, total: 0.1 + 0.2 };

#[job]
async fn engine_receipt(ctx: &Context, #[state] probe: &Probe) -> anyhow::Result<Receipt> {
    ctx.step("quick", async { anyhow::Ok([1, 2]) }).await?;
    let slow = async {
        probe.seen("release").await;
        anyhow::Ok(RECEIPT)
    };
    Ok(ctx.step("slow", slow).await?)
}

#[step]
async fn charge(ctx: &Context) -> anyhow::Result<()> {
    let refused = std::io::Error::other(format!("refused {}", ctx.attempt()));
    Err(refused).context("cannot reach the bank")
}

#[job(retries = 1, backoff = "0s")]
async fn engine_declined(ctx: &Context) -> anyhow::Result<()> {
    charge(ctx).await.context("no payment")
}

#[tokio::test]
async fn another_client_follows_a_job_and_its_steps_to_the_typed_result() {
    let (site, relino, probe) = setup().await;
    let id = relino.enqueue(engine_receipt()).await.unwrap().id().to_string();
    let job = site.connect().await.handle::<Receipt>(id.parse().unwrap());
    assert_eq!(job.status().await.unwrap(), Status::Queued);
    assert_steps(&job, &[]).await;

    let worker = start(&relino, &probe, &["engine_receipt"]).await;
    eventually(async || job.steps().await.unwrap().iter().any(|step| step.name() == "slow")).await;
    assert_eq!(job.status().await.unwrap(), Status::Running);
    let quick = ("quick", StepStatus::Succeeded, 1);
    assert_steps(&job, &[quick, ("slow", StepStatus::Running, 0)]).await;

    probe.note("release");
    assert_eq!(output(&job).await, RECEIPT);
    assert_eq!(job.status().await.unwrap(), Status::Succeeded);
    assert_steps(&job, &[quick, ("slow", StepStatus::Succeeded, 1)]).await;
    assert_eq!(job.steps().await.unwrap()[0].output(), Some("[1,2]"));
    assert_eq!(job.failures().await.unwrap(), []);
    worker.shutdown().await;
}

#[tokio::test]
async fn each_failed_attempt_keeps_its_error_chain_step_node_and_times() {
    let (_site, relino, probe) = setup().await;
    let worker = worker(&relino, &probe, &["engine_declined"]).name("köln-1");
    let worker = worker.start().await.unwrap();
    let job = relino.enqueue(engine_declined()).await.unwrap();
    let last = failure(&job).await;
    worker.shutdown().await;

    let failures = job.failures().await.unwrap();
    let order: Vec<_> = failures.iter().map(|f| (f.attempt(), f.step_try())).collect();
    assert_eq!(order, [(1, Some(1)), (1, None), (2, Some(2)), (2, None)]);
    assert_eq!(failures[3], last);
    assert_eq!(failures[0].messages(), ["cannot reach the bank", "refused 1"]);
    assert_eq!(
        last.messages(),
        ["no payment", "step `charge` failed", "cannot reach the bank", "refused 2"]
    );
    let now = SystemTime::now();
    for failure in &failures {
        assert_eq!((failure.cause(), failure.step()), (Cause::Error, Some("charge")));
        assert_says(failure.node(), "köln-1");
        assert!([now - HOUR, failure.started_at(), failure.ended_at(), now + HOUR].is_sorted());
    }
    assert_eq!(job.status().await.unwrap(), Status::Failed);
    let error = job.steps().await.unwrap()[0].error().unwrap();
    assert_eq!(error.message(), "cannot reach the bank: refused 2");
}

#[tokio::test]
async fn a_job_between_attempts_is_retrying() {
    let (_site, relino, probe) = setup().await;
    let worker = start(&relino, &probe, &["engine_declined"]).await;
    let job = relino.enqueue(engine_declined().backoff(HOUR)).await.unwrap();
    reaches(&job, Status::Retrying).await;
    assert_steps(&job, &[("charge", StepStatus::Failed, 1)]).await;
    worker.shutdown().await;
}

#[tokio::test]
async fn a_wrong_id_or_output_type_is_an_error() {
    let (_site, relino, probe) = setup().await;
    let unknown = relino.handle::<()>(JobId::generate());
    assert!(matches!(unknown.status().await, Err(Error::NotFound(_))));
    assert!(matches!(unknown.steps().await, Err(Error::NotFound(_))));
    assert!(matches!(soon(unknown.result()).await, Err(Error::NotFound(_))));

    let id = finish(&relino, &probe, echo("text")).await.id();
    assert_says(refusal(relino.handle::<u32>(id).result().await), "another type");
}
