//! The libraries that are timed. Each runs as a program of its own.

use std::path::PathBuf;

use anyhow::Result;

use crate::cargo;

pub struct Contender {
    pub name: &'static str,
    /// The folder of the program's workspace, from `bench/`.
    workspace: &'static str,
    program: &'static str,
    pub(crate) argument: Option<&'static str>,
    pub(crate) keeps_history: bool,
    pub tables: Tables,
}

/// Where a contender's jobs are, as what follows `FROM` in a query.
pub struct Tables {
    /// The table of waiting jobs.
    pub live: &'static str,
    /// The jobs whose completion is not yet stored.
    pub unfinished: &'static str,
    pub succeeded: &'static str,
}

pub const RELINO: Contender = Contender {
    name: "relino",
    workspace: ".",
    program: "bench-relino",
    argument: None,
    keeps_history: true,
    tables: Tables {
        live: "relino_job",
        // The newest jobs end last.
        unfinished: "relino_job ORDER BY id DESC",
        succeeded: "relino_history WHERE pattern IS NULL",
    },
};

pub const RELINO_WITHOUT_HISTORY: Contender =
    Contender { argument: Some("no-history"), keeps_history: false, ..RELINO };

pub const GRAPHILE_WORKER: Contender = Contender {
    name: "graphile_worker",
    workspace: ".",
    program: "bench-graphile_worker",
    argument: None,
    keeps_history: false,
    tables: Tables {
        live: "graphile_worker._private_jobs",
        unfinished: "graphile_worker._private_jobs ORDER BY id DESC",
        succeeded: "graphile_worker._private_jobs",
    },
};

pub const RIVERQUEUE: Contender = Contender {
    name: "riverqueue",
    workspace: ".",
    program: "bench-riverqueue",
    argument: None,
    keeps_history: true,
    tables: Tables {
        live: "river_job",
        unfinished: "river_job WHERE state IN ('available', 'running')",
        succeeded: "river_job WHERE state = 'completed'",
    },
};

pub const APALIS_POSTGRES: Contender = Contender {
    name: "apalis-postgres",
    argument: Some("postgres"),
    tables: Tables {
        live: "apalis.jobs",
        unfinished: "apalis.jobs WHERE status <> 'Done' ORDER BY id DESC",
        succeeded: "apalis.jobs WHERE status = 'Done'",
    },
    ..APALIS_SQLITE
};

pub const APALIS_SQLITE: Contender = Contender {
    name: "apalis-sqlite",
    workspace: ".",
    program: "bench-apalis",
    argument: Some("sqlite"),
    keeps_history: true,
    tables: Tables {
        live: "jobs",
        // Statistics from before the drain would have the planner scan the table.
        unfinished: "jobs INDEXED BY idx_jobs_status_run_at
                     WHERE status IN ('Pending', 'Queued', 'Running')",
        succeeded: "jobs WHERE status = 'Done'",
    },
};

pub const APALIS_MYSQL: Contender = Contender {
    name: "apalis-mysql",
    workspace: "sqlx08",
    program: "bench-apalis-mysql",
    argument: None,
    keeps_history: true,
    tables: Tables {
        unfinished: "jobs FORCE INDEX (job_status) WHERE status IN ('Pending', 'Queued', 'Running')",
        ..APALIS_SQLITE.tables
    },
};

pub const DURARE: Contender = Contender {
    name: "durare",
    workspace: "sqlx08",
    program: "bench-durare",
    argument: None,
    keeps_history: true,
    tables: Tables {
        live: "workflow_status",
        unfinished: "workflow_status WHERE status IN ('ENQUEUED', 'PENDING') ORDER BY queue_name",
        succeeded: "workflow_status WHERE status = 'SUCCESS'",
    },
};

impl Contender {
    pub fn build(&self) -> Result<()> {
        let workspace = cargo::folder().join(self.workspace);
        cargo::run(&workspace, &["build", "--release", "--bin", self.program])
    }

    pub(crate) fn program(&self) -> PathBuf {
        cargo::folder().join(self.workspace).join("target/release").join(self.program)
    }
}
