//! Group commit: calls that wait at the same time share one transaction.
//!
//! There is no timer. Whatever has gathered is written as soon as the last write is done, so a lone
//! caller waits for nobody, and batches grow with the load.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::{Semaphore, mpsc, oneshot};

use crate::db::{Class, Db, MAX_STATEMENT_BYTES, RetryDelay};
use crate::error::{Error, Result};

const MAX_ITEMS: usize = 2000;

/// How many connections may be spent on the items of a batch that failed, and how many on those that
/// have failed alone too. That leaves some for all other work.
const SUSPECTS: usize = 4;
const STRAGGLERS: usize = 2;

/// After this many tries that look like an outage, the batch itself may be what breaks connections.
const OUTAGE_TRIES: u32 = 3;

/// An operation that can serve many items at once.
pub trait Work: Send + Sync + 'static {
    type Item: Send + Sync;
    type Output: Send;

    /// About how many bytes `item` adds to a statement.
    fn weight(item: &Self::Item) -> usize;

    /// Serves all `items` or none, and gives one output for each. `deadline` is the latest of their
    /// callers'.
    fn run(
        &self,
        db: &Db,
        items: &[Self::Item],
        deadline: Option<Instant>,
    ) -> impl Future<Output = Result<Vec<Self::Output>>> + Send;
}

/// The queue in front of a [`Work`].
pub struct Batch<W: Work>(mpsc::UnboundedSender<(W::Item, Caller<W>)>);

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
    suspects: Semaphore,
    stragglers: Semaphore,
}

impl<W: Work> Batch<W> {
    pub fn new(db: &Arc<Db>, work: W) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        let (suspects, stragglers) = (Semaphore::new(SUSPECTS), Semaphore::new(STRAGGLERS));
        let server = Server { db: db.clone(), work, suspects, stragglers };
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
    async fn serve(self: Arc<Self>, mut queue: mpsc::UnboundedReceiver<(W::Item, Caller<W>)>) {
        let mut was_shared = false;
        while let Some(first) = queue.recv().await {
            if was_shared {
                // The others who were just answered are about to call again.
                tokio::task::yield_now().await;
            }
            let mut bytes = W::weight(&first.0);
            let (mut items, mut callers) = (vec![first.0], vec![first.1]);
            while items.len() < MAX_ITEMS
                && bytes < MAX_STATEMENT_BYTES
                && let Ok((item, caller)) = queue.try_recv()
            {
                bytes += W::weight(&item);
                items.push(item);
                callers.push(caller);
            }
            was_shared = items.len() > 1;
            self.together(items, callers).await;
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
                // One bad or blocked item must hold up neither its batch nor the queue.
                for (item, caller) in left {
                    tokio::spawn(self.clone().alone(item, caller));
                }
                return;
            }
            (items, callers) = left.into_iter().unzip();
            pause.after(&error).await;
        }
    }

    async fn alone(self: Arc<Self>, item: W::Item, caller: Caller<W>) {
        let (server, items, deadline) = (&*self, [item], caller.deadline);
        let mut turns = &server.suspects;
        let work = || {
            let (items, turns) = (&items, std::mem::replace(&mut turns, &server.stragglers));
            async move {
                let _turn = turns.acquire().await;
                server.work.run(&server.db, items, deadline).await
            }
        };
        let result = self.db.retry(deadline, work).await;
        drop(items);
        caller.answer(result.map(|mut outputs| outputs.swap_remove(0)));
    }
}
