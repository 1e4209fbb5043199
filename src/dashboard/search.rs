//! A job filter, as it is written in a page's address.

use std::time::{SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use maud::{Markup, html};

use super::params::Params;
use super::problem::Problem;
use crate::admin::{FailureGroup, Filter};
use crate::{JobId, Status, duration};

/// The fields, which are named as the filters of the command line are.
pub const FIELDS: [&str; 11] = [
    "status", "name", "queue", "key", "tag", "parent", "step", "pattern", "error", "since", "until",
];

#[derive(Clone)]
pub struct Search(pub Params);

impl Search {
    /// The filter's fields among `query`.
    pub fn new(query: &Params) -> Self {
        // A group may have an empty step or pattern. Elsewhere, empty means any.
        let is_group = query.all("pattern").next().is_some();
        let counts = |(name, value): &(&str, &str)| {
            FIELDS.contains(name)
                && (!value.is_empty() || (is_group && matches!(*name, "step" | "pattern")))
        };
        Self(query.iter().filter(counts).collect())
    }

    /// Those of its jobs that are in `group`.
    pub fn in_group(&self, group: &FailureGroup) -> Params {
        let params = self.0.clone().with("status", group.status).with("name", &group.name);
        let step = self.0.get("step").unwrap_or(&group.step);
        params.with("step", step).with("pattern", &group.pattern)
    }

    pub fn status(&self) -> Result<Option<Status>, Problem> {
        self.0.get("status").map(str::parse::<Status>).transpose().map_err(Problem::invalid)
    }

    /// Spans count back from `now`.
    pub fn filter(&self, now: SystemTime) -> Result<Filter, Problem> {
        let text = |name| self.0.all(name).next().map(str::to_owned);
        let time = |name| self.0.get(name).map(|text| moment(text, now)).transpose();
        let (since, until) = (time("since")?, time("until")?);
        if since.zip(until).is_some_and(|(since, until)| since > until) {
            return Err(Problem::invalid("`since` is later than `until`; swap them"));
        }
        Ok(Filter {
            status: self.status()?,
            name: text("name"),
            queue: text("queue"),
            key: text("key"),
            tag: text("tag"),
            parent: self.0.get("parent").map(job_id).transpose()?,
            step: text("step"),
            pattern: text("pattern"),
            error: text("error"),
            since,
            until,
            ..Filter::default()
        })
    }

    /// A labelled input for one field.
    pub fn input(&self, name: &str, label: &str, hint: &str) -> Markup {
        html! {
            label.field {
                (label)
                input name=(name) value=[self.0.get(name)] placeholder=(hint)
                    autocapitalize="off" spellcheck="false";
            }
        }
    }

    /// Carries the fields that a form does not show.
    pub fn hidden(&self, names: &[&str]) -> Markup {
        html! {
            @for (name, value) in self.0.only(names).iter() {
                input type="hidden" name=(name) value=(value);
            }
        }
    }
}

pub fn job_id(text: &str) -> Result<JobId, Problem> {
    text.parse().map_err(|_| Problem::invalid(format!("{text:?} is not the id of a job")))
}

/// A span before `now`, or a date and time. Without an offset that is in UTC, as the pages' are.
pub fn moment(text: &str, now: SystemTime) -> Result<SystemTime, Problem> {
    let text = text.trim();
    if let Ok(span) = duration::parse(text.trim_end_matches("ago")) {
        return Ok(now.checked_sub(span).unwrap_or(UNIX_EPOCH).max(UNIX_EPOCH));
    }
    let bare = text.trim_end_matches("UTC").trim_end();
    let forms = [text.to_owned(), format!("{bare}Z"), format!("{bare}T00:00Z")];
    let time = forms.iter().find_map(|form| form.parse::<Timestamp>().ok());
    time.and_then(|time| time.try_into().ok()).ok_or_else(|| {
        Problem::invalid(format!(
            "{text:?} is not a time; write a span such as 2h, or a time in UTC such as \
             2027-01-31 14:30"
        ))
    })
}
