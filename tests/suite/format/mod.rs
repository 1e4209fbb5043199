//! What format 1 stored must open, and run to its end, in every later release.
//!
//! `RELINO_TEST_RECORD=1 cargo test --test suite format::` writes `1.sql` anew. Once the format is
//! released, neither that file nor the first migrations may change.

mod jobs;
mod record;

use relino::admin::{Action, Filter};
use relino::{Handle, Relino, Status};
use serde_json::Value;
use sqlx::AssertSqlSafe;
use uuid::Uuid;

use crate::support::{Kind, LEASE, Probe, Site, output, reaches, with_connection, worker};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/format/1.sql");

/// The key of each stored job, and its status.
const STORED: [(&str, Status); 16] = [
    ("queued", Status::Queued),
    ("delayed", Status::Queued),
    ("running", Status::Running),
    ("holding", Status::Running),
    ("limited", Status::Blocked),
    ("behind", Status::Blocked),
    ("retrying", Status::Retrying),
    ("sleeping", Status::Waiting),
    ("listening", Status::Waiting),
    ("signalled", Status::Waiting),
    ("parent", Status::Waiting),
    ("child", Status::Waiting),
    ("undoing", Status::Undoing),
    ("succeeded", Status::Succeeded),
    ("failed", Status::Failed),
    ("cancelled", Status::Cancelled),
];

async fn find(relino: &Relino, case: &str) -> Handle<Value> {
    let name = if matches!(case, "holding" | "limited") { "format_single" } else { "format_order" };
    relino.find(name, case).await.unwrap().unwrap_or_else(|| panic!("no job has the key {case}"))
}

fn first_migration(kind: Kind) -> &'static str {
    match kind {
        Kind::Sqlite => include_str!("../../../relino-runtime/migrations/sqlite/0001_init.sql"),
        Kind::Postgres => include_str!("../../../relino-runtime/migrations/postgres/0001_init.sql"),
        Kind::MySql => include_str!("../../../relino-runtime/migrations/mysql/0001_init.sql"),
    }
}

/// A site with the tables of format 1, and `rows` in them.
async fn restore(rows: &str) -> Site {
    let site = Site::without_tables();
    let rows = match site.kind() {
        Kind::Sqlite => rows.to_owned(),
        Kind::Postgres => rows.replace("X'", "'"),
        Kind::MySql => format!("SET sql_mode = 'STRICT_ALL_TABLES,NO_BACKSLASH_ESCAPES'; {rows}"),
    };
    let script = format!("{}\n{rows}", first_migration(site.kind()));
    let script = AssertSqlSafe(script.replace("relino_", &format!("{}_", site.namespace)));
    with_connection!(site, |c| _ = sqlx::raw_sql(script).execute(&mut c).await.unwrap());
    site
}

#[test]
fn the_first_migrations_make_the_tables_that_the_fixture_is_from() {
    let lines = [Kind::Sqlite, Kind::Postgres, Kind::MySql].map(first_migration).map(str::lines);
    let sql: String = lines.into_iter().flatten().filter(|line| !line.starts_with("--")).collect();
    assert_eq!(
        Uuid::new_v5(&Uuid::nil(), sql.as_bytes()).to_string(),
        "f24cdad3-0361-5548-9635-3204d95b43a9"
    );
}

#[tokio::test]
async fn jobs_that_were_stored_in_every_status_run_to_their_end() {
    if std::env::var_os("RELINO_TEST_RECORD").is_some() {
        std::fs::write(FIXTURE, record::record().await).unwrap();
    }
    let site = restore(&std::fs::read_to_string(FIXTURE).unwrap()).await;
    let (relino, probe) = (site.connect().await, Probe::default());
    let admin = relino.admin();
    for (case, status) in STORED {
        assert_eq!(find(&relino, case).await.status().await.unwrap(), status, "{case}");
    }
    assert!(Status::ALL.iter().all(|status| STORED.iter().any(|(_, stored)| stored == status)));
    let failed = find(&relino, "failed").await;
    assert!(failed.failures().await.unwrap()[0].to_string().contains("the card was declined"));
    let tagged = Filter { tag: Some("vip".into()), ..Filter::default() };
    assert_eq!(admin.count(&tagged).await.unwrap(), 1);
    assert!(relino.enqueue(jobs::format_order("succeeded".into())).await.unwrap().is_duplicate());

    let worker = worker(&relino, &probe, jobs::ALL).lease(LEASE).start().await.unwrap();
    for case in ["listening", "signalled", "child"] {
        find(&relino, case).await.signal("go", ()).await.unwrap();
    }
    admin.change_job(Action::Retry, failed.id()).await.unwrap();
    reaches(&find(&relino, "undoing").await, Status::Failed).await;
    assert_eq!(probe.count("reserve queued"), 0, "its queue is paused");
    admin.resume_queue("later").await.unwrap();
    probe.seen("reserve tick").await;
    probe.seen("reserve mailed").await;

    for (case, _) in STORED {
        let job = find(&relino, case).await;
        match case {
            "undoing" => assert_eq!(probe.count("release undoing \\ 'é\""), 1),
            "cancelled" => assert_eq!(job.status().await.unwrap(), Status::Cancelled),
            "holding" | "limited" => assert_eq!(output(&job).await, Value::Null),
            _ => assert_eq!(output(&job).await, format!("{case} \\ 'é\"")),
        }
        let had_not_started = matches!(case, "queued" | "delayed" | "behind" | "failed");
        assert_eq!(probe.count(&format!("reserve {case}")), usize::from(had_not_started), "{case}");
    }
    worker.shutdown().await;
}
