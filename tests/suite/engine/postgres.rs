//! Notifications, plans and poolers.

use std::process::Stdio;

use futures_util::future::try_join_all;
use sqlx::any::AnyConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgListener};
use sqlx::{Connection, Row};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::*;
use crate::support::eventually;

/// Counts the notifications that `work` causes on the site's channel.
async fn notifications(site: &Site, work: impl Future<Output = ()>) -> usize {
    let mut listener = PgListener::connect(&site.url).await.unwrap();
    listener.listen(&format!("{}_work", site.namespace)).await.unwrap();
    work.await;
    site.sql("NOTIFY ns_work, 'end'").await;
    let mut count = 0;
    while soon(listener.recv()).await.unwrap().payload() != "end" {
        count += 1;
    }
    count
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn many_enqueues_share_a_few_notifications() {
    let (site, relino, _) = setup().await;
    let count = notifications(&site, async {
        try_join_all((0..100).map(|_| relino.enqueue(echo("single")))).await.unwrap();
        relino.enqueue_many((0..10_000).map(|_| echo("bulk"))).await.unwrap();
    });
    assert!((1..=10).contains(&count.await));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn polling_alone_finishes_everything() {
    let (site, probe) = (Site::new(), Probe::default());
    let connect = async || site.builder().notify(false).connect(&site.url).await.unwrap();
    let (client, node) = (connect().await, connect().await);
    let count = notifications(&site, async {
        let worker = start(&node, &probe, &[ECHO]).await;
        for job in try_join_all((0..100).map(|_| client.enqueue(echo("")))).await.unwrap() {
            output(&job).await;
        }
        worker.shutdown().await;
    });
    assert_eq!((count.await, probe.events().len()), (0, 100));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_plan_that_is_made_while_the_tables_are_empty_finds_jobs_by_their_keys() {
    let (site, ..) = setup().await;
    site.sql("ANALYZE ns_job, ns_history").await;
    let mut connection = sqlx::PgConnection::connect(&site.url).await.unwrap();
    for table in ["ns_job", "ns_history"] {
        let explain = site.prefixed(&format!(
            "SET enable_seqscan = off; SET enable_bitmapscan = off;
             EXPLAIN SELECT pass FROM {table} WHERE id = '{}'",
            uuid::Uuid::nil()
        ));
        let plan = sqlx::raw_sql(explain).fetch_all(&mut connection).await.unwrap();
        let scan: String = plan[0].get(0);
        assert!(scan.contains("_pkey"), "{scan}");
    }
}

/// A PgBouncer on a socket of its own, in front of the test's server.
struct Pooler {
    options: PgConnectOptions,
    _process: Child,
    _folder: TempDir,
}

impl Pooler {
    async fn start(site: &Site, mode: &str) -> Self {
        use std::os::unix::fs::{MetadataExt, PermissionsExt};

        let (folder, server) = (tempfile::tempdir().unwrap(), site.url.parse::<PgConnectOptions>());
        let (dir, server) = (folder.path(), server.unwrap());
        std::fs::set_permissions(dir, PermissionsExt::from_mode(0o777)).unwrap();
        let url = site.url.parse::<AnyConnectOptions>().unwrap().database_url;
        let password = relino_core::name::unescape(url.password().unwrap_or_default());
        let (host, port, user) = (server.get_host(), server.get_port(), server.get_username());
        let settings = format!(
            "[databases]\n* = host={host} port={port} user={user} password='{password}'\n\
             [pgbouncer]\nunix_socket_dir = {}\nlisten_port = 6432\nauth_type = any\npool_mode = {mode}\n\
             default_pool_size = 50\n",
            dir.display()
        );
        std::fs::write(dir.join("pgbouncer.ini"), settings).unwrap();

        let mut command = Command::new("pgbouncer");
        command.env("PATH", std::env::var("PATH").unwrap_or_default() + ":/usr/sbin");
        // It refuses to run as root.
        if dir.metadata().unwrap().uid() == 0 {
            command.args(["--user", "nobody"]);
        }
        command.arg(dir.join("pgbouncer.ini")).stderr(Stdio::null()).kill_on_drop(true);
        let process = command.spawn().expect("this test needs `pgbouncer`");
        eventually(async || dir.join(".s.PGSQL.6432").exists()).await;
        Self { options: server.socket(dir).port(6432), _process: process, _folder: folder }
    }

    /// Runs 1,000 jobs on four nodes, unless one of them refuses to start.
    async fn run_jobs(&self, site: &Site) -> relino::Result<()> {
        let (probe, mut nodes, mut jobs) = (Probe::default(), Vec::new(), Vec::new());
        for node in 0..4 {
            let relino = site.builder().notify(false).connect(self.options.clone()).await?;
            nodes.push(start(&relino, &probe, &[ECHO, "engine_pooled_tick"]).await);
            jobs.extend(relino.enqueue_many((0..250).map(|i| echo(250 * node + i))).await.unwrap());
        }
        for (i, job) in jobs.iter().enumerate() {
            assert_eq!(output(job).await, i.to_string());
        }
        assert_eq!(probe.events().len(), 1000);

        let relino = site.builder().notify(false).connect(self.options.clone()).await?;
        relino.schedule("tick", relino::Schedule::every(millis(100)), engine_pooled_tick()).await?;
        eventually(async || probe.events().len() >= 1003).await;
        assert!(probe.events()[1000..].iter().all(|tick| probe.count(tick) == 1));
        futures_util::future::join_all(nodes.into_iter().map(relino::Worker::shutdown)).await;
        Ok(())
    }
}

#[job]
async fn engine_pooled_tick(ctx: &relino::Context, #[state] probe: &Probe) -> anyhow::Result<()> {
    let tick = format!("{:?}", ctx.scheduled_at());
    Ok(ctx.step("note", async { anyhow::Ok(_ = probe.note(tick)) }).await?)
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn pgbouncer_in_session_mode_runs_each_job_once() {
    let site = Site::new();
    Pooler::start(&site, "session").await.run_jobs(&site).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn pgbouncer_in_transaction_mode_runs_each_job_once_or_is_refused_by_its_setting() {
    let site = Site::new();
    if let Err(refusal) = Pooler::start(&site, "transaction").await.run_jobs(&site).await {
        assert_says(refusal, "max_prepared_statements");
        assert_eq!(site.sql("SELECT count(to_regclass('ns_job'))").await, [0]);
    }
}
