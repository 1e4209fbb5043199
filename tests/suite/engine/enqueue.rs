//! Storing jobs, and when they become due.

use std::assert_matches;
use std::time::{Duration, SystemTime};

use relino::{Context, Error, Status, job};
use serde_json::json;

use super::*;
use crate::support::Kind;

#[job]
async fn engine_add(left: i64, right: i64, extra: Option<i64>) -> anyhow::Result<i64> {
    Ok(left + right + extra.unwrap_or(0))
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Times {
    enqueued: SystemTime,
    scheduled: SystemTime,
    started: SystemTime,
}

#[job]
async fn engine_times(ctx: &Context) -> anyhow::Result<Times> {
    let started = SystemTime::now();
    Ok(Times { enqueued: ctx.enqueued_at(), scheduled: ctx.scheduled_at(), started })
}

#[tokio::test]
async fn a_job_outlives_the_client_that_enqueued_it() {
    let (site, client, probe) = setup().await;
    let id = client.enqueue(engine_add(2, 3, Some(4))).await.unwrap().id();
    drop(client);

    let relino = site.connect().await;
    let job = relino.handle::<i64>(id);
    assert_eq!(job.status().await.unwrap(), Status::Queued);
    let worker = start(&relino, &probe, &["engine_add"]).await;
    assert_eq!(output(&job).await, 9);
    worker.shutdown().await;
}

#[tokio::test]
async fn a_job_stored_before_an_optional_parameter_was_added_runs() {
    let (site, relino, probe) = setup().await;
    let job = relino.enqueue(engine_add(0, 0, Some(100))).await.unwrap();
    site.sql(r#"UPDATE ns_job SET args = '{"right":1,"removed":true,"left":2}'"#).await;
    let worker = start(&relino, &probe, &["engine_add"]).await;
    assert_eq!(output(&job).await, 3);
    worker.shutdown().await;
}

#[tokio::test]
async fn enqueue_many_gives_handles_in_the_order_of_its_requests() {
    let (_site, relino, probe) = setup().await;
    let worker = start(&relino, &probe, &["engine_add", ECHO]).await;
    assert!(relino.enqueue_many(Vec::<Request<()>>::new()).await.unwrap().is_empty());

    let requests = [echo("a").untyped(), engine_add(1, 1, None).untyped(), echo("b").untyped()];
    let jobs = relino.enqueue_many(requests).await.unwrap();
    assert_eq!(jobs.len(), 3);
    for (job, expected) in jobs.iter().zip([json!("a"), json!(2), json!("b")]) {
        assert_eq!(output(job).await, expected);
    }
    worker.shutdown().await;
}

#[tokio::test]
async fn enqueue_many_stores_nothing_if_one_request_is_refused() {
    let (site, relino, _) = setup().await;
    let requests = [echo("good"), echo("bad").key("")];
    assert_says(refusal(relino.enqueue_many(requests).await), "the key is empty");
    assert_eq!(count(&site, "job", ECHO).await, 0);
}

#[tokio::test]
async fn enqueue_many_stores_nothing_if_the_database_refuses_one_row() {
    let (site, relino, _) = setup().await;
    site.sql("CREATE UNIQUE INDEX ns_one_at_a_time ON ns_job (run_at)").await;
    let requests = [("a", 1), ("b", 2), ("c", 1)].map(|(key, at)| echo(key).key(key).at(unix(at)));
    let error = relino.enqueue_many(requests).await.unwrap_err();
    assert_matches!(error, Error::Database(_));
    assert_eq!(count(&site, "job", ECHO).await, 0);
    assert!(relino.find::<String>(ECHO, "b").await.unwrap().is_none());
}

#[tokio::test]
async fn delayed_jobs_never_start_early() {
    let (_site, relino, probe) = setup().await;
    let worker = start(&relino, &probe, &["engine_times"]).await;
    let delays: Vec<_> = (0..20).map(|i| Duration::from_micros(1 + i * 15_300)).collect();
    let before = SystemTime::now();
    let delayed = delays.iter().map(|delay| engine_times().delay(*delay));
    let timed = delays.iter().map(|delay| engine_times().at(before + *delay));
    let jobs = relino.enqueue_many(delayed.chain(timed)).await.unwrap();
    for (job, delay) in jobs.iter().zip(delays.iter().cycle()) {
        let Times { scheduled, started, .. } = output(job).await;
        assert!(before + *delay <= scheduled, "due early after {delay:?}");
        assert!(scheduled <= started, "started early after {delay:?}");
    }
    worker.shutdown().await;
}

#[tokio::test]
async fn far_times_wait_and_past_times_run() {
    let (_site, relino, probe) = setup().await;
    let far = [
        echo("far").delay(HOUR),
        echo("far").delay(Duration::MAX),
        echo("far").at(unix(1 << 40)).priority(i16::MAX),
    ];
    let far = relino.enqueue_many(far).await.unwrap();
    let past = finish(&relino, &probe, echo("past").at(SystemTime::UNIX_EPOCH - HOUR)).await;
    assert_eq!(output(&past).await, "past");
    for job in far {
        assert_eq!(job.status().await.unwrap(), Status::Queued);
    }
    assert_eq!(probe.events(), ["past"]);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn the_time_zone_of_the_session_moves_no_time() {
    // London skips the hour of the first two. The last is past the end of 32-bit time.
    let (gap_2026, gap_2027, year_2040) = (1_774_746_010, 1_806_195_610, 2_208_988_800);
    let (site, probe) = (Site::new(), Probe::default());
    // A fresh MySQL server knows no zone by name.
    let zone = match site.kind() {
        Kind::Postgres => "options=-c%20TimeZone%3DEurope/London",
        _ => "timezone=%2B05:45",
    };
    let relino = site.builder().connect(url_with(&site, zone)).await.unwrap();
    relino.enqueue_many([gap_2027, year_2040].map(|at| echo("").at(unix(at)))).await.unwrap();
    let stored = site.sql("SELECT run_at FROM ns_job ORDER BY run_at").await;
    assert_eq!(stored, [gap_2027, year_2040].map(|at| at as i64 * 1000));

    let before = SystemTime::now() - millis(1);
    let times = output(&finish(&relino, &probe, engine_times().at(unix(gap_2026))).await).await;
    assert_eq!(times.scheduled, unix(gap_2026));
    assert!((before..=times.started).contains(&times.enqueued));
}
