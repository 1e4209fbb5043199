//! Sleeps, and waits for signals.

use std::time::{Duration, SystemTime};

use relino_core::fault::Fault;
use relino_core::new_job::Due;
use relino_core::record::Record;
use relino_core::status::{StepKind, StepStatus};
use relino_core::time::{self, NEVER};
use serde::de::DeserializeOwned;

use super::call::{Call, Interrupt, Open};
use super::flow::Stop;
use super::future::Step;
use super::job::Context;
use super::journal::Identity;
use crate::store::wake::Awaited;

impl Context {
    /// Suspends the job for `duration`, counted from the first time that it gets here. Meanwhile it
    /// holds no slot, memory or connection, and waking uses no attempt.
    pub fn sleep(&self, name: impl Into<String>, duration: Duration) -> Step<'static, ()> {
        self.sleep_to(name.into(), Due::After(duration))
    }

    /// Suspends the job until `time`, by the database's clock. The first pass that gets here fixes
    /// the time.
    pub fn sleep_until(
        &self,
        name: impl Into<String>,
        time: impl Into<SystemTime>,
    ) -> Step<'static, ()> {
        self.sleep_to(name.into(), Due::At(time::from_system(time.into())))
    }

    fn sleep_to(&self, name: String, due: Due) -> Step<'static, ()> {
        Step::new(self, |_| Ok(()), move |ctx, key| Box::pin(sleep(ctx, name, key, due)))
    }

    /// Suspends the job until it is sent a signal named `name`, and gives the signal's value. Gives
    /// `None` if `timeout` passes first; with a `timeout` of `None` it never does.
    ///
    /// Signals that came early are taken in the order in which they were sent. To wait for one
    /// name again, give each wait a [`key`](Step::key). A value that is not a `T` fails the wait,
    /// and a retry of the job then waits for another.
    pub fn wait_for<T: DeserializeOwned>(
        &self,
        name: impl Into<String>,
        timeout: impl Into<Option<Duration>>,
    ) -> Step<'static, Option<T>> {
        let (name, due) = (name.into(), timeout.into().map_or(Due::At(NEVER), Due::After));
        let check: Check = |payload| serde_json::from_str::<T>(payload).map(drop);
        Step::new(self, decode_signal, move |ctx, key| {
            Box::pin(wait_for(ctx, name, key, due, check))
        })
    }
}

/// Tells whether a signal's value has the type that is waited for.
type Check = fn(&str) -> serde_json::Result<()>;

fn decode_signal<T: DeserializeOwned>(record: &Record) -> Result<Option<T>, Interrupt> {
    // A wait that timed out may still name a signal that it had refused.
    let has_value = record.detail.signal.is_some() && record.detail.fault.is_none();
    Ok(has_value.then(|| record.decode()).transpose()?)
}

/// The record of a wait that begins now and ends at `due`.
async fn begin(call: &Call<'_>, due: Due) -> Result<Record, Interrupt> {
    call.begin().await?;
    let mut record = call.draft(StepStatus::Waiting);
    record.detail.due = Some(match due {
        Due::At(time) => time,
        Due::After(delay) => call.pass.store().db.clock().after(delay),
    });
    Ok(record)
}

async fn end(call: &Call<'_>, mut record: Record, output: String) -> Result<Record, Interrupt> {
    (record.detail.status, record.output) = (StepStatus::Succeeded, Some(output));
    call.save(&record).await?;
    Ok(record)
}

async fn sleep(
    ctx: Context,
    name: String,
    key: Option<String>,
    due: Due,
) -> Result<Record, Interrupt> {
    let open = Open::new(&ctx.pass, ctx.scope.as_deref());
    let identity =
        Identity { kind: StepKind::Sleep, name: &name, aliases: &[], key: key.as_deref() };
    let call = Call::new(&open, identity).await?;
    let record = match call.record.clone().filter(|record| !call.turn.has_left(&record.detail)) {
        Some(record) if record.detail.status == StepStatus::Succeeded => return Ok(record),
        Some(record) => record,
        None => {
            let record = begin(&call, due).await?;
            call.save(&record).await?;
            record
        }
    };
    open.wait_until(record.detail.due.unwrap_or(0)).await?;
    end(&call, record, "null".to_owned()).await
}

async fn wait_for(
    ctx: Context,
    name: String,
    key: Option<String>,
    due: Due,
    check: Check,
) -> Result<Record, Interrupt> {
    let open = Open::new(&ctx.pass, ctx.scope.as_deref());
    let identity =
        Identity { kind: StepKind::Signal, name: &name, aliases: &[], key: key.as_deref() };
    let call = Call::new(&open, identity).await?;
    let (mut record, mut is_stored) = match call.record.clone() {
        Some(record) if record.detail.status == StepStatus::Succeeded => return Ok(record),
        Some(refused) if refused.detail.status == StepStatus::Failed => {
            if call.turn.repeats_failure(&refused.detail) {
                return Err(call.fail(&refused).await);
            }
            let mut record = begin(&call, due).await?;
            (record.detail.signal, record.detail.fault) =
                (refused.detail.signal, refused.detail.fault);
            // It may be the code that was mended.
            match refused.output.filter(|payload| check(payload).is_ok()) {
                Some(payload) => return accept(&call, record, payload).await,
                None => (record, false),
            }
        }
        Some(record) => (record, true),
        None => (begin(&call, due).await?, false),
    };
    let due = record.detail.due.unwrap_or(NEVER);
    loop {
        let receiving = call.steps.receiving.lock().await;
        // Read before looking, so that a timeout means that no signal had come by its time.
        let has_timed_out = ctx.pass.now() >= due;
        let after = call.steps.journal.lock().last_taken(&name);
        let mail = ctx
            .pass
            .store()
            .signals
            .call(Awaited { job: ctx.job_id(), name: name.clone(), after }, None);
        let mail = mail.await.map_err(|_| Interrupt::Stop(Stop::Abandoned))?;
        match mail.first.filter(|signal| signal.sent_at <= due) {
            Some(signal) => {
                record.detail.signal = Some((name.clone(), signal.number));
                return match check(&signal.payload) {
                    Ok(()) => accept(&call, record, signal.payload).await,
                    Err(error) => refuse(&call, record, signal.payload, error).await,
                };
            }
            None if has_timed_out => return end(&call, record, "null".to_owned()).await,
            None => drop(receiving),
        }
        if !std::mem::replace(&mut is_stored, true) {
            call.save(&record).await?;
        }
        open.wait(due, Some(mail.wakes + 1)).await?;
    }
}

async fn accept(call: &Call<'_>, mut record: Record, payload: String) -> Result<Record, Interrupt> {
    record.detail.fault = None;
    end(call, record, payload).await
}

/// Records that the wait has taken a value of another type, and gives its error.
async fn refuse(
    call: &Call<'_>,
    mut record: Record,
    payload: String,
    error: serde_json::Error,
) -> Result<Record, Interrupt> {
    let fault = Fault::invalid(format_args!("the signal's value has another type: {error}"));
    let detail = &mut record.detail;
    (detail.status, detail.round, detail.fault) =
        (StepStatus::Failed, call.turn.round, Some(fault));
    record.output = Some(payload);
    call.save(&record).await?;
    Err(call.fail(&record).await)
}
