//! The connection breaks at a `COMMIT`, and the sender cannot know whether it landed.

use std::assert_matches;
use std::future::ready;
use std::time::Duration;

use relino::{Cause, Context, Error, JobId, Request, job};
use serde::de::DeserializeOwned;

use super::jobs::{first_attempt_on, nodes_quick, write, write_within_200_ms};
use super::{causes, id_bits, output, run};
use crate::support::process::{Parent, Plan};
use crate::support::proxy::{Fate, Proxy};
use crate::support::{Kind, LEASE, Probe, Site, eventually, setup, soon, with_connection};

const FATES: [Fate; 3] = [Fate::ReplyLost, Fate::Late, Fate::Lost];

/// Nothing here is to be mended by a lease that runs out.
fn plan(site: &Site, only: &[&str]) -> Plan {
    Plan { lease: LEASE * 1000, ..Plan::new(site, only) }
}

#[tokio::test]
#[ignore = "needs a database server"]
async fn an_enqueue_is_stored_once_even_if_the_job_has_run_meanwhile() {
    let (site, _relino, probe) = setup().await;
    let proxy = Proxy::start(&site).await;
    let relino = proxy.site.connect().await;
    let a = plan(&site, &["nodes_quick"]).spawn("a", &probe);
    for (fate, has_key) in FATES.into_iter().flat_map(|fate| [(fate, false), (fate, true)]) {
        let label = format!("{fate:?}-{has_key}");
        let request = nodes_quick(label.clone());
        let request = if has_key { request.key(&label) } else { request };
        let commit = proxy.hold_commit(&label);
        let (job, ()) = tokio::join!(relino.enqueue(request), async {
            let commit = commit.await;
            if fate != Fate::ReplyLost {
                return commit.meet(fate);
            }
            // The second try waits at its start until the job is history.
            let begin = if site.kind() == Kind::Postgres { "BEGIN" } else { "START TRANS" };
            let second_try = proxy.hold(begin.as_bytes());
            commit.meet(fate);
            let second_try = second_try.await;
            probe.seen(&format!("{label} on a")).await;
            eventually(async || site.sql("SELECT count(*) FROM ns_job").await == [0]).await;
            second_try.meet(Fate::Delivered);
        });
        let job = job.unwrap();
        assert!(!job.is_duplicate(), "{label}");
        assert_eq!(output(&job).await, first_attempt_on("a"));
    }
    a.terminate().await;
    assert_eq!(probe.events().len(), 6, "{:?}", probe.events());
    let stored = "SELECT (SELECT count(*) FROM ns_job) + (SELECT count(*) FROM ns_history)";
    assert_eq!(site.sql(stored).await, [6]);
}

#[job(keep = "0s")]
async fn nodes_traceless(#[state] parent: &Parent, label: String) -> anyhow::Result<()> {
    parent.note(label);
    Ok(())
}

#[tokio::test]
#[ignore = "needs a database server"]
async fn an_enqueue_is_stored_once_even_if_nothing_is_left_of_the_job() {
    let (site, _relino, probe) = setup().await;
    let proxy = Proxy::start(&site).await;
    let relino = proxy.site.connect().await;
    let a = plan(&site, &["nodes_traceless"]).spawn("a", &probe);
    let requests = [
        nodes_traceless("plain".into()),
        nodes_traceless("in order".into()).sequence("s"),
        nodes_traceless("burst".into()).debounce(Duration::ZERO),
    ];
    let is_drained = async || site.sql("SELECT count(*) FROM ns_job").await == [0];
    for (request, label) in requests.into_iter().zip(["plain", "in order", "burst"]) {
        let commit = proxy.hold_commit(label);
        let (job, ()) = tokio::join!(relino.enqueue(request), async {
            let commit = commit.await;
            let begin = if site.kind() == Kind::Postgres { "BEGIN" } else { "START TRANS" };
            let inquiry = proxy.hold(begin.as_bytes());
            commit.meet(Fate::ReplyLost);
            let inquiry = inquiry.await;
            probe.seen(label).await;
            eventually(is_drained).await;
            inquiry.meet(Fate::Delivered);
        });
        assert!(!job.unwrap().is_duplicate(), "{label}");
        eventually(is_drained).await;
    }
    a.terminate().await;
    assert_eq!(probe.events(), ["plain", "in order", "burst"]);
}

#[tokio::test]
#[ignore = "needs a database server"]
async fn a_signal_is_stored_once() {
    let site = Site::new();
    let proxy = Proxy::start(&site).await;
    let job = proxy.site.connect().await.enqueue(nodes_quick(String::new())).await.unwrap();
    for fate in FATES {
        let value = format!("signal {fate:?}");
        let commit = proxy.hold_commit(&value);
        tokio::join!(job.signal("go", &value), async { commit.await.meet(fate) }).0.unwrap();
    }
    assert_eq!(site.sql("SELECT number FROM ns_signal ORDER BY number").await, [1, 2, 3]);
}

#[tokio::test]
#[ignore = "needs a database server"]
async fn a_commit_that_cannot_be_looked_into_is_reported_as_unconfirmed() {
    let site = Site::new();
    let proxy = Proxy::start(&site).await;
    let builder = proxy.site.builder().timeout(Duration::from_secs(2));
    let relino = builder.connect(&proxy.site.url).await.unwrap();
    let commit = proxy.hold_commit("unsure");
    let (result, _held) = tokio::join!(soon(relino.enqueue(nodes_quick("unsure".into()))), async {
        let held = commit.await;
        proxy.refuse();
        held
    });
    assert_matches!(result, Err(Error::Unconfirmed(_)));
    let result = relino.enqueue(nodes_quick("refused".into())).await;
    assert_matches!(result, Err(Error::Database(_)));
}

/// Runs a job for each way in which a commit can go wrong, none of which may count as a failure.
/// Each is given a tag of its own, and the commit is the one that carries `<marker> <tag>`. Gives
/// the events of the node.
async fn survives<T: DeserializeOwned>(
    site: &Site,
    marker: &str,
    request: impl Fn(String) -> Request<T>,
) -> Vec<String> {
    let (relino, probe, proxy) = (site.connect().await, Probe::default(), Proxy::start(site).await);
    let a = plan(&proxy.site, &[request(String::new()).name()]).spawn("a", &probe);
    for fate in FATES {
        let commit = proxy.hold_commit(&format!("{marker} {fate:?}"));
        let job = relino.enqueue(request(format!("{fate:?}"))).await.unwrap();
        commit.await.meet(fate);
        output(&job).await;
        assert_eq!(causes(&job).await, [], "{fate:?}");
    }
    a.terminate().await;
    probe.events()
}

#[tokio::test]
#[ignore = "needs a database server"]
async fn a_claim_strands_no_job_and_runs_none_twice() {
    let events = survives(&Site::new(), "job", |tag| nodes_quick(format!("job {tag}"))).await;
    assert_eq!(events, FATES.map(|fate| format!("job {fate:?} on a")));
}

#[tokio::test]
#[ignore = "needs a database server"]
async fn a_job_of_an_unconfirmed_claim_holds_up_no_other_while_it_is_locked() {
    let (site, relino, probe) = setup().await;
    let proxy = Proxy::start(&site).await;
    let claim = proxy.hold_commit("first");
    let job = relino.enqueue(nodes_quick("first".into())).await.unwrap();
    let a = plan(&proxy.site, &["nodes_quick"]).spawn("a", &probe);
    let claim = claim.await;
    // The node's next look at the job waits until the application has locked it.
    let id = id_bits(&job);
    let look = match site.kind() {
        Kind::Postgres => proxy.hold(&id.to_be_bytes()),
        _ => proxy.hold(format!("{id:032x}").as_bytes()),
    };
    claim.meet(Fate::ReplyLost);
    let look = look.await;
    with_connection!(site, |connection| {
        let mut tx = connection.begin().await.unwrap();
        job.signal_in(&mut tx, "unread", ()).await.unwrap();
        look.meet(Fate::Delivered);
        assert_eq!(run(&relino, nodes_quick("second".into())).await, first_attempt_on("a"));
        tx.commit().await.unwrap();
    });
    assert_eq!((output(&job).await, causes(&job).await), (first_attempt_on("a"), vec![]));
    a.terminate().await;
    assert_eq!(probe.events(), ["second on a", "first on a"]);
}

#[job(retries = 0)]
async fn nodes_one_step(
    ctx: &Context,
    #[state] parent: &Parent,
    tag: String,
) -> anyhow::Result<String> {
    let step = async {
        parent.note("step");
        anyhow::Ok(format!("checkpointed {tag}"))
    };
    ctx.step("only", step).await?;
    parent.note("end");
    Ok(format!("completed {tag}"))
}

#[tokio::test]
#[ignore = "needs a database server"]
async fn neither_a_checkpoint_nor_a_completion_makes_anything_run_again() {
    for marker in ["checkpointed", "completed"] {
        let events = survives(&Site::new(), marker, nodes_one_step).await;
        assert_eq!(events, ["step", "end"].repeat(3), "{marker}");
    }
}

#[job(retries = 0)]
async fn nodes_one_spawn(ctx: &Context, tag: String) -> anyhow::Result<()> {
    ctx.spawn("only", nodes_traceless(format!("child {tag}")).sequence("children")).await?;
    Ok(())
}

#[tokio::test]
#[ignore = "needs a database server"]
async fn a_child_is_spawned_once() {
    let site = Site::new();
    survives(&site, "child", nodes_one_spawn).await;
    assert_eq!(site.sql("SELECT count(*) FROM ns_job WHERE lane = 'nodes_traceless'").await, [3]);
}

#[job(every = "1s", keep = "0s")]
async fn nodes_tick(ctx: &Context, #[state] parent: &Parent) -> anyhow::Result<()> {
    parent.note(format_args!("{:?}", ctx.scheduled_at()));
    Ok(())
}

#[tokio::test]
#[ignore = "needs a database server"]
async fn a_tick_has_one_run() {
    let (site, _relino, probe) = setup().await;
    let proxy = Proxy::start(&site).await;
    let a = plan(&proxy.site, &["nodes_tick"]).spawn("a", &probe);
    for fate in FATES {
        proxy.hold(b"_witness VALUES").await.meet(fate);
        let runs = probe.events().len();
        eventually(async || probe.events().len() > runs).await;
    }
    a.terminate().await;
    let ticks = probe.events();
    assert!(ticks.iter().all(|tick| probe.count(tick) == 1), "{ticks:?}");
}

#[job(retries = 0)]
async fn nodes_one_write(
    ctx: &Context,
    #[state] parent: &Parent,
    tag: String,
) -> anyhow::Result<()> {
    let sql = format!("INSERT /* write {tag} */ INTO ns_ledger VALUES (1)");
    let then = async { parent.note("wrote") };
    Ok(write(ctx, parent, "only", &sql, then).await?)
}

async fn site_with_ledger() -> Site {
    let site = Site::new();
    site.sql("CREATE TABLE ns_ledger (amount BIGINT NOT NULL)").await;
    site
}

#[tokio::test]
#[ignore = "needs a database server"]
async fn a_tx_step_takes_effect_once() {
    let site = site_with_ledger().await;
    let events = survives(&site, "write", nodes_one_write).await;
    assert_eq!(site.sql("SELECT amount FROM ns_ledger").await, [1; 3]);
    assert_eq!(events, ["wrote"; 4], "only the one whose commit was lost runs again");
}

#[job(retries = 0)]
async fn nodes_cut_short(ctx: &Context, #[state] parent: &Parent) -> anyhow::Result<JobId> {
    write(ctx, parent, "1", "INSERT INTO ns_ledger VALUES (1)", ready(())).await?;
    parent.note("connected");
    parent.says("slow").await;
    let late = write_within_200_ms(ctx, parent, "2", "INSERT INTO ns_ledger VALUES (2)", ready(()));
    parent.note(format_args!("{:?}", late.await.map_err(|error| error.cause())));
    parent.says("fast").await;
    write(ctx, parent, "3", "INSERT INTO ns_ledger VALUES (3)", ready(())).await?;
    Ok(ctx.relino().enqueue(nodes_quick("next".into())).await?.id())
}

#[tokio::test]
#[ignore = "needs a database server"]
async fn a_step_that_times_out_during_begin_leaves_no_transaction_open() {
    let site = site_with_ledger().await;
    let (relino, probe, proxy) =
        (site.connect().await, Probe::default(), Proxy::start(&site).await);
    let plan = Plan { tx_connections: 1, ..plan(&proxy.site, &["nodes_cut_short"]) };
    let mut a = plan.spawn("a", &probe);
    let job = relino.enqueue(nodes_cut_short()).await.unwrap();
    probe.seen("connected").await;
    proxy.slow(Duration::from_millis(300));
    a.tell("slow").await;
    probe.seen(&format!("{:?}", Err::<(), _>(Cause::Timeout))).await;
    proxy.slow(Duration::ZERO);
    eventually(async || proxy.count("BEGIN") + proxy.count("START TRANSACTION") == 0).await;

    a.tell("fast").await;
    let next = relino.handle::<()>(output(&job).await);
    assert_eq!(next.status().await.unwrap(), relino::Status::Queued);
    assert_eq!(site.sql("SELECT amount FROM ns_ledger ORDER BY amount").await, [1, 3]);
}
