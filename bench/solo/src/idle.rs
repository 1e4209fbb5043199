//! What a node with nothing to do costs its database.

use std::time::Duration;

use anyhow::Result;
use bench::database::{Database, Dialect};
use bench::server::Server;
use futures_util::future::try_join_all;
use relino::Relino;
use tokio::time::sleep;

use crate::rig::Rig;
use crate::{Cluster, Options, line, logs};

const WARM_UP: Duration = Duration::from_secs(2);

pub async fn report(server: &Server, options: &Options, cluster: &Cluster) -> Result<()> {
    for nodes in options.repeat(cluster.sizes()) {
        watch(server, nodes, options.size.unwrap_or(15)).await?;
    }
    Ok(())
}

async fn watch(server: &Server, nodes: u32, seconds: u32) -> Result<()> {
    let mut rig = Rig::new(server, 0).await?;
    let before = connections(&mut rig.database).await?;
    let start = |_| async {
        Relino::connect(&rig.database.url).await?.worker().state(rig.probe.clone()).start().await
    };
    let workers = try_join_all((0..nodes).map(start)).await?;
    sleep(WARM_UP).await;

    let first = logs::statements();
    sleep(Duration::from_secs(seconds.into())).await;
    let queries = (logs::statements() - first) as f64 / f64::from(seconds) / f64::from(nodes);
    let open = (connections(&mut rig.database).await? - before) as f64 / f64::from(nodes);

    let result = format!("{nodes:>2} nodes, each {open:.1} connections and {queries:.1} queries/s");
    line::print(server.product, "idle", seconds, result);
    rig.finish(workers).await
}

async fn connections(database: &mut Database) -> Result<i64> {
    match database.dialect {
        Dialect::Postgres => database.count("pg_stat_activity WHERE usename = current_user").await,
        Dialect::MySql => database.count("information_schema.processlist").await,
        // Each connection opens the log for itself. That of an earlier run has " (deleted)" added.
        Dialect::Sqlite => {
            let files = std::fs::read_dir("/proc/self/fd")?.flatten();
            let paths = files.filter_map(|file| file.path().read_link().ok());
            Ok(paths.filter(|path| path.to_string_lossy().ends_with("-wal")).count() as i64)
        }
    }
}
