//! Which database to use, and how to open a connection to it.

use std::fmt;

use super::connection::Connection;
use super::dialect::{Dialect, Role};
use super::url;
use crate::error::{Error, Result};

/// A database's address and login. It converts from a URL, from the connect options of sqlx, and
/// from a reference to an sqlx pool, of which only the options are used.
pub struct Database(pub(crate) Result<Target>);

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The options hold the password.
        f.debug_struct("Database").finish_non_exhaustive()
    }
}

#[derive(Clone)]
pub enum Target {
    #[cfg(feature = "sqlite")]
    Sqlite(Box<sqlx::sqlite::SqliteConnectOptions>),
    #[cfg(feature = "postgres")]
    Postgres(Box<sqlx::postgres::PgConnectOptions>),
    #[cfg(feature = "mysql")]
    MySql(Box<sqlx::mysql::MySqlConnectOptions>),
}

impl Target {
    fn parse(text: &str) -> Result<Self> {
        let (scheme, rest) = text.trim().split_once(':').unwrap_or_default();
        let scheme = scheme.to_ascii_lowercase();
        let feature = match scheme.as_str() {
            "sqlite" => "sqlite",
            "postgres" | "postgresql" => "postgres",
            "mysql" | "mariadb" => "mysql",
            // None of the text is repeated: any part of it may be a password.
            _ => {
                let reason = "a database URL starts with `sqlite:`, `postgres://`, `mysql://` or \
                              `mariadb://`, as in `sqlite://jobs.db`";
                return Err(Error::Invalid(reason.to_owned()));
            }
        };
        if feature != "sqlite" && url::has_split_login(rest) {
            return Err(unreadable("an `@` comes after its host"));
        }
        let text = format!("{feature}:{rest}");
        let target: sqlx::Result<_> = match feature {
            #[cfg(feature = "sqlite")]
            "sqlite" => text.parse().map(|options| Self::Sqlite(Box::new(options))),
            #[cfg(feature = "postgres")]
            "postgres" => {
                url::for_postgres(&text).parse().map(|options| Self::Postgres(Box::new(options)))
            }
            #[cfg(feature = "mysql")]
            "mysql" => text.parse().map(|options| Self::MySql(Box::new(options))),
            _ => {
                let reason = format!("a `{scheme}:` URL needs the `{feature}` feature of relino");
                return Err(Error::Invalid(reason));
            }
        };
        target.map_err(unreadable)
    }

    pub fn dialect(&self) -> &'static dyn Dialect {
        match self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(_) => &super::sqlite::SqliteDialect,
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => &super::postgres::PostgresDialect,
            #[cfg(feature = "mysql")]
            Self::MySql(_) => &super::mysql::MySqlDialect,
        }
    }

    /// Sets whether the first connection creates a SQLite file. A server's database must exist.
    #[cfg_attr(not(feature = "sqlite"), expect(unused_variables))]
    pub fn create_if_missing(&mut self, creates: bool) {
        match self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(options) => **options = options.clone().create_if_missing(creates),
            #[cfg(any(feature = "postgres", feature = "mysql"))]
            _ => {}
        }
    }

    pub async fn connect(&self, role: Role) -> sqlx::Result<Box<dyn Connection>> {
        let mut connection = match self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(options) => super::sqlite::connect(options).await?,
            #[cfg(feature = "postgres")]
            Self::Postgres(options) => super::postgres::connect(options).await?,
            #[cfg(feature = "mysql")]
            Self::MySql(options) => super::mysql::connect(options).await?,
        };
        if let Some(settings) = self.dialect().settings(role) {
            connection.script(settings.to_owned()).await?;
        }
        Ok(connection)
    }
}

fn unreadable(reason: impl fmt::Display) -> Error {
    Error::Invalid(format!(
        "the database URL cannot be read ({reason}); percent-encode characters such as `#`, `/` and \
         `?` in a password"
    ))
}

impl From<&str> for Database {
    fn from(url: &str) -> Self {
        Self(Target::parse(url))
    }
}

impl From<&String> for Database {
    fn from(url: &String) -> Self {
        url.as_str().into()
    }
}

impl From<String> for Database {
    fn from(url: String) -> Self {
        url.as_str().into()
    }
}

macro_rules! from_sqlx {
    ($($feature:literal $variant:ident $options:ty;)*) => {$(
        #[cfg(feature = $feature)]
        impl From<$options> for Database {
            fn from(options: $options) -> Self {
                Self(Ok(Target::$variant(Box::new(options))))
            }
        }

        #[cfg(feature = $feature)]
        impl From<&sqlx::Pool<sqlx::$variant>> for Database {
            fn from(pool: &sqlx::Pool<sqlx::$variant>) -> Self {
                <$options>::clone(&pool.connect_options()).into()
            }
        }
    )*};
}

from_sqlx! {
    "sqlite" Sqlite sqlx::sqlite::SqliteConnectOptions;
    "postgres" Postgres sqlx::postgres::PgConnectOptions;
    "mysql" MySql sqlx::mysql::MySqlConnectOptions;
}
