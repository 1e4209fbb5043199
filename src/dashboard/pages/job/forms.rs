//! What an operator can do on a job's page.

use axum::extract::Path;
use maud::{Markup, html};

use super::path::JobPath;
use crate::admin::{Action, JobDetail, WaitsFor};
use crate::dashboard::pages::change;
use crate::dashboard::params::Params;
use crate::dashboard::problem::{Answer, Problem};
use crate::dashboard::view::notice::Done;
use crate::dashboard::view::{parts, text};
use crate::dashboard::visit::Visit;

/// A retry is done at once. The other actions ask first.
pub fn actions(visit: &Visit, job: &JobDetail) -> Markup {
    let (url, id) = (visit.root.url("change"), job.summary.id.to_string());
    let form = |action| {
        let word = text::word(action);
        let button = match action {
            Action::Retry => html! { button.primary name="stage" value="apply" { "Retry" } },
            _ => html! { button.danger[action == Action::Delete] { (text::capital(&word)) "…" } },
        };
        parts::form(visit, &url, &[("scope", "job"), ("id", &id), ("action", &word)], button)
    };
    let can_retry = job.in_doubt.is_empty() && job.restarted_as.is_none();
    let actions = change::offered(Some(job.summary.status));
    html! {
        div.actions {
            @for action in actions.filter(|action| can_retry || *action != Action::Retry) {
                (form(action))
            }
        }
    }
}

pub fn doubts(visit: &Visit, job: &JobDetail) -> Markup {
    let url = visit.root.job(job.summary.id) + "/settle";
    html! {
        @for step in &job.in_doubt {
            section.card.doubt {
                h2 { "Did the step " code { (step) } " take effect?" }
                div.inset {
                    p.muted {
                        "Its end is unknown, and it will not run again until someone says. "
                        "Check the system that it calls."
                    }
                    @if visit.can_change {
                        form.inset method="post" action=(url) {
                            input type="hidden" name="step" value=(step);
                            (json_field("output", "If it did, what it would have returned, as JSON"))
                            div.actions {
                                button name="verdict" value="done" { "It took effect" }
                                button name="verdict" value="not_done" { "It did not, and may run again" }
                            }
                        }
                    }
                }
            }
        }
    }
}

pub fn signal_form(visit: &Visit, job: &JobDetail) -> Markup {
    let awaited = job.waits_for.iter().find_map(|wait| match wait {
        WaitsFor::Signal(name) => Some(name),
        _ => None,
    });
    html! {
        @if visit.can_change && !job.summary.status.has_ended() {
            section.card {
                h2 { "Send a signal" }
                form.inset method="post" action={ (visit.root.job(job.summary.id)) "/signal" } {
                    label.field { "Name" input name="name" value=[awaited] required autocapitalize="off"; }
                    (json_field("value", "Value, as JSON"))
                    div.actions { button.primary[awaited.is_some()] { "Send" } }
                }
            }
        }
    }
}

fn json_field(name: &str, label: &str) -> Markup {
    html! {
        label.field {
            (label)
            textarea.mono name=(name) rows="2" placeholder="null" autocapitalize="off" spellcheck="false" {}
        }
    }
}

pub async fn signal(visit: Visit, Path(path): Path<JobPath>, form: Params) -> Answer {
    let job = visit.admin.relino().handle::<()>(path.id()?);
    job.signal(form.required("name")?, form.json("value")?).await?;
    Ok(visit.finish(&format!("jobs/{}", job.id()), Done::SIGNALLED))
}

pub async fn settle(visit: Visit, Path(path): Path<JobPath>, form: Params) -> Answer {
    let (job, step) = (visit.admin.relino().handle::<()>(path.id()?), form.required("step")?);
    match form.required("verdict")? {
        "done" => job.mark_done(step, form.json("output")?).await?,
        "not_done" => job.mark_not_done(step).await?,
        _ => return Err(Problem::invalid("the verdict is `done` or `not_done`")),
    }
    Ok(visit.finish(&format!("jobs/{}", job.id()), Done::SETTLED))
}
