//! A worker that cannot work says so before it takes any job.

use relino::{Context, Status, job, step};

use super::*;

struct Mailer;

#[step]
async fn send(_: &Context, #[state] _mailer: &Mailer) -> anyhow::Result<()> {
    Ok(())
}

#[job(retries = 0)]
async fn engine_sends(ctx: &Context) -> anyhow::Result<()> {
    Ok(send(ctx).await?)
}

#[tokio::test]
async fn missing_state_is_named_with_its_job_and_the_mend() {
    let (_site, relino, _) = setup().await;
    let job = relino.enqueue(echo("")).await.unwrap();
    let message = refusal(relino.worker().only([ECHO]).state(Mailer).start().await);
    for part in ["job `engine_echo`", "Probe", ".state("] {
        assert_says(&message, part);
    }
    assert_eq!(job.status().await.unwrap(), Status::Queued);
}

#[job]
async fn engine_twin() -> anyhow::Result<()> {
    Ok(())
}

mod elsewhere {
    #[relino::job]
    async fn engine_twin() -> anyhow::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn two_jobs_of_one_name_are_refused_with_their_modules() {
    let (_site, relino, probe) = setup().await;
    let message = refusal(worker(&relino, &probe, &["engine_twin"]).start().await);
    for part in ["two jobs are named `engine_twin`", "startup`", "startup::elsewhere`", "name = "] {
        assert_says(&message, part);
    }
}

#[tokio::test]
async fn with_only_a_steps_missing_state_is_found_by_its_call() {
    let run = run(engine_sends()).await;
    let failure = failure(&run.job).await;
    assert_eq!(failure.step(), Some("send"));
    assert_says(failure, "Mailer");
}

#[tokio::test]
async fn bad_settings_are_refused() {
    let (site, relino, probe) = setup().await;
    let good = || worker(&relino, &probe, &[ECHO]);
    let cases = [
        (good().concurrency(0), "`concurrency` of 0"),
        (good().heartbeat(Duration::ZERO), "`heartbeat` must be at least"),
        (good().lease(Duration::ZERO), "`lease` at least"),
        (good().poll_interval(Duration::ZERO), "`poll_interval` above zero"),
        (good().heartbeat(millis(1000)).lease(millis(2999)), "lengthen the lease"),
        (good().name(""), "worker name is empty"),
        (good().name("x".repeat(256)), "limit of 255"),
        (good().queue("a\nb", 1), "control character"),
        (good().only_queues(["relino:x"]), "reserved"),
        (good().only(["engine_misspelt"]), "`engine_misspelt`, which this program does not have"),
        (good().only([""; 0]), "no jobs"),
    ];
    for (worker, reason) in cases {
        assert_says(refusal(worker.start().await), reason);
    }
    assert_eq!(site.sql("SELECT count(*) FROM ns_node").await, [0]);
}

#[tokio::test]
async fn the_largest_settings_work() {
    let (site, probe, most) = (Site::new(), Probe::default(), Duration::MAX);
    let relino = site.builder().timeout(most).connect(&site.url).await.unwrap();
    let job = relino.enqueue(echo("ran").retries(u32::MAX).backoff(most)).await.unwrap();
    let worker = worker(&relino, &probe, &[ECHO]).concurrency(usize::MAX).name("x".repeat(255));
    let worker = worker.lease(most).poll_interval(most).shutdown_grace(most).cancel_grace(most);
    let worker = worker.start().await.unwrap();
    assert_eq!(output(&job).await, "ran");
    soon(worker.shutdown()).await;
}
