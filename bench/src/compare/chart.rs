//! The outcomes as an SVG chart, with a pair of bars for each row.
//!
//! It has no background, and its colours are mid-tones. A media query would follow the system's
//! theme, which need not be that of the page around the image.

use bench::figure::Figure;

use crate::outcome::{Lead, Outcome};

const GREY: &str = "#797f88";
const BLUE: &str = "#2f7ded";

const WIDTH: usize = 800;
const TOP: usize = 40;
const ROW: usize = 48;
const BAR_LEFT: f64 = 160.0;
const BAR_LENGTH: f64 = 340.0;

pub fn svg(outcomes: &[Outcome]) -> String {
    let compared = outcomes.iter().filter_map(|each| Some((each, each.lead.as_ref()?)));
    let rows: Vec<_> = compared
        .enumerate()
        .map(|(i, (outcome, lead))| row(TOP + i * ROW, outcome, lead))
        .collect();
    let (height, rows) = (TOP + rows.len() * ROW, rows.concat());
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img" font-family="system-ui, sans-serif" font-size="13" fill="{GREY}">
<title>The speed of relino beside its peers</title>
<text x="{BAR_LEFT}" y="20">A longer bar is faster. Each row has its own scale.</text>
<text x="{WIDTH}" y="20" dx="-8" text-anchor="end">ratio</text>
{rows}</svg>
"#
    )
}

fn row(top: usize, outcome: &Outcome, lead: &Lead) -> String {
    let Outcome { name, database, relino, .. } = outcome;
    let (ratio, speed) = (lead.ratio, relino.lead_over(lead.theirs));
    let ours = bar(0, BLUE, speed.min(1.0), "relino", *relino);
    let theirs = bar(17, GREY, speed.recip().min(1.0), lead.peer.contender.name, lead.theirs);
    format!(
        r#"<g transform="translate(0 {top})">
<text x="8" y="12" font-weight="600">{name}</text><text x="8" y="29">{database}</text>
{ours}
{theirs}
<text x="{WIDTH}" y="22" dx="-8" text-anchor="end" font-size="17" font-weight="600" fill="{BLUE}">{ratio:.1}×</text>
</g>
"#
    )
}

fn bar(y: usize, colour: &str, share: f64, name: &str, figure: Figure) -> String {
    let length = share * BAR_LENGTH;
    let end = BAR_LEFT + length;
    format!(
        r#"<g fill="{colour}"><rect x="{BAR_LEFT}" y="{y}" width="{length:.1}" height="14" rx="2"/><text x="{end:.1}" y="{y}" dx="6" dy="12">{name}, {figure}</text></g>"#
    )
}
