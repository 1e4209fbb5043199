//! Transactions that must not be applied twice.
//!
//! When a connection breaks at a `COMMIT`, the sender cannot tell whether it landed, and what it
//! stored may have run and been deleted by the time that it could look. So such a commit also writes
//! a row under a random id. A sender in doubt tries to write that row itself. Either it finds the
//! commit's, or its own makes the commit fail, however late that arrives.

use std::time::Instant;

use parking_lot::Mutex;
use relino_core::id;
use relino_core::time::Millis;

use super::{BY_ID, Class, Db, Link, Query, Rows, Session, session};
use crate::error::{Error, Result};

/// How many witnesses that have served are deleted together.
const BATCH: usize = 100;

/// How long those stay that their process did not delete.
const KEEP: Millis = 7 * 24 * 60 * 60 * 1000;

/// A transaction whose error means that it did not land, unless that is [`Error::Unconfirmed`].
pub struct Witnessed<'a> {
    link: Link<'a>,
    deadline: Option<Instant>,
}

impl Db {
    /// Opens a transaction. If its commit is in doubt, that is looked into until `deadline`.
    pub async fn write_once(&self, deadline: Option<Instant>) -> Result<Witnessed<'_>> {
        Ok(Witnessed { link: self.write().await?, deadline })
    }

    /// Like [`Db::write_once`] for a lone `INSERT` that reads no table, in one round trip if it can.
    pub async fn insert_once(&self, insert: Query<'_>, deadline: Option<Instant>) -> Result<()> {
        if !self.schema.dialect.has_compound_writes() || self.spent.lock().len() >= BATCH {
            return session!(self.write_once(deadline), |s| _ = s.execute(&insert).await?).await;
        }
        let (mut link, id) = (self.write_at_once().await?, id::random());
        let text = format!(
            "WITH witness AS (INSERT INTO {{witness}} VALUES ({{witness_id}}, {{now}}, 1)) {}",
            insert.text
        );
        let both = Query { text: text.into(), ..insert }.bind("witness_id", id);
        let sent = async move {
            link.session().execute(&both).await?;
            link.finish().await
        };
        self.confirm(id, sent.await, deadline).await
    }

    /// Turns the answer to a commit with the witness `id` into whether it landed.
    async fn confirm(&self, id: i64, answer: Result<()>, deadline: Option<Instant>) -> Result<()> {
        if let Err(error) = answer {
            if self.classify(&error) != Class::Unavailable
                || error.reported().is_some_and(|error| self.schema.dialect.is_read_only(error))
            {
                return Err(error);
            }
            let verdict = session!(self.write(), deadline, |s| has_landed(s, id).await?);
            if !Box::pin(verdict).await.map_err(|cause| Error::Unconfirmed(cause.into()))? {
                return Err(error);
            }
        }
        self.spent.lock().push(id);
        Ok(())
    }
}

impl Witnessed<'_> {
    pub fn session(&mut self) -> Session<'_> {
        self.link.session()
    }

    pub async fn roll_back(self) -> Result<()> {
        self.link.roll_back().await
    }

    pub async fn finish(mut self) -> Result<()> {
        let (db, id) = (self.link.db, id::random());
        delete_spent(&mut self.link.session(), &db.spent).await?;
        // Sent with the `COMMIT`, the row costs no round trip. Both values are relino's own numbers.
        let (namespace, now) = (&db.schema.namespace, db.schema.now_as_sql());
        let commit = format!("INSERT INTO {namespace}_witness VALUES ({id}, {now}, 1); COMMIT");
        db.confirm(id, self.link.end(&commit).await, self.deadline).await
    }
}

async fn has_landed(session: &mut Session<'_>, id: i64) -> Result<bool> {
    let insert = format!(
        "INSERT INTO {{witness}} (id, written_at, landed) VALUES ({{id}}, {{now}}, 0) {}",
        session.dialect().if_absent("witness", "landed")
    );
    session.execute(&Query::new(insert).bind("id", id)).await?;
    let select = Query::new("SELECT landed FROM {witness} WHERE id = {id}").bind("id", id);
    Ok(session.fetch(&select, |row| row.get::<bool>()).await? == [true])
}

async fn delete_spent(session: &mut Session<'_>, spent: &Mutex<Vec<i64>>) -> Result<()> {
    let full = |ids: &mut Vec<i64>| (ids.len() >= BATCH).then(|| std::mem::take(ids));
    let Some(ids) = full(&mut spent.lock()) else { return Ok(()) };
    session.delete("witness", BY_ID, Rows::of(&ids).int("id", |id| *id)).await
}

/// Deletes the witnesses that their processes have left behind.
pub async fn prune(session: &mut Session<'_>) -> Result<()> {
    let delete = Query::new("DELETE FROM {witness} WHERE written_at < {now} - {keep}");
    session.execute(&delete.bind("keep", KEEP)).await.map(drop)
}
