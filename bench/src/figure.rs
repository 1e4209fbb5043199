//! Measured numbers, and their statistics.

use std::fmt;
use std::time::Duration;

/// One measured number.
#[derive(Clone, Copy)]
pub struct Figure {
    pub value: f64,
    unit: &'static str,
    is_rate: bool,
}

impl Figure {
    pub fn rate(unit: &'static str, count: u32, elapsed: Duration) -> Self {
        Self { value: f64::from(count) / elapsed.as_secs_f64(), unit, is_rate: true }
    }

    pub fn time(unit: &'static str, elapsed: Duration) -> Self {
        Self { value: elapsed.as_secs_f64() * 1e3, unit, is_rate: false }
    }

    pub fn memory(bytes: u64) -> Self {
        Self { value: bytes as f64 / 1e6, unit: "MB peak", is_rate: false }
    }

    /// How many times better this is than `other`: a higher rate, or less of anything else.
    pub fn lead_over(self, other: Self) -> f64 {
        if self.is_rate { self.value / other.value } else { other.value / self.value }
    }

    /// The median of one or more figures of a kind.
    pub fn median(figures: &[Self]) -> Self {
        Self { value: median(figures.iter().map(|each| each.value).collect()), ..figures[0] }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = if self.is_rate {
            with_commas(self.value.round() as u64)
        } else {
            format!("{:.2}", self.value)
        };
        f.pad(&format!("{number} {}", self.unit))
    }
}

pub fn with_commas(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", with_commas(number / 1000), number % 1000),
    }
}

/// The median of one or more values.
pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// The lowest and the highest of one or more values.
pub fn bounds(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), x| (low.min(x), high.max(x)))
}

/// The nearest-rank percentile of sorted values, of which there is at least one.
pub fn percentile<T: Copy>(sorted: &[T], percent: usize) -> T {
    sorted[(sorted.len() * percent).div_ceil(100) - 1]
}
