//! The outcomes as a Markdown table.

use bench::figure::with_commas;

use crate::outcome::{Lead, Outcome};

const HEAD: &str = "\
| workload | database | size | relino | peer | its figure | ratio | range | at least | aim | holds |
|---|---|--:|--:|---|--:|--:|--:|--:|--:|---|
";

pub fn markdown(outcomes: &[Outcome]) -> String {
    HEAD.to_owned() + &outcomes.iter().map(line).collect::<String>()
}

fn line(Outcome { name, database, size, relino, lead }: &Outcome) -> String {
    let comparison = lead.as_ref().map_or(" |".repeat(7), comparison);
    format!("| {name} | {database} | {} | {relino} |{comparison}\n", with_commas((*size).into()))
}

fn comparison(lead: &Lead) -> String {
    let Lead { peer, theirs, ratio, lowest, highest } = lead;
    let holds = if lead.holds() { "yes" } else { "**no**" };
    format!(
        " {} | {theirs} | **{ratio:.2}×** | {lowest:.1}–{highest:.1} | {}× | {}× | {holds} |",
        peer.contender.name, peer.at_least, peer.aim
    )
}
