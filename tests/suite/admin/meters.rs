//! What a worker reports through the `metrics` facade.
//!
//! Gauges are set on a thread of relino's own, so the recorder is the whole process's. It keeps only
//! the series that have a label whose value starts with `metered`.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};

use metrics::{
    Counter, Gauge, Histogram, HistogramFn, Key, KeyName, Metadata, Recorder, SharedString, Unit,
};

use super::*;
use crate::support::{HOUR, millis};

static METERS: LazyLock<Meters> = LazyLock::new(|| {
    let meters = Meters::default();
    metrics::set_global_recorder(meters.clone()).expect("the suite has no other recorder");
    meters
});

/// Each series, by its name and the values of its labels.
#[derive(Clone, Default)]
struct Meters(Arc<Mutex<BTreeMap<String, Series>>>);

#[derive(Clone, Default)]
struct Series {
    value: Arc<AtomicU64>,
    samples: Arc<Samples>,
}

#[derive(Default)]
struct Samples(Mutex<Vec<f64>>);

impl HistogramFn for Samples {
    fn record(&self, value: f64) {
        self.0.lock().unwrap().push(value);
    }
}

impl Meters {
    fn register(&self, key: &Key) -> Option<Series> {
        key.labels().find(|label| label.value().starts_with("metered"))?;
        let labels = key.labels().map(|label| format!(" {}={}", label.key(), label.value()));
        let name = format!("{}{}", key.name(), String::from_iter(labels));
        Some(self.0.lock().unwrap().entry(name).or_default().clone())
    }

    fn value(&self, name: &str) -> Option<u64> {
        Some(self.0.lock().unwrap().get(name)?.value.load(Relaxed))
    }

    fn gauge(&self, name: &str) -> Option<f64> {
        self.value(name).map(f64::from_bits)
    }

    fn samples(&self, name: &str) -> Vec<f64> {
        self.0.lock().unwrap()[name].samples.0.lock().unwrap().clone()
    }
}

impl Recorder for Meters {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        self.register(key).map_or_else(Counter::noop, |series| Counter::from_arc(series.value))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        self.register(key).map_or_else(Gauge::noop, |series| Gauge::from_arc(series.value))
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        self.register(key)
            .map_or_else(Histogram::noop, |series| Histogram::from_arc(series.samples))
    }
}

/// Works for 20 ms, and fails in its first `failures` attempts.
#[job(retries = 1, backoff = "0s")]
async fn metered_work(ctx: &Context, failures: u32) -> Done {
    tokio::time::sleep(millis(20)).await;
    ensure!(ctx.attempt() > failures, "not yet");
    Ok(())
}

#[job(queue = "metered")]
async fn admin_holds_a_slot(#[state] probe: &Probe) -> Done {
    probe.note("began");
    probe.seen("release").await;
    Ok(())
}

#[tokio::test]
async fn passes_are_counted_and_timed() {
    let (meters, (_site, relino, probe)) = (&*METERS, setup().await);
    let overdue = |failures| metered_work(failures).at(SystemTime::now() - HOUR);
    let jobs = relino.enqueue_many([0, 1, 2].map(overdue)).await.unwrap();
    let _node = worker(&relino, &probe, &["metered_work"]).start().await.unwrap();
    for (job, status) in jobs.iter().zip([Status::Succeeded, Status::Succeeded, Status::Failed]) {
        reaches(job, status).await;
    }

    let passes =
        |status| meters.value(&format!("relino_passes_total job=metered_work status={status}"));
    assert_eq!(["succeeded", "retrying", "failed"].map(passes), [2, 2, 1].map(Some));
    let runs = meters.samples("relino_run_seconds job=metered_work");
    assert!(runs.len() == 5 && runs.iter().all(|run| (0.02..120.0).contains(run)), "{runs:?}");
    let waits = meters.samples("relino_wait_seconds job=metered_work");
    let mut hours = Vec::from_iter(waits.iter().map(|wait| (wait / HOUR.as_secs_f64()).round()));
    hours.sort_by(f64::total_cmp);
    assert_eq!(hours, [0.0, 0.0, 1.0, 1.0, 1.0], "a retry waits from the end of its backoff");
}

#[tokio::test]
async fn gauges_follow_a_backlog_until_it_is_gone() {
    let (meters, (_site, relino, probe)) = (&*METERS, setup().await);
    relino.enqueue(admin_holds_a_slot().delay(DAY)).await.unwrap();
    relino.enqueue_many([admin_holds_a_slot(), admin_holds_a_slot()]).await.unwrap();
    let node = worker(&relino, &probe, &["admin_holds_a_slot"]).name("metered").concurrency(2);
    let _node = node.heartbeat(millis(100)).start().await.unwrap();
    probe.seen_times("began", 2).await;
    let overdue = |_| admin_holds_a_slot().at(SystemTime::now() - HOUR);
    relino.enqueue_many((0..28).map(overdue)).await.unwrap();

    let gauges = || {
        let minutes = meters.gauge("relino_oldest_due_seconds queue=metered")? / 60.0;
        let running = meters.gauge("relino_running_jobs worker=metered")?;
        Some((running, meters.gauge("relino_due_jobs queue=metered")?, minutes))
    };
    eventually(async || matches!(gauges(), Some((2.0, 28.0, 55.0..65.0)))).await;
    probe.note("release");
    eventually(async || gauges() == Some((0.0, 0.0, 0.0))).await;
}
