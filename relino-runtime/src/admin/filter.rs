//! Which jobs a list, a count or a change is about.

use std::time::SystemTime;

use relino_core::failure::Failure;
use relino_core::id::JobId;
use relino_core::lane::Lane;
use relino_core::name::{self, RESERVED};
use relino_core::path::without_keys;
use relino_core::status::Status;
use relino_core::time::{self, Millis, NEVER};

use super::view::JobSummary;
use crate::error::{Error, Result};
use crate::store::cluster::Members;

/// Chooses jobs. A job must meet every field that is set, so the default chooses all.
///
/// relino's own jobs are left out, unless they have failed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    /// One of these jobs.
    pub ids: Option<Vec<JobId>>,
    /// Where it stands.
    pub status: Option<Status>,
    /// If set, it has not ended.
    pub is_live: bool,
    /// Its name.
    pub name: Option<String>,
    /// Its queue. A job's own queue is known only while a node that has its code is live.
    pub queue: Option<String>,
    /// Its idempotency key. Of the jobs of one name that have had the key, only the latest is found.
    pub key: Option<String>,
    /// One of its tags.
    pub tag: Option<String>,
    /// The job that spawned it.
    pub parent: Option<JobId>,
    /// The step that its last error came from, with keys or without. `""` stands for no step.
    pub step: Option<String>,
    /// Text in its last error, in any case.
    pub error: Option<String>,
    /// The [`Failure::pattern`] of its last error.
    pub pattern: Option<String>,
    /// It ended, or if it is live was enqueued, at this time or later.
    pub since: Option<SystemTime>,
    /// It did so before this time.
    pub until: Option<SystemTime>,
}

impl Filter {
    /// The jobs that have `status`.
    pub fn status(status: Status) -> Self {
        Self { status: Some(status), ..Self::default() }
    }

    /// The jobs with these ids.
    pub fn ids(ids: impl IntoIterator<Item = JobId>) -> Self {
        Self { ids: Some(ids.into_iter().collect()), ..Self::default() }
    }

    /// Whether the indexes alone tell how many jobs it chooses. Otherwise a count reads each job.
    pub fn is_quick_to_count(&self) -> bool {
        Status::ALL.into_iter().all(|status| !self.allows_status(status) || self.is_indexed(status))
    }

    pub(super) fn check(&self) -> Result<()> {
        let texts = [("tag", &self.tag), ("step", &self.step), ("pattern", &self.pattern)];
        for (what, text) in texts {
            if text.as_ref().is_some_and(|text| text.contains(char::is_control)) {
                return Err(Error::Invalid(format!(
                    "the {what} has a control character; remove it"
                )));
            }
        }
        for (what, name) in [("job name", &self.name), ("queue", &self.queue), ("tag", &self.tag)] {
            name.iter()
                .try_for_each(|text| name::check_length(what, text))
                .map_err(Error::Invalid)?;
        }
        self.key.iter().try_for_each(|key| name::check_key("key", key)).map_err(Error::Invalid)
    }

    /// Whether it asks about the last error. That of a job which went on to succeed does not count.
    pub(super) fn is_about_errors(&self) -> bool {
        self.step.is_some() || self.error.is_some() || self.pattern.is_some()
    }

    /// Whether it names its jobs by something other than their lane, status and end.
    pub(super) fn is_by_id(&self) -> bool {
        self.ids.is_some() || self.key.is_some() || self.parent.is_some() || self.tag.is_some()
    }

    /// Whether the indexes alone tell which jobs of `status` it chooses.
    pub(super) fn is_indexed(&self, status: Status) -> bool {
        let is_timed = self.since.is_some() || self.until.is_some();
        let is_grouped = status == Status::Failed
            && self.error.is_none()
            && self.step.as_ref().is_some_and(|step| !step.contains('['));
        !self.is_by_id()
            && (status.has_ended() || !is_timed)
            && (is_grouped || !self.is_about_errors())
    }

    pub(super) fn allows_status(&self, status: Status) -> bool {
        self.status.is_none_or(|wanted| wanted == status)
            && !(self.is_live && status.has_ended())
            && !(self.is_about_errors() && matches!(status, Status::Queued | Status::Succeeded))
    }

    pub(super) fn allows_lane(
        &self,
        lane: &str,
        status: Option<Status>,
        members: &Members,
    ) -> bool {
        let lane = Lane::parse(lane);
        (status == Some(Status::Failed) || !lane.name.starts_with(RESERVED))
            && self.name.as_ref().is_none_or(|name| name == lane.name)
            && self.queue.as_ref().is_none_or(|queue| queue == members.queue(lane))
    }

    /// The first and the last stored time that it allows.
    pub(super) fn times(&self) -> (Millis, Millis) {
        (self.since.map_or(0, time::from_system), self.until.map_or(NEVER, time::from_system) - 1)
    }

    /// The range that the `pattern` of a failed job must be in.
    pub(super) fn patterns(&self) -> Option<(String, String)> {
        let step = without_keys(self.step.as_ref()?);
        Some(match &self.pattern {
            Some(pattern) => (format!("{step}\t{pattern}"), format!("{step}\t{pattern}\t")),
            None => (format!("{step}\t"), format!("{step}\n")),
        })
    }

    pub(super) fn allows(&self, job: &JobSummary) -> bool {
        let (since, until) = self.times();
        let is = |wanted: &Option<String>, text: &str| {
            wanted.as_ref().is_none_or(|wanted| wanted == text)
        };
        self.allows_status(job.status)
            && (job.status == Status::Failed || !job.name.starts_with(RESERVED))
            && is(&self.name, &job.name)
            && is(&self.queue, &job.queue)
            && (self.key.is_none() || self.key == job.key)
            && (self.parent.is_none() || self.parent == job.parent)
            && self.tag.as_ref().is_none_or(|tag| job.tags.contains(tag))
            && (since..=until).contains(&time::from_system(job.ended_at.unwrap_or(job.enqueued_at)))
            && (!self.is_about_errors()
                || job.last_error.as_ref().is_some_and(|e| self.allows_error(e)))
    }

    fn allows_error(&self, failure: &Failure) -> bool {
        let is_step = |step: &String| {
            failure.step() == Some(step) || failure.group().split('\t').next() == Some(step)
        };
        let has_text =
            |text: &String| failure.to_string().to_lowercase().contains(&text.to_lowercase());
        self.step.as_ref().is_none_or(is_step)
            && self.error.as_ref().is_none_or(has_text)
            && self.pattern.as_ref().is_none_or(|pattern| *pattern == failure.pattern())
    }
}
