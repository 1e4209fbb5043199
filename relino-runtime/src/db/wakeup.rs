//! Hints that there may be new work. They only save waiting for the next poll, so one that is lost
//! does no harm.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};

use super::Db;

/// When to look for the jobs of a caller's transaction, whose commit relino does not see.
const AFTER_CALLER: [u64; 3] = [2, 10, 40];

/// Tells the workers of this process, and on PostgreSQL those of other processes too.
#[derive(Clone)]
pub struct Wakeup {
    local: watch::Sender<()>,
    remote: mpsc::Sender<()>,
    later: mpsc::Sender<()>,
    /// Marks this process's notifications, if it uses any.
    #[cfg(feature = "postgres")]
    token: Option<Arc<str>>,
}

impl Wakeup {
    pub fn new(db: &Arc<Db>, notifies: bool) -> Self {
        // With room for one hint, those that come while it waits merge into it.
        let (remote, _hints) = mpsc::channel(1);
        let (later, mut promises) = mpsc::channel(1);
        let local = watch::Sender::new(());

        #[cfg(feature = "postgres")]
        let token = notifies.then(|| Arc::<str>::from(relino_core::id::random().to_string()));
        #[cfg(feature = "postgres")]
        if let (super::Target::Postgres(_), Some(token)) = (&*db.target, &token) {
            tokio::spawn(notify::send(db.clone(), token.clone(), _hints));
        }
        #[cfg(not(feature = "postgres"))]
        let _ = (db, notifies);

        let (workers, others) = (local.clone(), remote.clone());
        tokio::spawn(async move {
            while promises.recv().await.is_some() {
                for delay in AFTER_CALLER {
                    tokio::time::sleep(Duration::from_millis(delay)).await;
                    workers.send_replace(());
                    let _ = others.try_send(());
                    if !promises.is_empty() {
                        break;
                    }
                }
            }
        });
        Self {
            local,
            remote,
            later,
            #[cfg(feature = "postgres")]
            token,
        }
    }

    /// Says that a commit has made jobs claimable, or has changed when they are due.
    pub fn hint(&self) {
        self.local.send_replace(());
        let _ = self.remote.try_send(());
    }

    /// Says that a caller's transaction will probably do so soon.
    pub fn hint_soon(&self) {
        let _ = self.later.try_send(());
    }

    /// Changes at each hint.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.local.subscribe()
    }

    /// Passes on the hints of other processes, for as long as it is polled.
    pub async fn listen(&self, db: &Db) {
        match &*db.target {
            #[cfg(feature = "postgres")]
            super::Target::Postgres(options) if self.token.is_some() => {
                notify::receive(&super::postgres::for_poolers(options), &db.schema.namespace, self)
                    .await
            }
            _ => std::future::pending().await,
        }
    }
}

#[cfg(feature = "postgres")]
mod notify {
    use std::io::ErrorKind;

    use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};

    use super::*;
    use crate::db::{Query, RetryDelay, session};
    use crate::error::Result;

    /// Transactions that notify commit one at a time, server-wide. So hints are few, and are never
    /// part of the transaction that they tell of.
    const GAP: Duration = Duration::from_millis(5);

    /// A dead link looks like a quiet one, so a quiet one is replaced after this long.
    const MAX_SILENCE: Duration = Duration::from_secs(60);

    pub async fn send(db: Arc<Db>, token: Arc<str>, mut hints: mpsc::Receiver<()>) {
        let channel = format!("{}_work", db.schema.namespace);
        let query = Query::new("SELECT pg_notify({channel}, {token})");
        let query = query.bind("channel", channel.as_str()).bind("token", &*token);
        while hints.recv().await.is_some() {
            let sent = session!(db.write_at_once(), |s| s.execute(&query).await?).await;
            if let Err(error) = sent {
                tracing::debug!(%error, "could not tell other nodes of new work");
            }
            tokio::time::sleep(GAP).await;
        }
    }

    pub async fn receive(options: &PgConnectOptions, namespace: &str, wakeup: &Wakeup) {
        let mut pause = RetryDelay::new();
        loop {
            match relay(options, namespace, wakeup).await {
                Ok(()) => pause = RetryDelay::new(),
                Err(error) => pause.after(&error).await,
            }
        }
    }

    async fn relay(options: &PgConnectOptions, namespace: &str, wakeup: &Wakeup) -> Result<()> {
        let pool = PgPoolOptions::new().max_connections(1).connect_lazy_with(options.clone());
        let mut listener = PgListener::connect_with(&pool).await?;
        // sqlx would reconnect without a pause for as long as connections are accepted and dropped.
        listener.eager_reconnect(false);
        listener.listen(&format!("{namespace}_work")).await?;
        // Whatever was sent while nobody listened is lost.
        wakeup.local.send_replace(());
        while let Ok(received) = tokio::time::timeout(MAX_SILENCE, listener.try_recv()).await {
            let hint =
                received?.ok_or_else(|| sqlx::Error::Io(ErrorKind::ConnectionReset.into()))?;
            if Some(hint.payload()) != wakeup.token.as_deref() {
                wakeup.local.send_replace(());
            }
        }
        Ok(())
    }
}
