//! Enqueues jobs, and notes each request and its answer.

use relino::{Handle, Relino};

use super::app::{App, Tx, posting};
use super::jobs::request;
use crate::history::{Answer, Ask, Database, Event, Journal, Kind};

pub struct Client {
    pub database: Database,
    pub relino: Relino,
    pub app: App,
    pub journal: Journal,
}

/// An open transaction that has written a row of the ledger and enqueued a job.
pub struct Order<'a> {
    pub tx: Tx,
    client: &'a Client,
    ticket: u64,
    job: Handle,
}

impl Client {
    /// A request with a new ticket.
    pub fn ask(&self, kind: Kind) -> Ask {
        Ask { ticket: self.journal.number(), kind, ..Ask::default() }
    }

    /// A request for one of the few keys that all clients want in the same second, or wanted some
    /// seconds ago. They differ only in what a lax collation would ignore.
    pub fn ask_for_key(&self, rng: &mut fastrand::Rng) -> Ask {
        let age = if rng.bool() { 0 } else { rng.i64(0..8) };
        let second = self.journal.now() / 1_000_000 - age;
        let key = format!("{second}{}", ["e", "E", "é", "e "][rng.usize(..4)]);
        Ask { key: Some(key), fails: rng.u8(..10) == 0, ..self.ask(Kind::Keyed) }
    }

    pub async fn enqueue(&self, ask: Ask) -> Option<Handle> {
        self.enqueue_many(vec![ask]).await?.pop()
    }

    /// Gives `None` if it is unknown whether the jobs were stored.
    pub async fn enqueue_many(&self, asks: Vec<Ask>) -> Option<Vec<Handle>> {
        let requests: Vec<_> = asks.iter().map(|ask| self.announce(ask)).collect();
        let result = self.relino.enqueue_many(requests).await;
        for (nth, ask) in asks.iter().enumerate() {
            self.note(ask.ticket, result.as_ref().map_or_else(unknown, |jobs| stored(&jobs[nth])));
        }
        result.ok()
    }

    /// Gives `None` after an error. The transaction is then never committed.
    pub async fn begin_order(&self, ask: Ask) -> Option<Order<'_>> {
        let (ticket, request) = (ask.ticket, self.announce(&Ask { has_order: true, ..ask }));
        let begin = async {
            let mut tx = self.app.begin().await?;
            tx.execute(posting(ticket, "order", 0)).await?;
            let job = tx.enqueue(&self.relino, request).await?;
            anyhow::Ok(Order { tx, client: self, ticket, job })
        };
        begin.await.inspect_err(|_| self.note(ticket, Answer::RolledBack)).ok()
    }

    fn announce(&self, ask: &Ask) -> relino::Request<serde_json::Value> {
        self.journal.note(Event::Asked(ask.clone()));
        request(ask, self.database, self.journal.now())
    }

    fn note(&self, ticket: u64, answer: Answer) {
        self.journal.note(Event::Answered { ticket, answer });
    }
}

impl Order<'_> {
    /// Gives whether the commit was acknowledged.
    pub async fn commit(self) -> bool {
        let result = self.tx.commit().await;
        self.client.note(self.ticket, result.as_ref().map_or_else(unknown, |()| stored(&self.job)));
        result.is_ok()
    }

    pub async fn roll_back(self) {
        // Without a commit, an error comes to the same.
        let _ = self.tx.roll_back().await;
        self.client.note(self.ticket, Answer::RolledBack);
    }

    /// Commits two times in three, and otherwise rolls back.
    pub async fn end(self, rng: &mut fastrand::Rng) {
        if rng.u8(..3) == 0 { self.roll_back().await } else { _ = self.commit().await }
    }
}

fn stored(job: &Handle) -> Answer {
    if job.is_duplicate() { Answer::Duplicate(job.id()) } else { Answer::Stored(job.id()) }
}

fn unknown(error: &impl ToString) -> Answer {
    Answer::Unknown(error.to_string())
}
