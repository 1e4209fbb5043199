//! A job on its way into the database.

use std::borrow::Cow;
use std::time::Duration;

use crate::id::JobId;
use crate::job::Options;
use crate::lane::Lane;
use crate::name;
use crate::spec::JobSpec;
use crate::time::{self, Millis};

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
    /// The other names of its job, under which its key may have been taken.
    pub aliases: Vec<String>,
    /// Whether it replaces a job that has its key and has not started.
    pub is_debounced: bool,
    /// Whether it was made without its job's code, and has yet to be given a published spec.
    pub lacks_spec: bool,
}

impl NewJob {
    /// A job that is due at once.
    pub fn new(spec: &JobSpec, args: String, options: Options) -> Self {
        let mut job = Self::stored(Cow::Borrowed(spec.name), args, options);
        job.stamp(spec);
        job
    }

    /// A job that is due at once, from the parts of one that was stamped before.
    pub fn stored(lane: Cow<'static, str>, args: String, options: Options) -> Self {
        Self {
            id: JobId::generate(),
            lane,
            args,
            due: Due::NOW,
            options,
            key_ttl: JobSpec::DEFAULT.key_ttl,
            aliases: Vec::new(),
            is_debounced: false,
            lacks_spec: false,
        }
    }

    /// Notes what a process without the job's code must know of `spec`.
    pub fn stamp(&mut self, spec: &JobSpec) {
        let retention = spec.retention(self.options.key.as_deref());
        let options = &mut self.options;
        options.version = (spec.version != JobSpec::DEFAULT.version).then_some(spec.version);
        options.keep = (retention != JobSpec::DEFAULT.keep).then(|| time::span(retention));
        self.key_ttl = spec.key_ttl;
        self.aliases = spec.aliases.iter().map(|alias| (*alias).to_owned()).collect();
    }

    /// The name of the job.
    pub fn name(&self) -> &str {
        Lane::parse(&self.lane).name
    }

    /// The name under which its key is taken. All schedules share one, whatever their lane.
    pub fn key_name(&self) -> &str {
        if self.lane.starts_with(name::SCHEDULE) { name::SCHEDULE } else { self.name() }
    }

    /// About how many bytes it adds to a statement.
    pub fn weight(&self) -> usize {
        let texts = self.options.tags.iter().chain(&self.options.key);
        let texts = texts.chain(self.options.position.iter().map(|position| &position.sequence));
        let texts = texts.chain(self.options.trace.values());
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
