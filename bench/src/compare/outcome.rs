//! Runs the rounds of one row, and sums them up.

use anyhow::{Context, Result};
use bench::contender::Contender;
use bench::figure::{Figure, bounds, median};
use bench::server::{Server, name_of};

use crate::rows::{Peer, Row};

pub struct Outcome {
    pub name: String,
    pub database: String,
    pub size: u32,
    pub relino: Figure,
    pub lead: Option<Lead>,
}

/// How many times better than its peer relino was, over the rounds.
pub struct Lead {
    pub peer: Peer,
    pub theirs: Figure,
    pub ratio: f64,
    pub lowest: f64,
    pub highest: f64,
}

/// A row, as the command line asks for it.
pub struct Plan {
    pub row: Row,
    pub size: u32,
    pub rounds: u32,
}

impl Plan {
    pub fn contenders(&self) -> impl Iterator<Item = &'static Contender> {
        [self.row.workload.relino()].into_iter().chain(self.row.peer.map(|peer| peer.contender))
    }

    /// Prints each run as it ends.
    pub async fn run(&self) -> Result<Outcome> {
        let Self { row: Row { workload, product, peer }, size, rounds } = *self;
        let (name, server) = (name_of(&workload), Server::start(product)?);
        let mut order: Vec<_> = self.contenders().enumerate().collect();
        let mut compared = [Vec::new(), Vec::new()];
        for round in 1..=rounds {
            for &(side, contender) in &order {
                let figures = workload.run(contender, &server, size).await;
                let figures =
                    figures.with_context(|| format!("{name} on {product}: {}", contender.name))?;
                let line: String = figures.iter().map(|figure| format!("{figure:>18}")).collect();
                println!("{product:<9}{name:<11} round {round:<2} {:<15}{line}", contender.name);
                compared[side].push(figures[0]);
            }
            // Neither always inherits what the other has left in the server's caches and logs.
            order.reverse();
        }
        let [ours, theirs] = compared;
        let database = server.empty_database().await?.version().await?;
        let lead = peer.map(|peer| Lead::new(peer, &ours, &theirs));
        Ok(Outcome { name, database, size, relino: Figure::median(&ours), lead })
    }
}

impl Lead {
    fn new(peer: Peer, ours: &[Figure], theirs: &[Figure]) -> Self {
        let ratios: Vec<_> = ours.iter().zip(theirs).map(|(a, &b)| a.lead_over(b)).collect();
        let (lowest, highest) = bounds(ratios.iter().copied());
        Self { peer, theirs: Figure::median(theirs), ratio: median(ratios), lowest, highest }
    }

    pub fn holds(&self) -> bool {
        self.ratio >= self.peer.at_least
    }
}
