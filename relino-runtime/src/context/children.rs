//! Starts child jobs, and waits for them.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::time::Duration;

use relino_core::fault::{Cause, Fault, StepError};
use relino_core::id::JobId;
use relino_core::json;
use relino_core::new_job::NewJob;
use relino_core::record::{Children, MAX_RECORDS, Record};
use relino_core::request::Request;
use relino_core::status::{StepKind, StepStatus};
use relino_core::time::NEVER;
use serde::de::DeserializeOwned;
use serde_json::Value;
use uuid::Uuid;

use super::call::{Call, Interrupt, Open};
use super::flow::Stop;
use super::future::{Step, interrupt};
use super::job::Context;
use super::journal::Identity;
use crate::error::Error;
use crate::store::query::{Ended, Found};

/// A job that already existed under a child's key wakes its own parent, if any, and so is polled.
const POLL_DUPLICATES: Duration = Duration::from_secs(1);

/// The most bytes of children's errors that one join records in full.
const MAX_JOIN_ERRORS: usize = 1 << 19;

/// A job that [`Context::spawn`] started. `T` is its output.
pub struct Child<T> {
    id: JobId,
    is_duplicate: bool,
    output: PhantomData<fn() -> T>,
}

impl<T> Child<T> {
    /// The child's id.
    pub fn id(&self) -> JobId {
        self.id
    }

    /// Whether the request's key was taken, so that this is an earlier job. It can be joined, but
    /// it is not cancelled with the parent.
    pub fn is_duplicate(&self) -> bool {
        self.is_duplicate
    }
}

impl<T> Clone for Child<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Child<T> {}

impl<T> fmt::Debug for Child<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Child").field(&self.id).finish()
    }
}

/// What [`Context::join`] takes: one [`Child`], or a `Vec` of them.
pub trait Join {
    /// The output of each child.
    type Each: DeserializeOwned;
    /// `T` for one child, and a `Vec` of `Result<T, StepError>` for many.
    type Output;

    #[doc(hidden)]
    fn children(&self) -> &[Child<Self::Each>];

    #[doc(hidden)]
    fn output(results: Vec<Result<Self::Each, StepError>>) -> Result<Self::Output, StepError>;
}

impl<T: DeserializeOwned> Join for Child<T> {
    type Each = T;
    type Output = T;

    fn children(&self) -> &[Self] {
        std::slice::from_ref(self)
    }

    fn output(mut results: Vec<Result<T, StepError>>) -> Result<T, StepError> {
        results.swap_remove(0)
    }
}

impl<T: DeserializeOwned> Join for Vec<Child<T>> {
    type Each = T;
    type Output = Vec<Result<T, StepError>>;

    fn children(&self) -> &[Child<T>] {
        self
    }

    fn output(results: Self::Output) -> Result<Self::Output, StepError> {
        Ok(results)
    }
}

impl Context {
    /// Starts a child job, once, however often this job is replayed. Cancelling this job cancels
    /// the child.
    pub fn spawn<T>(
        &self,
        name: impl Into<String>,
        request: Request<T>,
    ) -> Step<'static, Child<T>> {
        let first = |record: &Record| {
            let missing =
                || Fault::invalid(format_args!("`{}` was recorded with no child", record.path));
            Ok(children(record)?.pop().ok_or_else(missing)?)
        };
        let (name, requests) = (name.into(), vec![request.untyped()]);
        Step::new(self, first, |ctx, key| Box::pin(spawn_requests(ctx, name, key, requests)))
    }

    /// Starts child jobs in one commit, once. A replay gives the children that were recorded.
    pub fn spawn_many<T>(
        &self,
        name: impl Into<String>,
        requests: impl IntoIterator<Item = Request<T>>,
    ) -> Step<'static, Vec<Child<T>>> {
        let requests = requests.into_iter().take(MAX_RECORDS + 1).map(Request::untyped).collect();
        let name = name.into();
        Step::new(self, children, |ctx, key| Box::pin(spawn_requests(ctx, name, key, requests)))
    }

    /// Suspends the job until the children have ended. One child gives its output or its error. A
    /// `Vec` gives each child's result, in order, and wakes the job only once.
    pub fn join<J: Join>(
        &self,
        children: J,
    ) -> impl Future<Output = Result<J::Output, StepError>> + Send + use<J> {
        let children =
            children.children().iter().map(|child| (child.id, child.is_duplicate)).collect();
        let ctx = self.clone();
        async move {
            let why = match join(ctx.clone(), children).await.and_then(decode_each) {
                Ok(results) => return J::output(results),
                Err(why) => why,
            };
            let mut why = Some(why);
            poll_fn(move |_| {
                why.take().map_or(std::task::Poll::Pending, |why| interrupt(&ctx, why))
            })
            .await
        }
    }
}

fn children<T>(record: &Record) -> Result<Vec<Child<T>>, Interrupt> {
    let child = |(id, is_duplicate)| Child { id, is_duplicate, output: PhantomData };
    Ok(record.decode::<Children>()?.into_iter().map(child).collect())
}

fn decode_each<T: DeserializeOwned>(
    results: Vec<Result<Record, StepError>>,
) -> Result<Vec<Result<T, StepError>>, Interrupt> {
    let decode = |result: Result<Record, StepError>| match result {
        Ok(record) => Ok(Ok(record.decode()?)),
        Err(error) => Ok(Err(error)),
    };
    results.into_iter().map(decode).collect()
}

async fn spawn_requests(
    ctx: Context,
    name: String,
    key: Option<String>,
    requests: Vec<Request<Value>>,
) -> Result<Record, Interrupt> {
    let jobs = async {
        if requests.len() > MAX_RECORDS {
            return Err(Error::Invalid(format!(
                "one spawn has more children than the limit of {MAX_RECORDS}"
            )));
        }
        let mut jobs = ctx.relino().prepare(requests)?;
        ctx.pass.store().stamp(&mut jobs, None).await.map(|()| jobs)
    };
    spawn(&ctx, &name, key.as_deref(), jobs).await
}

/// Gives the record of a spawn. `jobs` is awaited only if there is none yet.
pub async fn spawn(
    ctx: &Context,
    name: &str,
    key: Option<&str>,
    jobs: impl Future<Output = Result<Vec<NewJob>, Error>>,
) -> Result<Record, Interrupt> {
    let open = Open::new(&ctx.pass, ctx.scope.as_deref());
    let mut call =
        Call::new(&open, Identity { kind: StepKind::Spawn, name, aliases: &[], key }).await?;
    if let Some(record) = call.record.take() {
        return Ok(record);
    }
    let mut jobs = jobs.await.map_err(|reason| Fault::invalid(reason).in_step(&call.path))?;
    jobs.iter_mut().for_each(|job| job.options.parent = Some(ctx.job_id()));

    call.begin().await?;
    // The writer fills in the output, since only it learns which keys were taken.
    let mut record = Record { output: Some(String::new()), ..call.draft(StepStatus::Succeeded) };
    let mut commit = call.commit(record.clone());
    commit.effects().spawns = jobs;
    let spawned = open.save(commit).await?.spawned;
    record.output = Some(json::own(
        &spawned.iter().map(|job| (job.id, job.is_duplicate)).collect::<Children>(),
    ));
    Ok(record)
}

/// Gives each child's output as a record, or its error.
pub async fn join(
    ctx: Context,
    children: Children,
) -> Result<Vec<Result<Record, StepError>>, Interrupt> {
    let open = Open::new(&ctx.pass, ctx.scope.as_deref());
    let ids: Vec<_> = children.iter().map(|(id, _)| *id).collect();
    let key = Uuid::new_v5(&Uuid::nil(), json::own(&ids).as_bytes()).as_u64_pair().0;
    let key = format!("{key:016x}");
    let call = Call::new(
        &open,
        Identity { kind: StepKind::Join, name: "join", aliases: &[], key: Some(&key) },
    )
    .await?;

    // A success never changes, and is read from history each time. A failure can be mended by an
    // operator, so it is recorded and replayed like that of a step.
    let stands = |record: &&Record| match record.detail.status {
        StepStatus::Failed => call.turn.repeats_failure(&record.detail),
        status => status == StepStatus::Succeeded,
    };
    let recorded: Option<BTreeMap<JobId, Fault>> =
        call.record.as_ref().filter(stands).map(Record::decode).transpose()?;
    let draft = match recorded {
        Some(_) => None,
        None => Some(wait_for_ends(&call, &children).await?),
    };

    let outcomes = ctx.pass.store().outcomes.call(ids.clone(), None);
    let outcomes = outcomes.await.map_err(|_| Interrupt::Stop(Stop::Abandoned))?;
    let (mut faults, mut error_bytes) = (recorded.unwrap_or_default(), 0);
    let mut result = |(id, outcome): (&JobId, Option<Ended>)| {
        let path = format!("child {id}");
        let fault = match (faults.get(id), outcome) {
            (Some(fault), _) => fault.clone(),
            (None, Some(Ended::Succeeded(json))) => {
                return Ok(Record { path, output: Some(json), ..Record::default() });
            }
            (None, Some(Ended::Failed(failure))) => {
                let mut fault = failure.for_parent();
                error_bytes += fault.messages.iter().map(String::len).sum::<usize>();
                if error_bytes > MAX_JOIN_ERRORS {
                    fault.messages = vec!["the child failed".to_owned()];
                }
                fault
            }
            (None, Some(Ended::Cancelled)) => {
                Fault::new(Cause::Cancelled, "the child was cancelled")
            }
            (None, None) => Fault::invalid("the child has been deleted"),
        };
        faults.insert(*id, fault.clone());
        Err(StepError::new(&path, fault))
    };
    let results = ids.iter().zip(outcomes).map(&mut result).collect();

    if let Some(mut record) = draft {
        record.detail.status =
            if faults.is_empty() { StepStatus::Succeeded } else { StepStatus::Failed };
        (record.detail.fault, record.output) =
            (faults.values().next().cloned(), Some(json::own(&faults)));
        call.save(&record).await?;
    }
    if !faults.is_empty() {
        call.deliver_failure().await;
    }
    Ok(results)
}

/// Returns once no child is live. Gives the join's record, which has yet to be ended.
async fn wait_for_ends(call: &Call<'_>, children: &Children) -> Result<Record, Interrupt> {
    let (pass, db) = (call.pass, &call.pass.store().db);
    let (record, mut is_stored) =
        match call.record.clone().filter(|r| r.detail.status == StepStatus::Waiting) {
            Some(record) => (record, true),
            None => {
                call.begin().await?;
                (call.draft(StepStatus::Waiting), false)
            }
        };
    loop {
        let found = pass.store().find_watched(pass.job.id, children.iter().map(|(id, _)| *id));
        let (wakes, found) = found.await.map_err(|_| Interrupt::Stop(Stop::Abandoned))?;
        let is_live = |job: &Option<Found>| job.as_ref().is_some_and(|job| !job.status.has_ended());
        let live = children.iter().zip(&found).filter(|(_, job)| is_live(job));
        let live: HashSet<_> = live.map(|(child, _)| *child).collect();
        if live.is_empty() {
            return Ok(record);
        }
        if !std::mem::replace(&mut is_stored, true) {
            call.save(&record).await?;
        }
        match live.iter().filter(|(_, is_duplicate)| !is_duplicate).count() {
            0 => call.open.wait(db.clock().after(POLL_DUPLICATES), None).await?,
            own => call.open.wait(NEVER, Some(wakes + own as i64)).await?,
        }
    }
}
