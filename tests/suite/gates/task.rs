//! What the jobs of these tests do, and the record that they leave.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use relino::{Context, Request};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::support::Probe;

pub const PLAIN: &str = "gates_plain";
pub const SINGLE: &str = "gates_single";

/// The starts and ends of tasks, in one probe for each key.
#[derive(Clone, Default)]
pub struct Stage {
    probes: Arc<Mutex<HashMap<String, Probe>>>,
    is_released: watch::Sender<bool>,
}

impl Stage {
    pub fn of(&self, key: &str) -> Probe {
        self.probes.lock().unwrap().entry(key.to_owned()).or_default().clone()
    }

    /// Lets held tasks end, and broken ones succeed.
    pub fn release(&self) {
        self.is_released.send_replace(true);
    }

    pub async fn started(&self, key: &str, number: u64) {
        self.of(key).seen(&format!("start {number}")).await;
    }

    pub async fn ended(&self, key: &str, number: u64) {
        self.of(key).seen(&format!("end {number}")).await;
    }

    /// The numbers of the tasks that have started, in that order.
    pub fn starts(&self, key: &str) -> Vec<u64> {
        let events = self.of(key).events();
        events.iter().filter_map(|event| event.strip_prefix("start ")?.parse().ok()).collect()
    }

    /// The most tasks that have run at once.
    pub fn peak(&self, key: &str) -> i32 {
        let count = |running: &mut i32, event: String| {
            *running += if event.starts_with("start") { 1 } else { -1 };
            Some(*running)
        };
        self.of(key).events().into_iter().scan(0, count).max().unwrap_or(0)
    }

    /// Asserts that just these tasks ran, each after the end of the one before.
    #[track_caller]
    pub fn assert_in_turn(&self, key: &str, numbers: impl IntoIterator<Item = u64>) {
        assert_eq!(self.starts(key), Vec::from_iter(numbers), "{key}");
        assert_eq!(self.peak(key), 1, "{key}");
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Act {
    /// Takes 2 ms.
    Work,
    /// Runs until the release.
    Hold,
    /// Fails until the release.
    Fail,
    Panic,
    /// Waits for the signal `go`.
    Wait,
}

#[derive(Serialize, Deserialize)]
pub struct Task {
    pub key: String,
    pub number: u64,
    act: Act,
}

pub fn task(key: &str, number: u64) -> Task {
    Task { key: key.to_owned(), number, act: Act::Work }
}

impl Task {
    pub fn that(self, act: Act) -> Self {
        Self { act, ..self }
    }

    /// Notes its start and, however it stops, its end. Gives its number.
    pub async fn perform(self, ctx: &Context, stage: &Stage) -> anyhow::Result<u64> {
        struct Running(Probe, u64);
        impl Drop for Running {
            fn drop(&mut self) {
                self.0.note(format_args!("end {}", self.1));
            }
        }
        let running = Running(stage.of(&self.key), self.number);
        running.0.note(format!("start {}", self.number));
        match self.act {
            Act::Work => tokio::time::sleep(Duration::from_millis(2)).await,
            Act::Hold => _ = stage.is_released.subscribe().wait_for(|is_so| *is_so).await?,
            Act::Fail => anyhow::ensure!(*stage.is_released.borrow(), "it is broken"),
            Act::Panic => panic!("as the test asked"),
            Act::Wait => _ = ctx.wait_for::<bool>("go", super::HOUR).await?,
        }
        Ok(self.number)
    }
}

/// Declares a job with these options that performs a task, which the options know as `$task`.
macro_rules! task_job {
    ($name:ident($task:ident) $(, $($option:tt)*)?) => {
        #[relino::job($($($option)*)?)]
        pub async fn $name(
            ctx: &relino::Context,
            #[state] stage: &$crate::gates::task::Stage,
            $task: $crate::gates::task::Task,
        ) -> anyhow::Result<u64> {
            $task.perform(ctx, stage).await
        }
    };
}

pub(super) use task_job;

task_job!(gates_plain(task), retries = 0);
task_job!(gates_single(task), retries = 0, concurrency = 1, concurrency_key = task.key);

/// The task at its number in the sequence that is named as its key.
pub fn in_place(task: Task) -> Request<u64> {
    let (sequence, position) = (task.key.clone(), task.number);
    gates_plain(task).sequence_at(sequence, position)
}

pub fn at(sequence: &str, position: u64) -> Request<u64> {
    in_place(task(sequence, position))
}
