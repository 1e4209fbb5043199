//! Every read and write of relino's tables, each written once for all databases.
//!
//! The modules hold functions over a [`Session`](crate::db::Session), which may be inside anyone's
//! transaction. [`Store`] runs them in relino's own, sharing each among its callers.

mod batched;
pub mod claim;
pub mod commit;
pub mod enqueue;
mod live;
pub mod node;
pub mod query;
pub mod settle;
mod waiters;
pub mod wake;

use std::sync::Arc;

pub use self::batched::{Announcer, Pending};
use self::batched::{Commits, Enqueues, Finds, Mailboxes, Messages, Outcomes, RecordLoads};
use crate::batch::Batch;
use crate::db::{Db, Wakeup};

/// Joins rows to a table by its `id`.
const BY_ID: &[(&str, &str)] = &[("id", "id")];

/// One namespace in one database.
pub struct Store {
    pub db: Arc<Db>,
    pub announcer: Announcer,
    pub enqueues: Batch<Enqueues>,
    pub commits: Batch<Commits>,
    pub messages: Batch<Messages>,
    pub finds: Batch<Finds>,
    pub outcomes: Batch<Outcomes>,
    pub records: Batch<RecordLoads>,
    pub mail: Batch<Mailboxes>,
}

impl Store {
    pub fn new(db: Db) -> Self {
        let db = Arc::new(db);
        let announcer = Announcer { wakeup: Wakeup::new(&db), ends: Arc::default() };
        Self {
            enqueues: Batch::new(&db, Enqueues(announcer.clone())),
            commits: Batch::new(&db, Commits(announcer.clone())),
            messages: Batch::new(&db, Messages(announcer.clone())),
            finds: Batch::new(&db, Finds),
            outcomes: Batch::new(&db, Outcomes),
            records: Batch::new(&db, RecordLoads),
            mail: Batch::new(&db, Mailboxes),
            announcer,
            db,
        }
    }
}
