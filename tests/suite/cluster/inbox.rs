//! Jobs that another program enqueues with plain SQL.

use super::*;
use crate::support::{Kind, with_connection};

#[job(version = 3)]
async fn cluster_versioned(ctx: &Context, #[state] probe: &Probe) -> anyhow::Result<()> {
    probe.note(format!("version {}", ctx.version()));
    Ok(())
}

/// The statement that asks for an echo of each of `texts`.
fn insert(texts: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    let rows = texts.into_iter().map(|text| format!(r#"('{ECHO}', '{{"text": "{text}"}}')"#));
    format!("INSERT INTO ns_inbox (name, args) VALUES {}", rows.collect::<Vec<_>>().join(", "))
}

async fn emptied(cluster: &Cluster) {
    eventually(async || {
        tokio::time::sleep(millis(50)).await;
        cluster.rows("inbox").await == 0
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn each_row_becomes_one_job_while_three_nodes_compete() {
    let mut cluster = Cluster::of(&[ECHO]).await;
    // The first statement has more rows than a node takes at once.
    for texts in [0..2100, 2100..2200, 2200..2201] {
        cluster.site.sql(&insert(texts)).await;
    }
    emptied(&cluster).await;
    eventually(async || cluster.count(Status::Succeeded).await >= 2201).await;
    cluster.stop().await;
    let mut texts: Vec<u32> = cluster.probe.events().iter().map(|t| t.parse().unwrap()).collect();
    texts.sort_unstable();
    assert_eq!(texts, Vec::from_iter(0..2201));
    assert_eq!(cluster.rows("job").await, 0);
}

#[tokio::test]
async fn a_row_counts_only_once_its_transaction_commits() {
    let mut cluster = Cluster::of(&[ECHO]).await;
    let Cluster { site, probe, .. } = &cluster;
    with_connection!(site, |connection| {
        let mut tx = connection.begin().await.unwrap();
        sqlx::raw_sql(site.prefixed(&insert(["rolled back"]))).execute(&mut *tx).await.unwrap();
        tx.rollback().await.unwrap();

        let mut tx = connection.begin().await.unwrap();
        sqlx::raw_sql(site.prefixed(&insert(["slow"]))).execute(&mut *tx).await.unwrap();
        // On a server, a row with a higher id overtakes it.
        if site.kind() != Kind::Sqlite {
            site.sql(&insert(["quick"])).await;
            probe.seen("quick").await;
        }
        assert_eq!(probe.count("slow"), 0);
        tx.commit().await.unwrap();
    });
    probe.seen("slow").await;
    cluster.stop().await;
    assert_eq!((cluster.probe.count("slow"), cluster.probe.count("rolled back")), (1, 0));
}

#[tokio::test]
async fn a_trigger_on_the_applications_table_enqueues() {
    let mut cluster = Cluster::without_nodes().await;
    let insert = |json| {
        format!("INSERT INTO ns_inbox (name, args) VALUES ('{ECHO}', {json}('text', NEW.email))")
    };
    let head = "CREATE TRIGGER ns_greet AFTER INSERT ON ns_users FOR EACH ROW";
    let trigger = match cluster.site.kind() {
        Kind::Sqlite => format!("{head} BEGIN {}; END", insert("json_object")),
        Kind::MySql => format!("{head} {}", insert("JSON_OBJECT")),
        Kind::Postgres => format!(
            "CREATE FUNCTION ns_greet() RETURNS trigger LANGUAGE plpgsql
             AS $$ BEGIN {}; RETURN NULL; END $$; {head} EXECUTE FUNCTION ns_greet()",
            insert("json_build_object")
        ),
    };
    cluster.site.sql("CREATE TABLE ns_users (email VARCHAR(99))").await;
    cluster.site.sql(&trigger).await;
    cluster.site.sql(r#"INSERT INTO ns_users VALUES ('o''"é"@example.com')"#).await;
    cluster.start(&[ECHO]).await;
    cluster.probe.seen(r#"o'"é"@example.com"#).await;
    cluster.stop().await;
}

#[tokio::test]
async fn a_row_gives_its_job_a_key_a_time_and_a_priority() {
    let mut cluster = Cluster::of(&[ECHO]).await;
    let due = cluster.now().await + 3_600_000;
    let row = |text| {
        format!(
            r#"INSERT INTO ns_inbox (name, args, job_key, run_at_ms, priority)
               VALUES ('{ECHO}', '{{"text": "{text}"}}', 'order 7', {due}, -5)"#
        )
    };
    for text in ["first", "repeat"] {
        cluster.site.sql(&row(text)).await;
        emptied(&cluster).await;
    }
    let jobs = cluster.admin.jobs(&Filter::default(), None, 10).await.unwrap().items;
    let [job] = &jobs[..] else { panic!("{jobs:?}") };
    assert_eq!((job.status, job.priority, job.due_at.map(stamp)), (Status::Queued, -5, Some(due)));
    assert_eq!(job.args_preview, r#"{"text": "first"}"#);
    assert_eq!(cluster.enqueue(echo("typed").key("order 7")).await.id(), job.id);
    cluster.stop().await;
}

#[tokio::test]
async fn the_statement_in_the_manual_works() {
    let mut cluster = Cluster::of(&[ECHO]).await;
    let heading = match cluster.site.kind() {
        Kind::Sqlite => "-- SQLite",
        Kind::Postgres => "-- PostgreSQL",
        Kind::MySql => "-- MySQL and MariaDB",
    };
    let (_, rest) = include_str!("../../../docs/storage.md").split_once(heading).unwrap();
    let before = cluster.now().await;
    cluster.site.sql(&rest.split_once(';').unwrap().0.replace("relino_", "ns_")).await;
    emptied(&cluster).await;

    let job = cluster.relino.find::<()>("confirm", 7).await.unwrap().unwrap();
    let job = cluster.admin.job(job.id()).await.unwrap();
    assert_eq!(job.args.replace(' ', ""), r#"{"order":7}"#);
    // Two of the statements count whole seconds.
    let inserted_at = stamp(job.summary.due_at.unwrap() - HOUR);
    assert!((before - 1000..=cluster.now().await + 1).contains(&inserted_at), "{job:?}");
    cluster.stop().await;
}

#[tokio::test]
async fn the_blanks_that_an_orm_writes_count_as_not_given() {
    let mut cluster = Cluster::of(&["cluster_versioned"]).await;
    let insert = "INSERT INTO ns_inbox (name, args, job_key, run_at_ms, priority) VALUES
                  ('cluster_versioned', NULL, NULL, NULL, NULL), ('cluster_versioned', '', '', 0, 0),
                  (' cluster_versioned ', 'null', '', 0, 0)";
    cluster.site.sql(insert).await;
    cluster.probe.seen_times("version 3", 3).await;
    cluster.stop().await;
}

#[tokio::test]
async fn a_bad_row_becomes_a_visible_failure_and_holds_up_no_other() {
    let mut cluster = Cluster::of(&[ECHO]).await;
    let huge = format!(r#"'{ECHO}', '{{"text": "{}"}}', NULL, NULL, NULL"#, "x".repeat(1 << 20));
    let rows = [
        (format!("'{ECHO}', '{{oops', NULL, NULL, NULL"), "not JSON"),
        (format!("'{ECHO}', '[1]', NULL, NULL, NULL"), "must be an object"),
        (huge, "over the limit of 1048576"),
        ("'', NULL, NULL, NULL, NULL".to_owned(), "is empty"),
        ("'relino:schedule', NULL, NULL, NULL, NULL".to_owned(), "reserved"),
        (format!("'{ECHO}', NULL, '{}', NULL, NULL", "k".repeat(256)), "key has 256 bytes"),
        (format!("'{ECHO}', NULL, NULL, 1800000000, NULL"), "not in milliseconds"),
        (format!("'{ECHO}', NULL, NULL, NULL, 40000"), "`priority` is 40000"),
    ];
    let values: Vec<_> = rows.iter().map(|(row, _)| format!("({row})")).collect();
    let insert = format!(
        r#"INSERT INTO ns_inbox (name, args, job_key, run_at_ms, priority) VALUES {},
           ('{ECHO}', '{{"text": 5}}', NULL, NULL, NULL),
           ('cluster_misspelt', NULL, NULL, NULL, NULL),
           ('{ECHO}', '{{"text": "good"}}', NULL, NULL, NULL)"#,
        values.join(", ")
    );
    cluster.site.sql(&insert).await;
    cluster.probe.seen("good").await;
    eventually(async || cluster.count(Status::Failed).await == rows.len() + 1).await;

    let failed = cluster.admin.jobs(&Filter::status(Status::Failed), None, 20).await.unwrap().items;
    let saying = |part: &str| {
        let mut jobs = failed.iter();
        let job = jobs.find(|job| job.last_error.as_ref().unwrap().message().contains(part));
        job.unwrap_or_else(|| panic!("no {part:?} in {failed:?}"))
    };
    for (_, reason) in &rows {
        assert_eq!(saying(reason).name, "relino:inbox");
    }
    assert!(cluster.admin.job(saying("not JSON").id).await.unwrap().args.contains("{oops"));
    assert_eq!(saying("expected a string").name, ECHO);

    let backlogs = cluster.admin.backlogs().await.unwrap();
    assert!(backlogs.iter().map(|b| (&*b.name, b.is_runnable)).eq([("cluster_misspelt", false)]));
    assert_eq!(cluster.rows("inbox").await, 0);
    cluster.stop().await;
}

#[tokio::test]
#[ignore = "needs a database server"]
async fn a_row_whose_key_an_open_transaction_holds_waits_alone() {
    let mut cluster = Cluster::of(&[ECHO]).await;
    let Cluster { site, relino, probe, .. } = &cluster;
    let insert = format!(
        r#"INSERT INTO ns_inbox (name, args, job_key) VALUES
           ('{ECHO}', '{{"text": "held"}}', 'k'), ('{ECHO}', '{{"text": "free"}}', NULL)"#
    );
    with_connection!(site, |connection| {
        let mut tx = connection.begin().await.unwrap();
        relino.enqueue_in(&mut tx, echo("rolled back").key("k")).await.unwrap();
        site.sql(&insert).await;
        probe.seen("free").await;
        tx.rollback().await.unwrap();
    });
    probe.seen("held").await;
    cluster.stop().await;
    assert_eq!(cluster.probe.events(), ["free", "held"]);
}
