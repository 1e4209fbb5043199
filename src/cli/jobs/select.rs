//! The options that choose jobs.

use anyhow::Result;
use clap::Args;
use relino::admin::{Admin, FailureGroup, Filter};
use relino::{JobId, Status};
use uuid::Uuid;

use crate::exit::Exit;
use crate::parse;
use crate::time::Moment;

#[derive(Args)]
#[command(next_help_heading = "Filters")]
pub struct Selection {
    /// queued, blocked, running, waiting, retrying, undoing, succeeded, failed or cancelled
    #[arg(long)]
    status: Option<Status>,
    /// The job's name
    #[arg(long, alias = "job", value_parser = parse::name)]
    name: Option<String>,
    /// Its queue
    #[arg(long, value_parser = parse::name)]
    queue: Option<String>,
    /// Its idempotency key
    #[arg(long, value_parser = parse::text, allow_negative_numbers = true)]
    key: Option<String>,
    /// One of its tags
    #[arg(long, value_parser = parse::text)]
    tag: Option<String>,
    /// The job that spawned it
    #[arg(long, value_name = "ID", value_parser = parse::id)]
    parent: Option<JobId>,
    /// The step that its last error came from
    #[arg(long, value_parser = parse::name)]
    step: Option<String>,
    /// Text in its last error, in any case
    #[arg(long, value_name = "TEXT", value_parser = parse::text)]
    error: Option<String>,
    /// A group that `relino failures` lists
    #[arg(long, value_parser = parse::name)]
    group: Option<String>,
    /// It ended, or if it is live was enqueued, at or after this: 2h, 14:30, 2027-01-31
    #[arg(long, value_name = "TIME", value_parser = Moment::past)]
    since: Option<Moment>,
    /// It did so before this
    #[arg(long, value_name = "TIME", value_parser = Moment::past)]
    until: Option<Moment>,
}

impl Selection {
    pub async fn filter(self, admin: &Admin) -> Result<Filter> {
        let Self { status, name, queue, key, tag, parent, step, error, .. } = self;
        let mut filter =
            Filter { status, name, queue, key, tag, parent, step, error, ..Filter::default() };
        if self.since.is_some() || self.until.is_some() {
            let now = admin.now().await?;
            [filter.since, filter.until] = [self.since, self.until].map(|at| Some(at?.before(now)));
        }
        if filter.since.zip(filter.until).is_some_and(|(since, until)| since > until) {
            let reason = "`--since` is later than `--until`, so no job can match; swap them";
            return Err(Exit::Invalid.because(reason));
        }
        match self.group {
            Some(id) => in_group(admin, filter, &id).await,
            None => Ok(filter),
        }
    }
}

/// A short name for a group. Unlike its place in a list, it stays the same as more jobs fail.
pub fn group_id(group: &FailureGroup) -> String {
    let identity = [&*group.name, &group.step, &group.pattern].join("\n");
    let hash = Uuid::new_v5(&Uuid::nil(), identity.as_bytes()).simple().to_string();
    hash[..10].to_owned()
}

async fn in_group(admin: &Admin, filter: Filter, id: &str) -> Result<Filter> {
    let groups = admin.failures(&filter).await?.groups;
    let Some(group) = groups.iter().find(|group| group_id(group).eq_ignore_ascii_case(id)) else {
        let status = filter.status.unwrap_or(Status::Failed);
        let reason = format!("no {status} job is in the group {id:?}; see `relino failures`");
        return Err(Exit::NotFound.because(reason));
    };
    let Filter { status, name, step, pattern, .. } = group.filter();
    Ok(Filter { status, name, step: filter.step.or(step), pattern, ..filter })
}
