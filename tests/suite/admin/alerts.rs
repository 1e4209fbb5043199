//! Alerts, as a callback gets them.

use relino::alerts::{Alert, Alerts, Problem};
use tokio::sync::mpsc;

use super::*;

/// Starts two nodes whose first delivery fails, and gives what the later ones deliver.
async fn watch(site: &Site, probe: &Probe) -> mpsc::UnboundedReceiver<Alert> {
    let ((sender, alerts), tries) = (mpsc::unbounded_channel(), probe.clone());
    let notify = move |alert| {
        let result = match tries.note("delivery") {
            1 => Err(anyhow::anyhow!("the pager is down")),
            _ => sender.send(alert).map_err(anyhow::Error::from),
        };
        async { result }
    };
    let settings = Alerts::new().to("pager", notify).interval(Duration::ZERO);
    let settings = settings.backlog_age(Duration::from_secs(3600));
    for _ in 0..2 {
        worker(&site.connect().await, probe, ORDER).alerts(settings.clone()).start().await.unwrap();
    }
    alerts
}

#[tokio::test]
async fn each_failure_is_told_once_and_in_groups() {
    let (site, relino, probe) = setup().await;
    let mut alerts = watch(&site, &probe).await;
    relino.enqueue_many((0..50).map(admin_order)).await.unwrap();
    let mut told = 0;
    while told < 50 {
        let alert = soon(alerts.recv()).await.unwrap();
        let [Problem::Failed { job, step, count, .. }] = &alert.problems[..] else {
            panic!("expected one group of failures, not {alert:?}");
        };
        assert_eq!((&**job, &**step), ("admin_order", "charge"));
        told += count;
    }
    assert_eq!(told, 50);
}

#[tokio::test]
async fn a_job_that_has_long_been_due_is_a_backlog() {
    let (site, relino, probe) = setup().await;
    relino.enqueue(Request::named("admin_unknown", "{}")).await.unwrap();
    site.sql("UPDATE ns_job SET run_at = run_at - 7200000").await;
    let alert = soon(watch(&site, &probe).await.recv()).await.unwrap();
    assert!(
        matches!(&alert.problems[..], [Problem::Backlog { queue, seconds: 7199.. }] if queue == "default"),
        "{alert:?}"
    );
}
