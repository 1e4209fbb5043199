//! A job that has not been enqueued yet.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::time::{Duration, SystemTime};

use serde::Serialize;

use crate::backoff::Backoff;
use crate::id::JobId;
use crate::job::Options;
use crate::lane::Lane;
use crate::spec::JobSpec;
use crate::time::{self, Millis};
use crate::{json, name};

const MAX_TAGS: usize = 32;

/// When a job becomes due, by the database's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due {
    /// This long after it is stored.
    After(Duration),
    /// At this time.
    At(Millis),
}

impl Due {
    /// As soon as it is stored.
    pub const NOW: Self = Self::After(Duration::ZERO);
}

/// A call of a `#[job]` function, ready to be enqueued or spawned. `T` is the job's output.
///
/// Its methods override the job's own options for this one job. A value that is not allowed is
/// reported when the request is enqueued.
#[must_use = "a request does nothing until it is enqueued or spawned"]
pub struct Request<T> {
    spec: &'static JobSpec,
    args: Result<String, String>,
    due: Due,
    queue: Option<String>,
    priority: Option<i16>,
    options: Options,
    output: PhantomData<fn() -> T>,
}

impl<T> Request<T> {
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

    /// Forgets the output's type, so that requests for different jobs fit in one list.
    pub fn untyped(self) -> Request<serde_json::Value> {
        self.cast()
    }

    fn cast<U>(self) -> Request<U> {
        let Self { spec, args, due, queue, priority, options, output: _ } = self;
        Request { spec, args, due, queue, priority, options, output: PhantomData }
    }

    /// The name of the job.
    pub fn name(&self) -> &'static str {
        self.spec.name
    }

    /// Checks the request against every limit, and gives it an id.
    #[doc(hidden)]
    pub fn prepare(self, payload_limit: usize) -> Result<NewJob, String> {
        let name = self.spec.name;
        self.check(payload_limit).map_err(|reason| format!("job `{name}`: {reason}"))
    }

    fn check(self, payload_limit: usize) -> Result<NewJob, String> {
        let Self { spec, args, due, queue, priority, options, output: _ } = self;
        let args = args?;
        json::check_size("arguments", &args, payload_limit)?;
        options.key.iter().try_for_each(|key| name::check_key("key", key))?;
        queue.iter().try_for_each(|queue| name::check("queue", queue))?;
        options.tags.iter().try_for_each(|tag| name::check("tag", tag))?;
        if options.tags.len() > MAX_TAGS {
            return Err(format!("it has more tags than the limit of {MAX_TAGS}"));
        }
        let mut job = NewJob::new(spec, args, options);
        job.due = due;
        if queue.is_some() || priority.is_some() {
            job.lane = Lane { name: spec.name, queue: queue.as_deref(), priority }.encode().into();
        }
        Ok(job)
    }
}

impl<T> Clone for Request<T> {
    fn clone(&self) -> Self {
        let (args, queue, options) = (self.args.clone(), self.queue.clone(), self.options.clone());
        Self { args, queue, options, ..*self }
    }
}

impl<T> fmt::Debug for Request<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Request");
        debug.field("name", &self.spec.name).field("due", &self.due).finish_non_exhaustive()
    }
}

/// The arguments of a request, as the code that `#[job]` generates gathers them.
pub struct Draft {
    spec: &'static JobSpec,
    args: Result<Vec<u8>, String>,
}

/// Starts a request for the job that `spec` describes.
pub fn request(spec: &'static JobSpec) -> Draft {
    let mut args = Vec::with_capacity(64);
    args.push(b'{');
    Draft { spec, args: Ok(args) }
}

impl Draft {
    /// Adds the value of the parameter `name`.
    pub fn arg(mut self, name: &str, value: &impl Serialize) -> Self {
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
        let (spec, options) = (self.spec, Options::default());
        Request {
            spec,
            args,
            due: Due::NOW,
            queue: None,
            priority: None,
            options,
            output: PhantomData,
        }
    }
}

/// A checked request, as it goes into the database.
#[derive(Debug)]
pub struct NewJob {
    /// The id that it will have, unless it is a duplicate.
    pub id: JobId,
    /// Its lane, as stored.
    pub lane: Cow<'static, str>,
    /// A JSON object, keyed by parameter name.
    pub args: String,
    /// When it may start.
    pub due: Due,
    /// What is stored beside the arguments.
    pub options: Options,
    /// How long the key of an earlier job of this name outlasts that job.
    pub key_ttl: Duration,
}

impl NewJob {
    /// A job that is due at once.
    pub fn new(spec: &JobSpec, args: String, mut options: Options) -> Self {
        let retention = spec.retention(options.key.as_deref());
        options.version = (spec.version != JobSpec::DEFAULT.version).then_some(spec.version);
        options.keep = (retention != JobSpec::DEFAULT.keep).then(|| time::span(retention));
        let (id, lane) = (JobId::generate(), Cow::Borrowed(spec.name));
        Self { id, lane, args, due: Due::NOW, options, key_ttl: spec.key_ttl }
    }

    /// The name of the job.
    pub fn name(&self) -> &str {
        Lane::parse(&self.lane).name
    }

    /// About how many bytes it adds to a statement.
    pub fn weight(&self) -> usize {
        let texts = self.options.tags.iter().chain(&self.options.key);
        100 + self.lane.len() + self.args.len() + texts.map(|text| 4 * text.len()).sum::<usize>()
    }
}

/// What became of a [`NewJob`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Enqueued {
    /// The job's id, or that of the job which already had its key.
    pub id: JobId,
    /// Whether another job already had its key.
    pub is_duplicate: bool,
}
