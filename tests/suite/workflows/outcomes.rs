//! `on_success`, `on_failure` and `on_error`.

use std::future::pending;
use std::time::Duration;

use anyhow::{bail, ensure};
use relino::{Cause, Context, Decision, Failed, Failure, Status, Succeeded, fatal, job};
use serde_json::json;

use super::{App, DAY, Done, ends_cancelled, failure, output};
use crate::support::{Probe, reaches};

#[job(retries = 2, backoff = "0s", on_success = outcomes_thank, on_failure = outcomes_alert)]
async fn outcomes_sell(ctx: &Context, item: String, from_attempt: u32) -> anyhow::Result<usize> {
    ensure!(ctx.attempt() >= from_attempt, "attempt {} is too soon", ctx.attempt());
    Ok(item.len())
}

#[job(key = sale.id)]
async fn outcomes_thank(sale: Succeeded<usize>) -> anyhow::Result<Succeeded<usize>> {
    Ok(sale)
}

#[job(key = sale.id)]
async fn outcomes_alert(sale: Failed) -> anyhow::Result<Failed> {
    Ok(sale)
}

#[tokio::test]
async fn a_callback_is_stored_with_the_final_outcome_and_runs_on_a_later_worker() {
    let mut app = App::running(&["outcomes_sell"]).await;
    let sold = app.submit(outcomes_sell("book".into(), 2)).await;
    let lost = app.submit(outcomes_sell("pen".into(), 9)).await;
    let cancelled = app.submit(outcomes_sell("ink".into(), 1).delay(DAY)).await;
    cancelled.cancel().await.unwrap();
    ends_cancelled(&cancelled).await;

    // Whoever sees the outcome sees the callback.
    output(&sold).await;
    let thanks = app.find::<Succeeded<usize>>("outcomes_thank", sold.id()).await.unwrap().unwrap();
    let last = failure(&lost).await;
    let alert = app.find::<Failed>("outcomes_alert", lost.id()).await.unwrap().unwrap();
    assert_eq!([app.count("outcomes_thank").await, app.count("outcomes_alert").await], [1, 1]);

    app.jobs = &["outcomes_thank", "outcomes_alert"];
    app.start().await;
    let (thanks, alert) = (output(&thanks).await, output(&alert).await);
    assert_eq!((thanks.id, &*thanks.name, thanks.output), (sold.id(), "outcomes_sell", 4));
    assert_eq!(thanks.args, json!({"item": "book", "from_attempt": 2}));
    assert_eq!((alert.id, &alert.args["item"]), (lost.id(), &json!("pen")));
    assert_eq!(alert.failure, last);
    assert_eq!(last.message(), "attempt 3 is too soon");
}

/// Does what the error's message says.
fn obey(failure: &Failure) -> Decision {
    match failure.message().as_str() {
        "now" => Decision::RetryNow,
        "tomorrow" => Decision::RetryAfter(DAY),
        "never" => Decision::GiveUp,
        "panic" => panic!("in on_error"),
        _ => Decision::Default,
    }
}

#[job(on_error = obey, backoff = "0s")]
async fn outcomes_decided(ctx: &Context, wish: String) -> anyhow::Result<u32> {
    match (wish.as_str(), ctx.attempt()) {
        (_, 4) => Ok(4),
        ("fatal", _) => Err(fatal("now")),
        _ => bail!(wish),
    }
}

#[tokio::test]
async fn on_error_overrides_the_retry_policy_but_not_a_fatal_error() {
    let app = App::running(&["outcomes_decided"]).await;
    let wishing = |wish: &str| outcomes_decided(wish.to_owned());
    assert_eq!(app.run(wishing("now").retries(0).backoff(DAY)).await, 4);
    for (wish, attempts) in [("never", 1), ("fatal", 1), ("nothing", 2), ("panic", 2)] {
        let job = app.submit(wishing(wish).retries(1)).await;
        assert_eq!(failure(&job).await.attempt(), attempts, "{wish}");
    }

    let later = app.submit(wishing("tomorrow").retries(0)).await;
    reaches(&later, Status::Retrying).await;
    app.run(wishing("now").delay(Duration::from_millis(100))).await;
    assert_eq!(later.failures().await.unwrap().len(), 1);
}

fn expect_each_cause(failure: &Failure) -> Decision {
    match (failure.attempt(), failure.cause()) {
        (1, Cause::Error) | (2, Cause::Panic) | (3, Cause::Timeout) => Decision::RetryNow,
        _ => Decision::GiveUp,
    }
}

#[job(on_error = expect_each_cause, timeout = "100ms")]
async fn outcomes_causes(ctx: &Context, #[state] probe: &Probe) -> Done {
    probe.note("attempt");
    match ctx.attempt() {
        2 => panic!("oh"),
        3 => pending().await,
        _ => bail!("no"),
    }
}

#[tokio::test]
async fn on_error_sees_the_cause_and_the_attempt() {
    let app = App::running(&["outcomes_causes"]).await;
    assert_eq!(failure(&app.submit(outcomes_causes()).await).await.attempt(), 4);
    assert_eq!(app.probe.count("attempt"), 4);
}
