//! Each limit, just under and just over.

use relino::{Cause, Context, job};
use serde_json::{Value, json};

use super::*;

const MIB: usize = 1 << 20;

#[job]
async fn engine_measure(text: String) -> anyhow::Result<usize> {
    Ok(text.len())
}

/// A request whose arguments are `bytes` of JSON.
fn arguments_of(bytes: usize) -> Request<usize> {
    engine_measure("x".repeat(bytes - r#"{"text":""}"#.len()))
}

/// Gives `bytes` of JSON, from a step or from the job itself.
#[job]
async fn engine_produce(ctx: &Context, bytes: usize, in_step: bool) -> anyhow::Result<String> {
    let text = async { Ok("x".repeat(bytes - 2)) };
    if in_step { Ok(ctx.step("produce", text).await?) } else { text.await }
}

#[job]
async fn engine_wrap(value: Value) -> anyhow::Result<Value> {
    Ok(json!([value]))
}

#[job]
async fn engine_divide(left: f64, right: f64) -> anyhow::Result<f64> {
    Ok(left / right)
}

#[job]
async fn engine_named_step(ctx: &Context, name: String, key: String) -> anyhow::Result<()> {
    Ok(ctx.step(name, async { anyhow::Ok(()) }).key(key).await?)
}

#[job]
async fn engine_two_steps(ctx: &Context, #[state] probe: &Probe) -> anyhow::Result<()> {
    for name in ["last", "one too many"] {
        ctx.step(name, async { anyhow::Ok(probe.note(name)) }).await?;
    }
    Ok(())
}

#[job(retries = 0)]
async fn engine_long_error() -> anyhow::Result<()> {
    let error = anyhow::anyhow!("root");
    Err((0..100).fold(error, |error, _| error.context("😀".repeat(10_000))))
}

/// Asserts that the job failed at once, with a message that names the limit.
async fn assert_over<T: DeserializeOwned>(job: &Handle<T>, limit: &str) {
    let failure = failure(job).await;
    assert_eq!((failure.cause(), failure.attempt()), (Cause::Invalid, 1));
    assert_says(failure, limit);
}

#[tokio::test]
async fn arguments_have_up_to_one_mib() {
    let (_site, relino, probe) = setup().await;
    assert_says(refusal(relino.enqueue(arguments_of(MIB + 1)).await), "limit of 1048576");
    assert_eq!(output(&finish(&relino, &probe, arguments_of(MIB)).await).await, MIB - 11);
}

#[tokio::test]
async fn outputs_have_up_to_one_mib() {
    let (_site, relino, probe) = setup().await;
    let fits = finish(&relino, &probe, engine_produce(MIB, true)).await;
    assert_eq!(output(&fits).await.len(), MIB - 2);
    for in_step in [false, true] {
        let job = finish(&relino, &probe, engine_produce(MIB + 1, in_step)).await;
        assert_over(&job, "limit of 1048576").await;
    }
}

#[tokio::test]
async fn the_payload_limit_can_be_raised() {
    let (site, probe) = (Site::new(), Probe::default());
    let relino = site.builder().payload_limit(2 * MIB).connect(&site.url).await.unwrap();
    assert_says(refusal(relino.enqueue(arguments_of(2 * MIB + 1)).await), "limit of 2097152");
    assert_eq!(output(&finish(&relino, &probe, arguments_of(2 * MIB)).await).await, 2 * MIB - 11);
}

#[tokio::test]
async fn json_is_nested_up_to_120_levels() {
    let (_site, relino, probe) = setup().await;
    let nested = |levels| (0..levels).fold(json!(1), |value, _| json!([value]));
    assert_says(refusal(relino.enqueue(engine_wrap(nested(121))).await), "limit of 120");
    assert_eq!(output(&finish(&relino, &probe, engine_wrap(nested(119))).await).await, nested(120));
    assert_over(&finish(&relino, &probe, engine_wrap(nested(120))).await, "limit of 120").await;
}

#[tokio::test]
async fn numbers_that_json_lacks_are_refused() {
    let (_site, relino, probe) = setup().await;
    for number in [f64::NAN, f64::INFINITY] {
        assert_says(refusal(relino.enqueue(engine_divide(1.0, number)).await), "argument `right`");
    }
    assert_over(&finish(&relino, &probe, engine_divide(0.0, 0.0)).await, "NaN").await;
    let largest = finish(&relino, &probe, engine_divide(f64::MAX, 1.0)).await;
    assert_eq!(output(&largest).await, f64::MAX);
}

#[tokio::test]
async fn keys_queues_and_tags_have_up_to_255_bytes() {
    let (_site, relino, probe) = setup().await;
    let over = "é".repeat(128);
    for request in [echo("").key(&over), echo("").queue(&over), echo("").tag(&over)] {
        assert_says(refusal(relino.enqueue(request).await), "256 bytes, over the limit of 255");
    }
    // Of all characters, these take the most room once stored.
    let (key, name) = ("\0".repeat(255), "%".repeat(255));
    let longest = echo("fits").key(&key).queue(&name).tag(&name).priority(i16::MIN);
    assert_eq!(output(&finish(&relino, &probe, longest).await).await, "fits");
    let almost = relino.enqueue(echo("").key(format!("{}a", &key[1..]))).await.unwrap();
    assert!(!almost.is_duplicate());
}

#[tokio::test]
async fn step_names_and_keys_have_up_to_255_bytes() {
    let (_site, relino, probe) = setup().await;
    let step = |name, key| engine_named_step("/".repeat(name), "\0".repeat(key));
    output(&finish(&relino, &probe, step(255, 255)).await).await;
    for request in [step(256, 1), step(1, 256)] {
        assert_over(&finish(&relino, &probe, request).await, "limit of 255").await;
    }
}

#[tokio::test]
async fn a_job_has_up_to_100_000_records() {
    let (site, relino, probe) = setup().await;
    let job = relino.enqueue(engine_two_steps()).await.unwrap();
    let digits = (0..10).map(|d| format!("SELECT '{d}' AS n")).collect::<Vec<_>>().join(" UNION ");
    let tables = ["a", "b", "c", "d", "e"].map(|name| format!("({digits}) {name}")).join(", ");
    let path = "a.n || b.n || c.n || d.n || e.n";
    site.sql(&format!(
        "INSERT INTO ns_record (job, path, detail)
         SELECT j.id, {path}, '{{}}' FROM ns_job j, {tables} WHERE {path} <> '00000'"
    ))
    .await;
    // A job on its first pass is known to have no records.
    site.sql("UPDATE ns_job SET pass = 2, state = '{}'").await;

    let worker = start(&relino, &probe, &["engine_two_steps"]).await;
    assert_over(&job, "limit of 100000 records").await;
    worker.shutdown().await;
    assert_eq!(probe.events(), ["last"]);
}

#[tokio::test]
async fn a_long_error_is_cut_and_not_refused() {
    let run = run(engine_long_error()).await;
    let failure = failure(&run.job).await;
    assert_eq!(failure.cause(), Cause::Error);
    assert_eq!(failure.messages(), vec!["😀".repeat(1024) + "…"; 16]);
}
