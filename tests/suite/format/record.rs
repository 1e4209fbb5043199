//! Makes the fixture: brings jobs into every state on SQLite, and writes down the rows.

use std::time::Duration;

use relino::Schedule;
use sqlx::{AssertSqlSafe, Connection, SqliteConnection};

use super::jobs::{self, A_WHILE, RECORDING, format_order, format_single};
use super::{STORED, find};
use crate::support::{LEASE, Site, reaches, setup, worker};

/// Gives the rows as `INSERT` statements.
pub async fn record() -> String {
    let (site, relino, probe) = setup().await;
    let (admin, order) = (relino.admin(), |case: &str| format_order(case.to_owned()));
    probe.note(RECORDING);
    admin.pause_queue("later").await.unwrap();
    worker(&relino, &probe, jobs::ALL).name("node").lease(LEASE).start().await.unwrap();

    relino.enqueue(format_single("holding".into())).await.unwrap();
    probe.seen("stopped holding").await;
    relino.enqueue(format_single("limited".into())).await.unwrap();
    let plain = ["running", "retrying", "sleeping", "signalled", "parent", "undoing", "failed"];
    relino.enqueue_many(plain.map(order)).await.unwrap();
    let others = [
        order("queued").queue("later").priority(3),
        order("delayed").delay(A_WHILE),
        order("cancelled").delay(A_WHILE),
        order("listening").sequence("ledger"),
        order("behind").sequence("ledger"),
        order("succeeded").tag("vip"),
    ];
    relino.enqueue_many(others).await.unwrap();
    find(&relino, "cancelled").await.cancel().await.unwrap();
    find(&relino, "signalled").await.signal("early", ()).await.unwrap();
    for case in ["running", "undoing"] {
        probe.seen(&format!("stopped {case}")).await;
    }
    for (case, status) in STORED {
        reaches(&find(&relino, case).await, status).await;
    }
    let schedule = Schedule::every(Duration::from_secs(2));
    relino.schedule("beat", schedule, order("tick").queue("later")).await.unwrap();
    dump(&site).await
}

async fn dump(site: &Site) -> String {
    let mut connection = SqliteConnection::connect(&site.url).await.unwrap();
    // What this transaction adds is never committed, so the worker does not act on it.
    let mut tx = connection.begin_with("BEGIN IMMEDIATE").await.unwrap();
    let add = r#"INSERT INTO ns_inbox (name, args, job_key) VALUES ('format_order', '{"case":"mailed"}', 'mailed');
                 UPDATE ns_node SET catalogue = json_set(catalogue, '$.host', 'localhost')"#;
    sqlx::raw_sql(site.prefixed(add)).execute(&mut *tx).await.unwrap();

    let tables =
        "SELECT t.name, group_concat(c.name, ', '), group_concat('quote(' || c.name || ')', ', ')
                  FROM sqlite_schema t, pragma_table_info(t.name) c
                  WHERE t.type = 'table' AND t.name NOT IN ('ns_schema', 'sqlite_sequence')
                    AND (t.name, c.name) <> ('ns_inbox', 'id') GROUP BY t.name";
    let tables: Vec<(String, String, String)> =
        sqlx::query_as(site.prefixed(tables)).fetch_all(&mut *tx).await.unwrap();
    let mut script = String::new();
    for (table, columns, cells) in tables {
        let select = format!("SELECT '(' || concat_ws(', ', {cells}) || ')' FROM {table}");
        let rows: Vec<String> =
            sqlx::query_scalar(AssertSqlSafe(select)).fetch_all(&mut *tx).await.unwrap();
        if !rows.is_empty() {
            script += &format!("INSERT INTO {table} ({columns}) VALUES\n{};\n\n", rows.join(",\n"));
        }
    }
    script.replace(&site.namespace, "relino")
}
