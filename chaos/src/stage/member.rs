//! One place in the cluster, filled by one process after another.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::process::{Child, Command};
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use super::Stage;
use super::node::{Plan, Role};
use super::proxy::Proxy;
use crate::history::{Event, Process};

/// How often a member looks whether its process has ended.
const WATCH: Duration = Duration::from_millis(50);

/// Far longer than a shutdown may take.
const PATIENCE: Duration = Duration::from_secs(30);

/// Dropping it kills its process.
pub struct Member<'a> {
    stage: &'a Stage,
    role: Role,
    /// Its way to the database, if that is not direct.
    pub proxy: Option<Proxy>,
    /// A child is reaped only under this lock, so a process id that is read under it is its own.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    running: Option<(Process, Child)>,
    /// How far off the clock of the next process is to be.
    next_hours_off: i64,
}

impl<'a> Member<'a> {
    /// It has no process until [`Member::supervise`] is polled.
    pub fn new(stage: &'a Stage, role: Role, proxy: Option<Proxy>) -> Self {
        Self { stage, role, proxy, state: Mutex::default() }
    }

    /// Starts a process, and another whenever one has ended. It returns only with an error.
    pub async fn supervise(&self) -> Result<()> {
        loop {
            let mut state = self.state.lock().await;
            self.reap(&mut state)?;
            if state.running.is_none() {
                state.running = Some(self.spawn(std::mem::take(&mut state.next_hours_off))?);
            }
            drop(state);
            sleep(WATCH).await;
        }
    }

    pub async fn process(&self) -> Option<Process> {
        self.state.lock().await.running.as_ref().map(|(process, _)| *process)
    }

    /// The operating system's id of its process.
    pub async fn pid(&self) -> Option<u32> {
        self.state.lock().await.running.as_ref().and_then(|(_, child)| child.id())
    }

    /// Sends `KILL`, `TERM`, `STOP` or `CONT`. Gives the process that got it.
    pub async fn signal(&self, signal: &str) -> Result<Option<Process>> {
        let mut state = self.state.lock().await;
        self.reap(&mut state)?;
        let Some((process, child)) = &state.running else { return Ok(None) };
        self.note(Event::Told { process: *process, signal: signal.to_owned() });
        let kill = [r#"kill -s "$0" "$1""#, signal, &child.id().context("reaped")?.to_string()];
        ensure!(Command::new("sh").arg("-c").args(kill).status().await?.success(), "kill failed");
        Ok(Some(*process))
    }

    /// Sends `KILL` or `TERM`, and waits until the process has ended. Gives whether there was one.
    pub async fn end(&self, signal: &str) -> Result<bool> {
        let Some(process) = self.signal(signal).await? else { return Ok(false) };
        if timeout(PATIENCE, self.outlive(process)).await.is_err() {
            self.note(Event::Hung { process });
            self.signal("KILL").await?;
        }
        self.outlive(process).await.map(|()| true)
    }

    /// Replaces the process with one whose clock is off.
    pub async fn restart_off_by(&self, hours: i64) -> Result<bool> {
        faketime()?;
        self.state.lock().await.next_hours_off = hours;
        self.end("TERM").await
    }

    /// Makes every write of the process fail that reaches past `bytes` of a file, or lifts that.
    pub async fn limit_files(&self, bytes: Option<u64>) -> Result<()> {
        let state = self.state.lock().await;
        let Some(pid) = state.running.as_ref().and_then(|(_, child)| child.id()) else {
            return Ok(());
        };
        let limit = bytes.map_or("unlimited".to_owned(), |bytes| bytes.to_string());
        let mut prlimit = Command::new("prlimit");
        prlimit.args([format!("--pid={pid}"), format!("--fsize={limit}:")]);
        ensure!(prlimit.status().await.context("cannot run prlimit")?.success(), "prlimit failed");
        Ok(())
    }

    async fn outlive(&self, process: Process) -> Result<()> {
        while self.process().await == Some(process) {
            sleep(WATCH).await;
            self.reap(&mut *self.state.lock().await)?;
        }
        Ok(())
    }

    fn reap(&self, state: &mut State) -> Result<()> {
        if let Some((process, child)) = &mut state.running
            && let Some(status) = child.try_wait()?
        {
            let (process, code, signal) = (*process, status.code(), status.signal());
            self.note(Event::Exited { process, code, signal });
            state.running = None;
        }
        Ok(())
    }

    fn spawn(&self, hours_off: i64) -> Result<(Process, Child)> {
        let stage = self.stage;
        let process = stage.last_process.fetch_add(1, Relaxed) + 1;
        let plan = Plan {
            role: self.role.clone(),
            process,
            database: stage.client.database,
            url: self.proxy.as_ref().map_or(&stage.server.url, |proxy| &proxy.url).clone(),
            seed: stage.seed.wrapping_mul(1_000_003).wrapping_add(process.into()),
            now: stage.client.journal.now(),
            hours_off,
        };
        // Unlike the program's path, this still names the same program after a rebuild.
        let mut command = Command::new("/proc/self/exe");
        command
            .args(["--node", &serde_json::to_string(&plan)?])
            .stdin(Stdio::piped())
            .stdout(stage.history.try_clone()?)
            .stderr(stage.log.try_clone()?)
            .kill_on_drop(true)
            // If the runner is killed, the kernel hangs up on a group that is stopped and orphaned.
            .process_group(0);
        if hours_off != 0 {
            command
                .env("LD_PRELOAD", faketime()?)
                .env("FAKETIME", format!("{hours_off:+}h"))
                .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
                .env("FAKETIME_DISABLE_SHM", "1");
        }
        Ok((process, command.spawn()?))
    }

    fn note(&self, event: Event) {
        self.stage.client.journal.note(event);
    }
}

/// The library that gives a process another date.
fn faketime() -> Result<PathBuf> {
    let debian = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    [&debian, "/usr/lib64", "/usr/lib", "/usr/local/lib"]
        .map(|folder| PathBuf::from(folder).join("faketime/libfaketimeMT.so.1"))
        .into_iter()
        .find(|library| library.exists())
        .context("libfaketime is not installed")
}
