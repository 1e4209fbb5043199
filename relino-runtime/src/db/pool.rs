//! The engine's own connections.
//!
//! sqlx's pool is not used: it spends a round trip on each release, reports a refused connection as
//! a timeout, and can hand on a transaction that a dropped future left open.

use std::sync::Arc;
use std::time::{Duration, Instant};

use deadpool::managed::{self, Metrics, Object, PoolError, QueueMode, RecycleError, RecycleResult};
use futures_util::future::BoxFuture;

use super::connection::Connection;
use super::dialect::Role;
use super::session::{DEADLINE, Schema, Session, within};
use super::statistics;
use super::target::Target;
use crate::error::{Error, Result};

/// A connection that was idle for longer is closed. This is less than MySQL's `wait_timeout`.
const MAX_IDLE: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Pool(managed::Pool<Opener>);

struct Opener {
    target: Arc<Target>,
    schema: Arc<Schema>,
    role: Role,
}

struct Pooled {
    connection: Box<dyn Connection>,
    released: Instant,
    /// The schema for which it has no [`statistics`], if that is known.
    schema_version: Option<i64>,
}

impl managed::Manager for Opener {
    type Type = Pooled;
    type Error = Error;

    async fn create(&self) -> Result<Pooled> {
        let mut connection = within(Some(DEADLINE), self.target.connect(self.role)).await?;
        let mut schema_version = None;
        if self.schema.dialect.obeys_statistics() {
            // If the file is locked or read-only, the connection serves one call as it is.
            let session = &mut Session::own(&mut *connection, &self.schema, self.role);
            schema_version = statistics::clear(session, &self.schema.tables()).await.ok();
        }
        Ok(Pooled { connection, released: Instant::now(), schema_version })
    }

    async fn recycle(&self, pooled: &mut Pooled, _: &Metrics) -> RecycleResult<Error> {
        if pooled.released.elapsed() >= MAX_IDLE {
            return Err(RecycleError::message("idle for too long"));
        }
        let session = &mut Session::own(&mut *pooled.connection, &self.schema, self.role);
        if self.schema.dialect.obeys_statistics()
            && pooled.schema_version != Some(statistics::schema_version(session).await?)
        {
            return Err(RecycleError::message("it may have loaded statistics"));
        }
        Ok(())
    }
}

impl Pool {
    pub fn new(target: &Arc<Target>, schema: &Arc<Schema>, role: Role, size: usize) -> Self {
        let (target, schema) = (target.clone(), schema.clone());
        let builder = managed::Pool::builder(Opener { target, schema, role });
        // The latest connection first, so that a quiet process needs only one.
        let pool = builder.max_size(size).queue_mode(QueueMode::Lifo).build();
        Self(pool.expect("a pool without timeouts needs no runtime"))
    }

    pub async fn get(&self) -> Result<Lent> {
        self.close_idle(MAX_IDLE);
        // Boxed, or opening a connection would be part of every future that uses one, users' included.
        let get: BoxFuture<'_, _> = Box::pin(self.0.get());
        match get.await {
            Ok(object) => Ok(Lent { object: Some(object), is_clean: false }),
            Err(PoolError::Backend(error)) => Err(error),
            Err(_) => Err(sqlx::Error::PoolClosed.into()),
        }
    }

    /// Closes the connections that have not been used for `idle`.
    pub fn close_idle(&self, idle: Duration) {
        for pooled in self.0.retain(|pooled, _| pooled.released.elapsed() < idle).removed {
            tokio::spawn(within(Some(DEADLINE), pooled.connection.hang_up()));
        }
    }
}

/// A connection on loan. Unless it is known to be clean, dropping it closes it, which rolls back
/// whatever it was doing. So any future that holds one can be dropped at any point.
pub struct Lent {
    object: Option<Object<Opener>>,
    is_clean: bool,
}

impl Lent {
    pub fn connection(&mut self) -> &mut dyn Connection {
        &mut *self.object.as_mut().expect("taken only on drop").connection
    }

    /// Gives back a connection that is outside any transaction and has no statement under way.
    pub fn release(mut self) {
        self.is_clean = true;
    }

    /// Closes the connection, and tells the server so.
    pub async fn close(mut self) {
        if let Some(object) = self.object.take() {
            // The connection is gone whatever the answer.
            let _ = within(Some(DEADLINE), Object::take(object).connection.hang_up()).await;
        }
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        let Some(mut object) = self.object.take() else { return };
        match self.is_clean {
            true => object.released = Instant::now(),
            false => drop(Object::take(object)),
        }
    }
}
