//! Prints each run, then the medians and how the contenders compare.

use std::fmt;
use std::time::Duration;

/// One measured number.
#[derive(Clone, Copy)]
pub struct Figure {
    label: &'static str,
    value: f64,
    decimals: usize,
}

impl Figure {
    pub fn rate(label: &'static str, count: u32, elapsed: Duration) -> Self {
        Self { label, value: f64::from(count) / elapsed.as_secs_f64(), decimals: 0 }
    }

    pub fn time(label: &'static str, elapsed: Duration) -> Self {
        Self { label, value: elapsed.as_secs_f64() * 1e3, decimals: 2 }
    }

    pub fn memory(bytes: u64) -> Self {
        Self { label: "MB peak", value: bytes as f64 / 1e6, decimals: 1 }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>10.*} {}", self.decimals, self.value, self.label)
    }
}

/// The nearest-rank percentile of sorted values, of which there is at least one.
pub fn percentile<T: Copy>(sorted: &[T], percent: usize) -> T {
    sorted[(sorted.len() * percent).div_ceil(100) - 1]
}

/// The runs of one workload, by contender.
#[derive(Default)]
pub struct Report(Vec<Runs>);

struct Runs {
    contender: &'static str,
    rounds: Vec<Vec<Figure>>,
}

impl Report {
    pub fn add_run(&mut self, contender: &'static str, figures: Vec<Figure>) {
        let index =
            self.0.iter().position(|runs| runs.contender == contender).unwrap_or_else(|| {
                self.0.push(Runs { contender, rounds: Vec::new() });
                self.0.len() - 1
            });
        let rounds = &mut self.0[index].rounds;
        print_row(&format!("round {}", rounds.len() + 1), contender, figures.iter().copied());
        rounds.push(figures);
    }

    pub fn print_summary(&self) {
        for runs in &self.0 {
            print_row("median", runs.contender, runs.medians());
        }
        let [first, peers @ ..] = self.0.as_slice() else { return };
        for peer in peers {
            let ratios = first.medians().zip(peer.medians()).map(|(ours, theirs)| Figure {
                value: ours.value / theirs.value,
                decimals: 2,
                ..ours
            });
            print_row("ratio", &format!("{} / {}", first.contender, peer.contender), ratios);
        }
    }
}

impl Runs {
    fn medians(&self) -> impl Iterator<Item = Figure> {
        self.rounds[0].iter().enumerate().map(|(column, &figure)| {
            let mut values: Vec<_> = self.rounds.iter().map(|round| round[column].value).collect();
            values.sort_by(f64::total_cmp);
            let middle = values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]);
            Figure { value: middle, ..figure }
        })
    }
}

fn print_row(kind: &str, name: &str, figures: impl Iterator<Item = Figure>) {
    let figures: String = figures.map(|figure| figure.to_string()).collect();
    println!("{kind:<9} {name:<25}{figures}");
}
