//! Repeats a run, in turn with the plain drain that it is compared with.

use anyhow::Result;
use bench::figure::Figure;
use bench::server::Server;

use crate::Options;
use crate::jobs::plain;
use crate::rig::{Rates, Rig};

/// The medians of a run's rounds, and of as many jobs that do nothing unless they are not wanted.
pub struct Medians {
    pub rates: Rates,
    pub plain: Option<Rates>,
}

impl Options {
    /// The plain drain has `jobs` jobs, and empties the database of `server`.
    pub async fn alternate(
        &self,
        server: &Server,
        jobs: u32,
        run: impl AsyncFn() -> Result<Rates>,
    ) -> Result<Medians> {
        let (mut runs, mut plains) = (Vec::new(), Vec::new());
        for _ in 0..self.rounds {
            if !self.alone {
                plains.push(Rig::new(server, jobs).await?.run(plain).await?);
            }
            runs.push(run().await?);
        }
        Ok(Medians { rates: median(&runs), plain: (!self.alone).then(|| median(&plains)) })
    }
}

impl Medians {
    /// One of the rates, and what it is of the plain one if that is known.
    pub fn describe(&self, pick: fn(Rates) -> Option<Figure>) -> Option<String> {
        let rate = pick(self.rates)?;
        let share = |plain| format!(" {:5.2}× plain", rate.lead_over(plain));
        Some(format!("{rate:>14}{}", self.plain.and_then(pick).map(share).unwrap_or_default()))
    }

    pub fn drain(&self) -> String {
        format!("drain {}", self.describe(|rates| Some(rates.drain)).unwrap_or_default())
    }
}

fn median(runs: &[Rates]) -> Rates {
    let drains: Vec<_> = runs.iter().map(|rates| rates.drain).collect();
    let enqueues: Option<Vec<_>> = runs.iter().map(|rates| rates.enqueue).collect();
    Rates { drain: Figure::median(&drains), enqueue: enqueues.as_deref().map(Figure::median) }
}
