//! `failures`.

use anyhow::Result;
use relino::Status;
use relino::admin::{Admin, FailureGroup, Filter};
use serde::Serialize;
use serde_json::json;

use super::select::{Selection, group_id};
use crate::console::Console;
use crate::table::{cell, plural, table};
use crate::time;

/// Errors that differ in more than their numbers can make a group of every job.
const MOST_ROWS: usize = 50;

#[derive(Serialize)]
struct Named<'a> {
    id: String,
    #[serde(flatten)]
    group: &'a FailureGroup,
}

pub async fn failures(admin: &Admin, selection: Selection, console: Console) -> Result<()> {
    let filter = selection.filter(admin).await?;
    let (failures, now) = (admin.failures(&filter).await?, admin.now().await?);
    let groups = failures.groups.iter().map(|group| Named { id: group_id(group), group });
    let groups: Vec<_> = groups.collect();
    let row = |Named { id, group }: &Named<'_>| {
        [
            id.clone(),
            group.jobs.to_string(),
            group.name.clone(),
            cell(Some(&group.step)),
            time::relative(group.first_at, now),
            time::relative(group.last_at, now),
            group.pattern.clone(),
        ]
    };
    let header = ["GROUP", "JOBS", "NAME", "STEP", "FIRST", "LAST", "ERROR"];
    let value = json!({ "groups": groups, "is_partial": failures.is_partial });
    console.show(&value, || table(header, groups.iter().take(MOST_ROWS).map(row)))?;
    if console.is_json {
        return Ok(());
    }

    if groups.len() > MOST_ROWS {
        console
            .hint(format!("These are the largest of {} groups; `--json` has all.", groups.len()));
    }
    if failures.is_partial {
        console.hint("Not every job was counted. Narrow it down with `--name` or `--until`.");
    }
    let same = if filter == Filter::default() { "" } else { ", with the same filters" };
    match groups.first() {
        Some(Named { id, .. }) => {
            console.hint(format!("See a group: `relino jobs list --group {id}`{same}"));
            console.hint(format!("Retry it: `relino jobs retry --group {id} --spread 5m`{same}"));
        }
        None => console.hint("No failures were found."),
    }
    if filter.status.is_none() {
        let retrying = admin.counts(&Filter { status: Some(Status::Retrying), ..filter }).await?;
        for (_, count) in retrying.into_iter().filter(|(_, count)| count.jobs > 0) {
            let jobs = plural(count, "job");
            console.hint(format!("{jobs} will try again: add `--status retrying` to see why."));
        }
    }
    Ok(())
}
