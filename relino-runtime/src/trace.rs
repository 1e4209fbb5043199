//! Carries the trace of whoever enqueues a job to its attempts, as W3C headers.

use std::collections::{BTreeMap, HashMap};

use opentelemetry::Context;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TraceContextExt;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

/// The headers for the current span. There are none outside a trace.
pub fn current() -> BTreeMap<String, String> {
    let (context, mut headers) = (Span::current().context(), HashMap::new());
    // The caller may use OpenTelemetry's own API, and have no `tracing` span.
    let context = if context.has_active_span() { context } else { Context::current() };
    TraceContextPropagator::new().inject_context(&context, &mut headers);
    headers.into_iter().filter(|(_, value)| !value.is_empty()).collect()
}

/// Makes `span`, which has not been entered, a child of the span that `headers` stand for.
pub fn adopt(span: &Span, headers: &BTreeMap<String, String>) {
    if !headers.is_empty() {
        let headers: HashMap<_, _> = headers.clone().into_iter().collect();
        // It fails only if no OpenTelemetry layer records the span.
        let _ = span.set_parent(
            TraceContextPropagator::new().extract_with_context(&Context::new(), &headers),
        );
    }
}
