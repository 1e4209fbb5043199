//! Shows warnings, and counts the statements that sqlx logs.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use tracing::{Event, Metadata, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Registry, reload};

const SQLX: &str = "sqlx::query";

static STATEMENTS: AtomicU64 = AtomicU64::new(0);

pub struct Logs(reload::Handle<Targets, Registry>);

impl Logs {
    pub fn install() -> Self {
        let (targets, handle) = reload::Layer::new(warnings());
        let is_shown = |event: &Metadata<'_>| event.target() != SQLX;
        let stderr = std::io::stderr.with_filter(is_shown);
        let output = tracing_subscriber::fmt::layer().with_writer(stderr);
        tracing_subscriber::registry().with(targets).with(Counter).with(output).init();
        Self(handle)
    }

    /// Counting slows every statement down.
    pub fn count_statements(&self, is_on: bool) -> Result<()> {
        let level = if is_on { LevelFilter::TRACE } else { LevelFilter::OFF };
        Ok(self.0.reload(warnings().with_target(SQLX, level))?)
    }
}

fn warnings() -> Targets {
    // Some shapes fail jobs by the thousand. A run checks for failures that it did not ask for.
    Targets::new()
        .with_default(LevelFilter::WARN)
        .with_target("relino_runtime::worker::run", LevelFilter::OFF)
}

pub fn statements() -> u64 {
    STATEMENTS.load(Relaxed)
}

struct Counter;

impl<S: Subscriber> Layer<S> for Counter {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        STATEMENTS.fetch_add(u64::from(event.metadata().target() == SQLX), Relaxed);
    }
}
