//! The read calls of the admin API, and the filters that they are tried with.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use clap::ValueEnum;
use relino::Status;
use relino::admin::{Admin, Filter, JobSummary, MAX_PAGE, Page};

use super::orders::{STEPS, TAG};

const PAGE: usize = 50;
const HOUR: Duration = Duration::from_hours(1);

#[derive(Clone, Copy, ValueEnum)]
pub enum Call {
    /// A page of 50
    Jobs,
    /// A page of 1,000
    JobsLong,
    Count,
    Counts,
    Failures,
    /// A failed job in full
    Job,
    /// A queued job in full, with what it waits for
    JobQueued,
    Backlogs,
    /// A day, in steps of 5 minutes
    Throughput,
    Nodes,
    Catalogue,
    Pauses,
    Schedules,
    Schedule,
    /// The blocked sequences
    Sequences,
    Server,
    Now,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Choice {
    All,
    Queued,
    Running,
    Succeeded,
    Failed,
    Name,
    Queue,
    Key,
    Tag,
    Parent,
    /// The failed jobs of one step
    Step,
    /// Text that a quarter of the errors have
    Error,
    /// Text that no error has
    NoMatch,
    /// Ended or enqueued within the last hour
    LastHour,
    /// Succeeded within one hour of two days ago
    OldHour,
}

/// Makes the calls, on jobs that it has picked beforehand.
pub struct Reader {
    admin: Admin,
    failed: JobSummary,
    queued: JobSummary,
    parent: JobSummary,
}

impl Call {
    pub fn takes_filter(self) -> bool {
        matches!(self, Self::Jobs | Self::JobsLong | Self::Count | Self::Counts | Self::Failures)
    }
}

impl Reader {
    pub async fn new(admin: Admin) -> Result<Self> {
        let first = async |filter: Filter| {
            let page = admin.jobs(&filter, None, 1).await?;
            page.items.into_iter().next().with_context(|| format!("no job for {filter:?}"))
        };
        let failed = first(Filter::status(Status::Failed)).await?;
        let queued = first(Filter::status(Status::Queued)).await?;
        let parent = first(Filter { name: Some("parent".into()), ..Filter::default() }).await?;
        Ok(Self { admin, failed, queued, parent })
    }

    fn filter(&self, choice: Choice) -> Filter {
        let (all, now, (step, error)) = (Filter::default(), SystemTime::now(), STEPS[1]);
        match choice {
            Choice::All => all,
            Choice::Queued => Filter::status(Status::Queued),
            Choice::Running => Filter::status(Status::Running),
            Choice::Succeeded => Filter::status(Status::Succeeded),
            Choice::Failed => Filter::status(Status::Failed),
            Choice::Name => Filter { name: Some(self.failed.name.clone()), ..all },
            Choice::Queue => Filter { queue: Some(self.failed.queue.clone()), ..all },
            Choice::Key => Filter { key: self.failed.key.clone(), ..all },
            Choice::Tag => Filter { tag: Some(TAG.into()), ..all },
            Choice::Parent => Filter { parent: Some(self.parent.id), ..all },
            Choice::Step => Filter { step: Some(step.into()), ..Filter::status(Status::Failed) },
            Choice::Error => Filter { error: Some(error.into()), ..all },
            Choice::NoMatch => Filter { error: Some("out of paper".into()), ..all },
            Choice::LastHour => Filter { since: Some(now - HOUR), ..all },
            Choice::OldHour => Filter {
                since: Some(now - 49 * HOUR),
                until: Some(now - 48 * HOUR),
                ..Filter::status(Status::Succeeded)
            },
        }
    }

    /// Makes the call, and says what it gave.
    pub async fn read(&self, call: Call, choice: Choice) -> Result<String> {
        let (admin, filter) = (&self.admin, &self.filter(choice));
        Ok(match call {
            Call::Jobs => page(admin.jobs(filter, None, PAGE).await?),
            Call::JobsLong => page(admin.jobs(filter, None, MAX_PAGE).await?),
            Call::Count => format!("{} jobs", admin.count(filter).await?),
            Call::Counts => {
                let counts = admin.counts(filter).await?;
                let counts = counts.iter().filter(|(_, count)| count.jobs > 0);
                let counts = counts.map(|(status, count)| format!("{count} {status}"));
                counts.collect::<Vec<_>>().join(", ")
            }
            Call::Failures => {
                let failures = admin.failures(filter).await?;
                items(&failures.groups, failures.is_partial)
            }
            Call::Job => {
                let job = admin.job(self.failed.id).await?;
                format!("{} steps, {} failures", job.steps.len(), job.failures.len())
            }
            Call::JobQueued => format!("{:?}", admin.job(self.queued.id).await?.waits_for),
            Call::Backlogs => items(&admin.backlogs().await?, false),
            Call::Throughput => items(&admin.throughput(24 * HOUR, HOUR / 12).await?, false),
            Call::Nodes => items(&admin.nodes().await?, false),
            Call::Catalogue => items(&admin.catalogue().await?, false),
            Call::Pauses => format!("{:?}", admin.pauses().await?),
            Call::Schedules => page(admin.schedules(None, PAGE).await?),
            Call::Schedule => admin.schedule("report-0").await?.name,
            Call::Sequences => page(admin.blocked_sequences(None, PAGE).await?),
            Call::Server => admin.server().await?.version,
            Call::Now => admin.now().await.map(|_| String::new())?,
        })
    }
}

fn page<T>(page: Page<T>) -> String {
    items(&page.items, page.is_partial)
}

fn items<T>(items: &[T], is_partial: bool) -> String {
    format!("{} items{}", items.len(), if is_partial { ", partial" } else { "" })
}
