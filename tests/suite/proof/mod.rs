//! Traps, bad input and random use: the cases that cut across features.

mod backlog;
mod clocks;
mod far_over;
mod former_owner;
mod history;
mod model;
mod rerun;
mod rights;
mod slots;
mod text;

use std::fmt::Debug;

use relino::{Error, Failure, Handle, Request, job};
use serde::de::DeserializeOwned;

use crate::support::{Probe, soon};

const ECHO: &str = "proof_echo";

#[job]
async fn proof_echo(#[state] probe: &Probe, text: String) -> anyhow::Result<String> {
    probe.note(&text);
    Ok(text)
}

fn echo(text: impl ToString) -> Request<String> {
    proof_echo(text.to_string())
}

/// The failure of `job`, which must fail for good.
async fn failure<T: DeserializeOwned>(job: &Handle<T>) -> Failure {
    match soon(job.result()).await.map(drop) {
        Err(Error::Failed(failure)) => *failure,
        other => panic!("expected a failed job, got {other:?}"),
    }
}

/// Asserts that `message` names `cause`, and is fit for a log or a terminal.
#[track_caller]
fn assert_names(message: &str, cause: &str) {
    let start = &message[..message.floor_char_boundary(1000)];
    assert!(start == message, "the message has {} bytes: {start:?}", message.len());
    assert!(message.contains(cause) && !message.contains(char::is_control), "{message:?}");
}

#[track_caller]
fn assert_refused<T: Debug>(result: relino::Result<T>, cause: &str) {
    match result {
        Err(Error::Invalid(message)) => assert_names(&message, cause),
        other => panic!("expected a refusal for {cause:?}, got {other:?}"),
    }
}
