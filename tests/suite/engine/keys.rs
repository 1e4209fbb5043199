//! One job for each name and key.

use std::collections::HashSet;
use std::time::Instant;

use futures_util::future::{join_all, try_join_all};
use relino::job;

use super::*;
use crate::support::eventually;

#[job(key = id, key_ttl = "300ms", retries = 0)]
async fn engine_brief_key(id: u32, succeeds: bool) -> anyhow::Result<u32> {
    anyhow::ensure!(succeeds, "it was told to fail");
    Ok(id)
}

#[job(key = id, key_ttl = "0s")]
async fn engine_live_key(id: u32) -> anyhow::Result<u32> {
    Ok(id)
}

#[job(key = id, keep = "0s")]
async fn engine_unkept_key(id: u32) -> anyhow::Result<u32> {
    Ok(id)
}

async fn assert_repeats<T>(relino: &Relino, request: Request<T>, first: &Handle<T>) {
    let repeat = relino.enqueue(request).await.unwrap();
    assert_eq!((repeat.id(), repeat.is_duplicate()), (first.id(), true));
}

/// Has four clients enqueue `requests` at once, and asserts that each request made one new job.
async fn race<T>(site: &Site, requests: &[Request<T>]) {
    let clients = join_all((0..4).map(|_| site.connect())).await;
    let batches = clients.iter().enumerate().map(|(turn, client)| async move {
        // Each starts at another key, as batches that deadlock would.
        let (mut requests, turn) = (requests.to_vec(), turn * requests.len() / 4);
        requests.rotate_left(turn);
        let mut jobs = try_join_all(requests.into_iter().map(|r| client.enqueue(r))).await.unwrap();
        jobs.rotate_right(turn);
        jobs
    });
    let batches = soon(join_all(batches)).await;
    for i in 0..requests.len() {
        assert_eq!(batches.iter().filter(|jobs| !jobs[i].is_duplicate()).count(), 1, "key {i}");
        assert!(batches.iter().all(|jobs| jobs[i].id() == batches[0][i].id()), "key {i}");
    }
}

#[tokio::test]
async fn a_repeat_gives_the_first_job_while_it_waits_runs_and_has_ended() {
    let (_site, relino, probe) = setup().await;
    let first = relino.enqueue(hold("first").key("k")).await.unwrap();
    assert!(!first.is_duplicate());
    let repeat = || hold("repeat").key("k").queue("other").priority(1);
    assert_repeats(&relino, repeat(), &first).await;

    let worker = start(&relino, &probe, &[HOLD]).await;
    probe.seen("first").await;
    assert_repeats(&relino, repeat(), &first).await;
    probe.note("release");
    output(&first).await;
    assert_repeats(&relino, repeat(), &first).await;
    worker.shutdown().await;
    assert_eq!(probe.events(), ["first", "release"]);
}

#[tokio::test]
async fn a_key_belongs_to_one_job_name() {
    let (_site, relino, _) = setup().await;
    let declared = relino.enqueue(engine_live_key(7)).await.unwrap();
    assert!(!relino.enqueue(echo("").key(7)).await.unwrap().is_duplicate());
    assert!(!relino.enqueue(engine_live_key(7).key("other")).await.unwrap().is_duplicate());
    let found = relino.find::<u32>("engine_live_key", 7).await.unwrap();
    assert_eq!(found.unwrap().id(), declared.id());
    assert!(relino.find::<u32>("engine_live_key", 8).await.unwrap().is_none());
}

#[tokio::test]
async fn racing_clients_make_one_job_for_each_key() {
    let (site, relino, probe) = setup().await;
    let worker = start(&relino, &probe, &[ECHO]).await;
    race(&site, &(0..60).map(|i| echo(i).key(i)).collect::<Vec<_>>()).await;
    eventually(async || count(&site, "job", ECHO).await == 0).await;
    worker.shutdown().await;
    assert_eq!(probe.events().len(), 60);
}

#[tokio::test]
async fn racing_clients_make_one_new_job_for_each_lapsed_key() {
    let (site, relino, probe) = setup().await;
    let requests: Vec<_> = (0..20).map(engine_live_key).collect();
    let worker = start(&relino, &probe, &["engine_live_key"]).await;
    for job in relino.enqueue_many(requests.clone()).await.unwrap() {
        output(&job).await;
    }
    worker.shutdown().await;
    race(&site, &requests).await;
    assert_eq!(count(&site, "job", "engine_live_key").await, 20);
}

#[tokio::test]
async fn keys_compare_byte_for_byte() {
    let (_site, relino, _) = setup().await;
    let keys = [
        "a",
        "A",
        "á",
        "a\u{301}",
        "a ",
        "a  ",
        " a",
        "a\t",
        "a\0",
        "a\0b",
        "a%00",
        "\0",
        " ",
        "ß",
        "ss",
        "😀",
        "😁",
        "1",
        "01",
        "1.0",
        "null",
        "%",
        "_",
        "'",
        "\"",
        "\\",
        "\u{feff}a",
    ];
    let jobs = relino.enqueue_many(keys.map(|key| echo("").key(key))).await.unwrap();
    assert_eq!(jobs.iter().map(Handle::id).collect::<HashSet<_>>().len(), keys.len());
    for (key, job) in keys.iter().zip(&jobs) {
        assert_repeats(&relino, echo("").key(key), job).await;
        let found = relino.find::<String>(ECHO, key).await.unwrap();
        assert_eq!(found.unwrap().id(), job.id(), "{key:?}");
    }
}

#[tokio::test]
async fn a_key_is_free_after_its_ttl_unless_its_job_failed() {
    let (_site, relino, probe) = setup().await;
    let failed = finish(&relino, &probe, engine_brief_key(1, false)).await;
    let before = Instant::now();
    let succeeded = finish(&relino, &probe, engine_brief_key(2, true)).await;
    let again = async || relino.enqueue(engine_brief_key(2, true)).await.unwrap();
    eventually(async || again().await.id() != succeeded.id()).await;
    // Stored times are whole milliseconds.
    assert!(before.elapsed() >= millis(299));

    let found = relino.find::<u32>("engine_brief_key", 2).await.unwrap().unwrap();
    assert_repeats(&relino, engine_brief_key(2, true), &found).await;
    assert_eq!(output(&succeeded).await, 2);
    assert_repeats(&relino, engine_brief_key(1, true), &failed).await;
}

#[tokio::test]
async fn a_key_outlasts_a_job_that_keeps_no_history() {
    let (_site, relino, probe) = setup().await;
    let first = finish(&relino, &probe, engine_unkept_key(1)).await;
    assert_repeats(&relino, engine_unkept_key(1), &first).await;
    assert_eq!(output(&first).await, 1);
}
