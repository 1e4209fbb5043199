//! Group commit: calls that wait at the same time share one transaction.
//!
//! There is no timer. Whatever has gathered is written as soon as the last write is done, so a lone
//! caller waits for nobody, and batches grow with the load.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::{Semaphore, mpsc, oneshot};

use crate::db::{Class, Db, MAX_STATEMENT_BYTES, Pause};
use crate::error::{Error, Result};

const MAX_ITEMS: usize = 2000;

/// How many connections may be spent on items that are known to be blocked.
const STRAGGLERS: usize = 2;

/// An operation that can serve many items at once.
pub trait Work: Send + Sync + 'static {
    type Item: Send + Sync;
    type Output: Send;

    /// About how many bytes `item` adds to a statement.
    fn weight(item: &Self::Item) -> usize;

    /// Serves all `items` or none, and gives one output for each. If `is_repeat`, an earlier try
    /// may have committed.
    fn run(
        &self,
        db: &Db,
        items: &[Self::Item],
        is_repeat: bool,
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
    stragglers: Semaphore,
}

impl<W: Work> Batch<W> {
    pub fn new(db: &Arc<Db>, work: W) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        let server = Server { db: db.clone(), work, stragglers: Semaphore::new(STRAGGLERS) };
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
        while let Some(first) = queue.recv().await {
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
            self.together(items, callers).await;
        }
    }

    async fn together(self: &Arc<Self>, mut items: Vec<W::Item>, mut callers: Vec<Caller<W>>) {
        let (mut pause, mut is_repeat) = (Pause::new(), false);
        while !items.is_empty() {
            let error = match self.work.run(&self.db, &items, is_repeat).await {
                Ok(outputs) => {
                    drop(items);
                    return callers
                        .into_iter()
                        .zip(outputs)
                        .for_each(|(caller, output)| caller.answer(Ok(output)));
                }
                Err(error) => error,
            };
            is_repeat = true;
            let is_outage = self.db.classify(&error) == Class::Unavailable;
            let is_alone = items.len() == 1;
            for (item, caller) in
                std::mem::take(&mut items).into_iter().zip(std::mem::take(&mut callers))
            {
                if (is_outage || is_alone) && !self.db.should_retry(&error, caller.deadline) {
                    caller.answer(Err(error.clone()));
                } else if is_outage {
                    items.push(item);
                    callers.push(caller);
                } else {
                    // One bad or blocked item must hold up neither its batch nor the queue.
                    tokio::spawn(self.clone().alone(item, caller));
                }
            }
            if is_outage {
                pause.after(&error).await;
            }
        }
    }

    async fn alone(self: Arc<Self>, item: W::Item, caller: Caller<W>) {
        let (server, items) = (&*self, [item]);
        let work = |has_failed_alone| {
            let items = &items;
            async move {
                let _turn =
                    if has_failed_alone { server.stragglers.acquire().await.ok() } else { None };
                server.work.run(&server.db, items, true).await
            }
        };
        let result = self.db.retry(caller.deadline, work).await;
        drop(items);
        caller.answer(result.map(|mut outputs| outputs.swap_remove(0)));
    }
}
