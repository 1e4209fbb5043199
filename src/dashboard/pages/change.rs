//! Retries, restarts, cancels and deletes: one job, the selected ones, or all that match a filter.
//!
//! The filter is in the address and the rest in the form. A form is answered with a question, until
//! it comes back with `stage=apply`.

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use tokio::sync::watch;

use super::confirm::{self, Forecast, Outcome};
use super::order::{ACTIONS, Order, Scope};
use crate::admin::{Action, Admin, MAX_PAGE, Report};
use crate::dashboard::params::Params;
use crate::dashboard::problem::{Answer, Problem};
use crate::dashboard::view::notice::Done;
use crate::dashboard::visit::Visit;
use crate::{JobId, Status};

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
    let counts = admin.counts(&order.filter()?).await?;
    let jobs = counts.iter().map(|(_, count)| count.jobs).sum();
    let is_exact = counts.iter().all(|(_, count)| count.is_exact);
    if is_exact && jobs <= MAX_PAGE as u64 {
        dry_run(admin, order).await
    } else {
        Ok(Forecast::Counted { jobs, is_exact })
    }
}

async fn dry_run(admin: &Admin, order: &Order) -> Result<Forecast, Problem> {
    Ok(Forecast::Tried(admin.change(order.action, order.pinned_filter()?).dry_run(true).await?))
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
    let (tell, progress) = watch::channel(Report::default());
    let change = visit.admin.change(order.action, order.pinned_filter()?).spread(order.spread);
    let change = change.on_progress(move |report| _ = tell.send_replace(report.clone()));
    // On a task of its own, so that a closed tab does not leave the change half done.
    let task = tokio::spawn(change.into_future());
    let end = tokio::time::timeout(PATIENCE, task).await;
    let report = progress.borrow().clone();
    let stopped = |problem: Problem| (problem.status, Outcome::Stopped(problem.message));
    let (status, outcome) = match end {
        Ok(Ok(Ok(report))) => {
            return Ok(confirm::outcome(visit, order, &report, &Outcome::Done).into_response());
        }
        Ok(Ok(Err(error))) => stopped(error.into()),
        Ok(Err(error)) => {
            stopped(Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
        }
        Err(_) => (StatusCode::ACCEPTED, Outcome::Running),
    };
    Ok((status, confirm::outcome(visit, order, &report, &outcome)).into_response())
}
