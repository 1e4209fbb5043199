//! Spans as OpenTelemetry gets them, and the trace that travels with a job.

use std::sync::{Arc, Mutex};

use opentelemetry::trace::{SpanId, TraceContextExt, Tracer, TracerProvider};
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracerProvider, Span, SpanData, SpanProcessor};
use tracing::Instrument;
use tracing::subscriber::DefaultGuard;
use tracing_subscriber::prelude::*;

use super::*;
use crate::support::output;

/// The spans that have ended.
#[derive(Clone, Debug, Default)]
struct Spans(Arc<Mutex<Vec<SpanData>>>);

impl SpanProcessor for Spans {
    fn on_start(&self, _: &mut Span, _: &opentelemetry::Context) {}

    fn on_end(&self, span: SpanData) {
        self.0.lock().unwrap().push(span);
    }

    fn force_flush(&self) -> OTelSdkResult {
        Ok(())
    }

    fn shutdown_with_timeout(&self, _: Duration) -> OTelSdkResult {
        Ok(())
    }
}

impl Spans {
    /// Records the spans of the test's own thread, which its handlers run on.
    fn record() -> (Self, SdkTracerProvider, DefaultGuard) {
        let spans = Self::default();
        let provider = SdkTracerProvider::builder().with_span_processor(spans.clone()).build();
        let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("suite"));
        (
            spans,
            provider,
            tracing::subscriber::set_default(tracing_subscriber::registry().with(layer)),
        )
    }

    /// Those named `name` that have all of `fields`, in the order in which they ended.
    fn find(&self, name: &str, fields: &[(&str, &str)]) -> Vec<SpanData> {
        let has = |span: &SpanData, (key, value): &(&str, &str)| {
            span.attributes.iter().any(|at| at.key.as_str() == *key && at.value.as_str() == *value)
        };
        let mut spans = self.0.lock().unwrap().clone();
        spans.retain(|span| span.name == name && fields.iter().all(|field| has(span, field)));
        spans
    }
}

#[track_caller]
fn assert_under(child: &SpanData, parent: &SpanData) {
    let parent = (parent.span_context.trace_id(), parent.span_context.span_id());
    assert_eq!((child.span_context.trace_id(), child.parent_span_id), parent, "{child:?}");
}

#[step]
async fn second_time_lucky(ctx: &Context) -> Done {
    ensure!(ctx.attempt() > 1, "not yet");
    Ok(())
}

#[job(retries = 1, backoff = "0s")]
async fn admin_traced(ctx: &Context) -> Done {
    second_time_lucky(ctx).await?;
    ctx.spawn("child", admin_traced_child()).await?;
    Ok(())
}

#[job]
async fn admin_traced_child() -> Done {
    Ok(())
}

#[tokio::test]
async fn a_trace_goes_from_the_enqueue_to_each_attempt_its_steps_and_its_children() {
    let mut desk = Desk::new(&["admin_traced", "admin_traced_child"]).await;
    let (spans, _provider, _subscribed) = Spans::record();
    let enqueue = desk.relino().enqueue(admin_traced());
    let job = enqueue.instrument(tracing::info_span!("request")).await.unwrap();
    let succeeded = Filter::status(Status::Succeeded);
    eventually(async || desk.count(&succeeded).await.unwrap() == 2).await;
    desk.stop().await;

    let [request] = spans.find("request", &[]).try_into().unwrap();
    let id = job.id().to_string();
    let [_, last] = ["1", "2"].map(|attempt| {
        let fields = [("job", "admin_traced"), ("id", &id), ("attempt", attempt)];
        let [pass] = spans.find("job", &fields).try_into().unwrap();
        let fields = [&fields[..], &[("step", "second_time_lucky")]].concat();
        let [step] = spans.find("step", &fields).try_into().unwrap();
        assert_under(&pass, &request);
        assert_under(&step, &pass);
        pass
    });
    let [child] = spans.find("job", &[("job", "admin_traced_child")]).try_into().unwrap();
    assert_under(&child, &last);
}

#[tokio::test]
async fn a_job_joins_a_trace_that_opentelemetry_itself_began_or_else_starts_its_own() {
    let mut desk = Desk::new(&["admin_traced_child"]).await;
    let (spans, provider, _subscribed) = Spans::record();
    let traced = {
        let request = provider.tracer("suite").start("request");
        let _current = opentelemetry::Context::current_with_span(request).attach();
        desk.relino().enqueue(admin_traced_child()).await.unwrap()
    };
    let alone = desk.put(admin_traced_child(), Status::Succeeded).await;
    output(&traced).await;
    desk.stop().await;

    let pass = |job: &Handle<()>| spans.find("job", &[("id", &job.id().to_string())]).remove(0);
    assert_under(&pass(&traced), &spans.find("request", &[])[0]);
    assert_eq!(pass(&alone).parent_span_id, SpanId::INVALID);
}
