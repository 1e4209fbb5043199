//! The libraries that are timed. Each is a program of its own in `contenders/`.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::database::Dialect;
use crate::workload::Workload;

pub struct Contender {
    pub name: &'static str,
    dialects: &'static [Dialect],
    has_steps: bool,
    /// The table that holds a job until its completion is stored. Its key is `id`.
    pub live_table: &'static str,
    /// The table that must hold every job afterwards.
    pub history_table: Option<&'static str>,
}

/// relino comes first: the report compares the others with it.
pub const CONTENDERS: &[Contender] = &[
    Contender {
        name: "relino",
        dialects: &[Dialect::Sqlite, Dialect::Postgres, Dialect::MySql],
        has_steps: true,
        live_table: "relino_bench_job",
        history_table: Some("relino_bench_history"),
    },
    Contender {
        name: "graphile_worker",
        dialects: &[Dialect::Postgres],
        has_steps: false,
        live_table: "relino_bench._private_jobs",
        history_table: None,
    },
];

impl Contender {
    pub fn can_run(&self, workload: Workload, dialect: Dialect) -> bool {
        self.dialects.contains(&dialect) && (self.has_steps || workload.steps() == 0)
    }

    /// Builds this program alone, so that no other contender's features reach its dependencies.
    pub fn build(&self) -> Result<()> {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--release", "--package", &self.package()]);
        cargo.args(["--manifest-path", env!("CARGO_MANIFEST_PATH")]);
        // `cargo run` sets these, and build scripts that watch them would run again.
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
                cargo.env_remove(&name);
            }
        }
        ensure!(cargo.status()?.success(), "could not build {}", self.package());
        Ok(())
    }

    pub fn program(&self) -> Result<PathBuf> {
        Ok(env::current_exe()?.with_file_name(self.package()))
    }

    fn package(&self) -> String {
        format!("bench-{}", self.name)
    }
}
