//! A throwaway database. A server is run by `scripts/with-database --serve`.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::Context;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::Mutex;

use crate::history::Database;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/with-database");

/// Dropping it ends the script's input, and so stops the server.
pub struct Server {
    pub url: String,
    /// The folder that holds the tables.
    pub tables: PathBuf,
    script: Option<Mutex<Script>>,
}

struct Script {
    child: Child,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
}

impl Server {
    /// A SQLite file is put under `folder`.
    pub async fn start(database: Database, folder: &Path) -> anyhow::Result<Self> {
        if database == Database::Sqlite {
            let tables = folder.join("data");
            std::fs::create_dir(&tables)?;
            let url = format!("sqlite://{}", tables.join("jobs.db").display());
            return Ok(Self { url, tables, script: None });
        }
        let mut child = Command::new(SCRIPT)
            .args(["--serve", &database.to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot run {SCRIPT}"))?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let mut script = Script { child, input, output: BufReader::new(output).lines() };
        let (url, tables) = (script.answer().await?, script.answer().await?.into());
        Ok(Self { url, tables, script: Some(Mutex::new(script)) })
    }

    /// Gives the order `stop`, `crash` or `start`, and waits until it has been carried out.
    pub async fn order(&self, order: &str) -> anyhow::Result<()> {
        let mut script = self.script.as_ref().context("SQLite has no server")?.lock().await;
        script.input.write_all(format!("{order}\n").as_bytes()).await?;
        script.answer().await.map(drop)
    }

    /// Waits until the server has stopped and its data is gone.
    pub async fn finish(self) -> anyhow::Result<()> {
        if let Some(Script { mut child, input, .. }) = self.script.map(Mutex::into_inner) {
            drop(input);
            child.wait().await?;
        }
        Ok(())
    }
}

impl Script {
    async fn answer(&mut self) -> anyhow::Result<String> {
        self.output.next_line().await?.context("the database server could not be started")
    }
}
