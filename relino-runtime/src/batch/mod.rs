//! Group commit: calls that wait at the same time share one transaction.
//!
//! There is no timer. Whatever has gathered is written as soon as the last write is done, so a lone
//! caller waits for nobody, and batches grow with the load. A batch that fails is divided, until each
//! item that is bad or blocked is on its own.

mod apart;
mod work;

use std::iter::{from_fn, once};
use std::sync::Arc;
use std::time::Instant;

use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};

use self::apart::Apart;
pub use self::work::{Subject, Work};
use crate::db::{Class, Db, MAX_STATEMENT_BYTES, RetryDelay};
use crate::error::{Error, Result};

const MAX_ITEMS: usize = 2000;

/// Into how many parts a batch that failed is divided.
const PARTS: usize = 8;

/// After this many tries that look like an outage, the batch itself may be what breaks connections.
const OUTAGE_TRIES: u32 = 3;

/// The queue in front of a [`Work`].
pub struct Batch<W: Work>(mpsc::UnboundedSender<Call<W>>);

type Call<W> = (<W as Work>::Item, Caller<W>);

struct Caller<W: Work> {
    reply: Option<oneshot::Sender<Result<W::Output>>>,
    /// When to stop trying. `None`: never.
    deadline: Option<Instant>,
}

impl<W: Work> Caller<W> {
    fn answer(self, result: Result<W::Output>) {
        // A caller that has gone needs no answer.
        let _ = self.reply.map(|reply| reply.send(result));
    }
}

struct Server<W> {
    db: Arc<Db>,
    work: W,
    apart: Apart,
}

impl<W: Work> Batch<W> {
    pub fn new(db: &Arc<Db>, work: W) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        let server = Server { db: db.clone(), work, apart: Apart::new() };
        db.spawn(Arc::new(server).serve(receiver));
        Self(sender)
    }

    /// Queues `item` at once, and gives its output. Dropping the future does not withdraw it.
    pub fn call(
        &self,
        item: W::Item,
        deadline: Option<Instant>,
    ) -> impl Future<Output = Result<W::Output>> + use<W> {
        let (reply, answer) = oneshot::channel();
        let _ = self.0.send((item, Caller { reply: Some(reply), deadline }));
        async {
            let reason = "the tokio runtime in which relino was connected has shut down";
            answer.await.unwrap_or_else(|_| Err(Error::Invalid(reason.to_owned())))
        }
    }

    /// Queues `item`, to be tried until it is served.
    pub fn send(&self, item: W::Item) {
        let _ = self.0.send((item, Caller { reply: None, deadline: None }));
    }
}

impl<W: Work> Server<W> {
    async fn serve(self: Arc<Self>, mut queue: mpsc::UnboundedReceiver<Call<W>>) {
        let mut was_shared = false;
        while let Some(first) = queue.recv().await {
            if was_shared {
                // The others who were just answered are about to call again.
                tokio::task::yield_now().await;
            }
            let (mut items, mut callers, mut bytes) = (Vec::new(), Vec::new(), 0);
            for (item, caller) in once(first).chain(from_fn(|| queue.try_recv().ok())) {
                if let Some(error) = self.apart.foresee::<W>(&item) {
                    self.set_apart(item, caller, error);
                    continue;
                }
                bytes += W::weight(&item);
                items.push(item);
                callers.push(caller);
                if items.len() >= MAX_ITEMS || bytes >= MAX_STATEMENT_BYTES {
                    break;
                }
            }
            was_shared = items.len() > 1;
            if !items.is_empty() {
                self.together(items, callers).await;
            }
        }
    }

    async fn together(self: &Arc<Self>, mut items: Vec<W::Item>, mut callers: Vec<Caller<W>>) {
        let mut pause = RetryDelay::new();
        for tries in 1_u32.. {
            let mut deadlines = callers.iter().map(|caller| caller.deadline);
            let latest = deadlines.try_fold(Instant::now(), |latest, end| Some(latest.max(end?)));
            let error = match self.work.run(&self.db, &items, latest).await {
                Ok(outputs) => {
                    drop(items);
                    let answers = callers.into_iter().zip(outputs);
                    return answers.for_each(|(caller, output)| caller.answer(Ok(output)));
                }
                Err(error) => error,
            };
            let is_outage = self.db.classify(&error) == Class::Unavailable;
            let is_shared = is_outage || items.len() == 1 || matches!(error, Error::Unconfirmed(_));
            let (expired, left): (Vec<_>, Vec<_>) =
                (items.into_iter().zip(callers)).partition(|(_, caller)| {
                    is_shared && !self.db.should_retry(&error, caller.deadline)
                });
            expired.into_iter().for_each(|(_, caller)| caller.answer(Err(error.clone())));
            if left.is_empty()
                || !is_outage
                || (tries.is_multiple_of(OUTAGE_TRIES) && self.db.is_up().await)
            {
                return drop(tokio::spawn(self.clone().divide(left, error)));
            }
            (items, callers) = left.into_iter().unzip();
            pause.after(&error).await;
        }
    }

    /// One bad or blocked item must hold up neither its batch nor the queue.
    fn divide(self: Arc<Self>, calls: Vec<Call<W>>, error: Error) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let subjects = calls.iter().flat_map(|(item, _)| W::subjects(item)).collect();
            let blamed = self.apart.blame::<W>(&self.db, subjects, &error).await;
            let is_blamed =
                |(item, _): &Call<W>| W::subjects(item).iter().any(|it| blamed.contains(it));
            let (mut alone, mut rest): (Vec<_>, Vec<_>) = calls.into_iter().partition(is_blamed);
            if rest.len() <= PARTS {
                alone.append(&mut rest);
            }
            let size = rest.len().div_ceil(PARTS);
            while !rest.is_empty() {
                let (items, callers) = rest.drain(..size.min(rest.len())).unzip();
                let server = self.clone();
                tokio::spawn(async move {
                    let _connection = server.apart.first_tries.acquire().await;
                    server.together(items, callers).await;
                });
            }
            alone
                .into_iter()
                .for_each(|(item, caller)| self.set_apart(item, caller, error.clone()));
        })
    }

    fn set_apart(self: &Arc<Self>, item: W::Item, caller: Caller<W>, error: Error) {
        let server = self.clone();
        tokio::spawn(async move {
            let Server { db, work, apart } = &*server;
            let result = apart.serve(db, work, item, caller.deadline, error).await;
            caller.answer(result);
        });
    }
}
