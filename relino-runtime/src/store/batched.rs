//! The store's operations as work for a [`Batch`](crate::batch::Batch).

use std::sync::Arc;

use relino_core::commit::{Commit, Fate};
use relino_core::id::JobId;
use relino_core::request::{Enqueued, NewJob};

use super::commit::{self, Applied, Receipt};
use super::enqueue;
use super::query::{self, Ended, Found, Records};
use super::waiters::Waiters;
use super::wake::{self, Awaited, Kind, Mail, Message};
use crate::batch::Work;
use crate::db::{Db, MAX_STATEMENT_BYTES, Wakeup};
use crate::error::Result;
use crate::tally::Token;

/// Tells those who wait what a transaction has done.
#[derive(Clone)]
pub struct Announcer {
    pub wakeup: Wakeup,
    pub ends: Arc<Waiters>,
}

impl Announcer {
    pub fn committed(&self, commits: &[&Commit], applied: &Applied) {
        if applied.has_new_work {
            self.wakeup.hint();
        }
        let ended = commits.iter().filter(|commit| matches!(commit.fate, Fate::End(_)));
        self.ends.tell(ended.map(|commit| commit.id));
    }
}

pub struct Enqueues(pub Announcer);

impl Work for Enqueues {
    /// Jobs that are stored all or not at all.
    type Item = Vec<NewJob>;
    type Output = Vec<Enqueued>;

    fn weight(jobs: &Vec<NewJob>) -> usize {
        jobs.iter().map(NewJob::weight).sum()
    }

    async fn run(
        &self,
        db: &Db,
        items: &[Vec<NewJob>],
        is_repeat: bool,
    ) -> Result<Vec<Vec<Enqueued>>> {
        let jobs: Vec<_> = items.iter().flatten().collect();
        let mut link = db.write().await?;
        let mut enqueued =
            enqueue::enqueue(&mut link.session(), &jobs, is_repeat).await?.into_iter();
        link.finish().await?;
        self.0.wakeup.hint();
        Ok(items.iter().map(|jobs| enqueued.by_ref().take(jobs.len()).collect()).collect())
    }
}

pub struct Commits(pub Announcer);

pub struct Pending {
    pub commit: Commit,
    /// Dropped once the commit has been stored or refused.
    pub _token: Token,
}

impl Work for Commits {
    type Item = Pending;
    type Output = Option<Receipt>;

    fn weight(pending: &Pending) -> usize {
        pending.commit.weight()
    }

    async fn run(
        &self,
        db: &Db,
        items: &[Pending],
        is_repeat: bool,
    ) -> Result<Vec<Option<Receipt>>> {
        let commits: Vec<_> = items.iter().map(|pending| &pending.commit).collect();
        let mut link = db.write().await?;
        let applied = commit::apply(&mut link.session(), &commits, is_repeat).await?;
        link.finish().await?;
        self.0.committed(&commits, &applied);
        Ok(applied.receipts)
    }
}

pub struct Messages(pub Announcer);

impl Work for Messages {
    type Item = Message;
    type Output = Result<()>;

    fn weight(message: &Message) -> usize {
        100 + if let Kind::Signal(signal) = &message.kind { signal.payload.len() } else { 0 }
    }

    async fn run(&self, db: &Db, messages: &[Message], is_repeat: bool) -> Result<Vec<Result<()>>> {
        let mut link = db.write().await?;
        let results = wake::deliver(&mut link.session(), messages, is_repeat).await?;
        link.finish().await?;
        self.0.wakeup.hint();
        self.0.ends.tell(messages.iter().map(|message| message.job));
        Ok(results)
    }
}

/// Declares a [`Work`] that reads. `$weight` bounds how many answers are in memory at once.
macro_rules! read {
    ($name:ident($item:ty) -> $output:ty, weight $weight:expr, |$session:ident, $items:ident| $body:expr) => {
        pub struct $name;

        impl Work for $name {
            type Item = $item;
            type Output = $output;

            fn weight(_: &$item) -> usize {
                $weight
            }

            async fn run(&self, db: &Db, $items: &[$item], _: bool) -> Result<Vec<$output>> {
                let mut link = db.read().await?;
                let $session = &mut link.session();
                let outputs = $body;
                link.finish().await?;
                Ok(outputs)
            }
        }
    };
}

read!(Finds(JobId) -> Option<Found>, weight 100, |session, ids| {
    let found = query::find(session, ids).await?;
    ids.iter().map(|id| found.get(id).cloned()).collect()
});

read!(Outcomes(JobId) -> Option<Ended>, weight MAX_STATEMENT_BYTES / 500, |session, ids| {
    let outcomes = query::outcomes(session, ids).await?;
    ids.iter().map(|id| outcomes.get(id).cloned()).collect()
});

read!(RecordLoads(JobId) -> Records, weight MAX_STATEMENT_BYTES / 500, |session, ids| {
    query::records(session, ids).await?
});

read!(Mailboxes(Awaited) -> Mail, weight MAX_STATEMENT_BYTES / 500, |session, awaited| {
    wake::receive(session, awaited).await?
});
