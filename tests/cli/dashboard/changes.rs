//! What the forms do.

use relino::{JobId, Status};
use serde_json::json;

use super::scene::{Scene, TEXT};
use super::visitor::{Reply, Visitor};
use crate::app::{App, broken, echo};
use crate::jobs::{approval, payout};
use crate::support::{millis, output, reaches};

async fn apply(visitor: &Visitor, action: &str, job: JobId) -> Reply {
    let id = job.to_string();
    let form = [("action", action), ("scope", "job"), ("id", &id), ("stage", "apply")];
    visitor.post("change", &form).await
}

#[tokio::test]
async fn one_job_is_retried_restarted_cancelled_and_deleted() {
    let app = App::new().await;
    let (worker, visitor) = (app.worker(&["broken"]).await, Visitor::operator(&app).await);
    let job = app.job(broken("down".to_owned()), Status::Failed).await;
    app.probe.note("mended");
    visitor.follow(apply(&visitor, "retry", job.id()).await).await.shows("goes on from where");
    reaches(&job, Status::Succeeded).await;
    let again = visitor.follow(apply(&visitor, "restart", job.id()).await).await;
    again.shows("This is the new job").lacks(&job.id().to_string());

    let job = app.job(echo(json!(1)), Status::Queued).await;
    apply(&visitor, "restart", job.id()).await.is(400).shows("has not ended");
    apply(&visitor, "cancel", job.id()).await.is(303);
    reaches(&job, Status::Cancelled).await;
    visitor.follow(apply(&visitor, "delete", job.id()).await).await.shows("was deleted");
    apply(&visitor, "delete", job.id()).await.is(404);
    worker.shutdown().await;
}

#[tokio::test]
async fn a_bulk_change_asks_first_and_spares_what_failed_meanwhile() {
    let app = App::new().await;
    let (worker, visitor) = (app.worker(&["broken"]).await, Visitor::operator(&app).await);
    let early = app.job(broken("early".to_owned()), Status::Failed).await;
    let form = [("action", "delete"), ("scope", "matching")];
    let question = visitor.post("change?status=failed", &form).await.shows("Delete 1 job?");
    assert_eq!(early.status().await.unwrap(), Status::Failed);

    let late = app.job(broken("late".to_owned()).delay(millis(5)), Status::Failed).await;
    let as_of = &question.values(r#"name="as_of" value=""#)[0];
    let form = [&form[..], &[("as_of", as_of), ("stage", "apply")]].concat();
    visitor.post("change?status=failed", &form).await.is(200).shows("Deleted 1 job");
    assert!(early.status().await.is_err());
    assert_eq!(late.status().await.unwrap(), Status::Failed);
    worker.shutdown().await;
}

#[tokio::test]
async fn retries_are_spread_over_time() {
    let app = App::new().await;
    let (worker, visitor) = (app.worker(&["broken"]).await, Visitor::operator(&app).await);
    let first = app.job(broken("down".to_owned()), Status::Failed).await;
    let second = app.job(broken("down".to_owned()), Status::Failed).await;
    app.probe.note("mended");
    let form = [("action", "retry"), ("scope", "matching"), ("spread", "6h"), ("stage", "apply")];
    visitor.post("change?name=broken", &form).await.shows("Retried 2 jobs");
    reaches(&first, Status::Succeeded).await;
    visitor.get(&format!("jobs/{}", second.id())).await.shows("in 2h 5");
    worker.shutdown().await;
}

#[tokio::test]
async fn a_wrong_form_says_why_and_changes_nothing() {
    let app = App::new().await;
    let visitor = Visitor::operator(&app).await;
    let job = app.job(echo(json!(1)), Status::Queued).await;
    let signal = format!("jobs/{}/signal", job.id());
    for (path, form, reason) in [
        ("change?nmae=other", "action=delete&scope=matching", "no filter named"),
        ("change?status=dead", "action=delete&scope=matching", "failed"),
        ("change", "action=delete&scope=selected", "No job is selected"),
        ("change", "action=delete&scope=selected&id=42", "not the id of a job"),
        ("change", "action=delete", "is missing"),
        ("change", "action=purge&scope=matching", "not an action"),
        ("change", "action=retry&scope=matching&spread=5", "not a duration"),
        ("pauses", "action=pause", "either"),
        ("sequences", "name=a&position=0", "from 1"),
        (&signal, "name=a&value=yes", "needs its quotes"),
    ] {
        let fields = form.split('&').filter_map(|field| field.split_once('='));
        let form: Vec<_> = fields.chain([("stage", "apply")]).collect();
        visitor.post(path, &form).await.is(400).shows(reason);
    }
    assert_eq!(job.status().await.unwrap(), Status::Queued);
}

#[tokio::test]
async fn a_job_is_signalled_and_a_step_in_doubt_is_settled() {
    let app = App::new().await;
    let worker = app.worker(&["approval", "payout"]).await;
    let visitor = Visitor::operator(&app).await;
    let job = app.job(approval(), Status::Waiting).await;
    let (page, most) = (format!("jobs/{}", job.id()), u64::MAX.to_string());
    visitor.get(&page).await.shows("It waits for the signal budget");
    visitor.post(&format!("{page}/signal"), &[("name", "budget"), ("value", &most)]).await.is(303);
    assert_eq!(output(&job).await, Some(u64::MAX));
    visitor.post(&format!("{page}/signal"), &[("name", "budget")]).await.is(409);

    for (account, verdict, result) in [(1, "done", "receipt"), (2, "not_done", "wired again")] {
        let job = app.job(payout(account), Status::Failed).await;
        let page = format!("jobs/{}", job.id());
        visitor.get(&page).await.shows("Did the step wire take effect?");
        let form = [("step", "wire"), ("verdict", verdict), ("output", r#""receipt""#)];
        visitor.post(&format!("{page}/settle"), &form).await.is(303);
        assert_eq!(output(&job).await, result);
    }
    worker.shutdown().await;
}

#[tokio::test]
async fn queues_names_schedules_and_sequences_are_steered() {
    let app = App::new().await;
    let (scene, visitor) = (Scene::new(&app).await, Visitor::operator(&app).await);
    let admin = app.relino.admin();
    for (action, is_paused) in [("pause", true), ("resume", false)] {
        for (path, field) in [("pauses", "queue"), ("pauses", "name"), ("schedules", "name")] {
            visitor.follow(visitor.post(path, &[("action", action), (field, TEXT)]).await).await;
        }
        let (pauses, schedule) =
            (admin.pauses().await.unwrap(), admin.schedule(TEXT).await.unwrap());
        let paused = [pauses.queues.contains(TEXT), pauses.jobs.contains(TEXT), schedule.is_paused];
        assert_eq!(paused, [is_paused; 3]);
    }
    let run = visitor.post("schedules", &[("action", "trigger"), ("name", TEXT)]).await;
    visitor.follow(run).await.shows("The schedule started this run");
    visitor.post("schedules", &[("action", "trigger"), ("name", "other")]).await.is(404);

    let skip = [("name", TEXT), ("position", "1"), ("stage", "apply")];
    visitor.post("sequences", &skip[..2]).await.shows("Skip position 1");
    visitor.get("sequences").await.shows(TEXT);
    visitor.follow(visitor.post("sequences", &skip).await).await.shows("No sequence is blocked");
    scene.worker.shutdown().await;
}
