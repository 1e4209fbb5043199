//! Retrying, restarting, cancelling and deleting.

use super::*;

#[tokio::test]
async fn a_retry_goes_on_from_the_failed_step_and_a_restart_from_the_top() {
    let desk = Desk::new(ORDER).await;
    let retried = desk.put(admin_order(1), Status::Failed).await;
    let restarted = desk.put(admin_order(2).key("two"), Status::Failed).await;
    desk.probe.note("mended");

    desk.change_job(Action::Retry, retried.id()).await.unwrap();
    assert_eq!(soon(retried.result()).await.unwrap(), 101);
    let successor = desk.change_job(Action::Restart, restarted.id()).await.unwrap();
    assert_eq!(soon(desk.relino().handle::<u32>(successor).result()).await.unwrap(), 102);
    assert_eq!([desk.probe.count("reserve 1"), desk.probe.count("reserve 2")], [1, 2]);

    assert_eq!(desk.detail(&restarted).await.restarted_as, Some(successor));
    assert_eq!(desk.relino().enqueue(admin_order(2).key("two")).await.unwrap().id(), successor);
    assert!(desk.refusal(Action::Restart, &restarted).await.contains("restarted"));
    assert!(desk.refusal(Action::Cancel, &retried).await.contains("already ended"));
}

#[tokio::test]
async fn a_retry_by_filter_gives_a_fresh_budget_and_tells_its_progress() {
    let desk = Desk::new(ORDER).await;
    let chosen = desk.put(admin_order(1).retries(2).tag("chosen"), Status::Failed).await;
    desk.put(admin_order(2), Status::Failed).await;

    let (filter, mut told) = (Filter { tag: some("chosen"), ..Filter::default() }, Vec::new());
    let retry = desk.change(Action::Retry, filter).on_progress(|done| told.push(tally(done)));
    assert_eq!(tally(&retry.await.unwrap()), (1, 0));
    assert_eq!(told, [(1, 0)]);
    reaches(&chosen, Status::Failed).await;
    let runs = ["reserve 1", "charge 1", "charge 2"].map(|step| desk.probe.count(step));
    assert_eq!(runs, [1, 6, 1]);
}

#[tokio::test]
async fn a_dry_run_reports_what_the_change_then_does() {
    let desk = Desk::new(ORDER).await;
    desk.put(admin_order(1), Status::Failed).await;
    for order in [2, 3] {
        desk.put(admin_order(order).delay(DAY), Status::Queued).await;
    }
    for (action, expected, queued) in [(Action::Cancel, (2, 1), 2), (Action::Delete, (3, 0), 0)] {
        let change = || desk.change(action, Filter::default());
        assert_eq!(tally(&change().dry_run(true).await.unwrap()), expected);
        assert_eq!(desk.count(&Filter::default()).await.unwrap(), 3);
        assert_eq!(desk.count(&Filter::status(Status::Queued)).await.unwrap(), queued);
        assert_eq!(tally(&change().await.unwrap()), expected);
    }
    assert_eq!(desk.ids(&Filter::default()).await, []);
    assert_eq!(desk.site.sql("SELECT count(*) FROM ns_record").await, [0]);
}

#[tokio::test]
async fn retries_are_spread_evenly() {
    let mut desk = Desk::new(ORDER).await;
    for order in 0..4 {
        desk.put(admin_order(order), Status::Failed).await;
    }
    desk.stop().await;
    let now = desk.now().await.unwrap();
    let retry = desk.change(Action::Retry, Filter::status(Status::Failed)).spread(DAY * 4);
    assert_eq!(tally(&retry.await.unwrap()), (4, 0));

    let wait = |job: &JobSummary| job.due_at.unwrap().duration_since(now).unwrap_or_default();
    let jobs = desk.list(&Filter::default(), 10).await;
    let mut days = Vec::from_iter(jobs.iter().map(|job| wait(job).div_duration_f32(DAY).round()));
    days.sort_by(f32::total_cmp);
    assert_eq!(days, [0.0, 1.0, 2.0, 3.0]);
}
