//! Workers in real processes, which a test can kill, terminate and freeze.
//!
//! A child is this same program, told to run only the test at the end of this file, which then
//! becomes the worker. Its jobs reach the test through a `#[state]` parameter of type [`Parent`].

#![cfg(unix)]

use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, Command};
use tokio::task::JoinSet;

use super::{LEASE, Probe, Site, setup, soon, worker};

/// The variable that holds a child's [`Plan`].
const PLAN: &str = "RELINO_TEST_PLAN";

/// The test that a child runs.
const CHILD: &str = "a_child_works_until_its_parent_is_gone";

/// What comes before an event in a child's output.
const EVENT: &str = "event from child: ";

/// The site, jobs and settings of a worker process.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub url: String,
    pub namespace: String,
    pub only: Vec<String>,
    pub concurrency: usize,
    pub lease: Duration,
    pub shutdown_grace: Duration,
    pub tx_connections: usize,
    /// The threads of its tokio runtime.
    pub threads: usize,
}

impl Plan {
    pub fn new(site: &Site, only: &[&str]) -> Self {
        Self {
            url: site.url.clone(),
            namespace: site.namespace.clone(),
            only: only.iter().map(ToString::to_string).collect(),
            concurrency: 100,
            lease: LEASE,
            shutdown_grace: Duration::from_secs(3600),
            tx_connections: 4,
            threads: 2,
        }
    }

    /// Starts a node called `name`, whose events go to `probe`. It does not wait for the node.
    pub fn spawn(&self, name: &str, probe: &Probe) -> Process {
        let module = module_path!().split_once("::").unwrap().1;
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", &format!("{module}::{CHILD}")])
            .args(["--nocapture", "--test-threads=1"])
            .env(PLAN, serde_json::to_string(&(name, self)).unwrap())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            // If this program is killed, a frozen child cannot see its input end. The kernel hangs
            // up on a process group that is both stopped and orphaned.
            .process_group(0)
            .spawn()
            .unwrap();
        let mut relays = JoinSet::new();
        relays.spawn(relay(child.stdout.take().unwrap(), name.to_owned(), probe.clone()));
        relays.spawn(relay(child.stderr.take().unwrap(), name.to_owned(), probe.clone()));
        Process { input: child.stdin.take(), child, relays }
    }
}

async fn relay(output: impl AsyncRead + Unpin, name: String, probe: Probe) {
    let mut lines = BufReader::new(output).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        match line.split_once(EVENT) {
            Some((_, event)) => _ = probe.note(event),
            None => println!("[{name}] {line}"),
        }
    }
}

/// A worker process. Dropping it kills it.
pub struct Process {
    child: Child,
    /// The child ends when this closes, however this program ends.
    input: Option<ChildStdin>,
    relays: JoinSet<()>,
}

impl Process {
    /// Lets go the jobs that wait in [`Parent::says`], now or later.
    pub async fn tell(&mut self, word: &str) {
        self.input.as_mut().unwrap().write_all(format!("{word}\n").as_bytes()).await.unwrap();
    }

    /// Sends `TERM`, `INT`, `STOP` or `CONT`.
    pub async fn signal(&self, signal: &str) {
        let arguments = ["-c", r#"kill -s "$0" "$1""#, signal, &self.id().to_string()];
        assert!(Command::new("sh").args(arguments).status().await.unwrap().success());
    }

    /// Sends SIGKILL, and waits as [`Process::exit`] does.
    pub async fn kill(mut self) {
        self.child.start_kill().unwrap();
        let status = self.exit().await;
        assert_eq!(status.code(), None, "the child had already ended by itself");
    }

    /// Sends SIGTERM, and waits for a clean exit.
    pub async fn terminate(mut self) {
        self.signal("TERM").await;
        assert!(self.exit().await.success());
    }

    /// Waits until the process has ended and the probe has all of its events.
    pub async fn exit(&mut self) -> ExitStatus {
        let status = soon(self.child.wait()).await.unwrap();
        while self.relays.join_next().await.is_some() {}
        status
    }

    /// Its resident memory in KiB, without the pages of the program itself.
    #[cfg(target_os = "linux")]
    pub fn memory(&self) -> u64 {
        // For a moment after the spawn it still shows this program's arguments, and its memory.
        let arguments = std::fs::read_to_string(format!("/proc/{}/cmdline", self.id())).unwrap();
        if !arguments.contains(CHILD) {
            return 0;
        }
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let size = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        size.trim_end_matches("kB").trim().parse().unwrap()
    }

    fn id(&self) -> u32 {
        self.child.id().expect("the child has ended")
    }
}

/// The test, as the jobs in a child see it.
pub struct Parent {
    pub site: Site,
    /// The name of this node.
    pub node: String,
    words: Probe,
}

impl Parent {
    /// Adds `event` to the test's probe. Once this returns, no kill can lose it.
    pub fn note(&self, event: impl std::fmt::Display) {
        println!("{EVENT}{event}");
    }

    /// Waits until the test has told this process `word`.
    pub async fn says(&self, word: &str) {
        self.words.seen(word).await;
    }

    /// Like [`Parent::says`], but blocks the thread.
    pub fn block_until_it_says(&self, word: &str) {
        while self.words.count(word) == 0 {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

fn be_a_child(name: String, plan: Plan) {
    let words = Probe::default();
    let heard = words.clone();
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(Result::ok).for_each(|word| _ = heard.note(word));
        std::process::exit(ORPHANED);
    });
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime.worker_threads(plan.threads).enable_all().build().unwrap().block_on(async {
        let site = Site::existing(plan.url, plan.namespace);
        let builder = site.builder().tx_connections(plan.tx_connections);
        let relino = builder.connect(&site.url).await.unwrap();
        let only: Vec<_> = plan.only.iter().map(String::as_str).collect();
        let worker = worker(&relino, &words, &only)
            .name(&name)
            .concurrency(plan.concurrency)
            .lease(plan.lease)
            .shutdown_grace(plan.shutdown_grace);
        worker.state(Parent { site, node: name, words }).run().await.unwrap();
    });
}

/// The exit code of a child whose parent has gone.
const ORPHANED: i32 = 3;

#[relino::job]
async fn support_process_id() -> anyhow::Result<u32> {
    Ok(std::process::id())
}

#[test]
fn a_child_works_until_its_parent_is_gone() {
    if let Ok(plan) = std::env::var(PLAN) {
        let (name, plan) = serde_json::from_str(&plan).unwrap();
        return be_a_child(name, plan);
    }
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let (site, relino, probe) = setup().await;
        let mut child = Plan::new(&site, &["support_process_id"]).spawn("child", &probe);
        let job = relino.enqueue(support_process_id()).await.unwrap();
        assert_eq!(soon(job.result()).await.unwrap(), child.id());
        child.input = None;
        assert_eq!(child.exit().await.code(), Some(ORPHANED));
    });
}
