//! PostgreSQL.

use sqlx::postgres::{PgArguments, PgConnectOptions, PgDatabaseError, PgRow, PgSeverity};
use sqlx::{ConnectOptions, PgConnection, Postgres};

use super::connection::{Connection, Guard, driver};
use super::dialect::{
    BY_ID, CLAIMED, Claim, Class, Dialect, HISTORY, IS_KEPT, assignments, ended, matches,
};
use super::query::{Cells, Column, Value};

pub struct PostgresDialect;

const NAME: &str = "PostgreSQL";

pub async fn connect(options: &PgConnectOptions) -> sqlx::Result<Box<dyn Connection>> {
    let mut connection = for_poolers(options).connect().await?;
    // A new connection has prepared nothing. If it sees statements, a pooler shares them among its
    // clients, who all use the same names: one would get the result of another's query.
    let shared =
        sqlx::raw_sql("SELECT FROM pg_prepared_statements WHERE name LIKE 'sqlx%' LIMIT 1");
    if !shared.fetch_all(&mut connection).await?.is_empty() {
        let reason = "a pooler mixes up the prepared statements of its clients; use PgBouncer 1.21 or \
                      later with `max_prepared_statements` above 0, use `pool_mode = session`, or \
                      connect directly";
        return Err(sqlx::Error::Configuration(reason.into()));
    }
    Ok(Box::new(connection))
}

/// Leaves out a start-up parameter that PgBouncer refuses, and that binary results do not need.
pub fn for_poolers(options: &PgConnectOptions) -> PgConnectOptions {
    options.clone().extra_float_digits(None)
}

/// After an error, PostgreSQL refuses every statement until the transaction is rolled back.
impl Guard for PgConnection {}

driver!(NAME, PgConnection, PgRow, bind);

type Query<'a> = sqlx::query::Query<'a, Postgres, PgArguments>;

fn bind<'a>(query: Query<'a>, value: &'a Value<'a>) -> Query<'a> {
    match value {
        Value::Int(int) => query.bind(int),
        Value::Text(text) => query.bind(text),
        Value::Id(id) => query.bind(id),
        Value::Rows(columns) => columns.iter().zip(0..).fold(query, bind_column),
    }
}

fn bind_column<'a>(query: Query<'a>, (column, place): (&'a Column<'a>, usize)) -> Query<'a> {
    match &column.cells {
        Cells::Int(cells) => query.bind(cells),
        // `unnest` pads an array to the first one's length with nulls, faster than it reads them.
        Cells::Text(cells) if place > 0 && cells.iter().all(Option::is_none) => {
            query.bind(&cells[..0])
        }
        Cells::Text(cells) => query.bind(cells),
        Cells::Id(cells) => query.bind(cells),
    }
}

/// Like [`matches`], but in a form that allows only one plan: an index probe for each of `r`.
/// With a plain `=`, a table that was last analysed when empty is read whole, however large it is.
fn probes(key: &[(&str, &str)]) -> String {
    let (column, cell) = key[0];
    let first = format!("t.{column} = ANY(ARRAY[r.{cell}])");
    if key.len() == 1 { first } else { format!("{first} AND {}", matches(&key[1..])) }
}

/// A queue's statistics are always stale, so the planner is held to the indexes. The settings are
/// local, so that a pooler cannot pass them on to the application's own sessions.
macro_rules! use_indexes {
    () => {
        "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_sort = off;
         SET LOCAL jit = off; SET LOCAL plan_cache_mode = force_generic_plan"
    };
}

impl Dialect for PostgresDialect {
    fn name(&self) -> &'static str {
        NAME
    }

    fn migrations(&self) -> &'static [&'static str] {
        &[include_str!("../../migrations/postgres/0001_init.sql")]
    }

    fn now(&self) -> Option<&'static str> {
        // `now()` is the transaction's start. As a subquery, this is read once and can bound a scan.
        Some("(SELECT floor(date_part('epoch', clock_timestamp()) * 1000)::bigint)")
    }

    fn begin(&self) -> &'static str {
        concat!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; ",
            use_indexes!(),
            "; SET LOCAL lock_timeout = 200; SET LOCAL idle_in_transaction_session_timeout = 10000"
        )
    }

    fn begin_for_handler(&self) -> &'static str {
        "BEGIN"
    }

    fn after_handler(&self) -> &'static str {
        use_indexes!()
    }

    fn reads_in_transaction(&self) -> bool {
        true
    }

    fn may_share_statements(&self) -> bool {
        true
    }

    fn placeholder(&self, number: usize) -> String {
        format!("${number}")
    }

    fn rows(&self, columns: &[Column<'_>], placeholder: &mut dyn FnMut() -> String) -> String {
        let columns =
            columns.iter().map(|column| format!("unnest({}) AS {}", placeholder(), column.name));
        format!("(SELECT {}) r", columns.collect::<Vec<_>>().join(", "))
    }

    fn join(&self, table: &str, key: &[(&str, &str)]) -> String {
        format!("{{rows}} JOIN {{{table}}} t ON {}", probes(key))
    }

    fn update(
        &self,
        table: &str,
        key: &[(&str, &str)],
        set: &[(&str, &str)],
        filter: &str,
    ) -> String {
        let (set, key) = (assignments("", set), probes(key));
        format!("UPDATE {{{table}}} t SET {set} FROM {{rows}} WHERE {key} AND {filter}")
    }

    fn delete(&self, table: &str, key: &[(&str, &str)], filter: Option<&str>) -> String {
        let filter = filter.unwrap_or("true");
        format!("DELETE FROM {{{table}}} t USING {{rows}} WHERE {} AND {filter}", probes(key))
    }

    fn delete_ids(&self, table: &str, filter: &str) -> String {
        // One scan for all ids takes two thirds of the time of a scan for each.
        format!(
            "DELETE FROM {{{table}}} t WHERE t.id = ANY(ARRAY(SELECT r.id FROM {{rows}})) AND {filter}"
        )
    }

    fn lock(&self) -> &'static str {
        "FOR UPDATE OF t"
    }

    fn lock_unless_locked(&self) -> &'static str {
        "FOR UPDATE OF t SKIP LOCKED"
    }

    fn survey(&self) -> Option<&'static str> {
        Some(
            "WITH RECURSIVE head AS (
                 (SELECT lane, run_at FROM {job} WHERE lane >= '' AND owner IS NULL
                  ORDER BY lane, run_at LIMIT 1)
                 UNION ALL
                 SELECT next.* FROM head, LATERAL (
                     SELECT lane, run_at FROM {job} WHERE lane > head.lane AND owner IS NULL
                     ORDER BY lane, run_at LIMIT 1) next)
             SELECT {now}, lane, run_at FROM head",
        )
    }

    fn claim(&self) -> Claim {
        // `ARRAY(…)` runs once. As a join, the planner may run it again and claim past the limit.
        Claim::Updating(format!(
            "UPDATE {{job}} SET owner = {{owner}}, pass = pass + 1
             WHERE ctid = ANY(ARRAY(
                 SELECT ctid FROM {{job}}
                 WHERE lane = {{lane}} AND (run_at, id) > ({{after_run_at}}, {{after_id}})
                   AND run_at <= {{now}} AND owner IS NULL
                 ORDER BY run_at, id LIMIT {{limit}} FOR UPDATE SKIP LOCKED))
             RETURNING pass, {CLAIMED}"
        ))
    }

    fn move_to_history(&self) -> Option<String> {
        let delete = self.delete("job", BY_ID, Some("t.pass = r.pass"));
        let ended = ended("(SELECT now FROM clock)");
        Some(format!(
            "WITH clock AS (SELECT {{now}} AS now),
                  ended (is_kept, {HISTORY}) AS ({delete} RETURNING {IS_KEPT}, {ended})
             INSERT INTO {{history}} ({HISTORY}) SELECT {HISTORY} FROM ended WHERE is_kept"
        ))
    }

    fn has_compound_writes(&self) -> bool {
        true
    }

    fn is_read_only(&self, error: &dyn sqlx::error::DatabaseError) -> bool {
        error.code().is_some_and(|code| code == "25006")
    }

    fn is_stale(&self, error: &dyn sqlx::error::DatabaseError) -> bool {
        error.code().is_some_and(|code| code == "40001")
    }

    fn lock_migrations(&self) -> &'static str {
        "SELECT pg_try_advisory_xact_lock(hashtext('relino'), hashtext({namespace}))::int"
    }

    fn count_tables(&self) -> &'static str {
        "SELECT count(to_regclass({table}))"
    }

    fn check_server(&self) -> Option<&'static str> {
        Some(
            "SELECT 'the database has the encoding ' || name || ', and jobs need UTF8'
             FROM current_setting('server_encoding') name WHERE name NOT IN ('UTF8', 'SQL_ASCII')",
        )
    }

    fn describe(&self) -> &'static str {
        "SELECT current_setting('server_version'),
                (current_setting('fsync') = 'on' AND current_setting('synchronous_commit') <> 'off')::int"
    }

    fn classify(&self, error: &dyn sqlx::error::DatabaseError) -> Class {
        let severity = error.try_downcast_ref().map(PgDatabaseError::severity);
        match error.code().as_deref().unwrap_or_default() {
            _ if severity == Some(PgSeverity::Panic) => Class::Unavailable,
            "40001" | "40P01" | "55P03" => Class::Contention,
            "25006" | "25P03" | "40003" | "53200" | "53300" | "58030" => Class::Unavailable,
            "57014" | "57P01" | "57P02" | "57P03" | "57P05" => Class::Unavailable,
            code if code.starts_with("08") => Class::Unavailable,
            _ => Class::Permanent,
        }
    }
}
