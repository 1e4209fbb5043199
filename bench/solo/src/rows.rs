//! Rows that the server makes itself, which is far quicker than enqueueing them.

use std::ops::Range;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use bench::database::{Database, Dialect};
use relino::JobId;

const PER_STATEMENT: u32 = 10_000;

/// Wherever an original has this number in a text, a copy has its own.
pub const MARK: u32 = 987_654_321;

/// The tables that hold parts of a job, each with the column of its id.
const PARTS: [(&str, &str); 6] = [
    ("relino_job", "id"),
    ("relino_history", "id"),
    ("relino_record", "job"),
    ("relino_failure", "job"),
    ("relino_key", "job"),
    ("relino_tag", "job"),
];

/// The jobs of a run whose completion is not yet stored, newest first. No copy is among them.
pub fn unfinished(dialect: Dialect) -> String {
    format!("relino_job WHERE id > {} ORDER BY id DESC", old_id(dialect, &u32::MAX.to_string()))
}

/// Jobs that take the place of a few originals. relino wrote those, so the copies stay true to it
/// when its columns change.
pub struct Copies {
    /// One for each copy. It gives the copy's id, so no two sets may share one.
    pub numbers: Range<u32>,
    /// How far back from the originals' times those of the copies are spread.
    pub span: Duration,
}

impl Copies {
    /// Replaces `originals` in every table, with a copy of each in turn.
    pub async fn replace(&self, database: &mut Database, originals: &[JobId]) -> Result<()> {
        let literal = |job: &JobId| id(database.dialect, &format!("'{job}'").replace('-', ""));
        let ids: Vec<_> = originals.iter().map(literal).collect();
        let slots: String =
            ids.iter().enumerate().map(|(slot, id)| format!("WHEN {id} THEN {slot} ")).collect();
        for (table, job) in PARTS {
            let rows = format!("{table} WHERE {job} IN ({})", ids.join(", "));
            let select = format!("SELECT CASE {job} {slots} END AS slot, {table}.* FROM {rows}");
            database.execute(&format!("CREATE TABLE original AS {select}")).await?;
            if database.count("original").await? > 0 {
                database.execute(&format!("DELETE FROM {rows}")).await?;
                self.insert(database, table, job, ids.len() as u32).await?;
                tidy(database, table).await?;
            }
            database.execute("DROP TABLE original").await?;
        }
        Ok(())
    }

    async fn insert(
        &self,
        database: &mut Database,
        table: &str,
        job: &str,
        slots: u32,
    ) -> Result<()> {
        let Range { start, end } = self.numbers;
        let gap = (self.span.as_millis() / u128::from(end - start)).max(1);
        let mut columns = columns(database).await?;
        columns.retain(|column| column != "slot");
        let value = |column: &String| match column.as_str() {
            _ if column == job => old_id(database.dialect, "n"),
            "run_at" | "enqueued_at" | "started_at" | "ended_at" => {
                format!("{column} - ({end} - n) * {gap}")
            }
            "args" | "options" | "state" | "detail" | "output" | "failure" | "job_key" => {
                format!("REPLACE({column}, '{MARK}', CONCAT(n))")
            }
            _ => column.clone(),
        };
        let values = columns.iter().map(value).collect::<Vec<_>>().join(", ");
        let insert = format!("INSERT INTO {table} ({}) SELECT {values}", columns.join(", "));
        let statement = |turns: &str| {
            format!(
                "{insert} FROM (SELECT {start} + i * {slots} + slot AS n, original.*
                                FROM {turns} CROSS JOIN original) c WHERE n < {end} ORDER BY n"
            )
        };
        for_numbers(database, (end - start).div_ceil(slots), PER_STATEMENT / slots, statement).await
    }
}

/// Does now what the server would otherwise do to `table` in the middle of a measurement.
pub async fn tidy(database: &mut Database, table: &str) -> Result<()> {
    if database.dialect == Dialect::Postgres {
        database.execute(&format!("VACUUM {table}")).await?;
    }
    database.settle(table).await
}

/// Puts the plain jobs numbered below `count` into the inbox.
pub async fn fill_inbox(database: &mut Database, count: u32) -> Result<()> {
    let args = r#"CONCAT('{"n":', i, ',"pad":"xxxxxxxxxx"}')"#;
    for_numbers(database, count, PER_STATEMENT, |numbers| {
        format!("INSERT INTO relino_inbox (name, args) SELECT 'noop', {args} FROM {numbers}")
    })
    .await
}

/// Stores what four nodes would have reported over the last day, every five seconds.
pub async fn fill_samples(database: &mut Database) -> Result<()> {
    let now = UNIX_EPOCH.elapsed()?.as_millis();
    for_numbers(database, 4 * 24 * 60 * 12, PER_STATEMENT, |numbers| {
        format!(
            "INSERT INTO relino_sample (taken_at, node, succeeded, failed, retried, age)
             SELECT {now} - i * 1250, i % 4, 10 + i % 9, 1 - SIGN(i % 9), i % 2, i % 700
             FROM {numbers}"
        )
    })
    .await?;
    tidy(database, "relino_sample").await
}

/// Runs `statement` on sources of up to `batch` rows, whose column `i` counts from 0 up to `count`
/// among them.
async fn for_numbers(
    database: &mut Database,
    count: u32,
    batch: u32,
    statement: impl Fn(&str) -> String,
) -> Result<()> {
    let values: Vec<_> = (0..batch).map(|i| format!("({i})")).collect();
    database.execute("CREATE TABLE numbers (k BIGINT PRIMARY KEY)").await?;
    database.execute(&format!("INSERT INTO numbers VALUES {}", values.join(","))).await?;
    for first in (0..count).step_by(batch as usize) {
        let numbers =
            format!("(SELECT k + {first} AS i FROM numbers WHERE k < {}) s", count - first);
        database.execute(&statement(&numbers)).await?;
    }
    database.execute("DROP TABLE numbers").await
}

async fn columns(database: &mut Database) -> Result<Vec<String>> {
    let name = match database.dialect {
        Dialect::Sqlite => {
            return database.texts("SELECT name FROM pragma_table_info('original')").await;
        }
        Dialect::Postgres => "column_name::text",
        Dialect::MySql => "CAST(column_name AS CHAR(64))",
    };
    let sql =
        format!("SELECT {name} FROM information_schema.columns WHERE table_name = 'original'");
    database.texts(&sql).await
}

/// SQL for a UUIDv7 of millisecond `n` after a moment in 2024, so older than that of any real job.
fn old_id(dialect: Dialect, n: &str) -> String {
    let digits = match dialect {
        Dialect::Sqlite => format!("printf('%08x', {n})"),
        Dialect::Postgres => format!("lpad(to_hex({n}), 8, '0')"),
        Dialect::MySql => format!("LPAD(HEX({n}), 8, '0')"),
    };
    id(dialect, &format!("CONCAT('0190', {digits}, '70008000000000000000')"))
}

/// SQL for the id whose hexadecimal digits the expression `hex` gives.
fn id(dialect: Dialect, hex: &str) -> String {
    match dialect {
        Dialect::Sqlite | Dialect::MySql => format!("UNHEX({hex})"),
        Dialect::Postgres => format!("{hex}::uuid"),
    }
}
