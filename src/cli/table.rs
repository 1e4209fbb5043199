//! Lays text out for people.

use std::fmt::Display;

use comfy_table::Table;
use comfy_table::presets::NOTHING;
use serde::Serialize;

use crate::console::escape;

/// The most characters of a long text that a list shows.
const PREVIEW: usize = 120;

/// Columns under a header. With no rows there are no lines.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Vec<String> {
    let mut rows = rows.into_iter().peekable();
    let header = rows.peek().map(|_| header.map(str::to_owned));
    columns(header.into_iter().chain(rows))
}

/// Names beside their values. Those that have none are left out.
pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, Option<String>)>) -> Vec<String> {
    columns(facts.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?])))
}

/// The last cell is not padded, so it may be a payload of any length.
fn columns<const N: usize>(rows: impl Iterator<Item = [String; N]>) -> Vec<String> {
    let (mut table, mut tails) = (Table::new(), Vec::new());
    for row in rows {
        let Some((tail, cells)) = row.split_last() else { continue };
        table.add_row(cells.iter().map(|cell| escape(&preview(cell))));
        tails.push(escape(tail));
    }
    table.load_style(NOTHING).column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.lines().zip(tails).map(|(line, tail)| (line + &tail).trim_end().to_owned()).collect()
}

/// `lines` under a title, unless there are none.
pub fn section(title: &str, lines: Vec<String>) -> Vec<String> {
    let head = (!lines.is_empty()).then(|| [String::new(), title.to_owned()]);
    head.into_iter().flatten().chain(lines.into_iter().map(|line| format!("  {line}"))).collect()
}

pub fn preview(text: &str) -> String {
    match text.char_indices().nth(PREVIEW) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A value, or a dash in place of none.
pub fn cell(value: Option<impl Display>) -> String {
    let text = value.map(|value| value.to_string()).filter(|text| !text.is_empty());
    text.unwrap_or_else(|| "-".to_owned())
}

/// The items with commas between them, if there are any.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> Option<String> {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    (!items.is_empty()).then(|| items.join(", "))
}

/// As in `1 job` and `2 jobs`.
pub fn plural(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// The word that JSON has for a variant, as in `in doubt`.
pub fn word(variant: impl Serialize) -> String {
    serde_json::to_string(&variant).unwrap_or_default().trim_matches('"').replace('_', " ")
}
