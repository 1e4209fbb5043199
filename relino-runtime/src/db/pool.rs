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
use super::session::{DEADLINE, within};
use super::target::Target;
use crate::error::{Error, Result};

/// A connection that was idle for longer is closed. This is less than MySQL's `wait_timeout`.
const MAX_IDLE: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Pool(managed::Pool<Opener>);

struct Opener {
    target: Arc<Target>,
    role: Role,
}

struct Pooled {
    connection: Box<dyn Connection>,
    released: Instant,
}

impl managed::Manager for Opener {
    type Type = Pooled;
    type Error = Error;

    async fn create(&self) -> Result<Pooled> {
        let connection = within(Some(DEADLINE), self.target.connect(self.role)).await?;
        Ok(Pooled { connection, released: Instant::now() })
    }

    async fn recycle(&self, pooled: &mut Pooled, _: &Metrics) -> RecycleResult<Error> {
        match pooled.released.elapsed() < MAX_IDLE {
            true => Ok(()),
            false => Err(RecycleError::message("idle for too long")),
        }
    }
}

impl Pool {
    pub fn new(target: &Arc<Target>, role: Role, size: usize) -> Self {
        let builder = managed::Pool::builder(Opener { target: target.clone(), role });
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
