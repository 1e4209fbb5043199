//! Each limit, at its edge and far over it, in a process that has little memory and time.

#![cfg(target_os = "linux")]

use relino::admin::Filter;
use relino::{Cause, Context, Schedule, Status, job};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use super::*;
use crate::support::{HOUR, Site, output, setup, worker};

const MIB: usize = 1 << 20;

/// More than MariaDB takes in one statement.
const HUGE: usize = 17 * MIB;

/// Has `test` run in a child with 256 MiB for its data and 30 s of processor time.
async fn capped(test: impl Future<Output = ()>) {
    match rerun::note() {
        Some(_) => test.await,
        None => rerun::under(&["prlimit", &format!("--data={}", 256 * MIB), "--cpu=30"], "").await,
    }
}

/// Is written as `[[[[…` without end.
#[derive(Debug, Deserialize)]
struct Bottomless;

impl Serialize for Bottomless {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        [Self].serialize(serializer)
    }
}

#[job]
async fn proof_descend(_pit: Option<Bottomless>) -> anyhow::Result<Bottomless> {
    Ok(Bottomless)
}

#[job]
async fn proof_same(value: Value) -> anyhow::Result<Value> {
    Ok(value)
}

fn by_hand(value: &str) -> Request<Value> {
    Request::named("proof_same", &format!(r#"{{"value":{value}}}"#))
}

/// Uses a text of `bytes` bytes as `what`.
#[job(retries = 0)]
async fn proof_bloat(ctx: &Context, what: String, bytes: usize) -> anyhow::Result<String> {
    let (text, nothing) = ("x".repeat(bytes), async { anyhow::Ok(()) });
    match what.as_str() {
        "output" => return Ok(text),
        "step output" => _ = ctx.step("step", async { anyhow::Ok(text) }).await?,
        "step name" => ctx.step(text, nothing).await?,
        "step key" => ctx.step("step", nothing).key(text).await?,
        "attribute" => ctx.set("attribute", text)?,
        "attribute name" => ctx.set(&text, ())?,
        "children" => _ = ctx.spawn_many("endless", std::iter::repeat(echo(""))).await?,
        _ => anyhow::bail!(text),
    }
    Ok(String::new())
}

async fn stored(site: &Site) -> i64 {
    site.sql("SELECT (SELECT count(*) FROM ns_job) + (SELECT count(*) FROM ns_signal)").await[0]
}

#[tokio::test]
async fn payloads_are_refused_and_the_largest_that_fit_are_not() {
    capped(async {
        let (site, relino, probe) = setup().await;
        let (long, size) = ("x".repeat(4 * MIB), "limit of 1048576");
        let target = relino.enqueue(echo("").delay(HOUR)).await.unwrap();
        assert_refused(relino.enqueue(echo(&long)).await, size);
        assert_refused(relino.enqueue(by_hand(&format!("[{}0]", "[],".repeat(MIB)))).await, size);
        assert_refused(target.signal("signal", &long).await, size);
        assert_refused(target.mark_done("step", &long).await, size);
        assert_refused(relino.enqueue(proof_descend(Some(Bottomless))).await, "limit of 120");
        assert_refused(target.signal("signal", Bottomless).await, "limit of 120");
        let nested = |levels| "[".repeat(levels) + &"]".repeat(levels);
        for levels in [121, 400_000] {
            assert_refused(relino.enqueue(by_hand(&nested(levels))).await, "limit of 120");
        }
        assert_refused(relino.enqueue(by_hand("1e999999")).await, "out of range");
        assert_eq!(stored(&site).await, 1);

        let worker = worker(&relino, &probe, &["proof_same"]).start().await.unwrap();
        for fits in [nested(120), json!(long[..MIB - r#"{"value":""}"#.len()]).to_string()] {
            let job = relino.enqueue(by_hand(&fits)).await.unwrap();
            assert!(output(&job).await == serde_json::from_str::<Value>(&fits).unwrap());
        }
        worker.shutdown().await;
    })
    .await;
}

#[tokio::test]
async fn names_and_keys_are_refused_and_the_longest_that_fit_are_not() {
    capped(async {
        let (site, relino, probe) = setup().await;
        let (huge, limit) = ("x".repeat(HUGE), "limit of 255");
        let requests: [fn(&str) -> Request<Value>; 5] = [
            |text| echo("").key(text).untyped(),
            |text| echo("").queue(text).untyped(),
            |text| echo("").tag(text).untyped(),
            |text| echo("").sequence(text).untyped(),
            |text| Request::named(text, ""),
        ];
        for request in requests {
            assert_refused(relino.enqueue(request(&huge)).await, limit);
            let fits = relino.enqueue(request(&huge[..255])).await.unwrap();
            assert_refused(fits.signal(&huge, ()).await, limit);
            fits.signal(&huge[..255], ()).await.unwrap();
        }
        assert_refused(worker(&relino, &probe, &[ECHO]).name(&huge).start().await, limit);
        assert_refused(relino.schedule(&huge, Schedule::every(HOUR), echo("")).await, limit);
        let list = format!("{}0 * * * *", "0,".repeat(MIB));
        assert_refused(relino.schedule("s", Schedule::cron(list), echo("")).await, "limit of 1024");
        assert_refused(
            relino.schedule("s", Schedule::cron_in("@daily", huge), echo("")).await,
            limit,
        );
        assert_eq!(stored(&site).await, 10);
    })
    .await;
}

#[tokio::test]
async fn a_name_or_key_to_look_up_is_refused() {
    capped(async {
        let (_site, relino, _) = setup().await;
        let (admin, huge, limit) = (relino.admin(), "x".repeat(HUGE), "limit of 255");
        assert_refused(relino.find::<()>(&huge, "key").await, limit);
        for field in 0..4 {
            let text = |place| (place == field).then(|| huge.clone());
            let (name, queue, key, tag) = (text(0), text(1), text(2), text(3));
            assert_refused(
                admin.count(&Filter { name, queue, key, tag, ..Filter::default() }).await,
                limit,
            );
        }
        assert_refused(relino.find::<()>(ECHO, &huge).await, limit);
        assert_refused(admin.schedule(&huge).await, limit);
    })
    .await;
}

#[tokio::test]
async fn a_job_that_goes_over_fails_alone_and_its_error_is_cut() {
    capped(async {
        let (_site, relino, probe) = setup().await;
        let worker = worker(&relino, &probe, &["proof_bloat", "proof_descend", ECHO]);
        let worker = worker.start().await.unwrap();
        let run = async |what: &str, bytes| {
            relino.enqueue(proof_bloat(what.to_owned(), bytes)).await.unwrap()
        };
        for (what, bytes, limit) in [
            ("output", 4 * MIB, "limit of 1048576"),
            ("step output", 4 * MIB, "limit of 1048576"),
            ("attribute", 4 * MIB, "limit of 1048576"),
            ("step name", HUGE, "limit of 255"),
            ("step key", HUGE, "limit of 255"),
            ("attribute name", HUGE, "limit of 255"),
            ("children", 0, "limit of 100000"),
        ] {
            assert_names(&failure(&run(what, bytes).await).await.to_string(), limit);
        }
        let deep = failure(&relino.enqueue(proof_descend(None)).await.unwrap()).await;
        assert_names(&deep.message(), "limit of 120");
        let long = failure(&run("error", HUGE).await).await;
        assert_eq!((long.cause(), long.message()), (Cause::Error, "x".repeat(4096) + "…"));

        assert_eq!(output(&run("output", MIB - 2).await).await.len(), MIB - 2);
        worker.shutdown().await;
        assert_eq!(relino.admin().count(&Filter::status(Status::Failed)).await.unwrap(), 9);
        assert_eq!(probe.events(), [""; 0], "no child was started");
    })
    .await;
}
