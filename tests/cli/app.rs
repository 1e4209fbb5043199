//! Runs the binary against an application's database.

use std::process::Stdio;

use relino::{Handle, Relino, Request, Status, Worker, job};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::support::{self, Probe, Site, reaches, soon};

pub const BINARY: &str = env!("CARGO_BIN_EXE_relino");

/// Gives its argument back.
#[job]
pub async fn echo(value: Value) -> anyhow::Result<Value> {
    Ok(value)
}

/// Fails with `error` until the probe has seen `mended`.
#[job(retries = 0)]
pub async fn broken(#[state] probe: &Probe, error: String) -> anyhow::Result<()> {
    anyhow::ensure!(probe.count("mended") > 0, error);
    Ok(())
}

pub struct App {
    pub site: Site,
    pub relino: Relino,
    pub probe: Probe,
}

impl App {
    pub async fn new() -> Self {
        let (site, relino, probe) = support::setup().await;
        Self { site, relino, probe }
    }

    pub async fn worker(&self, only: &[&str]) -> Worker {
        support::worker(&self.relino, &self.probe, only).start().await.unwrap()
    }

    /// Enqueues a job, and waits until it has `status`.
    pub async fn job<T>(&self, request: Request<T>, status: Status) -> Handle<T> {
        let job = self.relino.enqueue(request).await.unwrap();
        reaches(&job, status).await;
        job
    }

    /// `program`, with this site in its environment.
    pub fn command(&self, program: &str) -> Command {
        let mut command = bare(program);
        command.env("DATABASE_URL", &self.site.url).env("RELINO_NAMESPACE", &self.site.namespace);
        command
    }

    /// Runs `relino` with the words of `line`.
    pub async fn run(&self, line: &str) -> Output {
        self.pipe(line, b"").await
    }

    /// The same, with one more argument that is not split.
    pub async fn run_with(&self, line: &str, last: &str) -> Output {
        output(self.command(BINARY).args(line.split_whitespace()).arg(last), b"").await
    }

    pub async fn pipe(&self, line: &str, input: &[u8]) -> Output {
        output(self.command(BINARY).args(line.split_whitespace()), input).await
    }

    pub async fn json(&self, line: &str) -> Value {
        self.run_with(line, "--json").await.exits(0).json()
    }

    pub async fn count(&self, filters: &str) -> usize {
        let output = self.run(&format!("jobs count --total {filters}")).await;
        output.exits(0).stdout.trim().parse().unwrap()
    }
}

/// `program`, with no database in its environment.
pub fn bare(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_remove("DATABASE_URL").env_remove("RELINO_NAMESPACE").env("TZ", "UTC");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command
}

pub async fn output(command: &mut Command, input: &[u8]) -> Output {
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).await.unwrap();
    let output = soon(child.wait_with_output()).await.unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
    // `--nocapture` shows what a person would see.
    let words: Vec<_> = command.as_std().get_args().collect();
    println!("$ relino {words:?}\n{stdout}{stderr}");
    Output { code: output.status.code(), stdout, stderr }
}

#[derive(Debug)]
pub struct Output {
    code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    /// Asserts that one line of standard output has all of `parts`.
    #[track_caller]
    pub fn shows(self, parts: &[&str]) -> Self {
        let has_all = |line: &str| parts.iter().all(|part| line.contains(part));
        assert!(self.stdout.lines().any(has_all), "no line has {parts:?} in {self:#?}");
        self
    }

    /// Asserts that standard error has `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in {self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
