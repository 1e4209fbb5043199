//! What others do to a live job: signal it, or cancel it.

use relino_core::id::JobId;
use relino_core::status::Status;
use relino_core::time::Millis;

use super::line::{self, Traffic};
use super::live::Live;
use super::query::Found;
use crate::db::{BY_ID, Query, Rows, Session};
use crate::error::{Error, Result};

/// A request to a job from outside.
pub struct Message {
    pub job: JobId,
    pub kind: Kind,
}

impl Message {
    /// The answer if its job is not live. `found` is where that stands.
    pub fn answer_if_gone(&self, found: Option<&Found>) -> Result<()> {
        match (&self.kind, found) {
            (Kind::Cancel, Some(job)) if job.status == Status::Cancelled => Ok(()),
            (_, Some(_)) => Err(Error::Ended(self.job)),
            (_, None) => Err(Error::NotFound(self.job)),
        }
    }
}

pub enum Kind {
    Signal(Signal),
    Cancel,
}

pub struct Signal {
    pub name: String,
    pub payload: String,
}

/// Delivers `messages`, and tells for each whether its job was still live.
pub async fn deliver(session: &mut Session<'_>, messages: &[Message]) -> Result<Vec<Result<()>>> {
    let mut live = Live::default();
    let ids = messages.iter().map(|message| message.job).collect();
    let found = live.lock_unless_ended(session, ids).await?;

    let (mut results, mut signals, mut cancels) = (Vec::new(), Vec::new(), Vec::new());
    for message @ Message { job, kind } in messages {
        let is_delivered = match kind {
            Kind::Signal(signal) => {
                live.wake(*job).map(|number| signals.push((*job, number, signal))).is_some()
            }
            Kind::Cancel => live.get(*job).map(|_| cancels.push(*job)).is_some(),
        };
        results.push(if is_delivered { Ok(()) } else { message.answer_if_gone(found.get(job)) });
    }
    live.cancel(session, &cancels).await?;
    line::settle(session, &mut live, Traffic::default()).await?;
    live.write(session).await?;

    if !signals.is_empty() {
        let rows = Rows::of(&signals)
            .id("job", |(job, ..)| *job)
            .int("number", |(_, number, _)| *number)
            .text("name", |(.., signal)| &signal.name)
            .text("payload", |(.., signal)| &signal.payload);
        let insert = "INSERT INTO {signal} (job, number, sent_at, name, payload)
                      SELECT r.job, r.number, {now}, r.name, r.payload FROM {rows}";
        session.execute(&Query::new(insert).rows(rows)).await?;
    }
    Ok(results)
}

/// Asks for the first signal of a name that a job has not taken.
pub struct Awaited {
    pub job: JobId,
    pub name: String,
    /// The number of the last one that it took.
    pub after: i64,
}

/// What a job finds when it looks for a signal.
#[derive(Default)]
pub struct NextSignal {
    /// The job's wake counter, from before it looked.
    pub wakes: i64,
    pub first: Option<Received>,
}

pub struct Received {
    pub number: i64,
    pub sent_at: Millis,
    pub payload: String,
}

/// Looks for each of `awaited`.
pub async fn receive(session: &mut Session<'_>, awaited: &[Awaited]) -> Result<Vec<NextSignal>> {
    let numbered: Vec<_> = awaited.iter().zip(0..).collect();
    let rows = Rows::of(&numbered)
        .id("id", |(awaited, _)| awaited.job)
        .text("name", |(awaited, _)| &awaited.name)
        .int("taken", |(awaited, _)| awaited.after)
        .int("place", |(_, place)| *place);
    // One statement, so that a signal which is not seen has not yet raised the counter either.
    let first = |column| {
        format!(
            "(SELECT s.{column} FROM {{signal}} s WHERE s.job = r.id AND s.name = r.name AND s.number > r.taken
              ORDER BY s.job, s.name, s.number LIMIT 1)"
        )
    };
    let (number, sent_at, payload) = (first("number"), first("sent_at"), first("payload"));
    let jobs = session.dialect().join("job", BY_ID);
    let select = format!("SELECT r.place, t.wakes, {number}, {sent_at}, {payload} FROM {jobs}");
    let mut next: Vec<_> = awaited.iter().map(|_| NextSignal::default()).collect();
    let read = |row: &mut crate::db::Row<'_>| {
        let next = &mut next[row.get::<i64>()? as usize];
        next.wakes = row.get()?;
        if let Some(number) = row.get()? {
            next.first = Some(Received { number, sent_at: row.get()?, payload: row.get()? });
        }
        Ok(())
    };
    session.fetch(&Query::new(select).rows(rows), read).await?;
    Ok(next)
}
