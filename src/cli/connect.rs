//! Which database to use. Only `migrate` ever creates or upgrades one.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use relino::admin::Admin;
use relino::{Builder, Error, Relino};

use crate::exit::Exit;

#[derive(Args)]
pub struct Target {
    /// The database, as in sqlite://jobs.db, postgres://… or mysql://…
    #[arg(long, global = true, env = "DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
    /// The prefix of the tables
    #[arg(long, global = true, env = "RELINO_NAMESPACE")]
    namespace: Option<String>,
    /// How long to wait for the database in each call
    #[arg(long, global = true, value_name = "SPAN", value_parser = relino::duration::parse)]
    timeout: Option<Duration>,
    /// The most bytes in arguments, a signal or an output
    #[arg(long, global = true, default_value_t = Builder::DEFAULT_PAYLOAD_LIMIT, value_name = "BYTES")]
    pub payload_limit: usize,
}

impl Target {
    /// Connects to tables that exist.
    pub async fn admin(&self) -> Result<Admin> {
        let connect = self.builder().migrate(false).connect(self.url()?);
        let limit = self.timeout.unwrap_or(Duration::MAX);
        let relino = tokio::time::timeout(limit, connect).await;
        self.explain(relino.unwrap_or(Err(Error::Timeout(limit))))
    }

    pub fn builder(&self) -> Builder {
        let mut builder = Relino::builder().payload_limit(self.payload_limit);
        if let Some(namespace) = &self.namespace {
            builder = builder.namespace(namespace.trim());
        }
        self.timeout.into_iter().fold(builder, Builder::timeout)
    }

    pub fn url(&self) -> Result<&str> {
        // `docker --env-file` and `set` on Windows keep the quotes around a value.
        let url = self.database_url.as_deref().unwrap_or_default().trim().trim_matches(['"', '\'']);
        let missing = "no database is given; pass `--database-url`, or set DATABASE_URL";
        (!url.is_empty()).then_some(url).ok_or_else(|| Exit::Invalid.because(missing))
    }

    /// No part of a server's URL is repeated: in one that is mistyped, any may be the password.
    pub fn explain(&self, relino: Result<Relino, Error>) -> Result<Admin> {
        let (scheme, rest) = self.url()?.split_once(':').unwrap_or_default();
        let path = rest.trim_start_matches("//").split('?').next().unwrap_or_default();
        let is_file = scheme.eq_ignore_ascii_case("sqlite");
        let context = match relino {
            Err(Error::Database(_)) if is_file && matches!(std::fs::exists(path), Ok(false)) => {
                format!("there is no file {path:?}; check the path, or run `relino migrate`")
            }
            _ if is_file => format!("cannot use the file {path:?}"),
            _ => "cannot use the database".to_owned(),
        };
        relino.map(|relino| relino.admin()).context(context)
    }
}
