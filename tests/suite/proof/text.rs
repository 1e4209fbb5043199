//! Generated text, in every place that takes some.

use std::collections::BTreeSet;

use fastrand::Rng;
use futures_util::future::join_all;
use relino::admin::Filter;
use relino::{Context, Schedule, Status, job};

use super::*;
use crate::support::{HOUR, output, setup, worker};

/// What SQL, JSON, collations or relino's own encodings may take for something else.
const AWKWARD: &str = "'\"`\\%_?${}[]/~#:;, aAáßİ\u{a0}\u{301}\u{200b}\u{202e}\u{2028}\u{feff}\u{fffd}\u{ffff}😀😁\u{10ffff}";

/// `count` different texts. Unless they are `printable`, each has a control character.
fn texts(seed: u64, count: usize, printable: bool) -> BTreeSet<String> {
    let (mut random, mut texts) = (Rng::with_seed(seed), BTreeSet::new());
    let awkward: Vec<_> = AWKWARD.chars().collect();
    while texts.len() < count {
        let length = random.usize(1..12);
        let character = |_| match random.u8(..8) {
            0 => '\0',
            1 => random.char(..='\u{9f}'),
            2 => random.char(..='\u{ffff}'),
            3 => random.char(..),
            _ => random.choice(&awkward).copied().unwrap(),
        };
        let text: String = (0..length).map(character).collect();
        if text.contains(char::is_control) != printable {
            texts.insert(text);
        }
    }
    texts
}

/// Uses `name` for all that has a name, and sends `text` through each. Fails once on the way.
#[job(backoff = "0s")]
async fn proof_babel(ctx: &Context, name: String, text: String) -> anyhow::Result<[String; 4]> {
    let only_at_first = async { anyhow::Ok((ctx.attempt() == 1).then(|| text.clone())) };
    let recorded = ctx.step(&name, only_at_first).key(&text).await?;
    let signal = ctx.wait_for(&name, None).await?;
    let Some(error) = ctx.last_error() else {
        ctx.set(&name, &text)?;
        anyhow::bail!(text);
    };
    Ok([recorded.unwrap(), signal.unwrap(), ctx.get(&name)?.unwrap(), error.message()])
}

#[tokio::test]
async fn printable_names_and_any_keys_payloads_and_errors_come_back_as_they_were() {
    let (_site, relino, probe) = setup().await;
    let (admin, names) = (relino.admin(), texts(1, 30, true));
    let worker = worker(&relino, &probe, &["proof_babel"]).name(AWKWARD).start().await.unwrap();
    let round_trip = async |(name, text): (String, String)| {
        let request = proof_babel(name.clone(), text.clone());
        let request = request.key(&text).queue(&name).tag(&name).sequence(&name);
        let job = relino.enqueue(request).await.unwrap();
        job.signal(&name, &text).await.unwrap();
        assert_eq!(output(&job).await, [text.as_str(); 4]);

        let found = relino.find::<()>("proof_babel", &text).await.unwrap();
        assert_eq!(found.map(|job| job.id()), Some(job.id()), "{text:?}");
        let detail = admin.job(job.id()).await.unwrap();
        assert_eq!((&detail.summary.queue, &detail.summary.key), (&name, &Some(text.clone())));
        assert_eq!(detail.sequence, Some((name.clone(), 1)));
        assert_eq!(detail.failures[0].messages(), [text]);
        assert!(detail.failures[0].node().starts_with(AWKWARD));
        assert_eq!(detail.steps.len(), 2);
        let tagged = Filter { tag: Some(name.clone()), ..Filter::default() };
        assert_eq!(admin.count(&tagged).await.unwrap(), 1, "{name:?}");
    };
    join_all(names.into_iter().zip(texts(2, 30, false)).map(round_trip)).await;
    worker.shutdown().await;
}

#[job(retries = 0)]
async fn proof_complains(text: String) -> anyhow::Result<()> {
    anyhow::bail!(text)
}

#[tokio::test]
async fn a_job_that_fails_for_good_keeps_any_error() {
    let (_site, relino, probe) = setup().await;
    let errors = &texts(3, 30, false) | &texts(4, 30, true);
    let jobs = relino.enqueue_many(errors.iter().cloned().map(proof_complains)).await.unwrap();
    let worker = worker(&relino, &probe, &["proof_complains"]).start().await.unwrap();
    for (job, error) in jobs.iter().zip(&errors) {
        assert_eq!(&failure(job).await.message(), error);
    }
    worker.shutdown().await;
    let groups = relino.admin().failures(&Filter::status(Status::Failed)).await.unwrap().groups;
    assert_eq!(groups.iter().map(|group| group.jobs).sum::<u64>(), 60);
}

#[tokio::test]
async fn jobs_and_schedules_can_have_any_printable_name() {
    let (_site, relino, _) = setup().await;
    let names = texts(5, 20, true);
    let store = async |name: &String| {
        relino.schedule(name, Schedule::every(HOUR), echo("")).await.unwrap();
        let job = relino.enqueue(Request::named(format!("<{name}>"), "")).await.unwrap();
        assert_eq!(relino.admin().job(job.id()).await.unwrap().summary.name, format!("<{name}>"));
    };
    join_all(names.iter().map(store)).await;
    let schedules = relino.admin().schedules(None, 100).await.unwrap().items;
    assert_eq!(schedules.into_iter().map(|schedule| schedule.name).collect::<BTreeSet<_>>(), names);
}

#[tokio::test]
async fn a_control_character_in_a_name_is_refused_and_not_repeated() {
    let (site, relino, probe) = setup().await;
    let (target, cause) = (relino.enqueue(echo("")).await.unwrap(), "control character");
    for name in texts(6, 100, false) {
        for request in [echo("").queue(&name), echo("").tag(&name), echo("").sequence(&name)] {
            assert_refused(relino.enqueue(request).await, cause);
        }
        assert_refused(relino.enqueue(Request::named(format!("<{name}>"), "")).await, cause);
        assert_refused(relino.find::<()>(&name, "key").await, cause);
        assert_refused(target.signal(&name, ()).await, cause);
        assert_refused(relino.schedule(&name, Schedule::every(HOUR), echo("")).await, cause);
        assert_refused(
            relino.schedule("s", Schedule::cron(format!("{name} * * * x")), echo("")).await,
            "cron",
        );
        assert_refused(worker(&relino, &probe, &[ECHO]).name(&name).start().await, cause);
    }
    assert_eq!(site.sql("SELECT count(*) FROM ns_job").await, [1]);
}
