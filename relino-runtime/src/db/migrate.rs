//! Creates and upgrades relino's tables. It has its own version table and its own lock, so the
//! application's sqlx migrations are never touched.

use std::time::{Duration, Instant};

use super::{Db, MAX_STATEMENT_BYTES, Query, Session};
use crate::error::{Error, Result};

/// How long to wait for another process that migrates, or that holds a SQLite file.
const PATIENCE: Duration = Duration::from_secs(60);

/// Makes sure that the database can be used, and that its tables are this program's version.
pub async fn prepare(
    db: &Db,
    may_migrate: bool,
    payload_limit: usize,
    timeout: Duration,
) -> Result<()> {
    // A server that cannot be reached is reported at once. A busy file is waited for.
    let deadline =
        Instant::now() + if db.schema.dialect.has_one_writer() { PATIENCE } else { Duration::ZERO };
    if db.retry(Some(deadline), || inspect(db, may_migrate, payload_limit)).await? {
        return Ok(());
    }
    if !may_migrate {
        return Err(Error::Schema(format!(
            "the tables of the namespace `{}` are missing or out of date; check the URL and the \
             namespace, and if they are right run `relino migrate`, or connect without `migrate(false)`",
            db.schema.namespace
        )));
    }
    let deadline = Instant::now() + PATIENCE;
    while !db.retry(Some(Instant::now() + timeout), || migrate_unless_locked(db)).await? {
        if Instant::now() >= deadline {
            return Err(Error::Timeout(PATIENCE));
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}

/// Checks the server's settings, and tells whether the tables are up to date.
async fn inspect(db: &Db, may_migrate: bool, payload_limit: usize) -> Result<bool> {
    let mut link = db.read().await?;
    let mut session = link.session();
    if let Some(check) = session.dialect().check_server() {
        // A full batch, then one job's output, state and callback, all escaped as JSON strings.
        let bytes =
            payload_limit.saturating_mul(4).saturating_add(2 * MAX_STATEMENT_BYTES + (1 << 20));
        let query =
            Query::new(check).bind("statement_bytes", i64::try_from(bytes).unwrap_or(i64::MAX));
        if let Some(problem) = session.fetch(&query, |row| row.get()).await?.pop() {
            return Err(Error::Invalid(problem));
        }
    }
    let is_current = pending(&mut session, &db.schema.namespace).await?.is_empty();
    // A file that is about to be refused is left as it is.
    if let Some(adopt) = session.dialect().adopt().filter(|_| is_current || may_migrate)
        && session.fetch(&Query::new(adopt), |row| row.get::<String>()).await? != ["wal"]
    {
        let reason = "jobs need a SQLite file on a local disk, as in `sqlite://jobs.db`, and not a \
                      database in memory; tests can use `relino::testing`";
        return Err(sqlx::Error::Configuration(reason.into()).into());
    }
    link.finish().await?;
    if db.schema.dialect.may_share_statements() {
        let (first, second) = (db.readers.get().await?, db.readers.get().await);
        first.release();
        second?.release();
    }
    Ok(is_current)
}

/// Applies what is pending. Gives `false` if another process is at it.
async fn migrate_unless_locked(db: &Db) -> Result<bool> {
    let namespace = db.schema.namespace.as_str();
    let mut link = db.write().await?;
    let mut session = link.session();
    let lock = Query::new(session.dialect().lock_migrations()).bind("namespace", namespace);
    if session.fetch(&lock, |row| row.get::<Option<bool>>()).await? != [Some(true)] {
        link.finish().await?;
        return Ok(false);
    }
    if !exists(&mut session, &format!("{namespace}_schema")).await? {
        check_names_are_free(&mut session, &db.schema.tables()).await?;
    }
    for migration in pending(&mut session, namespace).await? {
        session.script(&in_namespace(migration, namespace)).await?;
    }
    // MySQL's lock lasts as long as its connection.
    link.finish_and_close().await?;
    Ok(true)
}

/// The text of a migration for the tables of `namespace`.
pub fn in_namespace(migration: &str, namespace: &str) -> String {
    migration.replace("relino_", &format!("{namespace}_"))
}

/// MySQL's migrations pass over tables that exist, and would adopt one of the application's.
async fn check_names_are_free(session: &mut Session<'_>, tables: &[String]) -> Result<()> {
    for table in tables {
        if exists(session, table).await? {
            let reason = format!(
                "the table `{table}` exists, and is not relino's; choose another `namespace`"
            );
            return Err(Error::Schema(reason));
        }
    }
    Ok(())
}

async fn exists(session: &mut Session<'_>, table: &str) -> Result<bool> {
    let count = Query::new(session.dialect().count_tables()).bind("table", table);
    Ok(session.fetch(&count, |row| row.get::<i64>()).await? != [0])
}

/// The migrations that have not been applied. Each one's last statement records its version.
async fn pending(session: &mut Session<'_>, namespace: &str) -> Result<&'static [&'static str]> {
    let migrations = session.dialect().migrations();
    if !exists(session, &format!("{namespace}_schema")).await? {
        return Ok(migrations);
    }
    let versions =
        session.fetch(&Query::new("SELECT version FROM {schema}"), |row| row.get::<i64>()).await?;
    let version = versions.into_iter().max().unwrap_or(0);
    usize::try_from(version).ok().and_then(|applied| migrations.get(applied..)).ok_or_else(|| {
        Error::Schema(format!(
            "the tables of the namespace `{namespace}` have format {version}, but this program \
             knows only format {}; upgrade relino",
            migrations.len()
        ))
    })
}
