//! What a program uses to enqueue jobs and to follow them. It needs none of their code.

mod builder;
mod handle;
mod schedule;
pub(crate) mod transaction;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use relino_core::id::JobId;
use relino_core::new_job::{Enqueued, NewJob};
use relino_core::request::Request;

pub use self::builder::Builder;
pub use self::handle::Handle;
pub use self::transaction::Transaction;
use crate::db::{Connection, Database, Session};
use crate::error::{Error, Result};
use crate::store::cluster::RECENT;
use crate::store::{Store, enqueue, key};

/// A connection to relino's tables. Clones are cheap, and share it.
#[derive(Clone)]
pub struct Relino(Arc<Client>);

struct Client {
    store: Store,
    timeout: Duration,
}

impl Relino {
    /// Connects with the default settings, and creates or migrates the tables.
    ///
    /// The URL chooses the database: `sqlite://jobs.db`, `postgres://…`, `mysql://…` or
    /// `mariadb://…`. Its parameters, those for TLS too, are the ones that sqlx takes.
    pub async fn connect(database: impl Into<Database>) -> Result<Self> {
        Self::builder().connect(database).await
    }

    /// Starts from the default settings.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Stores a job. Once this returns `Ok` the job is on disk, and will run unless it is cancelled.
    ///
    /// Calls that are made at the same time share one commit.
    pub async fn enqueue<T>(&self, request: Request<T>) -> Result<Handle<T>> {
        Ok(self.enqueue_many([request]).await?.swap_remove(0))
    }

    /// Stores all of the jobs or none, and gives their handles in the same order.
    pub fn enqueue_many<T, I: IntoIterator<Item = Request<T>>>(
        &self,
        requests: I,
    ) -> impl Future<Output = Result<Vec<Handle<T>>>> + Send + use<'_, T, I> {
        let jobs = self.prepare(requests);
        async { Ok(self.handles(self.commit(jobs?).await?)) }
    }

    fn commit(&self, mut jobs: Vec<NewJob>) -> BoxFuture<'_, Result<Vec<Enqueued>>> {
        Box::pin(async move {
            let deadline = self.write_deadline()?;
            self.store().stamp(&mut jobs, deadline).await?;
            self.store().enqueues.call(jobs, deadline).await
        })
    }

    /// Stores a job in the caller's transaction: it exists exactly when that commits.
    ///
    /// After an error, or if the call is dropped halfway, roll the transaction back. relino never
    /// retries a statement in it.
    pub async fn enqueue_in<T>(
        &self,
        tx: &mut impl Transaction,
        request: Request<T>,
    ) -> Result<Handle<T>> {
        Ok(self.enqueue_many_in(tx, [request]).await?.swap_remove(0))
    }

    /// Stores jobs in the caller's transaction, as [`Relino::enqueue_in`] does one.
    pub fn enqueue_many_in<'a, T, X: Transaction, I: IntoIterator<Item = Request<T>>>(
        &'a self,
        tx: &'a mut X,
        requests: I,
    ) -> impl Future<Output = Result<Vec<Handle<T>>>> + Send + use<'a, T, X, I> {
        let jobs = self.prepare(requests);
        async { Ok(self.handles(self.insert(tx.connection(), jobs?).await?)) }
    }

    fn insert<'a>(
        &'a self,
        tx: &'a mut dyn Connection,
        mut jobs: Vec<NewJob>,
    ) -> BoxFuture<'a, Result<Vec<Enqueued>>> {
        Box::pin(async move {
            self.store().stamp(&mut jobs, self.deadline()).await?;
            let jobs: Vec<_> = jobs.iter().collect();
            let enqueued = enqueue::enqueue(&mut self.inside(tx).await?, &jobs).await?;
            self.store().shared.wakeup.hint_soon();
            Ok(enqueued)
        })
    }

    /// The handle of the job with this id. `T` is its output, or `serde_json::Value` for any.
    pub fn handle<T>(&self, id: JobId) -> Handle<T> {
        Handle::new(self, Enqueued { id, is_duplicate: false })
    }

    /// The handle of the latest job that was enqueued under this name and key, or else under one of
    /// the `aliases` that a live node has for the name.
    pub async fn find<T>(&self, name: &str, key: impl fmt::Display) -> Result<Option<Handle<T>>> {
        relino_core::name::check("job name", name).map_err(Error::Invalid)?;
        let key = &key.to_string();
        let mut holder = with!(self, read, |session| key::holder(session, name, key).await?)?;
        if holder.is_none() {
            let members = self.store().members(RECENT, self.deadline()).await?;
            for alias in members.job(name).into_iter().flat_map(|job| &job.aliases) {
                holder = holder
                    .or(with!(self, read, |session| key::holder(session, alias, key).await?)?);
            }
        }
        Ok(holder.map(|id| self.handle(id)))
    }

    /// Checks requests, and notes in each the trace that it is made in.
    pub(crate) fn prepare<T>(
        &self,
        requests: impl IntoIterator<Item = Request<T>>,
    ) -> Result<Vec<NewJob>> {
        #[cfg(feature = "opentelemetry")]
        let trace = crate::trace::current();
        let prepare = |request: Request<T>| {
            #[cfg(feature = "opentelemetry")]
            let request = request.trace(trace.clone());
            request.prepare(self.payload_limit()).map_err(Error::Invalid)
        };
        requests.into_iter().map(prepare).collect()
    }

    fn handles<T>(&self, enqueued: Vec<Enqueued>) -> Vec<Handle<T>> {
        enqueued.into_iter().map(|job| Handle::new(self, job)).collect()
    }

    pub(crate) fn store(&self) -> &Store {
        &self.0.store
    }

    pub(crate) fn payload_limit(&self) -> usize {
        self.0.store.shared.payload_limit
    }

    /// When a call that starts now stops trying.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        Some(Instant::now() + self.0.timeout)
    }

    pub(crate) fn write_deadline(&self) -> Result<Option<Instant>> {
        transaction::check_writer_is_free().map_err(|reason| Error::Invalid(reason.to_owned()))?;
        Ok(self.deadline())
    }

    async fn inside<'a>(&'a self, tx: &'a mut dyn Connection) -> Result<Session<'a>> {
        Session::inside(tx, &self.store().db.schema).await
    }
}

impl fmt::Debug for Relino {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let schema = &self.store().db.schema;
        let mut debug = f.debug_struct("Relino");
        debug.field("database", &schema.dialect.name()).field("namespace", &schema.namespace);
        debug.finish_non_exhaustive()
    }
}

/// Evaluates `$body` with a session for reading or for writing, tried until the client's timeout.
macro_rules! with {
    ($relino:expr, read, |$session:ident| $body:expr) => {{
        let db = &$relino.store().db;
        $crate::db::session!(db.read(), $relino.deadline(), |$session| $body).await
    }};
    ($relino:expr, write, |$session:ident| $body:expr) => {{
        let (db, deadline) = (&$relino.store().db, $relino.write_deadline()?);
        let result =
            $crate::db::session!(db.write_once(deadline), deadline, |$session| $body).await;
        $relino.store().shared.wakeup.hint();
        result
    }};
}

pub(crate) use with;
