//! Schedules and their next ticks.

use std::time::SystemTime;

use axum::response::IntoResponse;
use maud::{Markup, html};

use super::PAGE_SIZE;
use crate::admin::{ScheduleInfo, ScheduleStatus};
use crate::dashboard::params::Params;
use crate::dashboard::problem::{Answer, Problem};
use crate::dashboard::view::layout::Page;
use crate::dashboard::view::notice::Done;
use crate::dashboard::view::{parts, text};
use crate::dashboard::visit::Visit;

pub async fn show(visit: Visit) -> Answer {
    let (admin, after) = (&visit.admin, visit.query.word("after")?);
    let (page, now) = tokio::try_join!(admin.schedules(after, PAGE_SIZE), admin.now())?;
    let about = "Jobs that run by themselves. The ticks that fall in a pause are not made up for.";
    let body = html! {
        header.top { (parts::heading("Schedules", about)) }
        section #schedules .card data-live {
            @if page.items.is_empty() {
                (parts::empty("No schedules", "A job with `cron`, `every` or `fixed_delay` has one."))
            } @else {
                table.stacks {
                    thead { tr {
                        th { "Schedule" } th { "Status" } th { "Timing" } th { "Next ticks" }
                        th { "Last run" } th { span.unseen { "Actions" } }
                    } }
                    tbody { @for schedule in &page.items { (row(&visit, schedule, now)) } }
                }
            }
        }
        (parts::pager(&visit, "schedules", &Params::default(), &page))
    };
    Ok(Page::new("Schedules", Some("schedules")).render(&visit, body).into_response())
}

fn row(visit: &Visit, info: &ScheduleInfo, now: SystemTime) -> Markup {
    let status = info.status();
    let tone = match status {
        ScheduleStatus::Active => "good",
        ScheduleStatus::Paused => "warn",
        ScheduleStatus::Orphaned => "bad",
        _ => "plain",
    };
    let (action, label) = if info.is_paused { ("resume", "Resume") } else { ("pause", "Pause") };
    let buttons = html! {
        button.small name="action" value="trigger" aria-label={ "Run now: " (info.name) } { "Run now" }
        button.small name="action" value=(action) aria-label={ (label) " " (info.name) } { (label) }
    };
    let url = visit.root.link("schedules", &visit.query.only(&["after"]));
    html! {
        tr {
            td {
                a.name href=(visit.root.jobs_with("name", &info.job)) { (info.name) }
                @if info.is_declared {
                    small { "declared in code" }
                } @else {
                    small { "runs " bdi { (info.job) } " " span.mono { (text::cut(&info.args, 60)) } }
                }
            }
            td data-label="Status" { (parts::badge(tone, &text::word(status))) }
            td data-label="Timing" { span.mono { (info.schedule.timing) } }
            td data-label="Next ticks" {
                @if let Some(next) = info.next_ticks.first() {
                    details {
                        summary { (parts::time(*next, now)) }
                        @for tick in &info.next_ticks { small.mono { (text::stamp(*tick)) } }
                    }
                } @else { (parts::dash()) }
            }
            td data-label="Last run" { div { (last_run(visit, info, now)) } }
            td.end { (parts::form(visit, &url, &[("name", &info.name)], buttons)) }
        }
    }
}

fn last_run(visit: &Visit, info: &ScheduleInfo, now: SystemTime) -> Markup {
    html! {
        @match (info.runs.last(), info.last_ended_at) {
            (Some(run), _) => { (parts::job_link(&visit.root, *run)) }
            (None, Some(end)) => { "ended " (parts::time(end, now)) }
            (None, None) => { (parts::dash()) }
        }
        @if info.consecutive_failures > 0 {
            small.error { (text::plural(info.consecutive_failures.into(), "failure")) " in a row" }
        }
        @if let Some(missed) = info.missed_at { small { "missed a tick " (parts::time(missed, now)) } }
    }
}

pub async fn change(visit: Visit, form: Params) -> Answer {
    let (admin, name) = (&visit.admin, form.required("name")?);
    match form.required("action")? {
        "pause" => {
            admin.pause_schedule(name).await?;
            Ok(visit.finish("schedules", Done::PAUSED))
        }
        "resume" => {
            admin.resume_schedule(name).await?;
            Ok(visit.finish("schedules", Done::RESUMED))
        }
        "trigger" => {
            let run = admin.trigger(name).await?;
            let done = if run.is_duplicate() { Done::OVERLAPPED } else { Done::TRIGGERED };
            Ok(visit.finish(&format!("jobs/{}", run.id()), done))
        }
        other => Err(Problem::invalid(format!("{other:?} is not an action"))),
    }
}
