//! A worker that is a future, run as a task until it is told to stop.

use std::pin::Pin;

use anyhow::Result;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

type Signal = Pin<Box<dyn Future<Output = std::io::Result<()>> + Send>>;

pub struct Background {
    stop: oneshot::Sender<()>,
    task: JoinHandle<Result<()>>,
}

impl Background {
    /// `run` is given a future that ends when the worker is to stop.
    pub fn spawn<F, E>(run: impl FnOnce(Signal) -> F) -> Self
    where
        F: Future<Output = Result<(), E>> + Send + 'static,
        E: Into<anyhow::Error>,
    {
        let (stop, stopped) = oneshot::channel();
        let worker = run(Box::pin(async { stopped.await.or(Ok(())) }));
        Self { stop, task: tokio::spawn(async { worker.await.map_err(Into::into) }) }
    }

    pub async fn stop(self) -> Result<()> {
        drop(self.stop);
        self.task.await?
    }
}
