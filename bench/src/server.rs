//! A throwaway database server, or a folder for SQLite's files.

use std::fmt;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use clap::ValueEnum;
use tempfile::TempDir;

use crate::cargo;
use crate::database::{Database, Dialect};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Product {
    Postgres,
    Sqlite,
    Mysql,
    Mariadb,
}

impl fmt::Display for Product {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&name_of(self))
    }
}

/// The word that chooses `value` on the command line.
pub fn name_of(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

/// Dropping it stops the server and removes its data.
pub struct Server {
    pub product: Product,
    home: Home,
}

enum Home {
    Folder(TempDir),
    /// `scripts/with-database`, which ends when its input is closed, and the server's URL.
    Script(Child, String),
}

impl Server {
    pub fn start(product: Product) -> Result<Self> {
        if product == Product::Sqlite {
            return Ok(Self { product, home: Home::Folder(tempfile::tempdir()?) });
        }
        let mut script = Command::new(cargo::folder().join("../scripts/with-database"))
            .arg(product.to_string())
            .args(["sh", "-c", r#"echo "$RELINO_TEST_DATABASE_URL" && cat"#])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let output = script.stdout.take().context("no pipe from the script")?;
        let url = BufReader::new(output).lines().next();
        let url = url.with_context(|| format!("could not start {product}"))??;
        Ok(Self { product, home: Home::Script(script, url) })
    }

    /// Connects to a database without tables, so that no clean-up of one run falls into the next.
    pub async fn empty_database(&self) -> Result<Database> {
        let mut database = match &self.home {
            Home::Folder(folder) => Database::connect(&new_file(folder.path())?).await?,
            Home::Script(_, url) => Database::connect(url).await?,
        };
        match database.dialect {
            Dialect::Sqlite => {}
            Dialect::Postgres => database.execute("DROP OWNED BY CURRENT_USER CASCADE").await?,
            Dialect::MySql => {
                database.execute("DROP DATABASE relino; CREATE DATABASE relino; USE relino").await?
            }
        }
        database.checkpoint().await?;
        Ok(database)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Home::Script(script, _) = &mut self.home {
            // Waiting closes the script's input first.
            _ = script.wait();
        }
    }
}

/// Empties `folder`, and gives the URL of a new name in it: the last run's connections may still be
/// closing.
fn new_file(folder: &Path) -> Result<String> {
    for earlier in folder.read_dir()? {
        std::fs::remove_dir_all(earlier?.path())?;
    }
    Ok(format!("sqlite://{}/bench.db?mode=rwc", tempfile::tempdir_in(folder)?.keep().display()))
}
