//! Stores the `tracing` events of jobs that have `log = true`.

use std::fmt::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use relino_core::log::{Line, MAX_LINE_BYTES};
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::registry::LookupSpan;

use super::entry::Run;
use super::job::Context;

static IS_INSTALLED: AtomicBool = AtomicBool::new(false);

tokio::task_local! {
    /// The job whose code is running, if it has `log = true`.
    static LOGGED: Context;
}

/// The `tracing` layer through which jobs with `log = true` store their events of the level `INFO`
/// and above. Add it to the program's subscriber. The events of a task that a job spawns are not
/// the job's.
pub fn log_layer<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> {
    IS_INSTALLED.store(true, Relaxed);
    Recorder.with_filter(LevelFilter::INFO)
}

pub fn has_log_layer() -> bool {
    IS_INSTALLED.load(Relaxed)
}

/// Has the events of `handler` stored, if its job asks for that.
pub fn logged<'a>(ctx: &Context, handler: Run<'a>) -> Run<'a> {
    if ctx.pass.code.entry.spec.log {
        Box::pin(LOGGED.scope(ctx.clone(), handler))
    } else {
        handler
    }
}

/// Like [`logged`], for a plain `fn`.
pub fn logged_blocking<T>(ctx: &Context, handler: impl FnOnce() -> T) -> T {
    if ctx.pass.code.entry.spec.log { LOGGED.sync_scope(ctx.clone(), handler) } else { handler() }
}

struct Recorder;

impl<S: Subscriber> Layer<S> for Recorder {
    fn on_event(&self, event: &Event<'_>, _: tracing_subscriber::layer::Context<'_, S>) {
        let _ = LOGGED.try_with(|ctx| {
            let mut text = Text(String::new());
            event.record(&mut text);
            let line = Line {
                at: ctx.pass.now(),
                level: event.metadata().level().to_string(),
                attempt: ctx.attempt(),
                step: ctx.scope().map(|scope| scope.record.path.clone()),
                text: text.0,
            };
            ctx.pass.change_state(|state| state.log.push(line));
        });
    }
}

/// An event's message, then its fields. It stops a little past what a line can hold.
struct Text(String);

impl Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = (MAX_LINE_BYTES + 4).saturating_sub(self.0.len());
        self.0.push_str(&text[..text.floor_char_boundary(room)]);
        Ok(())
    }
}

impl Visit for Text {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let space = if self.0.is_empty() { "" } else { " " };
        let _ = match field.name() {
            "message" => write!(self, "{space}{value:?}"),
            name => write!(self, "{space}{name}={value:?}"),
        };
    }
}
