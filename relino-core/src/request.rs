//! A job that has not been enqueued yet.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::time::{Duration, SystemTime};

use serde::Serialize;

use crate::backoff::Backoff;
use crate::gate::Position;
use crate::job::Options;
use crate::lane::Lane;
use crate::new_job::{Due, NewJob};
use crate::spec::JobSpec;
use crate::time;
use crate::{json, name};

const MAX_TAGS: usize = 32;

/// A call of a `#[job]` function, ready to be enqueued or spawned. `T` is the job's output.
///
/// Its methods override the job's own options for this one job. A value that is not allowed is
/// reported when the request is enqueued.
#[must_use = "a request does nothing until it is enqueued or spawned"]
pub struct Request<T> {
    spec: &'static JobSpec,
    /// The job's name, if there is no code for it here and `spec` only stands in.
    name: Option<String>,
    args: Result<String, String>,
    due: Due,
    is_debounced: bool,
    queue: Option<String>,
    priority: Option<i16>,
    options: Options,
    output: PhantomData<fn() -> T>,
}

impl Request<serde_json::Value> {
    /// A request for a job whose code is not in this program. `args` is a JSON object, keyed by
    /// parameter name. The job's `version`, `keep` and `key_ttl` are those that a live node has
    /// published, but only its own constructor can work out a `key` from the arguments.
    pub fn named(name: impl Into<String>, args: &str) -> Self {
        static UNKNOWN: JobSpec = JobSpec::DEFAULT;
        let name = name.into().trim().to_owned();
        let args = name::check("job name", &name).map(|()| args.to_owned());
        Self { name: Some(name), ..Self::new(&UNKNOWN, args) }
    }
}

impl<T> Request<T> {
    fn new(spec: &'static JobSpec, args: Result<String, String>) -> Self {
        Self {
            spec,
            name: None,
            args,
            due: Due::NOW,
            is_debounced: false,
            queue: None,
            priority: None,
            options: Options::default(),
            output: PhantomData,
        }
    }

    /// Sets the idempotency key. While a job of this name has the key, enqueueing gives that job.
    pub fn key(mut self, key: impl fmt::Display) -> Self {
        self.options.key = Some(key.to_string());
        self
    }

    /// Starts the job no sooner than `delay` after it is enqueued.
    pub fn delay(mut self, delay: Duration) -> Self {
        self.due = Due::After(delay);
        self
    }

    /// Starts the job no sooner than `time`. The times of jiff, chrono and `time` all convert.
    pub fn at(mut self, time: impl Into<SystemTime>) -> Self {
        self.due = Due::At(time::from_system(time.into()));
        self
    }

    /// Sets the priority. Within a queue, a higher one runs first.
    pub fn priority(mut self, priority: i16) -> Self {
        self.priority = Some(priority);
        self
    }

    /// Sets the queue.
    pub fn queue(mut self, queue: impl Into<String>) -> Self {
        self.queue = Some(queue.into());
        self
    }

    /// Sets the number of attempts after the first.
    pub fn retries(mut self, retries: u32) -> Self {
        self.options.retries = Some(retries);
        self
    }

    /// Sets the delay before each retry: a [`Duration`] or any [`Backoff`].
    pub fn backoff(mut self, backoff: impl Into<Backoff>) -> Self {
        self.options.backoff = Some(backoff.into());
        self
    }

    /// Adds a label that is stored with the job. A job can have 32.
    pub fn tag(mut self, tag: impl Into<String>) -> Self {
        self.options.tags.push(tag.into());
        self
    }

    /// Starts the job once no request with its key has come for `quiet`, with the arguments of the
    /// last one. Without a key, all requests for the job count as having the same.
    ///
    /// A request that comes after the job has started makes a new job, which may run beside it.
    pub fn debounce(mut self, quiet: Duration) -> Self {
        self.is_debounced = true;
        self.delay(quiet)
    }

    /// Puts the job last in the sequence `name`. It starts once every job before it has succeeded
    /// or been skipped.
    pub fn sequence(mut self, name: impl fmt::Display) -> Self {
        self.options.position = Some(Position { sequence: name.to_string(), number: None }.into());
        self
    }

    /// Gives the job a position in the sequence `name`. Positions count from 1, and may be enqueued
    /// in any order. One that has been given before is a duplicate.
    pub fn sequence_at(mut self, name: impl fmt::Display, position: u64) -> Self {
        let number = Some(i64::try_from(position).unwrap_or(i64::MAX));
        self.options.position = Some(Position { sequence: name.to_string(), number }.into());
        self
    }

    /// Notes the trace that the request is made in.
    #[doc(hidden)]
    pub fn trace(mut self, headers: BTreeMap<String, String>) -> Self {
        self.options.trace = headers;
        self
    }

    /// Forgets the output's type, so that requests for different jobs fit in one list.
    pub fn untyped(self) -> Request<serde_json::Value> {
        let Self { spec, name, args, due, is_debounced, queue, priority, options, output: _ } =
            self;
        Request {
            spec,
            name,
            args,
            due,
            is_debounced,
            queue,
            priority,
            options,
            output: PhantomData,
        }
    }

    /// The name of the job.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(self.spec.name)
    }

    /// Checks the request against every limit, and gives it an id.
    #[doc(hidden)]
    pub fn prepare(mut self, payload_limit: usize) -> Result<NewJob, String> {
        // Text that is over the limit is refused unread.
        if self.name.is_some() && self.args.as_ref().is_ok_and(|args| args.len() <= payload_limit) {
            self.args = self.args.and_then(|args| json::object(&args));
        }
        if let Err(reason) = self.check(payload_limit) {
            let name = &self.name()[..self.name().floor_char_boundary(name::MAX_BYTES)];
            return Err(format!("job `{}`: {reason}", name.escape_debug()));
        }
        let Self { spec, name, args, due, is_debounced, queue, priority, mut options, .. } = self;
        if is_debounced {
            options.key.get_or_insert_with(|| "debounce".to_owned());
        }
        let mut job = NewJob { due, is_debounced, ..NewJob::new(spec, args?, options) };
        if name.is_some() || queue.is_some() || priority.is_some() {
            job.lacks_spec = name.is_some();
            let name = name.as_deref().unwrap_or(spec.name);
            job.lane = Lane { name, queue: queue.as_deref(), priority, node: None }.encode().into();
        }
        Ok(job)
    }

    fn check(&self, payload_limit: usize) -> Result<(), String> {
        let options = &self.options;
        json::check_size("arguments", self.args.as_ref()?, payload_limit)?;
        options.key.iter().try_for_each(|key| name::check_key("key", key))?;
        self.queue.iter().try_for_each(|queue| name::check("queue", queue))?;
        options.tags.iter().try_for_each(|tag| name::check("tag", tag))?;
        if options.tags.len() > MAX_TAGS {
            return Err(format!("it has more tags than the limit of {MAX_TAGS}"));
        }
        let Some(position) = &options.position else { return Ok(()) };
        name::check("sequence", &position.sequence)?;
        match position.number {
            Some(0 | i64::MAX) => Err(format!("positions count from 1 to {}", i64::MAX - 1)),
            _ if self.is_debounced => {
                Err("`debounce` merges jobs that a sequence keeps apart; use one of them"
                    .to_owned())
            }
            _ => Ok(()),
        }
    }
}

impl<T> Clone for Request<T> {
    fn clone(&self) -> Self {
        let (args, queue, options) = (self.args.clone(), self.queue.clone(), self.options.clone());
        Self { name: self.name.clone(), args, queue, options, ..*self }
    }
}

impl<T> fmt::Debug for Request<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Request");
        debug.field("name", &self.name()).field("due", &self.due).finish_non_exhaustive()
    }
}

/// The arguments of a request, as the code that `#[job]` generates gathers them.
pub struct Draft {
    spec: &'static JobSpec,
    args: Result<Vec<u8>, String>,
}

/// What a job's parameter can be, unless it is `#[state]` or `#[tx]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored as an argument of a job",
    note = "derive serde's `Serialize` and `Deserialize` for it, or take it as `#[state] name: &{Self}`"
)]
pub trait Argument: Serialize {}

#[diagnostic::do_not_recommend]
impl<T: Serialize> Argument for T {}

/// Starts a request for the job that `spec` describes.
pub fn request(spec: &'static JobSpec) -> Draft {
    let mut args = Vec::with_capacity(64);
    args.push(b'{');
    Draft { spec, args: Ok(args) }
}

impl Draft {
    /// Adds the value of the parameter `name`.
    pub fn arg(mut self, name: &str, value: &impl Argument) -> Self {
        self.args = self.args.and_then(|mut args| {
            if args.len() > 1 {
                args.push(b',');
            }
            json::write(&mut args, name)?;
            args.push(b':');
            json::write(&mut args, value)
                .map_err(|reason| format!("argument `{name}` cannot be stored: {reason}"))?;
            Ok(args)
        });
        self
    }

    /// Ends the arguments.
    pub fn finish<T>(self) -> Request<T> {
        let args = self.args.and_then(|mut args| {
            args.push(b'}');
            String::from_utf8(args).map_err(|error| error.to_string())
        });
        Request::new(self.spec, args)
    }
}
