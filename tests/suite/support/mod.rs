//! What the tests share: a namespace of their own, a quick worker, and ways to watch jobs.

mod probe;
pub mod process;
pub mod proxy;

use std::time::Duration;

use relino::{Builder, Handle, Relino, Status, WorkerBuilder};
use serde::de::DeserializeOwned;
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Row};
use tempfile::TempDir;

pub use self::probe::Probe;

pub const HOUR: Duration = Duration::from_secs(3600);

/// Far longer than anything should take. It only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Short enough to wait out, and long enough for a busy machine.
pub const LEASE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Sqlite,
    Postgres,
    MySql,
}

/// A namespace that no other test uses.
pub struct Site {
    pub url: String,
    pub namespace: String,
    _folder: Option<TempDir>,
}

impl Site {
    pub fn new() -> Self {
        let namespace =
            format!("t{}", relino::JobId::generate().to_string().replace('-', "").split_at(8).1);
        if let Ok(url) = std::env::var("RELINO_TEST_DATABASE_URL") {
            return Self::existing(url, namespace);
        }
        let folder = tempfile::tempdir().unwrap();
        let url = format!("sqlite://{}", folder.path().join("jobs.db").display());
        Self { _folder: Some(folder), ..Self::existing(url, namespace) }
    }

    /// A site whose database exists, though relino has not touched it.
    pub fn without_tables() -> Self {
        let site = Self::new();
        if let Some(path) = site.url.strip_prefix("sqlite://") {
            std::fs::File::create(path).unwrap();
        }
        site
    }

    /// The site of another process, or the same one by another way.
    pub fn existing(url: String, namespace: String) -> Self {
        let filter = tracing_subscriber::EnvFilter::try_from_default_env()
            .unwrap_or_else(|_| "relino=warn".into());
        let _ = tracing_subscriber::fmt().with_env_filter(filter).with_test_writer().try_init();
        Self { url, namespace, _folder: None }
    }

    pub fn kind(&self) -> Kind {
        match self.url.split(':').next() {
            Some("sqlite") => Kind::Sqlite,
            Some("postgres") => Kind::Postgres,
            _ => Kind::MySql,
        }
    }

    pub fn builder(&self) -> Builder {
        Relino::builder().namespace(&self.namespace)
    }

    /// A client that shares nothing with any other, as that of another process would.
    pub async fn connect(&self) -> Relino {
        self.builder().connect(&self.url).await.unwrap()
    }

    /// Runs SQL in which `ns_` stands for the namespace's prefix. Gives the first column as integers.
    pub async fn sql(&self, sql: &str) -> Vec<i64> {
        sqlx::any::install_default_drivers();
        let mut connection = AnyConnection::connect(&self.url).await.unwrap();
        let rows = sqlx::raw_sql(self.prefixed(sql)).fetch_all(&mut connection).await.unwrap();
        connection.close().await.unwrap();
        rows.iter().map(|row| row.get(0)).collect()
    }

    /// Opens a transaction that locks only the rows that it changes.
    pub fn begin_without_gap_locks(&self) -> &'static str {
        match self.kind() {
            Kind::MySql => "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; START TRANSACTION",
            _ => "BEGIN",
        }
    }

    pub fn prefixed(&self, sql: &str) -> AssertSqlSafe<String> {
        AssertSqlSafe(sql.replace("ns_", &format!("{}_", self.namespace)))
    }
}

/// A fresh site, a client for it, and a probe for its jobs.
pub async fn setup() -> (Site, Relino, Probe) {
    let site = Site::new();
    let relino = site.connect().await;
    (site, relino, Probe::default())
}

/// A worker for the jobs named in `only`, with `probe` as state. All tests are one program, so a
/// worker that ran every job would run the others' schedules.
pub fn worker(relino: &Relino, probe: &Probe, only: &[&str]) -> WorkerBuilder {
    relino
        .worker()
        .only(only.iter().copied())
        .state(probe.clone())
        .poll_interval(Duration::from_millis(50))
}

/// Awaits `future`, and fails the test if it hangs.
pub async fn soon<T>(future: impl IntoFuture<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("it did not happen in time")
}

/// Waits until `condition` holds.
pub async fn eventually(mut condition: impl AsyncFnMut() -> bool) {
    soon(async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
}

/// Waits for the output of `job`, which must succeed.
pub async fn output<T: DeserializeOwned>(job: &Handle<T>) -> T {
    soon(job.result()).await.unwrap()
}

pub fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// The size of a big case: `RELINO_TEST_MANY`, or else `default`.
pub fn many(default: usize) -> usize {
    std::env::var("RELINO_TEST_MANY").map_or(default, |count| count.parse().unwrap())
}

/// Waits until `job` has `status`.
pub async fn reaches<T>(job: &Handle<T>, status: Status) {
    eventually(async || job.status().await.unwrap() == status).await;
}

/// Runs `$body` with `$connection` bound to a new sqlx connection of the site's own driver.
macro_rules! with_connection {
    ($site:expr, |$connection:ident| $body:expr) => {{
        use sqlx::Connection as _;
        match $site.kind() {
            $crate::support::Kind::Sqlite => {
                let mut $connection = sqlx::SqliteConnection::connect(&$site.url).await.unwrap();
                $body
            }
            $crate::support::Kind::Postgres => {
                let mut $connection = sqlx::PgConnection::connect(&$site.url).await.unwrap();
                $body
            }
            $crate::support::Kind::MySql => {
                let mut $connection = sqlx::MySqlConnection::connect(&$site.url).await.unwrap();
                $body
            }
        }
    }};
}

pub(crate) use with_connection;
