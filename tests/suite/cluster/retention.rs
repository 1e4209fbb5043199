//! What is pruned, when, and what never is.

use std::time::Instant;

use relino::admin::Action;

use super::*;

const BRIEF: &str = "cluster_brief";

#[job(keep = "1ms", retries = 0)]
async fn cluster_brief(is_good: bool) -> anyhow::Result<u32> {
    anyhow::ensure!(is_good, "bad");
    Ok(7)
}

#[job(keep = "0s", key_ttl = "1h", retries = 0)]
async fn cluster_traceless(#[state] probe: &Probe, is_good: bool) -> anyhow::Result<()> {
    probe.note("ran");
    anyhow::ensure!(is_good, "bad");
    Ok(())
}

/// Leaves a row in every table that belongs to a job.
#[job(keep = "1h", key_ttl = "1h", backoff = "0s")]
async fn cluster_littering(ctx: &Context) -> anyhow::Result<()> {
    ctx.wait_for::<()>("go", HOUR).await?;
    anyhow::ensure!(ctx.attempt() > 1, "once");
    Ok(())
}

#[job(keep = "1h")]
async fn cluster_kept_an_hour() -> anyhow::Result<()> {
    Ok(())
}

#[job(keep = "1h")]
async fn cluster_guardian(ctx: &Context) -> anyhow::Result<u32> {
    let child = ctx.spawn("child", cluster_brief(true)).await?;
    ctx.wait_for::<()>("go", HOUR).await?;
    Ok(ctx.join(child).await?)
}

#[job(keep = "1h")]
async fn cluster_borrower(ctx: &Context) -> anyhow::Result<()> {
    let found = ctx.spawn("child", cluster_traceless(true).key("shared")).await?;
    ctx.join(found).await?;
    ctx.wait_for::<()>("go", 24 * HOUR).await?;
    Ok(())
}

async fn is_pruned<T>(job: &Handle<T>) {
    eventually(async || matches!(job.status().await, Err(Error::NotFound(_)))).await;
}

/// Returns once a whole round of pruning has happened since this was called.
async fn pruning(cluster: &Cluster) {
    for _ in 0..2 {
        is_pruned(&cluster.enqueue(cluster_brief(true)).await).await;
    }
}

async fn age_history(cluster: &Cluster, minutes: u64) {
    let update = format!("UPDATE ns_history SET ended_at = ended_at - {}", minutes * 60_000);
    cluster.site.sql(&update).await;
}

#[tokio::test]
async fn succeeded_and_cancelled_jobs_stay_for_keep_and_failed_ones_for_ever() {
    let mut cluster = Cluster::of(&[BRIEF, ECHO, "cluster_kept_an_hour"]).await;
    let (week, failed) =
        (cluster.enqueue(echo(1)).await, cluster.enqueue(cluster_brief(false)).await);
    let succeeded = cluster.enqueue(cluster_kept_an_hour()).await;
    let cancelled = cluster.enqueue(cluster_kept_an_hour().delay(HOUR)).await;
    assert!(cancelled.cancel().await.unwrap());
    eventually(async || cluster.rows("history").await == 4).await;

    age_history(&cluster, 50).await;
    pruning(&cluster).await;
    assert_eq!(cluster.rows("history").await, 4);

    age_history(&cluster, 10).await;
    is_pruned(&succeeded).await;
    is_pruned(&cancelled).await;
    assert_eq!(week.status().await.unwrap(), Status::Succeeded);

    age_history(&cluster, 10 * 365 * 24 * 60).await;
    is_pruned(&week).await;
    pruning(&cluster).await;
    assert_eq!(failed.status().await.unwrap(), Status::Failed);
    assert_eq!(failed.failures().await.unwrap().len(), 1);
    cluster.stop().await;
}

#[tokio::test]
async fn with_a_keep_of_zero_only_a_key_or_a_failure_keeps_a_job() {
    let mut cluster = Cluster::of(&[BRIEF, "cluster_traceless"]).await;
    is_pruned(&cluster.enqueue(cluster_traceless(true)).await).await;
    assert_eq!((cluster.probe.count("ran"), cluster.rows("history").await), (1, 0));

    let (good, bad) = (cluster_traceless(true).key("good"), cluster_traceless(false).key("bad"));
    let (first, failed) = (cluster.enqueue(good.clone()).await, cluster.enqueue(bad.clone()).await);
    output(&first).await;
    reaches(&failed, Status::Failed).await;
    pruning(&cluster).await;
    assert_eq!(cluster.enqueue(good.clone()).await.id(), first.id());

    age_history(&cluster, 60).await;
    is_pruned(&first).await;
    assert!(!cluster.enqueue(good).await.is_duplicate());
    assert_eq!(cluster.enqueue(bad).await.id(), failed.id());
    cluster.stop().await;
}

#[tokio::test]
async fn all_that_belongs_to_a_job_goes_with_it() {
    let mut cluster = Cluster::without_nodes().await;
    let job = cluster.enqueue(cluster_littering().key("k").tag("t")).await;
    for signal in ["unheard", "go"] {
        job.signal(signal, ()).await.unwrap();
    }
    cluster.start(&["cluster_littering"]).await;
    output(&job).await;
    let tables = ["history", "record", "failure", "key", "tag"];
    for table in tables {
        assert!(cluster.rows(table).await > 0, "{table}");
    }

    age_history(&cluster, 60).await;
    is_pruned(&job).await;
    for table in tables.into_iter().chain(["signal"]) {
        assert_eq!(cluster.rows(table).await, 0, "{table}");
    }
    cluster.stop().await;
}

#[tokio::test]
async fn a_child_stays_until_its_parent_has_succeeded() {
    let mut cluster = Cluster::of(&[BRIEF, "cluster_guardian"]).await;
    let parent = cluster.enqueue(cluster_guardian()).await;
    eventually(async || cluster.count(Status::Succeeded).await == 1).await;
    pruning(&cluster).await;
    let children = Filter { parent: Some(parent.id()), ..Filter::default() };
    let report = cluster.admin.change(Action::Delete, children).await.unwrap();
    assert_eq!((report.changed, report.total()), (0, 1));
    parent.signal("go", ()).await.unwrap();
    assert_eq!(output(&parent).await, 7);

    age_history(&cluster, 60).await;
    is_pruned(&parent).await;
    age_history(&cluster, 60).await;
    eventually(async || cluster.count(Status::Succeeded).await == 0).await;
    cluster.stop().await;
}

#[tokio::test]
async fn a_job_that_a_spawn_found_under_its_key_stays_like_a_child() {
    let mut cluster = Cluster::of(&[BRIEF, "cluster_traceless", "cluster_borrower"]).await;
    let shared = cluster.enqueue(cluster_traceless(true).key("shared")).await;
    output(&shared).await;
    let parent = cluster.enqueue(cluster_borrower()).await;
    reaches(&parent, Status::Waiting).await;
    age_history(&cluster, 60).await;
    pruning(&cluster).await;
    assert_refused(cluster.admin.change_job(Action::Delete, shared.id()).await, "still need");
    parent.signal("go", ()).await.unwrap();
    output(&parent).await;

    age_history(&cluster, 120).await;
    is_pruned(&shared).await;
    assert_eq!((cluster.rows("reader").await, cluster.probe.count("ran")), (0, 1));
    cluster.stop().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn more_than_one_batch_of_expired_jobs_goes() {
    let mut cluster = Cluster::of(&["cluster_kept_an_hour"]).await;
    cluster.relino.enqueue_many((0..4100).map(|_| cluster_kept_an_hour())).await.unwrap();
    eventually(async || cluster.count(Status::Succeeded).await == 4100).await;
    // With one end time for all, the second batch starts where the first did.
    cluster.site.sql("UPDATE ns_history SET ended_at = 1700000000000").await;
    eventually(async || cluster.count(Status::Succeeded).await == 0).await;
    cluster.stop().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_drain_leaves_nothing_behind() {
    let (mut cluster, count) = (Cluster::without_nodes().await, many(2000));
    cluster.relino.enqueue_many((0..count).map(|_| cluster_brief(true))).await.unwrap();
    let (began, mut peak) = (Instant::now(), 0);
    cluster.start(&[BRIEF]).await;
    let left = "SELECT count(*) FROM ns_history UNION ALL SELECT count(*) FROM ns_job";
    eventually(async || {
        tokio::time::sleep(millis(200)).await;
        let left = cluster.site.sql(left).await;
        peak = peak.max(left[0]);
        left == [0, 0]
    })
    .await;
    println!("{count} jobs: run and pruned in {:?}, at most {peak} in history", began.elapsed());
    cluster.stop().await;
    let throughput = cluster.admin.throughput(HOUR, HOUR).await.unwrap();
    assert_eq!(throughput.iter().map(|step| step.succeeded).sum::<u64>(), count as u64);
}
