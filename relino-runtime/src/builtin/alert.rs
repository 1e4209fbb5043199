//! The job that looks for problems, and the jobs that deliver what it finds.
//!
//! How far it has looked and the deliveries are one fenced commit, so no problem is told twice.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use relino_core::fault::Fault;
use relino_core::id::JobId;
use relino_core::job::Options;
use relino_core::json;
use relino_core::request::NewJob;
use relino_core::spec::JobSpec;
use relino_core::tick::{GRACE, STANDING};
use relino_core::time::{self, Millis};
use serde::{Deserialize, Serialize};

use crate::admin::{Admin, Filter, MAX_PAGE};
use crate::alerts::{Alert, Alerts, Problem};
use crate::client::Relino;
use crate::context::{Context, Interrupt, JobEntry, Open, Output, glue};
use crate::error::Result;

const MAX_PROBLEMS: usize = 50;

/// A job's end is timed before it commits, so each look stops this far short of the present.
const LAG: Millis = 2000;

/// Comes before a notifier's name in the lane of its deliveries.
const DELIVERY: &str = "relino:alert:";

static WATCH_SPEC: JobSpec = JobSpec { name: "relino:watch", ..super::ENDLESS };

static DELIVERY_SPEC: JobSpec = JobSpec {
    name: "relino:alert",
    queue: super::QUEUE,
    retries: 20,
    timeout: Some(Duration::from_secs(60)),
    ..JobSpec::DEFAULT
};

static WATCH: JobEntry = JobEntry {
    run: |ctx| Box::pin(async { super::finish(&ctx.pass, watch(ctx).await).await }),
    ..JobEntry::new(&WATCH_SPEC, module_path!())
};

static DELIVER: JobEntry =
    JobEntry { run: |ctx| Box::pin(deliver(ctx)), ..JobEntry::new(&DELIVERY_SPEC, module_path!()) };

/// The lanes that a node with `alerts` claims.
pub fn lanes(alerts: &Alerts) -> impl Iterator<Item = (String, &'static JobEntry)> {
    let deliveries = alerts.notifiers.keys().map(|name| (format!("{DELIVERY}{name}"), &DELIVER));
    deliveries.chain([(WATCH_SPEC.name.to_owned(), &WATCH)])
}

/// Creates the job that looks, unless it exists.
pub async fn ensure(relino: &Relino) -> Result<()> {
    let options = Options { key: Some("watch".to_owned()), ..Options::default() };
    let watch = NewJob::new(&WATCH_SPEC, "{}".to_owned(), options);
    relino.store().enqueues.call(vec![watch], relino.deadline()).await.map(drop)
}

/// What has been told.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Standing {
    /// Everything that happened before this.
    until: Millis,
    next_look: Millis,
    /// How many looks in a row have found something.
    streak: u32,
    /// The schedules that are late.
    late: BTreeSet<String>,
    /// The queues that have a backlog, and its age in seconds when it was told.
    backlogs: BTreeMap<String, u64>,
}

async fn watch(ctx: &Context) -> Result<(), Interrupt> {
    let (pass, alerts) = (&*ctx.pass, glue::state::<Alerts>(ctx)?);
    let (open, admin) = (Open::new(pass, None), ctx.relino().admin());
    let first = || Standing { until: pass.job.enqueued_at, ..Standing::default() };
    let mut standing = ctx.get(STANDING).ok().flatten().unwrap_or_else(first);
    loop {
        open.wait_until(standing.next_look).await?;
        let problems = look(&admin, alerts, &mut standing, pass.now()).await;
        let mut problems = problems.map_err(|error| Fault::of(&error))?;
        standing.streak = if problems.is_empty() { 0 } else { (standing.streak + 1).min(5) };
        standing.next_look = time::after(pass.now(), alerts.interval * (1 << standing.streak));

        let omitted = problems.drain(problems.len().min(MAX_PROBLEMS)..).count();
        let (id, namespace) =
            (JobId::generate().to_string(), pass.store().db.schema.namespace.clone());
        let alert = Alert { id, namespace, problems, omitted };
        let deliver = |name| {
            NewJob::stored(
                format!("{DELIVERY}{name}").into(),
                json::own(&alert),
                Options::default(),
            )
        };
        let names = alerts.notifiers.keys().filter(|_| !alert.problems.is_empty());
        super::advance(ctx, &open, &standing, names.map(deliver).collect()).await?;
    }
}

/// Finds what is wrong and has not been told, and notes it in `standing`.
async fn look(
    admin: &Admin,
    alerts: &Alerts,
    standing: &mut Standing,
    now: Millis,
) -> Result<Vec<Problem>> {
    let new = time::to_system(standing.until)..time::to_system(standing.until.max(now - LAG));
    standing.until = time::from_system(new.end);

    let lost = admin
        .nodes()
        .await?
        .into_iter()
        .filter(|node| node.lost_at.is_some_and(|at| new.contains(&at)));
    let mut problems: Vec<_> = lost.map(|node| Problem::LostNode { node: node.id }).collect();
    problems.extend(backlogs(admin, alerts, &mut standing.backlogs).await?);

    let filter = Filter { since: Some(new.start), until: Some(new.end), ..Filter::default() };
    // A delivery that has failed must not set off another.
    let groups = admin
        .failures_up_to(&filter, u32::MAX.into())
        .await?
        .groups
        .into_iter()
        .filter(|group| !group.name.starts_with(DELIVERY));
    problems.extend(groups.map(|group| Problem::Failed {
        job: group.name,
        step: group.step,
        error: group.pattern,
        count: group.jobs,
    }));

    let (was_late, mut after) = (std::mem::take(&mut standing.late), None);
    loop {
        let page = admin.schedules(after.as_deref(), MAX_PAGE).await?;
        for schedule in page.items {
            let is_late = schedule
                .next_ticks
                .first()
                .is_some_and(|tick| *tick < time::to_system(now - GRACE));
            let has_missed = schedule.missed_at.is_some_and(|at| new.contains(&at));
            let is_told = was_late.contains(&schedule.name);
            if (is_late || has_missed) && !is_told {
                problems.push(Problem::MissedTick { schedule: schedule.name.clone() });
            }
            // One that has just caught up is about to be seen as having missed the same tick.
            let has_caught_up = is_told && schedule.missed_at >= Some(new.end);
            if (is_late || has_caught_up) && standing.late.len() < MAX_PAGE {
                standing.late.insert(schedule.name);
            }
        }
        after = page.next;
        if after.is_none() {
            return Ok(problems);
        }
    }
}

async fn backlogs(
    admin: &Admin,
    alerts: &Alerts,
    told: &mut BTreeMap<String, u64>,
) -> Result<Vec<Problem>> {
    let mut ages = BTreeMap::new();
    for backlog in admin.backlogs().await? {
        if !backlog.is_paused && backlog.age > alerts.backlog_age {
            let age = ages.entry(backlog.queue).or_default();
            *age = backlog.age.as_secs().max(*age);
        }
    }
    told.retain(|queue, _| ages.contains_key(queue));
    ages.retain(|queue, age| told.get(queue).is_none_or(|told| *age > 2 * told));
    told.extend(ages.clone());
    Ok(ages.into_iter().map(|(queue, seconds)| Problem::Backlog { queue, seconds }).collect())
}

async fn deliver(ctx: &Context) -> Result<Output, Fault> {
    let name = ctx.pass.job.lane.strip_prefix(DELIVERY).unwrap_or_default();
    let notify = glue::state::<Alerts>(ctx)?.notifiers.get(name);
    let notify =
        notify.ok_or_else(|| Fault::invalid(format_args!("there is no notifier `{name}`")))?;
    glue::output(notify(serde_json::from_str(&ctx.pass.job.args).map_err(Fault::invalid)?).await)
}
