//! Creating relino's tables, and meeting tables that are not as expected.

use std::assert_matches;

use futures_util::future::join_all;
use relino::{Error, Status};
use sqlx::SqlSafeStr;
use sqlx::migrate::{Migration, MigrationType, Migrator};

use super::*;
use crate::support::with_connection;

async fn migrate_app(site: &Site) {
    let sql = site.prefixed("CREATE TABLE ns_orders (id bigint)").into_sql_str();
    let migration = Migration::new(1, "orders".into(), MigrationType::Simple, sql, false);
    let migrator = Migrator::with_migrations(vec![migration]);
    with_connection!(site, |connection| migrator.run(&mut connection).await.unwrap());
}

/// Asserts that `url`, which cannot write, follows the jobs that others enqueue, and adds none.
async fn assert_read_only(site: &Site, url: &str, reason: &str) {
    let connect = || soon(site.builder().timeout(millis(200)).connect(url));
    assert_says(connect().await.unwrap_err(), reason);

    let writer = site.connect().await;
    let id = writer.enqueue(echo("")).await.unwrap().id();
    let reader = connect().await.unwrap();
    assert_eq!(reader.handle::<String>(id).status().await.unwrap(), Status::Queued);
    assert_says(soon(reader.enqueue(echo(""))).await.unwrap_err(), reason);
    let started = soon(worker(&reader, &Probe::default(), &[ECHO]).start()).await;
    assert_says(started.unwrap_err(), reason);
}

#[tokio::test]
async fn racing_clients_all_find_the_tables_ready() {
    let site = Site::new();
    let clients = (0..8).map(|_| async { site.connect().await.enqueue(echo("")).await.unwrap() });
    soon(join_all(clients)).await;
    assert_eq!(count(&site, "job", ECHO).await, 8);
}

/// No other test may use `_sqlx_migrations`, which no namespace sets apart.
#[tokio::test]
async fn the_applications_own_migrations_run_before_or_after_ours() {
    for app_is_first in [true, false] {
        let site = Site::without_tables();
        for is_app in [app_is_first, !app_is_first].repeat(2) {
            match is_app {
                true => migrate_app(&site).await,
                false => drop(site.connect().await.enqueue(echo("")).await.unwrap()),
            }
        }
        assert_eq!(site.sql("SELECT version FROM _sqlx_migrations").await, [1]);
        assert_eq!(count(&site, "job", ECHO).await, 2);
        site.sql("DROP TABLE _sqlx_migrations").await;
    }
}

#[tokio::test]
async fn migrate_false_creates_nothing_and_uses_what_is_there() {
    let site = Site::without_tables();
    let connect = || site.builder().migrate(false).connect(&site.url);
    for _ in 0..2 {
        let error = connect().await.unwrap_err();
        assert_matches!(error, Error::Schema(_));
        assert_says(error, "connect without `migrate(false)`");
    }
    site.connect().await;
    connect().await.unwrap().enqueue(echo("")).await.unwrap();
}

#[tokio::test]
async fn tables_of_a_newer_version_are_refused_and_left_alone() {
    let (site, relino, _) = setup().await;
    relino.enqueue(echo("")).await.unwrap();
    site.sql("INSERT INTO ns_schema VALUES (999)").await;
    for migrate in [true, false] {
        let error = site.builder().migrate(migrate).connect(&site.url).await.unwrap_err();
        assert_says(&error, "format 999");
        assert_says(&error, "upgrade relino");
    }
    assert_eq!(count(&site, "job", ECHO).await, 1);
}

#[tokio::test]
async fn an_applications_table_with_one_of_our_names_is_an_error() {
    let site = Site::without_tables();
    site.sql("CREATE TABLE ns_history (id bigint); INSERT INTO ns_history VALUES (7)").await;
    let error = soon(site.builder().connect(&site.url)).await.unwrap_err();
    assert_says(error, &format!("{}_history", site.namespace));
    assert_eq!(site.sql("SELECT id FROM ns_history").await, [7]);
}

mod sqlite {
    use super::*;

    #[tokio::test]
    async fn a_read_only_file_can_be_read() {
        let site = Site::without_tables();
        assert_read_only(&site, &url_with(&site, "mode=ro"), "readonly").await;
    }

    #[tokio::test]
    async fn statistics_are_taken_off_our_tables_and_left_on_the_applications() {
        let (site, relino, _) = setup().await;
        relino.enqueue(echo("")).await.unwrap();
        site.sql("CREATE TABLE ns_orders (id bigint); INSERT INTO ns_orders VALUES (1); ANALYZE")
            .await;
        relino.enqueue(echo("")).await.unwrap();
        assert_eq!(site.sql("SELECT tbl = 'ns_orders' FROM sqlite_stat1").await, [1]);
    }

    #[tokio::test]
    async fn a_file_that_is_refused_is_left_as_it_was() {
        let site = Site::without_tables();
        site.sql("CREATE TABLE orders (id bigint)").await;
        let bytes = || std::fs::read(site.url.strip_prefix("sqlite://").unwrap()).unwrap();
        let before = bytes();
        site.builder().migrate(false).connect(&site.url).await.unwrap_err();
        assert!(bytes() == before);
    }
}

mod postgres {
    use super::*;

    #[tokio::test]
    #[ignore = "needs a server"]
    async fn a_read_only_server_can_be_read() {
        let site = Site::new();
        let url = url_with(&site, "options[default_transaction_read_only]=on");
        assert_read_only(&site, &url, "read-only").await;
    }

    #[tokio::test]
    #[ignore = "needs a server"]
    async fn the_right_to_create_tables_is_needed_only_to_migrate() {
        let (site, probe) = (Site::new(), Probe::default());
        let url = url_with(&site, &format!("options[search_path]={}_own", site.namespace));
        let revoke = "REVOKE CREATE ON SCHEMA ns_own FROM CURRENT_USER";
        site.sql(&format!("CREATE SCHEMA ns_own; {revoke}")).await;
        assert_says(soon(site.builder().connect(&url)).await.unwrap_err(), "permission denied");

        site.sql("GRANT CREATE ON SCHEMA ns_own TO CURRENT_USER").await;
        site.builder().connect(&url).await.unwrap();
        site.sql(revoke).await;
        let relino = site.builder().connect(&url).await.unwrap();
        assert_eq!(output(&finish(&relino, &probe, echo("ran")).await).await, "ran");
    }
}
