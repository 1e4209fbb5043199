//! What differs between the databases. The store writes each rule once, from these pieces.
//!
//! In every statement the rows that were sent with it are named `r`, and the table that it locks
//! or changes is named `t`.

use super::query::Column;

/// Whose statements a connection runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Engine,
    /// The transactions of `#[tx]`, which get the server's own settings. Where there is one writer,
    /// the engine's writes share this connection.
    Handler,
    /// A transaction of the application's, which may stay open for any length of time.
    Caller,
}

/// What to do after an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Some row is locked by another transaction. Other rows may be free.
    Contention,
    /// The database cannot be used right now. A commit may have landed unseen.
    Unavailable,
    /// The same statement would fail again.
    Permanent,
}

/// How a dialect claims. Both take `{lane}`, `{after_run_at}`, `{after_id}` and `{limit}`.
pub enum Claim {
    /// One statement sets `{owner}`, raises `pass` and returns [`CLAIMED`].
    #[cfg_attr(not(any(feature = "sqlite", feature = "postgres")), expect(dead_code))]
    Updating(String),
    /// The statement locks the rows and returns [`CLAIMED`] as it will be. An update must follow.
    #[cfg_attr(not(feature = "mysql"), expect(dead_code))]
    Locking(String),
}

/// Joins rows to a table by its `id`.
pub const BY_ID: &[(&str, &str)] = &[("id", "id")];

/// The columns of a claimed job, after its new `pass`.
pub const CLAIMED: &str = "id, run_at, enqueued_at, args, options, state";

/// The columns of history.
pub const HISTORY: &str = "id, shelf, enqueued_at, started_at, ended_at, keep, pass, status, lane, args, options, state, output, pattern";

/// The values of [`HISTORY`] for the job `t` that ends at `now` with the outcome `r`.
pub fn ended(now: &str) -> String {
    format!(
        "t.id, r.shelf, t.enqueued_at, r.started_at, {now}, r.keep, t.pass, r.status, t.lane,
         t.args, t.options, COALESCE(r.state, t.state), r.output, r.pattern"
    )
}

/// Whether the job `t` with the outcome `r` goes into history. One that was woken may have signals,
/// which are deleted when it is pruned.
pub const IS_KEPT: &str = "(r.keep IS NULL OR r.keep > 0 OR t.wakes > 0)";

/// The SQL of one database. The defaults are what two of the three share.
pub trait Dialect: Send + Sync {
    /// The name of the driver.
    fn name(&self) -> &'static str;

    /// The migrations, in order. Each names its tables with the prefix `relino_`.
    fn migrations(&self) -> &'static [&'static str];

    /// The present time. `None` where the database runs in this process and shares its clock.
    fn now(&self) -> Option<&'static str>;

    /// Sets up a new connection.
    fn settings(&self, _role: Role) -> Option<&'static str> {
        None
    }

    /// Opens a transaction that writes.
    fn begin(&self) -> &'static str;

    /// Opens the transaction of a `#[tx]` handler, with the server's own settings.
    fn begin_for_handler(&self) -> &'static str {
        self.begin()
    }

    /// Sets up the rest of that transaction for relino's own statements.
    fn after_handler(&self) -> &'static str {
        ""
    }

    /// Whether a statement that only reads needs what [`Dialect::begin`] sets up.
    fn reads_in_transaction(&self) -> bool {
        false
    }

    /// Whether a pooler may mix up prepared statements, which only a second connection can find out.
    fn may_share_statements(&self) -> bool {
        false
    }

    /// Whether one transaction's write shuts out all others.
    fn has_one_writer(&self) -> bool {
        false
    }

    /// Whether a caller's transaction that locks a missing row locks the place where it would be.
    fn locks_gaps(&self) -> bool {
        false
    }

    /// Whether stale statistics can lead the planner away from the keys, whatever a statement says.
    fn obeys_statistics(&self) -> bool {
        false
    }

    /// The placeholder for the value with this number, from 1.
    fn placeholder(&self, _number: usize) -> String {
        "?".to_owned()
    }

    /// A table expression named `r` for `columns`. Each call of `placeholder` takes the next value.
    fn rows(&self, columns: &[Column<'_>], placeholder: &mut dyn FnMut() -> String) -> String;

    /// A `FROM` clause that finds, by its primary key, the row `t` of `table` for each of `{rows}`.
    /// `key` pairs the key's leading columns with those of the rows.
    fn join(&self, table: &str, key: &[(&str, &str)]) -> String;

    /// A `FROM` clause that reads `table` as `t` through the index named `index`.
    fn by_index(&self, table: &str, _index: &str) -> String {
        format!("{{{table}}} t")
    }

    /// Makes the assignments `set` in the rows that [`Dialect::join`] finds, where `filter` holds.
    /// No assignment may read a column that another writes.
    fn update(
        &self,
        table: &str,
        key: &[(&str, &str)],
        set: &[(&str, &str)],
        filter: &str,
    ) -> String;

    /// Deletes the rows that [`Dialect::join`] finds, where `filter` holds.
    fn delete(&self, table: &str, key: &[(&str, &str)], filter: Option<&str>) -> String;

    /// Like [`Dialect::delete`] by `id`, for a `filter` that reads nothing of the rows.
    fn delete_ids(&self, table: &str, filter: &str) -> String {
        self.delete(table, BY_ID, Some(filter))
    }

    /// Follows an `INSERT … SELECT … WHERE` into `table`, which has a column named `column`, so
    /// that it waits for and then skips rows whose key exists.
    fn if_absent(&self, _table: &str, _column: &str) -> String {
        "ON CONFLICT DO NOTHING".to_owned()
    }

    /// Whether the count of affected rows leaves out those that [`Dialect::if_absent`] skipped.
    fn counts_inserts(&self) -> bool {
        true
    }

    /// Follows an `INSERT … SELECT … WHERE`, so that it overwrites `columns` where `key` exists.
    fn or_replace(&self, key: &str, columns: &[&str]) -> String {
        let set = columns.iter().map(|column| format!("{column} = excluded.{column}"));
        format!("ON CONFLICT ({key}) DO UPDATE SET {}", set.collect::<Vec<_>>().join(", "))
    }

    /// Follows a `SELECT`, so that it locks the rows `t` and reads their latest version.
    fn lock(&self) -> &'static str;

    /// Like [`Dialect::lock`], but it leaves out the rows that others have locked.
    fn lock_unless_locked(&self) -> &'static str;

    /// Gives `{now}`, each lane that has a free job, and the first due time among those. It must
    /// step from lane to lane on the claim index, and never read a whole lane. `None` if no one
    /// statement is sure to.
    fn survey(&self) -> Option<&'static str>;

    /// Takes the first free, due jobs of a lane that come after a cursor.
    fn claim(&self) -> Claim;

    /// One statement that moves the jobs of `{rows}` to history, each only if its `pass` still
    /// matches. Without it they are copied, and then deleted.
    fn move_to_history(&self) -> Option<String> {
        None
    }

    /// Whether one statement can lock and write several tables, and so stand for a transaction.
    fn has_compound_writes(&self) -> bool {
        false
    }

    /// Whether `error` says that the server takes no writes, and so has stored nothing.
    fn is_read_only(&self, _error: &dyn sqlx::error::DatabaseError) -> bool {
        false
    }

    /// Whether `error` says that a row has changed since the transaction's snapshot.
    fn is_stale(&self, _error: &dyn sqlx::error::DatabaseError) -> bool {
        false
    }

    /// Gives 1 once this connection is the only one that migrates `{namespace}`. It lasts until the
    /// transaction or the connection ends.
    fn lock_migrations(&self) -> &'static str;

    /// Counts the tables named `{table}` that an unqualified name would find.
    fn count_tables(&self) -> &'static str;

    /// Gives a message for each setting of the server that relino cannot work with. No statement
    /// will be larger than `{statement_bytes}`.
    fn check_server(&self) -> Option<&'static str> {
        None
    }

    /// Puts a file into WAL mode, and gives the mode that it then has.
    fn adopt(&self) -> Option<&'static str> {
        None
    }

    /// Gives the server's version, and whether a commit waits for the disk.
    fn describe(&self) -> &'static str;

    /// Sorts an error that the database itself reported.
    fn classify(&self, error: &dyn sqlx::error::DatabaseError) -> Class;
}

/// The condition that `t` has the key of `r`.
pub fn matches(key: &[(&str, &str)]) -> String {
    let pairs = key.iter().map(|(column, cell)| format!("t.{column} = r.{cell}"));
    pairs.collect::<Vec<_>>().join(" AND ")
}

/// The `SET` list that gives each column, written after `qualifier`, its expression.
pub fn assignments(qualifier: &str, set: &[(&str, &str)]) -> String {
    let set = set.iter().map(|(column, expression)| format!("{qualifier}{column} = {expression}"));
    set.collect::<Vec<_>>().join(", ")
}
