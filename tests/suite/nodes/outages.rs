//! The database goes away, and comes back.

use std::fs::File;
use std::path::PathBuf;
use std::time::{Instant, SystemTime};

use relino::{Cause, Context, job};

use super::jobs::{first_attempt_on, nodes_held, nodes_quick, wait_for_go};
use super::{beats_on, causes, declared_lost, lock_if_sqlite, output, registered, run};
use crate::support::process::{Parent, Plan};
use crate::support::proxy::Proxy;
use crate::support::{Kind, LEASE, Site, eventually, setup};

/// A way to the database that can be closed: a proxy for a server, the write lock for SQLite.
struct Way<'a>(&'a Site, Option<Proxy>);

impl<'a> Way<'a> {
    async fn to(site: &'a Site) -> Self {
        Self(site, if site.kind() == Kind::Sqlite { None } else { Some(Proxy::start(site).await) })
    }

    fn plan(&self, only: &[&str]) -> Plan {
        Plan::new(self.1.as_ref().map_or(self.0, |proxy| &proxy.site), only)
    }

    async fn closed_during<T>(&self, outage: impl Future<Output = T>) -> T {
        let _lock = lock_if_sqlite(self.0).await;
        self.1.iter().for_each(|proxy| proxy.refuse());
        let result = outage.await;
        self.1.iter().for_each(|proxy| _ = proxy.admit());
        result
    }
}

#[tokio::test]
async fn a_node_that_cannot_renew_stops_its_handlers_and_resumes_them_afterwards() {
    let (site, relino, probe) = setup().await;
    let way = Way::to(&site).await;
    let job = relino.enqueue(nodes_held()).await.unwrap();
    let mut a = way.plan(&["nodes_held"]).spawn("a", &probe);
    probe.seen("start on a").await;

    way.closed_during(probe.seen("stop on a")).await;
    probe.seen_times("start on a", 2).await;
    a.tell("go").await;
    assert_eq!((output(&job).await, causes(&job).await), (first_attempt_on("a"), vec![]));
}

#[tokio::test]
async fn after_an_outage_every_node_has_a_whole_lease_to_come_back() {
    let (site, _relino, probe) = setup().await;
    let way = Way::to(&site).await;
    let plan = way.plan(&["nodes_held"]);
    let (a, _b) = (plan.spawn("a", &probe), plan.spawn("b", &probe));
    registered(&site, "a").await;
    registered(&site, "b").await;

    let outage = async {
        a.kill().await;
        tokio::time::sleep(LEASE + LEASE / 6).await;
        SystemTime::UNIX_EPOCH.elapsed().unwrap()
    };
    let back = way.closed_during(outage).await;
    assert!(declared_lost(&site, "a").await >= (back + LEASE).as_millis() as i64);
}

/// The lock on the file ends with the handler or with its process.
#[job(retries = 0)]
async fn nodes_exclusive(#[state] parent: &Parent, file: PathBuf) -> anyhow::Result<()> {
    let file = File::create(file)?;
    if file.try_lock().is_err() {
        parent.note("two owners");
    }
    wait_for_go(parent).await;
    Ok(())
}

#[tokio::test]
async fn two_nodes_recover_fifty_jobs_through_an_outage() {
    let (site, relino, probe) = setup().await;
    let (way, folder) = (Way::to(&site).await, tempfile::tempdir().unwrap());
    let plan = way.plan(&["nodes_exclusive"]);
    let requests = (0..50).map(|n| nodes_exclusive(folder.path().join(n.to_string())));
    let jobs = relino.enqueue_many(requests).await.unwrap();
    let a = plan.spawn("a", &probe);
    probe.seen_times("start on a", 50).await;
    let plan = Plan { concurrency: 15, ..plan };
    let mut survivors = [plan.spawn("survivor", &probe), plan.spawn("survivor", &probe)];
    a.kill().await;

    probe.seen("start on survivor").await;
    way.closed_during(async {
        survivors[0].tell("go").await;
        tokio::time::sleep(LEASE / 3).await;
    })
    .await;
    survivors[1].tell("go").await;
    for job in &jobs {
        output(job).await;
        assert_eq!(causes(job).await.first(), Some(&Cause::LostNode));
    }
    for survivor in survivors {
        survivor.terminate().await;
    }
    assert_eq!(probe.count("two owners"), 0);
}

#[tokio::test]
#[ignore = "needs a database server"]
async fn a_node_backs_off_while_it_is_refused_and_then_works_again() {
    let (site, relino, probe) = setup().await;
    let proxy = Proxy::start(&site).await;
    let _a = Plan::new(&proxy.site, &["nodes_quick"]).spawn("a", &probe);
    run(&relino, nodes_quick("before".into())).await;
    eventually(async || site.kind() != Kind::Postgres || proxy.count("LISTEN") == 1).await;
    // It also needs time to have its answer.
    beats_on(&site, "a").await;

    let began = Instant::now();
    proxy.refuse();
    let job = relino.enqueue(nodes_quick("during".into())).await.unwrap();
    tokio::time::sleep(LEASE).await;
    let (tries, seconds) = (proxy.admit(), began.elapsed().as_secs() as usize);
    // Each of a node's few loops tries about ten times in the first second, then twice a second.
    assert!(tries <= 100 + 20 * seconds, "{tries} tries in {seconds} s");
    assert_eq!(output(&job).await, first_attempt_on("a"));
}

#[tokio::test]
#[ignore = "needs a database server"]
async fn a_node_replaces_connections_that_have_gone_silent() {
    let (site, relino, probe) = setup().await;
    let proxy = Proxy::start(&site).await;
    let _a = Plan::new(&proxy.site, &["nodes_quick"]).spawn("a", &probe);
    run(&relino, nodes_quick("before".into())).await;
    proxy.stall("");
    assert_eq!(run(&relino, nodes_quick("after".into())).await, first_attempt_on("a"));
}

mod postgres {
    use super::*;
    use crate::support::proxy::Fate;

    #[tokio::test]
    #[ignore = "needs PostgreSQL"]
    async fn polling_covers_for_a_silent_listener_and_a_broken_one_returns() {
        let (site, relino, probe) = setup().await;
        let proxy = Proxy::start(&site).await;
        let _a = Plan::new(&proxy.site, &["nodes_quick"]).spawn("a", &probe);
        eventually(async || proxy.count("LISTEN") == 1).await;
        proxy.stall("LISTEN");
        assert_eq!(run(&relino, nodes_quick("polled".into())).await, first_attempt_on("a"));

        let listens_again = proxy.hold(b"LISTEN");
        proxy.cut("LISTEN");
        listens_again.await.meet(Fate::Delivered);
        assert_eq!(run(&relino, nodes_quick("heard".into())).await, first_attempt_on("a"));
    }
}

mod sqlite {
    use super::*;

    #[tokio::test]
    async fn a_completion_outwaits_a_write_lock_held_past_the_busy_timeout() {
        let (site, relino, probe) = setup().await;
        let plan = Plan { lease: LEASE * 10, ..Plan::new(&site, &["nodes_held"]) };
        let job = relino.enqueue(nodes_held()).await.unwrap();
        let mut a = plan.spawn("a", &probe);
        probe.seen("start on a").await;
        let b = plan.spawn("b", &probe);
        registered(&site, "b").await;

        let lock = lock_if_sqlite(&site).await;
        a.tell("go").await;
        probe.seen("stop on a").await;
        tokio::time::sleep(std::time::Duration::from_secs(6)).await;
        assert_eq!(job.status().await.unwrap(), relino::Status::Running);
        drop(lock);

        assert_eq!((output(&job).await, causes(&job).await), (first_attempt_on("a"), vec![]));
        a.terminate().await;
        b.terminate().await;
        assert_eq!(probe.events(), ["start on a", "stop on a"]);
    }
}

/// Never yields. Until it is told to go, it gives up only when it is asked to.
#[job(retries = 0)]
async fn nodes_obliging(ctx: &Context, #[state] parent: &Parent) -> anyhow::Result<()> {
    if ctx.get::<bool>("has run")?.is_some() {
        return Ok(());
    }
    ctx.set("has run", true)?;
    ctx.step("save", async { anyhow::Ok(()) }).await?;
    parent.note("spinning");
    while !ctx.is_cancelled() {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    parent.note("gave up");
    anyhow::bail!("it was asked to stop")
}

#[tokio::test]
#[ignore = "needs a database server"]
async fn an_error_in_answer_to_a_lapsed_lease_uses_no_retry() {
    let (site, relino, probe) = setup().await;
    let proxy = Proxy::start(&site).await;
    let _a = Plan::new(&proxy.site, &["nodes_obliging"]).spawn("a", &probe);
    let job = relino.enqueue(nodes_obliging()).await.unwrap();
    probe.seen("spinning").await;
    proxy.refuse();
    probe.seen("gave up").await;
    proxy.admit();
    output(&job).await;
}
