//! Several nodes on one database, near or far.

use std::time::Duration;

use anyhow::Result;
use bench::figure::bounds;
use bench::server::{Product, Server, name_of};
use clap::ValueEnum;
use futures_util::future::try_join_all;
use relino::Relino;

use crate::rig::Rig;
use crate::{Cluster, Options, jobs, line, proxy};

const HANDLER_MILLIS: u64 = 50;
const ROUND_TRIP: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Layout {
    /// Handlers of 50 ms; the size counts jobs for each node
    Near,
    /// The same, with 2 ms added to each round trip
    Far,
    /// The plain drain of one node, with 2 ms added to each round trip
    FarPlain,
}

pub async fn report(
    layout: Layout,
    server: &Server,
    options: &Options,
    cluster: &Cluster,
    slots: usize,
) -> Result<()> {
    // A file has no round trips.
    if layout != Layout::Near && server.product == Product::Sqlite {
        return Ok(());
    }
    let print = |size, result| line::print(server.product, &name_of(&layout), size, result);
    if layout == Layout::FarPlain {
        let size = options.size.unwrap_or(200_000);
        let run = async || {
            let mut rig = Rig::new(server, size).await?;
            rig.relino = Relino::connect(layout.url(&rig)?).await?;
            rig.run(jobs::plain).await
        };
        print(size, options.alternate(server, size, run).await?.drain());
        return Ok(());
    }
    let size = options.size.unwrap_or(10_000);
    for nodes in options.repeat(cluster.sizes()) {
        let rig = Rig::new(server, size.saturating_mul(nodes)).await?;
        print(size, share_out(rig, layout, nodes, slots).await?);
    }
    Ok(())
}

impl Layout {
    fn url(self, rig: &Rig) -> Result<String> {
        match self {
            Self::Near => Ok(rig.database.url.clone()),
            Self::Far | Self::FarPlain => proxy::delayed(&rig.database.url, ROUND_TRIP),
        }
    }
}

/// Drains with `nodes` nodes, and describes their rate and how evenly they shared the jobs.
async fn share_out(mut rig: Rig, layout: Layout, nodes: u32, slots: usize) -> Result<String> {
    rig.load(|n| jobs::slow(n, HANDLER_MILLIS)).await?;
    let url = layout.url(&rig)?;
    let clients = try_join_all((0..nodes).map(|_| Relino::connect(url.as_str()))).await?;
    let probes: Vec<_> = clients.iter().map(|_| rig.probe.for_another_node()).collect();
    let workers = std::iter::zip(&clients, &probes)
        .map(|(client, probe)| client.worker().concurrency(slots).state(probe.clone()));
    let rate = rig.drain_with(workers, async { Ok(()) }).await?.drain;

    let busy_slots = rate.value * HANDLER_MILLIS as f64 / 1e3;
    let used = busy_slots / (f64::from(nodes) * slots as f64) * 100.0;
    let shares = probes
        .iter()
        .map(|probe| f64::from(probe.share()) * f64::from(nodes) / f64::from(rig.jobs));
    let (least, most) = bounds(shares);
    Ok(format!(
        "{nodes:>2} nodes {rate:>14}, slots {used:.0}% used, shares {least:.2}–{most:.2}× even"
    ))
}
