//! Jobs, steps and schedules, as a user meets them.

mod bad_rows;
mod blocking;
mod connect;
mod enqueue;
mod handles;
mod keys;
mod limits;
mod load;
mod migrations;
#[cfg(unix)]
mod postgres;
mod queues;
mod replay;
mod retries;
mod schedules;
mod startup;
mod steps;
mod text;
mod transactions;

use std::fmt::Debug;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use relino::{Error, Failure, Handle, Relino, Request, StepStatus, Worker, job};
use serde::de::DeserializeOwned;

use crate::support::{HOUR, Probe, Site, millis, output, setup, soon, worker};

const ECHO: &str = "engine_echo";
const HOLD: &str = "engine_hold";

#[job]
async fn engine_echo(#[state] probe: &Probe, text: String) -> anyhow::Result<String> {
    probe.note(&text);
    Ok(text)
}

/// Runs until the test notes `release`.
#[job]
async fn engine_hold(#[state] probe: &Probe, label: String) -> anyhow::Result<()> {
    probe.note(label);
    probe.seen("release").await;
    Ok(())
}

fn echo(text: impl ToString) -> Request<String> {
    engine_echo(text.to_string())
}

fn hold(label: &str) -> Request<()> {
    engine_hold(label.to_owned())
}

async fn start(relino: &Relino, probe: &Probe, only: &[&str]) -> Worker {
    worker(relino, probe, only).start().await.unwrap()
}

/// A job that has ended on a site of its own.
struct Run<T> {
    job: Handle<T>,
    probe: Probe,
    _site: Site,
}

async fn run<T: DeserializeOwned>(request: Request<T>) -> Run<T> {
    let (site, relino, probe) = setup().await;
    Run { job: finish(&relino, &probe, request).await, probe, _site: site }
}

/// Enqueues `request`, and runs a worker until the job has ended.
async fn finish<T: DeserializeOwned>(
    relino: &Relino,
    probe: &Probe,
    request: Request<T>,
) -> Handle<T> {
    let worker = start(relino, probe, &[request.name()]).await;
    let job = relino.enqueue(request).await.unwrap();
    let _ = soon(job.result()).await;
    worker.shutdown().await;
    job
}

async fn failure<T: DeserializeOwned>(job: &Handle<T>) -> Failure {
    let error = soon(job.result()).await.err().expect("the job succeeded");
    error.failure().unwrap_or_else(|| panic!("not a failed job: {error}")).clone()
}

/// Asserts the name, status and tries of each of the job's steps, in order.
async fn assert_steps<T>(job: &Handle<T>, expected: &[(&str, StepStatus, u32)]) {
    let steps = job.steps().await.unwrap();
    let steps: Vec<_> = steps.iter().map(|s| (s.name(), s.status(), s.tries())).collect();
    assert_eq!(steps, expected);
}

/// The message of a call that relino refused.
#[track_caller]
fn refusal<T: Debug>(result: relino::Result<T>) -> String {
    match result {
        Err(Error::Invalid(message)) => message,
        other => panic!("expected a refusal, got {other:?}"),
    }
}

#[track_caller]
fn assert_says(message: impl ToString, part: &str) {
    let message = message.to_string();
    assert!(message.contains(part), "{message:?} does not say {part:?}");
}

/// How many jobs named `name` the table `job` or `history` has.
async fn count(site: &Site, table: &str, name: &str) -> i64 {
    site.sql(&format!("SELECT count(*) FROM ns_{table} WHERE lane LIKE '{name}%'")).await[0]
}

/// The site's URL with one more parameter.
fn url_with(site: &Site, parameter: &str) -> String {
    format!("{}{}{parameter}", site.url, if site.url.contains('?') { '&' } else { '?' })
}

fn unix(seconds: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(seconds)
}

/// Notes the present time, for [`assert_gaps`], and gives how many times are now noted.
fn stamp(probe: &Probe) -> usize {
    probe.note(UNIX_EPOCH.elapsed().unwrap().as_micros());
    probe.events().len()
}

/// Asserts that the noted times are at least these many milliseconds apart.
#[track_caller]
fn assert_gaps(probe: &Probe, least: &[u64]) {
    let times: Vec<u64> = probe.events().iter().map(|time| time.parse().unwrap()).collect();
    let gaps: Vec<_> = times.windows(2).map(|pair| (pair[1] - pair[0]) / 1000).collect();
    assert_eq!(gaps.len(), least.len(), "{gaps:?}");
    assert!(gaps.iter().zip(least).all(|(gap, least)| gap >= least), "{gaps:?} < {least:?}");
}
