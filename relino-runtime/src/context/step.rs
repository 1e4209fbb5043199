//! Runs a step, or replays it.

use std::borrow::Cow;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::FutureExt;
use relino_core::fault::{BoxError, Fault};
use relino_core::gate::Kind;
use relino_core::json;
use relino_core::rate::{self, Rate, Verdict};
use relino_core::record::{Detail, Record};
use relino_core::replay::{self, Replay};
use relino_core::spec::StepSpec;
use relino_core::status::{StepKind, StepStatus};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::Instrument;

use super::call::{Call, Interrupt, Open, Scope};
use super::entry::{Output, Run};
use super::flow::Stop;
use super::future::{self, Step};
use super::glue::output;
use super::job::{CURRENT, Context};
use super::journal::Identity;
use super::pass::Pass;
use crate::store::gate::Start;

type Body<'a> = Box<dyn FnOnce(Context) -> Run<'a> + Send + 'a>;

/// The call of a `#[step]` function. `body` is given the step's own context.
pub fn step<'a, T: DeserializeOwned, F>(
    ctx: &Context,
    spec: &'static StepSpec,
    body: impl FnOnce(Context) -> F + Send + 'a,
) -> Step<'a, T>
where
    F: Future<Output = Result<Output, Fault>> + Send + 'a,
{
    step_with_rate_key(ctx, spec, None, body)
}

/// The call of a `#[step]` function, which may have a `rate_key`.
pub fn step_with_rate_key<'a, T: DeserializeOwned, F>(
    ctx: &Context,
    spec: &'static StepSpec,
    rate_key: Option<String>,
    body: impl FnOnce(Context) -> F + Send + 'a,
) -> Step<'a, T>
where
    F: Future<Output = Result<Output, Fault>> + Send + 'a,
{
    let body: Body<'a> = Box::new(|ctx| Box::pin(body(ctx)));
    erased(ctx, Work { spec, name: spec.name.into(), rate_key, body })
}

/// A step as it was called, with its types erased.
struct Work<'a> {
    spec: &'static StepSpec,
    name: Cow<'static, str>,
    rate_key: Option<String>,
    body: Body<'a>,
}

fn erased<'a, T: DeserializeOwned>(ctx: &Context, work: Work<'a>) -> Step<'a, T> {
    Step::new(ctx, |record| Ok(record.decode()?), move |ctx, key| start(ctx, key, work))
}

fn start(ctx: Context, key: Option<String>, work: Work<'_>) -> future::Work<'_> {
    Box::pin(call(ctx, key, work))
}

impl Context {
    /// Runs `future` as a step with the default options: once its output is recorded, later passes
    /// get that output and do not poll it.
    pub fn step<'a, T, E>(
        &self,
        name: impl Into<String>,
        future: impl Future<Output = Result<T, E>> + Send + 'a,
    ) -> Step<'a, T>
    where
        T: Serialize + DeserializeOwned,
        E: Into<BoxError> + 'static,
    {
        let body: Body<'a> = Box::new(|_| Box::pin(async { output(future.await) }));
        erased(
            self,
            Work { spec: &StepSpec::DEFAULT, name: name.into().into(), rate_key: None, body },
        )
    }
}

async fn call(ctx: Context, key: Option<String>, work: Work<'_>) -> Result<Record, Interrupt> {
    let (spec, name) = (work.spec, &work.name);
    let open = Open::new(&ctx.pass, ctx.scope.as_deref());
    let identity =
        Identity { kind: StepKind::Step, name, aliases: spec.aliases, key: key.as_deref() };
    let call = Call::new(&open, identity).await?;
    let record = match replay::replay(spec, call.turn, call.record.as_ref()) {
        Replay::Run { due, failures } => {
            open.wait_until(due.unwrap_or(0)).await?;
            run(&ctx, &call, failures, work).await?
        }
        Replay::Output | Replay::Error => call.record.clone().unwrap_or_default(),
        Replay::Doubt => {
            let mut record = call.record.clone().unwrap_or_default();
            record.detail.status = StepStatus::InDoubt;
            call.save(&record).await?;
            record
        }
    };
    match (record.detail.status, record.detail.due) {
        (StepStatus::InDoubt, _) => Err(replay::doubt(&record.path).into()),
        // The arguments have gone into the try that failed, so the next one takes a new pass.
        (StepStatus::Retrying, Some(due)) => Err(open.suspend(due).await),
        (StepStatus::Failed, _) => Err(call.fail(&record).await),
        _ => Ok(record),
    }
}

/// Makes one try, and stores how it ended.
async fn run(
    ctx: &Context,
    call: &Call<'_>,
    failures: u32,
    Work { spec, rate_key, body, .. }: Work<'_>,
) -> Result<Record, Interrupt> {
    call.begin().await?;
    let mut record = call.draft(StepStatus::Running);
    let earlier = call.record.as_ref().map(|record| &record.detail);
    (record.detail.failures, record.detail.at_most_once) = (failures, spec.at_most_once);
    record.detail.undo = spec.undo.then(|| spec.name.to_owned());
    record.detail.unknown_end =
        earlier.is_some_and(|d| d.unknown_end || d.status == StepStatus::Running);
    if let Some(rate) = spec.rate {
        let subject = rate::subject("step", spec.name, spec.rate_name);
        let gate = Kind::Rate.gate(&subject, rate_key.as_deref());
        Box::pin(wait_for_rate(call, &record, gate, rate)).await?;
        record.detail.started_at = call.pass.now();
    }
    if spec.records_start() {
        call.save(&record).await?;
        call.open.check_is_owner()?;
    }

    let scope = Scope::new(spec, record.clone(), record.detail.tries.saturating_add(1));
    let result = run_body(ctx, call, &scope, body).await;
    // A `#[tx]` that was cut off in its commit has abandoned the pass: only the database knows more.
    // And an error may only be the step's answer to a lease that has lapsed.
    if spec.transactional || result.is_err() {
        call.open.check_is_owner()?;
    }
    match result {
        Ok(Output(json)) => {
            replay::succeed(spec, &mut record, &json);
            if !scope.is_committed.load(Relaxed) {
                call.save(&record).await?;
            }
            record.output = Some(json);
        }
        Err(fault) => record_failure(call, spec, &mut record, fault).await?,
    }
    Ok(record)
}

/// Returns once the step's `rate` lets the try that `record` stands for start.
async fn wait_for_rate(
    call: &Call<'_>,
    record: &Record,
    gate: String,
    rate: Rate,
) -> Result<(), Interrupt> {
    let waited =
        call.record.as_ref().filter(|earlier| earlier.detail.status == StepStatus::Waiting);
    let mut given = waited.and_then(|earlier| earlier.detail.due);
    loop {
        let verdict =
            call.pass.store().starts.call(Start { gate: gate.clone(), rate, given }, None);
        let Verdict::ComeBack(due) = verdict.await.map_err(|_| Interrupt::Stop(Stop::Abandoned))?
        else {
            return call.open.check_is_owner();
        };
        let detail =
            Detail { status: StepStatus::Waiting, due: Some(due), ..record.detail.clone() };
        call.save(&Record { detail, ..record.clone() }).await?;
        call.open.wait_until(due).await?;
        call.begin().await?;
        given = Some(due);
    }
}

async fn run_body(
    ctx: &Context,
    call: &Call<'_>,
    scope: &Arc<Scope>,
    body: Body<'_>,
) -> Result<Output, Fault> {
    let _running = Running::new(call, scope);
    let inside = || Context { pass: ctx.pass.clone(), scope: Some(scope.clone()) };
    let work =
        AssertUnwindSafe(CURRENT.scope(inside(), async { body(inside()).await })).catch_unwind();
    let (job, id, attempt) = (ctx.pass.code.entry.spec.name, ctx.job_id(), ctx.attempt());
    let work =
        work.instrument(tracing::info_span!("step", step = call.path.as_str(), job, %id, attempt));
    let result = match scope.spec.timeout {
        Some(limit) => {
            tokio::time::timeout(limit, work).await.map_err(|_| Fault::timeout(limit))?
        }
        None => work.await,
    };
    check_output(call.pass, result.map_err(Fault::panic)?)
}

/// Refuses an output that is too large to store.
pub fn check_output(pass: &Pass, result: Result<Output, Fault>) -> Result<Output, Fault> {
    let output = result?;
    json::check_size("output", &output.0, pass.host.relino.payload_limit())
        .map_err(Fault::invalid)?;
    Ok(output)
}

async fn record_failure(
    call: &Call<'_>,
    spec: &StepSpec,
    record: &mut Record,
    fault: Fault,
) -> Result<(), Interrupt> {
    let (detail, clock) = (&mut record.detail, call.pass.store().db.clock());
    let delay = replay::fail(spec, detail, fault.clone(), fastrand::f64());
    detail.due = delay.map(|delay| clock.after(delay));
    let (fault, tries, started_at) = (fault.in_step(&call.path), detail.tries, detail.started_at);
    tracing::info!(step = call.path.as_str(), tries, error = ?fault.message(), "step failed");

    let mut commit = call.commit(record.clone());
    commit.note(
        &call.pass.with_facts(|facts, state| facts.step_failure(state, fault, tries, started_at)),
    );
    call.open.save(commit).await.map(drop)
}

/// Lists a step as running for as long as its body is awaited.
struct Running<'a>(&'a Call<'a>, &'a Scope);

impl<'a> Running<'a> {
    fn new(call: &'a Call<'a>, scope: &'a Scope) -> Self {
        call.steps.journal.lock().running.insert(call.path.clone(), scope.record.detail.started_at);
        Self(call, scope)
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.steps.journal.lock().running.remove(&self.0.path);
        self.1.is_over.store(true, Relaxed);
    }
}
