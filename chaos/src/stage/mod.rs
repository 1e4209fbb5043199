//! What a run takes place on: a throwaway database, and processes that use it.

mod member;
pub mod node;
pub mod proxy;
mod server;

use std::io::PipeWriter;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU32;
use std::time::SystemTime;

use relino::Relino;

pub use self::member::Member;
pub use self::server::Server;
use crate::history::{Database, Journal, Recorder, micros};
use crate::workload::{App, Client};

/// The files in a run's folder.
pub const HISTORY: &str = "history.jsonl";
const LOG: &str = "log.txt";

pub struct Stage {
    pub server: Server,
    /// The runner's own. It does not go through a proxy.
    pub client: Client,
    pub history_file: PathBuf,
    seed: u64,
    history: PipeWriter,
    log: PipeWriter,
    last_process: AtomicU32,
    recorders: [Recorder; 2],
}

impl Stage {
    /// Starts the database and creates its tables. What the processes say goes into `folder`.
    pub async fn set(database: Database, folder: &Path, seed: u64) -> anyhow::Result<Self> {
        let history_file = folder.join(HISTORY);
        let (history_recorder, history) = Recorder::start(&history_file)?;
        let (log_recorder, log) = Recorder::start(&folder.join(LOG))?;
        let journal = Journal::new(history.try_clone()?.into(), 0, micros(SystemTime::now()));
        let server = Server::start(database, folder).await?;
        let relino = Relino::connect(&server.url).await?;
        let client = Client { database, relino, app: App::new(database, &server.url)?, journal };
        let recorders = [history_recorder, log_recorder];
        Ok(Self {
            server,
            client,
            history_file,
            seed,
            history,
            log,
            last_process: 0.into(),
            recorders,
        })
    }

    /// Stops the database, and completes the files. Every member must have been dropped.
    pub async fn clear(self) -> anyhow::Result<()> {
        drop((self.client, self.history, self.log));
        self.server.finish().await?;
        let finish = || self.recorders.into_iter().try_for_each(Recorder::finish);
        Ok(tokio::task::block_in_place(finish)?)
    }
}
