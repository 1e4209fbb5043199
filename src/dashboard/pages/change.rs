//! Retries, restarts, cancels and deletes: one job, the selected ones, or all that match a filter.
//!
//! The filter is in the address and the rest in the form. A form is answered with a question, until
//! it comes back with `stage=apply`.

use std::time::{Duration, SystemTime};

use axum::http::StatusCode;
use axum::response::IntoResponse;
use tokio::sync::watch;

use super::confirm::{self, Forecast, Outcome};
use crate::admin::{Action, Admin, Filter, MAX_PAGE, Report};
use crate::dashboard::params::Params;
use crate::dashboard::problem::{Answer, Problem};
use crate::dashboard::search::{self, Search};
use crate::dashboard::view::notice::Done;
use crate::dashboard::view::text;
use crate::dashboard::visit::Visit;
use crate::{JobId, Status, duration};

const ACTIONS: [Action; 4] = [Action::Retry, Action::Restart, Action::Cancel, Action::Delete];

/// How long a request waits for its change. Proxies often give up after 30 seconds.
const PATIENCE: Duration = Duration::from_secs(20);

/// The actions that make sense for jobs of `status`, or of any.
pub fn offered(status: Option<Status>) -> impl Iterator<Item = Action> {
    let suits = |action, status: Status| match action {
        Action::Retry => matches!(status, Status::Failed | Status::Cancelled | Status::Retrying),
        Action::Restart => status.has_ended(),
        Action::Cancel => !status.has_ended(),
        Action::Delete => !matches!(status, Status::Running | Status::Undoing),
    };
    ACTIONS.into_iter().filter(move |action| status.is_none_or(|status| suits(*action, status)))
}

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
    fn read(query: &Params, form: &Params, now: SystemTime) -> Result<Self, Problem> {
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
    fn filters(&self) -> Result<Vec<Filter>, Problem> {
        Ok(match &self.scope {
            Scope::Job(id) => vec![Filter::ids([*id])],
            Scope::Selected(ids) => vec![Filter::ids(ids.iter().copied())],
            Scope::Matching => self.action.within_reach(self.search.filter(self.as_of)?),
        })
    }

    /// The same, without the jobs that came while the question waited. A cancel is meant to stop
    /// those too, and times would make it read every live job.
    fn pinned_filters(&self) -> Result<Vec<Filter>, Problem> {
        let mut filters = self.filters()?;
        if matches!(self.scope, Scope::Matching) && self.action != Action::Cancel {
            let end = self.as_of + Duration::from_millis(1);
            for filter in &mut filters {
                filter.until = Some(filter.until.map_or(end, |until| until.min(end)));
            }
        }
        Ok(filters)
    }

    /// Counts the selected jobs that no longer exist as skipped.
    fn complete(&self, mut report: Report) -> Report {
        let chosen = match &self.scope {
            Scope::Job(_) => 1,
            Scope::Selected(ids) => ids.len() as u64,
            Scope::Matching => 0,
        };
        let missing = chosen.saturating_sub(report.total());
        report.skipped.extend((missing > 0).then_some(("it no longer exists", missing)));
        report
    }
}

pub async fn submit(visit: Visit, form: Params) -> Answer {
    let order = Order::read(&visit.query, &form, visit.admin.now().await?)?;
    let forecast = match (form.get("stage"), &order.scope) {
        (Some("apply"), Scope::Job(id)) => return apply_to_job(&visit, order.action, *id).await,
        (Some("apply"), _) => return apply(&visit, &order).await,
        (None, Scope::Matching) => forecast(&visit.admin, &order).await?,
        _ => dry_run(&visit.admin, &order).await?,
    };
    Ok(confirm::question(&visit, &order, &forecast).into_response())
}

/// A dry run costs as much as the change, so one that is large waits until it is asked for.
async fn forecast(admin: &Admin, order: &Order) -> Result<Forecast, Problem> {
    let (mut jobs, mut is_exact) = (0, true);
    for filter in order.filters()? {
        for (_, count) in admin.counts(&filter).await? {
            (jobs, is_exact) = (jobs + count.jobs, is_exact && count.is_exact);
        }
    }
    if is_exact && jobs <= MAX_PAGE as u64 {
        dry_run(admin, order).await
    } else {
        Ok(Forecast::Counted { jobs, is_exact })
    }
}

async fn dry_run(admin: &Admin, order: &Order) -> Result<Forecast, Problem> {
    let mut report = Report::default();
    for filter in order.pinned_filters()? {
        report.merge(&admin.change(order.action, filter).dry_run(true).await?);
    }
    Ok(Forecast::Tried(order.complete(report)))
}

async fn apply_to_job(visit: &Visit, action: Action, id: JobId) -> Answer {
    let page = format!("jobs/{}", visit.admin.change_job(action, id).await?);
    Ok(match action {
        Action::Retry => visit.finish(&page, Done::RETRIED),
        Action::Restart => visit.finish(&page, Done::RESTARTED),
        Action::Cancel => visit.finish(&page, Done::CANCELLED),
        Action::Delete => visit.finish("jobs", Done::DELETED),
    })
}

async fn apply(visit: &Visit, order: &Order) -> Answer {
    let (admin, filters) = (visit.admin.clone(), order.pinned_filters()?);
    let (action, spread) = (order.action, order.spread);
    let (tell, progress) = watch::channel(Report::default());
    // On a task of its own, so that a closed tab does not leave the change half done.
    let task = tokio::spawn(async move {
        for filter in filters {
            let before = tell.borrow().clone();
            let add = |report: &Report| {
                let mut sum = before.clone();
                sum.merge(report);
                tell.send_replace(sum);
            };
            admin.change(action, filter).spread(spread).on_progress(add).await?;
        }
        Ok::<_, Problem>(())
    });
    let end = tokio::time::timeout(PATIENCE, task).await;
    let report = progress.borrow().clone();
    let stopped = |problem: Problem| (problem.status, Outcome::Stopped(problem.message));
    let (status, outcome) = match end {
        Ok(Ok(Ok(()))) => {
            let report = order.complete(report);
            return Ok(confirm::outcome(visit, order, &report, &Outcome::Done).into_response());
        }
        Ok(Ok(Err(problem))) => stopped(problem),
        Ok(Err(error)) => {
            stopped(Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
        }
        Err(_) => (StatusCode::ACCEPTED, Outcome::Running),
    };
    Ok((status, confirm::outcome(visit, order, &report, &outcome)).into_response())
}
