//! Pauses of a job name and of a queue.

use relino::admin::WaitsFor;

use super::*;

const MAIL: &str = "cluster_mail";
const JOBS: &[&str] = &[MAIL, "cluster_roll_call"];

#[job(queue = "mail", aliases = ["cluster_old_mail"])]
async fn cluster_mail(#[state] probe: &Probe, is_slow: bool) -> anyhow::Result<()> {
    probe.note("mail");
    if is_slow {
        probe.seen("release").await;
    }
    Ok(())
}

#[job(route = "broadcast")]
async fn cluster_roll_call() -> anyhow::Result<()> {
    Ok(())
}

/// Returns once every node has looked for work since this was called.
async fn roll_call(cluster: &Cluster) {
    assert_eq!(cluster.run(cluster_roll_call()).await.len(), 3);
}

async fn assert_held<T>(cluster: &Cluster, jobs: &[Handle<T>]) {
    roll_call(cluster).await;
    for job in jobs {
        let detail = cluster.admin.job(job.id()).await.unwrap();
        assert_eq!(detail.summary.status, Status::Queued);
        assert_eq!(detail.waits_for, [WaitsFor::Resume], "{}", detail.summary.name);
    }
}

#[tokio::test]
async fn a_paused_name_starts_on_no_node_and_its_running_job_ends() {
    let mut cluster = Cluster::of(JOBS).await;
    let running = cluster.enqueue(cluster_mail(true)).await;
    cluster.probe.seen("mail").await;
    cluster.admin.pause_job(MAIL).await.unwrap();
    cluster.admin.pause_job(MAIL).await.unwrap();
    roll_call(&cluster).await;

    let mail = cluster_mail(false);
    let requests = [mail.clone(), mail.clone().queue("other"), mail.priority(9)];
    let jobs = cluster.relino.enqueue_many(requests).await.unwrap();
    cluster.probe.note("release");
    output(&running).await;
    assert_held(&cluster, &jobs).await;
    assert_eq!(cluster.probe.count("mail"), 1);
    let pauses = cluster.admin.pauses().await.unwrap();
    assert!(pauses.jobs.iter().eq([MAIL]) && pauses.queues.is_empty(), "{pauses:?}");

    assert!(!cluster.admin.resume_queue(MAIL).await.unwrap());
    assert!(cluster.admin.resume_job(MAIL).await.unwrap());
    assert!(!cluster.admin.resume_job(MAIL).await.unwrap());
    join_all(jobs.iter().map(output)).await;
    assert_eq!(cluster.probe.count("mail"), 4);
    cluster.stop().await;
}

#[tokio::test]
async fn a_pause_holds_the_jobs_that_were_stored_under_a_former_name() {
    let mut cluster = Cluster::without_nodes().await;
    cluster.admin.pause_job(MAIL).await.unwrap();
    cluster.start(JOBS).await;
    let job = cluster.enqueue(Request::named("cluster_old_mail", r#"{"is_slow": false}"#)).await;
    assert_held(&cluster, std::slice::from_ref(&job)).await;
    cluster.admin.resume_job(MAIL).await.unwrap();
    output(&job).await;
    cluster.stop().await;
}

#[tokio::test]
async fn a_paused_queue_stays_so_through_restarts_and_holds_up_no_other() {
    let mut cluster = Cluster::of(JOBS).await;
    cluster.admin.pause_queue("mail").await.unwrap();
    cluster.stop().await;
    let requests = [cluster_mail(false).untyped(), cluster_roll_call().queue("mail").untyped()];
    let jobs = cluster.relino.enqueue_many(requests).await.unwrap();
    cluster.start(JOBS).await;

    cluster.run(cluster_mail(false).queue("Mail")).await;
    assert_held(&cluster, &jobs).await;
    let backlogs = cluster.admin.backlogs().await.unwrap();
    assert!(backlogs.len() == 2 && backlogs.iter().all(|b| b.is_paused), "{backlogs:?}");

    assert!(cluster.admin.resume_queue("mail").await.unwrap());
    join_all(jobs.iter().map(output)).await;
    cluster.stop().await;
}

#[tokio::test]
async fn the_work_of_relino_itself_cannot_be_paused() {
    let cluster = Cluster::without_nodes().await;
    assert_refused(cluster.admin.pause_queue("relino:builtin").await, "reserved");
    assert_refused(cluster.admin.pause_job("relino:schedule").await, "reserved");
    assert_refused(cluster.admin.pause_job("").await, "empty");
}
