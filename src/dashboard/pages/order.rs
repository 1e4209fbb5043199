//! What a form asks to be done to jobs.

use std::time::{Duration, SystemTime};

use crate::admin::{Action, Filter};
use crate::dashboard::params::Params;
use crate::dashboard::problem::Problem;
use crate::dashboard::search::{self, Search};
use crate::dashboard::view::text;
use crate::{JobId, duration};

pub const ACTIONS: [Action; 4] = [Action::Retry, Action::Restart, Action::Cancel, Action::Delete];

pub enum Scope {
    /// The job whose page the form is on.
    Job(JobId),
    Selected(Vec<JobId>),
    Matching,
}

/// What a form asks for.
pub struct Order {
    pub action: Action,
    pub scope: Scope,
    pub search: Search,
    /// When the question was first asked. What has ended or been enqueued since is left alone.
    pub as_of: SystemTime,
    pub spread: Duration,
}

impl Order {
    pub fn read(query: &Params, form: &Params, now: SystemTime) -> Result<Self, Problem> {
        // A filter that is mistyped must not widen a change.
        if let Some((name, _)) = query.iter().find(|(name, _)| !search::FIELDS.contains(name)) {
            return Err(Problem::invalid(format!("there is no filter named {name:?}")));
        }
        let word = form.required("action")?;
        let action = ACTIONS.into_iter().find(|action| text::word(action) == word);
        let mut ids = form.all("id").map(search::job_id).collect::<Result<Vec<_>, _>>()?;
        ids.sort_unstable();
        ids.dedup();
        let scope = match (form.required("scope")?, ids.as_slice()) {
            ("job", [id]) => Scope::Job(*id),
            ("selected", [_, ..]) => Scope::Selected(ids),
            ("matching", _) => Scope::Matching,
            _ => return Err(Problem::invalid("no job is selected; tick some, or choose all")),
        };
        let spread = duration::parse(form.get("spread").unwrap_or("0"));
        Ok(Self {
            action: action.ok_or_else(|| Problem::invalid(format!("{word:?} is not an action")))?,
            scope,
            search: Search::new(query),
            as_of: form.get("as_of").map_or(Ok(now), |time| search::moment(time, now))?,
            spread: spread.map_err(Problem::invalid)?,
        })
    }

    /// The jobs that it is about.
    pub fn filter(&self) -> Result<Filter, Problem> {
        Ok(match &self.scope {
            Scope::Job(id) => Filter::ids([*id]),
            Scope::Selected(ids) => Filter::ids(ids.iter().copied()),
            Scope::Matching => self.action.within_reach(self.search.filter(self.as_of)?),
        })
    }

    /// The same, without the jobs that came while the question waited.
    pub fn pinned_filter(&self) -> Result<Filter, Problem> {
        Ok(match self.scope {
            Scope::Matching => self.action.as_of(self.as_of, self.filter()?),
            _ => self.filter()?,
        })
    }
}
