//! Jobs that are split into parts.

use relino::Succeeded;
use relino::admin::Action;

use super::*;

/// Its last part runs until the test notes `release`.
#[job(shards = 6, key = month, on_success = cluster_billed)]
async fn cluster_bill(
    ctx: &Context,
    #[state] probe: &Probe,
    month: String,
) -> anyhow::Result<String> {
    let shard = ctx.shard();
    probe.note(shard.index);
    if shard.index == 5 {
        probe.seen("release").await;
    }
    Ok(format!("{month} {}/{}", shard.index, shard.count))
}

#[job]
async fn cluster_billed(#[state] probe: &Probe, job: Succeeded<Vec<String>>) -> anyhow::Result<()> {
    probe.note(format!("billed {}", job.output.len()));
    Ok(())
}

/// Its second part fails `failures` times. Each part gives its attempt.
#[job(shards = 3, retries = 2, backoff = "0s")]
async fn cluster_uneven(
    ctx: &Context,
    #[state] probe: &Probe,
    failures: usize,
) -> anyhow::Result<u32> {
    let (index, runs) = (ctx.shard().index, probe.note(ctx.shard().index));
    anyhow::ensure!(index != 1 || runs > failures, "part {index} broke");
    Ok(ctx.attempt())
}

#[job(shards = 3)]
async fn cluster_dozes(ctx: &Context) -> anyhow::Result<()> {
    Ok(ctx.sleep("nap", HOUR).await?)
}

#[job(shards = 2, every = "300ms", misfire = "all")]
async fn cluster_sweep(ctx: &Context, #[state] probe: &Probe) -> anyhow::Result<()> {
    note_tick(ctx, probe, &ctx.shard().index.to_string())
}

fn runs(probe: &Probe) -> [usize; 3] {
    ["0", "1", "2"].map(|index| probe.count(index))
}

#[tokio::test]
async fn each_part_has_its_index_and_the_job_ends_when_all_have() {
    let mut cluster = Cluster::of(&["cluster_bill", "cluster_billed"]).await;
    let job = cluster.enqueue(cluster_bill("May".to_owned())).await;
    eventually(async || cluster.count(Status::Succeeded).await == 5).await;
    reaches(&job, Status::Waiting).await;
    assert_eq!(cluster.enqueue(cluster_bill("May".to_owned())).await.id(), job.id());

    cluster.probe.note("release");
    assert_eq!(output(&job).await, Vec::from_iter((0..6).map(|index| format!("May {index}/6"))));
    cluster.probe.seen("billed 6").await;
    cluster.stop().await;
    assert!((0..6).all(|index| cluster.probe.count(&index.to_string()) == 1));
    // The job, its parts, and one callback.
    assert_eq!(cluster.admin.count(&Filter::default()).await.unwrap(), 8);

    let parts = Filter { parent: Some(job.id()), ..Filter::default() };
    let parts = cluster.admin.jobs(&parts, None, 10).await.unwrap().items;
    let mut indexes: Vec<_> = parts.iter().map(|part| part.shard.unwrap().index).collect();
    indexes.sort_unstable();
    assert_eq!(indexes, [0, 1, 2, 3, 4, 5]);
}

#[tokio::test]
async fn a_part_is_retried_alone() {
    let mut cluster = Cluster::of(&["cluster_uneven"]).await;
    assert_eq!(cluster.run(cluster_uneven(2)).await, [1, 3, 1]);
    assert_eq!(runs(&cluster.probe), [1, 3, 1]);
    cluster.stop().await;
}

#[tokio::test]
async fn a_part_that_fails_for_good_fails_the_job_and_a_retry_runs_only_that_part() {
    let mut cluster = Cluster::of(&["cluster_uneven"]).await;
    let job = cluster.enqueue(cluster_uneven(3)).await;
    let error = soon(job.result()).await.unwrap_err();
    assert!(error.failure().unwrap().message().contains("part 1 broke"), "{error}");
    assert_eq!(runs(&cluster.probe), [1, 3, 1]);
    // The part has had the retries, and the job has nothing to try again.
    assert_eq!(error.failure().unwrap().attempt(), 1);

    cluster.admin.change_job(Action::Retry, job.id()).await.unwrap();
    assert_eq!(output(&job).await.len(), 3);
    assert_eq!(runs(&cluster.probe), [1, 4, 1]);
    cluster.stop().await;
}

#[tokio::test]
async fn cancelling_the_job_cancels_its_parts() {
    let mut cluster = Cluster::of(&["cluster_dozes"]).await;
    let job = cluster.enqueue(cluster_dozes()).await;
    eventually(async || cluster.count(Status::Waiting).await == 4).await;
    assert!(job.cancel().await.unwrap());
    eventually(async || cluster.count(Status::Cancelled).await == 4).await;
    cluster.stop().await;
}

#[tokio::test]
async fn every_part_of_a_scheduled_job_has_every_tick() {
    let mut cluster = Cluster::of(&["cluster_sweep"]).await;
    eventually(async || cluster.ticks("0").len() >= 3).await;
    cluster.stop().await;
    assert_unbroken(&cluster.ticks("0"), 300);
    assert_eq!(cluster.ticks("1")[..2], cluster.ticks("0")[..2]);
}

#[tokio::test]
async fn restarting_all_that_failed_runs_each_part_once_more() {
    let mut cluster = Cluster::of(&["cluster_uneven"]).await;
    let job = cluster.enqueue(cluster_uneven(3)).await;
    reaches(&job, Status::Failed).await;
    let failed = Filter::status(Status::Failed);
    let parts = Filter { parent: Some(job.id()), ..failed.clone() };
    let part = cluster.admin.jobs(&parts, None, 1).await.unwrap().items[0].id;
    assert_refused(cluster.admin.change_job(Action::Restart, part).await, "restart its parent");

    assert_eq!(cluster.admin.change(Action::Restart, failed).await.unwrap().changed, 1);
    eventually(async || cluster.count(Status::Succeeded).await == 6).await;
    assert_refused(cluster.admin.change_job(Action::Retry, part).await, "has been restarted");
    cluster.stop().await;
    assert_eq!((runs(&cluster.probe), cluster.count(Status::Failed).await), ([2, 4, 2], 0));
}
