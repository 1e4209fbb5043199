//! Rows that somebody has changed or deleted stop nothing else.

use relino::{Cause, Error};

use super::*;

#[tokio::test]
async fn bad_rows_fail_visibly_and_the_jobs_behind_them_run() {
    let (site, relino, probe) = setup().await;
    let damages = [
        (r#"state = '{"failures":11}', pass = 22"#, "all the attempts"),
        (r#"args = '{"text":7}'"#, "argument `text` does not fit"),
        ("args = '{}'", "argument `text` is missing"),
        ("args = 'not JSON'", "not a JSON object"),
        (r#"options = '{"retries":"three"}'"#, "three"),
        (r#"state = '{"failures":"many"}', pass = 2"#, "many"),
    ];
    let bad = relino.enqueue_many((0..damages.len()).map(echo)).await.unwrap();
    for (i, (damage, _)) in damages.iter().enumerate() {
        site.sql(&format!(r#"UPDATE ns_job SET {damage} WHERE args = '{{"text":"{i}"}}'"#)).await;
    }
    let good = relino.enqueue_many((0..10).map(|_| echo("good"))).await.unwrap();

    let worker = worker(&relino, &probe, &[ECHO]).concurrency(1).start().await.unwrap();
    for job in &good {
        output(job).await;
    }
    for (job, (_, reason)) in bad.iter().zip(damages) {
        let failure = failure(job).await;
        assert_eq!(failure.cause(), Cause::Invalid);
        assert_says(failure, reason);
    }
    worker.shutdown().await;
    assert_eq!(probe.events(), ["good"; 10]);
}

#[tokio::test]
async fn a_job_whose_row_is_deleted_while_it_runs_frees_its_slot_and_key() {
    let (site, relino, probe) = setup().await;
    let worker = worker(&relino, &probe, &[HOLD]).concurrency(1).start().await.unwrap();
    let deleted = relino.enqueue(hold("deleted").key("k")).await.unwrap();
    probe.seen("deleted").await;
    site.sql("DELETE FROM ns_job WHERE lane = 'engine_hold'").await;
    probe.note("release");

    output(&relino.enqueue(hold("next").key("k")).await.unwrap()).await;
    worker.shutdown().await;
    assert_eq!(probe.events(), ["deleted", "release", "next"]);
    assert!(matches!(soon(deleted.result()).await, Err(Error::NotFound(_))));
}
