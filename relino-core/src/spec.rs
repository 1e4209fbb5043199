//! What `#[job]` and `#[step]` declare. Specs live in the program and are never stored, so a
//! deploy can correct them.

use std::time::Duration;

use crate::backoff::Backoff;
use crate::rate::Rate;
use crate::route::Route;
use crate::schedule::Schedule;

/// The queue of a job that names none.
pub const DEFAULT_QUEUE: &str = "default";

const WEEK: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// The options of one `#[job]`.
#[derive(Debug)]
pub struct JobSpec {
    /// The name that requests are stored under.
    pub name: &'static str,
    /// Former names, whose stored jobs this code also runs.
    pub aliases: &'static [&'static str],
    /// What the job is for.
    pub description: &'static str,
    /// The names of its arguments.
    pub params: &'static [&'static str],
    /// Stamped on each request, so that code can tell old jobs from new.
    pub version: u32,
    /// The group of jobs that shares slots.
    pub queue: &'static str,
    /// Within a queue, a higher priority runs first.
    pub priority: i16,
    /// How long an idempotency key outlasts its job.
    pub key_ttl: Duration,
    /// Attempts after the first.
    pub retries: u32,
    /// The delay before each retry.
    pub backoff: Backoff,
    /// The running time of one attempt, waits not counted.
    pub timeout: Option<Duration>,
    /// Whether a retry starts again from the first step.
    pub reentrant: bool,
    /// How long a succeeded or cancelled job stays.
    pub keep: Duration,
    /// When the job runs by itself.
    pub schedule: Option<Schedule>,
    /// How many may run at once in the whole cluster, for the job or for each key.
    pub concurrency: Option<u32>,
    /// How often an attempt may start in the whole cluster, for the job or for each key.
    pub rate: Option<Rate>,
    /// The name under which jobs and steps share that limit.
    pub rate_name: Option<&'static str>,
    /// The number of parts that one run is split into.
    pub shards: u32,
    /// How its node is chosen.
    pub route: Route,
    /// Whether its `tracing` events are stored.
    pub log: bool,
}

impl JobSpec {
    /// The value of each option that an attribute leaves out.
    pub const DEFAULT: Self = Self {
        name: "",
        aliases: &[],
        description: "",
        params: &[],
        version: 1,
        queue: DEFAULT_QUEUE,
        priority: 0,
        key_ttl: WEEK,
        retries: 10,
        backoff: Backoff::DEFAULT,
        timeout: None,
        reentrant: false,
        keep: WEEK,
        schedule: None,
        concurrency: None,
        rate: None,
        rate_name: None,
        shards: 1,
        route: Route::Any,
        log: false,
    };

    /// Whether a run is done by parts.
    pub fn is_split(&self) -> bool {
        self.shards > 1 || self.route == Route::Broadcast
    }

    /// Whether it is a built-in job that must go on, whatever befalls it.
    pub fn is_endless(&self) -> bool {
        self.name.starts_with(crate::name::RESERVED) && self.retries == u32::MAX
    }

    /// How long history must hold a job that ended well: a key needs its job for `key_ttl`.
    pub fn retention(&self, key: Option<&str>) -> Duration {
        match key {
            Some(_) => self.keep.max(self.key_ttl),
            None => self.keep,
        }
    }
}

/// The options of one `#[step]`.
#[derive(Debug)]
pub struct StepSpec {
    /// With the key, the step's identity inside a job.
    pub name: &'static str,
    /// Former names, whose records count as this step's.
    pub aliases: &'static [&'static str],
    /// Tries after the first, taken from the step's own budget.
    pub retries: u32,
    /// The delay before each of those tries.
    pub backoff: Backoff,
    /// The running time of one try.
    pub timeout: Option<Duration>,
    /// `Some(true)`: run on every pass. `Some(false)`: succeed once, even in a reentrant job.
    pub reentrant: Option<bool>,
    /// Whether an unknown end puts the job in doubt instead of running the step again.
    pub at_most_once: bool,
    /// Whether the step has an undo step.
    pub undo: bool,
    /// Whether the step has a `#[tx]` parameter, so that its end is never unknown.
    pub transactional: bool,
    /// How often a try may start in the whole cluster, for the step or for each key.
    pub rate: Option<Rate>,
    /// The name under which jobs and steps share that limit.
    pub rate_name: Option<&'static str>,
}

impl StepSpec {
    /// The value of each option that an attribute leaves out.
    pub const DEFAULT: Self = Self {
        name: "",
        aliases: &[],
        retries: 0,
        backoff: Backoff::DEFAULT,
        timeout: None,
        reentrant: None,
        at_most_once: false,
        undo: false,
        transactional: false,
        rate: None,
        rate_name: None,
    };

    /// Whether one success stands even when a reentrant job starts again.
    pub fn succeeds_once(&self) -> bool {
        self.reentrant == Some(false) || self.at_most_once || self.undo || self.transactional
    }

    /// Whether the start is recorded, so that a crash in the middle can be told from no start.
    pub fn records_start(&self) -> bool {
        (self.at_most_once || self.undo) && !self.transactional
    }
}
