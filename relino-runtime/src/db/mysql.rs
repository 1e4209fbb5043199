//! MySQL and MariaDB.

use futures_util::future::BoxFuture;
use sqlx::mysql::{MySqlArguments, MySqlConnectOptions, MySqlDatabaseError, MySqlRow};
use sqlx::{ConnectOptions, MySql, MySqlConnection};

use super::connection::{Connection, Guard, driver};
use super::dialect::{CLAIMED, Claim, Class, Dialect, Role, assignments, matches};
use super::query::{self, Cells, Column, Value};

pub struct MySqlDialect;

const NAME: &str = "MySQL";

pub async fn connect(options: &MySqlConnectOptions) -> sqlx::Result<Box<dyn Connection>> {
    Ok(Box::new(options.connect().await?))
}

driver!(NAME, MySqlConnection, MySqlRow, bind);

impl Guard for MySqlConnection {
    fn has_lost_transaction(&mut self) -> BoxFuture<'_, sqlx::Result<bool>> {
        const NO_SUCH_SAVEPOINT: u16 = 1305;
        Box::pin(async {
            match self.script("SAVEPOINT relino_in; RELEASE SAVEPOINT relino_in".into()).await {
                Err(sqlx::Error::Database(e)) if number(&*e) == Some(NO_SUCH_SAVEPOINT) => Ok(true),
                result => result.map(|()| false),
            }
        })
    }
}

fn number(error: &dyn sqlx::error::DatabaseError) -> Option<u16> {
    error.try_downcast_ref::<MySqlDatabaseError>().map(MySqlDatabaseError::number)
}

type Query<'a> = sqlx::query::Query<'a, MySql, MySqlArguments>;

fn bind<'a>(query: Query<'a>, value: &'a Value<'a>) -> Query<'a> {
    match value {
        Value::Int(int) => query.bind(int),
        Value::Text(text) => query.bind(text),
        Value::Id(id) => query.bind(id.as_bytes().as_slice()),
        Value::Rows(columns) => query.bind(query::to_json(columns)),
    }
}

impl Dialect for MySqlDialect {
    fn name(&self) -> &'static str {
        NAME
    }

    fn migrations(&self) -> &'static [&'static str] {
        &[include_str!("../../migrations/mysql/0001_init.sql")]
    }

    fn now(&self) -> Option<&'static str> {
        // `UNIX_TIMESTAMP(NOW(3))` goes through the session's zone, and so through its ambiguous hour.
        Some("(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)")
    }

    fn settings(&self, role: Role) -> Option<&'static str> {
        Some(match role {
            // Under REPEATABLE READ even an empty claim would block enqueues. The idle timeout frees
            // the locks of a node that froze inside a transaction.
            Role::Engine => {
                "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
                 SET SESSION autocommit = 1, innodb_lock_wait_timeout = 1, wait_timeout = 30"
            }
            // A deadlock ends the transaction. What a handler writes after that must not commit.
            Role::Handler | Role::Caller => "SET SESSION autocommit = 0",
        })
    }

    fn begin(&self) -> &'static str {
        "START TRANSACTION"
    }

    fn locks_gaps(&self) -> bool {
        true
    }

    fn rows(&self, columns: &[Column<'_>], placeholder: &mut dyn FnMut() -> String) -> String {
        let (mut outer, mut inner) = (Vec::new(), Vec::new());
        for (i, Column { name, cells }) in columns.iter().enumerate() {
            // Text is read without a length, because JSON_TABLE cuts what is too long in silence.
            let (kind, value) = match cells {
                Cells::Id(_) => ("CHAR(32) CHARACTER SET ascii", format!("UNHEX(c{i})")),
                Cells::Int(_) => ("BIGINT", format!("c{i}")),
                Cells::Text(_) => {
                    ("LONGTEXT CHARACTER SET utf8mb4", format!("CAST(c{i} AS BINARY)"))
                }
            };
            outer.push(format!("{value} AS `{name}`"));
            inner.push(format!("c{i} {kind} PATH '$[{i}]'"));
        }
        let (outer, inner, json) = (outer.join(", "), inner.join(", "), placeholder());
        format!("(SELECT {outer} FROM JSON_TABLE({json}, '$[*]' COLUMNS ({inner})) j) r")
    }

    fn join(&self, table: &str, key: &[(&str, &str)]) -> String {
        format!("{{rows}} STRAIGHT_JOIN {{{table}}} t FORCE INDEX (PRIMARY) ON {}", matches(key))
    }

    fn by_index(&self, table: &str, index: &str) -> String {
        format!("{{{table}}} t FORCE INDEX ({index})")
    }

    fn update(
        &self,
        table: &str,
        key: &[(&str, &str)],
        set: &[(&str, &str)],
        filter: &str,
    ) -> String {
        format!("UPDATE {} SET {} WHERE {filter}", self.join(table, key), assignments("t.", set))
    }

    fn delete(&self, table: &str, key: &[(&str, &str)], filter: Option<&str>) -> String {
        let filter = filter.unwrap_or("true");
        format!("DELETE t FROM {} WHERE {filter}", self.join(table, key))
    }

    fn if_absent(&self, table: &str, column: &str) -> String {
        // `INSERT IGNORE` would also swallow real errors, and deadlocks more.
        format!("ON DUPLICATE KEY UPDATE {column} = {{{table}}}.{column}")
    }

    fn counts_inserts(&self) -> bool {
        false
    }

    fn or_replace(&self, _key: &str, columns: &[&str]) -> String {
        let set = columns.iter().map(|column| format!("{column} = r.{column}"));
        format!("ON DUPLICATE KEY UPDATE {}", set.collect::<Vec<_>>().join(", "))
    }

    fn lock(&self) -> &'static str {
        "FOR UPDATE"
    }

    fn lock_unless_locked(&self) -> &'static str {
        "FOR UPDATE SKIP LOCKED"
    }

    fn survey(&self) -> Option<&'static str> {
        // An outer column bounds no range here, and whether `GROUP BY` skips from lane to lane
        // depends on statistics: MariaDB often reads the whole index.
        None
    }

    fn claim(&self) -> Claim {
        // The order must be the index's own: a sort would lock every candidate.
        Claim::Locking(format!(
            "SELECT pass + 1, {CLAIMED} FROM {{job}} FORCE INDEX (claim)
             WHERE lane = {{lane}} AND run_at <= {{now}} AND owner IS NULL
               AND (run_at > {{after_run_at}} OR (run_at = {{after_run_at}} AND id > {{after_id}}))
             ORDER BY run_at, id LIMIT {{limit}} FOR UPDATE SKIP LOCKED"
        ))
    }

    fn is_stale(&self, error: &dyn sqlx::error::DatabaseError) -> bool {
        number(error) == Some(1020)
    }

    fn lock_migrations(&self) -> &'static str {
        "SELECT GET_LOCK(CONCAT('relino.', LEFT(DATABASE(), 24), '.', {namespace}), 0)"
    }

    fn count_tables(&self) -> &'static str {
        "SELECT count(*) FROM information_schema.tables
         WHERE table_schema = DATABASE() AND table_name = {table}"
    }

    fn check_server(&self) -> Option<&'static str> {
        // A larger statement would not just fail, but break the connection, again and again.
        Some(
            "SELECT CONCAT('`max_allowed_packet` must be at least ', {statement_bytes},
                           '; raise it, or lower `payload_limit`')
             FROM DUAL WHERE @@max_allowed_packet < {statement_bytes}",
        )
    }

    fn describe(&self) -> &'static str {
        "SELECT VERSION(), @@innodb_flush_log_at_trx_commit IN (1, 3)"
    }

    fn classify(&self, error: &dyn sqlx::error::DatabaseError) -> Class {
        match number(error) {
            Some(1020 | 1205 | 1213 | 1615 | 3101 | 3572) => Class::Contention,
            Some(1047 | 1053 | 1180 | 1290 | 1317 | 1836 | 1927 | 4031) => Class::Unavailable,
            // Too many connections, or one that broke or timed out, also while logging in.
            Some(1040 | 1043 | 1152 | 1154..=1161 | 1184 | 1203 | 1226) => Class::Unavailable,
            _ => Class::Permanent,
        }
    }
}
