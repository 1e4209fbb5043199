//! A chart of stacked columns over time.

use std::time::{Duration, SystemTime};

use maud::{Markup, html};

use super::text;

/// The height of the drawing, and the width of one column, in the units of its `viewBox`.
const HEIGHT: f64 = 100.0;
const COLUMN: usize = 10;

pub struct Series {
    pub label: &'static str,
    pub tone: &'static str,
    /// One for each of the chart's times.
    pub values: Vec<u64>,
}

#[derive(Clone, Copy)]
pub enum Unit {
    Jobs,
    Millis,
}

impl Unit {
    fn write(self, value: u64) -> String {
        match self {
            Self::Millis if value > 0 => text::span(Duration::from_millis(value)),
            _ => text::number(value),
        }
    }

    /// A round number from `peak` up, whose half is round too.
    fn ceiling(self, peak: u64) -> u64 {
        const MINUTE: u64 = 60_000;
        let unit = match self {
            Self::Jobs => 1,
            Self::Millis => {
                let units = [24 * 60 * MINUTE, 60 * MINUTE, MINUTE, 1000];
                units.into_iter().find(|unit| peak > *unit).unwrap_or(100)
            }
        };
        let rounds = (0..18).flat_map(|power| [2, 4, 6, 8, 10].map(|n| n * 10_u64.pow(power)));
        rounds.map(|round| round.saturating_mul(unit)).find(|top| *top >= peak).unwrap_or(peak)
    }
}

pub struct Chart<'a> {
    pub title: &'a str,
    /// The figure that sums it up, and what that is.
    pub headline: (String, String),
    pub unit: Unit,
    pub times: &'a [SystemTime],
    pub series: Vec<Series>,
}

impl Chart<'_> {
    pub fn render(&self) -> Markup {
        let total = |at: usize| self.series.iter().map(|series| series.values[at]).sum::<u64>();
        let peak = (0..self.times.len()).map(total).max().unwrap_or(0);
        let top = self.unit.ceiling(peak);
        let summary = format!("{}: at most {} in a column", self.title, self.unit.write(peak));
        let marks = [0, self.times.len() / 2, self.times.len().saturating_sub(1)];
        html! {
            figure.card.chart {
                figcaption {
                    h2 { (self.title) }
                    span.legend {
                        @for series in &self.series { span.(series.tone) { (series.label) } }
                    }
                    p { strong { (self.headline.0) } " " span.muted { (self.headline.1) } }
                }
                div.scale aria-hidden="true" {
                    @for value in [top, top / 2, 0] { span { (self.unit.write(value)) } }
                }
                svg role="img" aria-label=(summary) preserveAspectRatio="none"
                    viewBox=(format!("0 0 {} {HEIGHT}", self.times.len() * COLUMN)) {
                    @for y in [0.0, HEIGHT / 2.0, HEIGHT] { line x2="100%" y1=(y) y2=(y) {} }
                    @for at in 0..self.times.len() { (self.column(at, top)) }
                }
                div.axis aria-hidden="true" {
                    @for time in marks.into_iter().filter_map(|at| self.times.get(at)) {
                        span { (text::utc(*time, "%H:%M")) }
                    }
                }
            }
        }
    }

    fn column(&self, at: usize, top: u64) -> Markup {
        let mut y = HEIGHT;
        let blocks = self.series.iter().filter(|series| series.values[at] > 0).map(|series| {
            // One failure among thousands must still show.
            let height = (series.values[at] as f64 / top as f64 * HEIGHT).max(1.0);
            y -= height;
            (series.tone, format!("{y:.1}"), format!("{height:.1}"))
        });
        html! {
            g {
                title {
                    (text::utc(self.times[at], "%T UTC"))
                    @for series in &self.series {
                        "\n" (series.label) ": " (self.unit.write(series.values[at]))
                    }
                }
                rect.hover x=(at * COLUMN) width=(COLUMN) height=(HEIGHT) {}
                @for (tone, y, height) in blocks {
                    rect.(tone) x=(at * COLUMN + 1) y=(y) width=(COLUMN - 2) height=(height) {}
                }
            }
        }
    }
}
