//! The job that looks for problems, and the jobs that deliver what it finds.
//!
//! How far it has looked and the deliveries are one fenced commit, so no problem is told twice.

mod look;

use relino_core::fault::Fault;
use relino_core::id::JobId;
use relino_core::job::Options;
use relino_core::json;
use relino_core::new_job::NewJob;
use relino_core::spec::JobSpec;
use relino_core::tick::STANDING;
use relino_core::time::{self, Millis};
use serde::{Deserialize, Serialize};

use self::look::Told;
use crate::alerts::{Alert, Alerts, DELIVERY, DELIVERY_TIMEOUT};
use crate::client::Relino;
use crate::context::{Context, Interrupt, JobEntry, Open, Output, glue};
use crate::error::Result;

static WATCH_SPEC: JobSpec = JobSpec { name: "relino:watch", ..super::ENDLESS };

static DELIVERY_SPEC: JobSpec = JobSpec {
    name: "relino:alert",
    queue: super::QUEUE,
    retries: 20,
    timeout: Some(DELIVERY_TIMEOUT),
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

/// Where the job that looks stands.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Standing {
    told: Told,
    next_look: Millis,
    /// How many looks in a row have found something.
    streak: u32,
}

async fn watch(ctx: &Context) -> Result<(), Interrupt> {
    let (pass, alerts) = (&*ctx.pass, glue::state::<Alerts>(ctx)?);
    let (open, admin) = (Open::new(pass, None), ctx.relino().admin());
    let first = || Standing { told: Told::before(pass.job.enqueued_at), ..Standing::default() };
    let mut standing = ctx.get(STANDING).ok().flatten().unwrap_or_else(first);
    loop {
        open.wait_until(standing.next_look).await?;
        let found = standing.told.look(&admin, alerts.backlog_age, pass.now()).await;
        let (problems, omitted) = found.map_err(|error| Fault::of(&error))?;
        standing.streak = if problems.is_empty() { 0 } else { (standing.streak + 1).min(5) };
        standing.next_look = time::after(pass.now(), alerts.interval * (1 << standing.streak));

        let (id, namespace) =
            (JobId::generate().to_string(), pass.store().db.schema.namespace.clone());
        let alert = Alert { id, namespace, problems, omitted };
        let deliver = |name| {
            let lane = format!("{DELIVERY}{name}");
            NewJob::stored(lane.into(), json::own(&alert), Options::default())
        };
        let names = alerts.notifiers.keys().filter(|_| !alert.problems.is_empty());
        super::advance(ctx, &open, &standing, names.map(deliver).collect()).await?;
    }
}

async fn deliver(ctx: &Context) -> Result<Output, Fault> {
    let name = ctx.pass.job.lane.strip_prefix(DELIVERY).unwrap_or_default();
    let notify = glue::state::<Alerts>(ctx)?.notifiers.get(name);
    let notify =
        notify.ok_or_else(|| Fault::invalid(format_args!("there is no notifier `{name}`")))?;
    glue::output(notify(serde_json::from_str(&ctx.pass.job.args).map_err(Fault::invalid)?).await)
}
