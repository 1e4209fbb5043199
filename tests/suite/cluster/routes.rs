//! The choice of a job's node.

use super::*;

/// Declares jobs that give the name of their node.
macro_rules! routed {
    ($($name:ident($($option:tt)*);)*) => {$(
        #[job($($option)*)]
        async fn $name(#[state] here: &Here, _n: usize) -> anyhow::Result<String> {
            Ok(here.0.to_owned())
        }
    )*};
}

routed! {
    cluster_first(route = "first");
    cluster_in_turn(route = "round_robin");
    cluster_random(route = "random");
    cluster_hashed(route = "hash");
    cluster_least(route = "least_loaded");
    cluster_spread(route = "round_robin", shards = 6);
}

#[job(route = "broadcast")]
async fn cluster_to_all(ctx: &Context, #[state] here: &Here) -> anyhow::Result<String> {
    Ok(format!("{} {}/{}", here.0, ctx.shard().index, ctx.shard().count))
}

#[job(route = "any", queue = "heavy")]
async fn cluster_heavy(#[state] probe: &Probe, #[state] here: &Here) -> anyhow::Result<()> {
    probe.note(here.0);
    probe.seen("release").await;
    Ok(())
}

#[job(route = "first")]
async fn cluster_first_twice(ctx: &Context, #[state] here: &Here) -> anyhow::Result<[String; 2]> {
    let before = ctx.step("where", async { anyhow::Ok(here.0.to_owned()) }).await?;
    ctx.wait_for::<()>("go", HOUR).await?;
    Ok([before, here.0.to_owned()])
}

fn shares(nodes: &[String]) -> [usize; 3] {
    NAMES.map(|name| nodes.iter().filter(|node| *node == name).count())
}

#[tokio::test]
async fn first_is_the_oldest_node_that_can_run_the_job() {
    let mut cluster = Cluster::without_nodes().await;
    cluster.add("without the code", &[ECHO], |worker| worker).await;
    cluster.add("without the queue", &["cluster_first"], |worker| worker.queue("default", 0)).await;
    cluster.start(&["cluster_first"]).await;
    assert_eq!(shares(&cluster.run_all((0..20).map(cluster_first)).await), [20, 0, 0]);
    cluster.stop().await;
}

#[tokio::test]
async fn a_job_moves_on_from_a_node_that_shuts_down() {
    let mut cluster = Cluster::of(&["cluster_first_twice"]).await;
    let jobs = cluster.relino.enqueue_many((0..10).map(|_| cluster_first_twice())).await.unwrap();
    eventually(async || cluster.count(Status::Waiting).await == 10).await;
    cluster.stop_oldest().await;
    for job in jobs {
        job.signal("go", ()).await.unwrap();
        assert_eq!(output(&job).await, ["a", "b"]);
        assert!(job.failures().await.unwrap().is_empty());
    }
    cluster.stop().await;
}

#[tokio::test]
async fn round_robin_gives_each_node_its_turn_with_jobs_and_with_parts() {
    let mut cluster = Cluster::of(&["cluster_in_turn", "cluster_spread"]).await;
    assert_eq!(shares(&cluster.run_all((0..30).map(cluster_in_turn)).await), [10, 10, 10]);
    for name in NAMES {
        assert_eq!(cluster.run(cluster_in_turn(0)).await, name);
    }
    assert_eq!(shares(&cluster.run(cluster_spread(0)).await), [2, 2, 2]);
    cluster.stop().await;
}

#[tokio::test]
async fn random_reaches_every_node() {
    let mut cluster = Cluster::of(&["cluster_random"]).await;
    // A fair choice fails this less than once in a billion runs.
    let shares = shares(&cluster.run_all((0..150).map(|_| cluster_random(0))).await);
    assert!(shares.iter().all(|share| *share >= 15), "{shares:?}");
    cluster.stop().await;
}

#[tokio::test]
async fn hash_keeps_arguments_on_one_node_and_moves_only_those_of_a_node_that_goes() {
    let mut cluster = Cluster::of(&["cluster_hashed"]).await;
    let requests = || (0..30).map(cluster_hashed);
    let before = cluster.run_all(requests()).await;
    assert!(shares(&before).iter().all(|share| *share > 0), "{before:?}");
    assert_eq!(cluster.run_all(requests()).await, before);

    cluster.stop_oldest().await;
    let after = cluster.run_all(requests()).await;
    assert!(before.iter().zip(&after).all(|(old, new)| old == new || old == "a"), "{after:?}");

    cluster.add("a", &["cluster_hashed"], |worker| worker).await;
    assert_eq!(cluster.run_all(requests()).await, before);
    cluster.stop().await;
}

#[tokio::test]
async fn hash_goes_by_the_key_where_there_is_one() {
    let mut nodes = Vec::new();
    for argument in [1, 2] {
        let mut cluster = Cluster::of(&["cluster_hashed"]).await;
        nodes.push(cluster.run_all((0..30).map(|key| cluster_hashed(argument).key(key))).await);
        cluster.stop().await;
    }
    assert_eq!(nodes[0], nodes[1]);
    assert!(shares(&nodes[0]).iter().all(|share| *share > 0), "{nodes:?}");
}

#[tokio::test]
async fn any_fills_free_slots_and_least_loaded_avoids_the_busy_nodes() {
    let mut cluster = Cluster::without_nodes().await;
    for (name, slots) in [("a", 6), ("b", 1), ("c", 6)] {
        let jobs = ["cluster_heavy", "cluster_least"];
        cluster.add(name, &jobs, |worker| worker.queue("heavy", slots)).await;
    }
    cluster.relino.enqueue_many((0..13).map(|_| cluster_heavy())).await.unwrap();
    eventually(async || {
        let nodes = cluster.admin.nodes().await.unwrap();
        nodes.iter().map(|node| node.load).eq([6, 1, 6]) && cluster.probe.events().len() == 13
    })
    .await;
    assert_eq!(shares(&cluster.probe.events()), [6, 1, 6]);

    cluster.refresh().await;
    assert_eq!(shares(&cluster.run_all((0..2).map(cluster_least)).await), [0, 2, 0]);
    cluster.probe.note("release");
    cluster.stop().await;
}

#[tokio::test]
async fn a_broadcast_has_one_part_on_each_node_that_can_run_it() {
    let mut cluster = Cluster::of(&["cluster_to_all"]).await;
    cluster.add("without the code", &[ECHO], |worker| worker).await;
    for parts in cluster.run_all((0..5).map(|_| cluster_to_all())).await {
        assert_eq!(parts, ["a 0/3", "b 1/3", "c 2/3"]);
    }
    cluster.stop_oldest().await;
    assert_eq!(cluster.run(cluster_to_all()).await, ["b 0/2", "c 1/2"]);
    cluster.stop().await;
}
