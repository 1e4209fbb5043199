//! A contender's child process, and the driver's side of the protocol.

use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use harness::protocol::{Order, Role, Stage};
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::contender::Contender;

pub struct Process {
    name: &'static str,
    child: Child,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
}

impl Process {
    pub async fn spawn(contender: &Contender, url: &str, role: Role) -> Result<Self> {
        let mut child = Command::new(contender.program())
            .args(contender.argument)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let mut input = child.stdin.take().context("no pipe to the child")?;
        let output = child.stdout.take().context("no pipe from the child")?;
        let order = serde_json::to_string(&Order { url: url.into(), role })? + "\n";
        input.write_all(order.as_bytes()).await?;
        Ok(Self { name: contender.name, child, input, output: BufReader::new(output).lines() })
    }

    /// Lets a waiting worker start or stop.
    pub async fn proceed(&mut self) -> Result<()> {
        Ok(self.input.write_all(b"\n").await?)
    }

    pub async fn reach(&mut self, expected: Stage) -> Result<()> {
        let stage: Stage = self.receive().await?;
        ensure!(stage == expected, "{} reported {stage:?} in place of {expected:?}", self.name);
        Ok(())
    }

    /// Takes the process's result and waits for it to exit.
    pub async fn finish<T: DeserializeOwned>(mut self) -> Result<T> {
        let result = self.receive().await?;
        let status = self.child.wait().await?;
        ensure!(status.success(), "{} ended with {status}", self.name);
        Ok(result)
    }

    async fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        match self.output.next_line().await? {
            Some(line) => Ok(serde_json::from_str(&line)?),
            None => bail!("{} ended early with {}", self.name, self.child.wait().await?),
        }
    }
}
