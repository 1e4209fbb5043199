//! Alerts: what is told, and how it is delivered to servers that the tests start on loopback.

mod email;
mod problems;
mod servers;
mod webhook;

use relino::alerts::{Alert, Alerts, Notifier};
use serde_json::json;

use super::*;
use crate::support::millis;

/// It is in every password, token and secret path, and must be in no error.
const SECRET: &str = "s3cret";

/// Fails with `reason` as its error.
#[job(retries = 0)]
async fn admin_refuses(reason: String) -> Done {
    Err(anyhow::anyhow!(reason))
}

/// Looks as often as can be.
fn eager(notifier: impl Notifier) -> Alerts {
    Alerts::new().to("pager", notifier).interval(Duration::ZERO).backlog_age(DAY)
}

/// Starts two nodes that look for problems.
async fn watch(site: &Site, alerts: Alerts) -> Vec<Worker> {
    let mut nodes = Vec::new();
    for _ in 0..2 {
        // What relino remembers of a flood is more than this.
        let relino = site.builder().payload_limit(1000).connect(&site.url).await.unwrap();
        let node = worker(&relino, &Probe::default(), &["admin_refuses"]);
        nodes.push(node.alerts(alerts.clone()).heartbeat(millis(200)).start().await.unwrap());
    }
    nodes
}

/// Enqueues a job that no node runs, and that has been due for `days`.
async fn strand(site: &Site, queue: &str, days: u32) {
    let job = Request::named("admin_stranded", "{}").queue(queue);
    site.connect().await.enqueue(job.at(SystemTime::now() - DAY * days)).await.unwrap();
}

/// Has two nodes deliver one alert to a server that refuses it once with `code`, and checks what is
/// stored of that.
async fn deliver_after_a_refusal(notifier: impl Notifier, code: u16) {
    let site = Site::new();
    strand(&site, "reports", 2).await;
    let _nodes = watch(&site, eager(notifier)).await;
    let deliveries =
        |table| format!("SELECT count(*) FROM {table} WHERE lane = 'relino:alert:pager'");
    eventually(async || site.sql(&deliveries("ns_history")).await == [1]).await;
    assert_eq!(site.sql(&deliveries("ns_job")).await, [0]);

    let stored = async |text: &str| {
        let select = format!("SELECT count(*) FROM ns_failure WHERE detail LIKE '%{text}%'");
        site.sql(&select).await[0]
    };
    assert_eq!((stored(&format!(" {code}")).await, stored(SECRET).await), (1, 0));
}

/// An alert about `groups` groups of two jobs that failed with `error`.
fn alert(error: &str, groups: usize) -> Alert {
    let failed = json!({"kind": "failed", "job": "sync", "step": "", "error": error, "count": 2});
    let problems = vec![failed; groups];
    let alert = json!({"id": "first", "namespace": "shop", "problems": problems, "omitted": 0});
    serde_json::from_value(alert).unwrap()
}

/// Why a delivery to `notifier` fails.
async fn undelivered(notifier: &(impl Notifier + std::fmt::Debug)) -> String {
    let error = soon(notifier.notify(alert("down", 1))).await.unwrap_err();
    let shown = format!("{error:?} {notifier:?}");
    let chain = format!("{:#}", anyhow::Error::from_boxed(error));
    assert!(!shown.contains(SECRET) && !chain.contains(SECRET), "{shown} {chain}");
    chain
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(made: relino::Result<T>, cause: &str) {
    let reason = made.unwrap_err().to_string();
    assert!(reason.contains(cause) && !reason.contains(SECRET), "{reason}");
}
