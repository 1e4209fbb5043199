//! Finding jobs, and looking at one.

use std::time::SystemTime;

use relino::StepStatus;
use relino::admin::WaitsFor;

use super::*;

#[tokio::test]
async fn each_filter_lists_and_counts_the_same_jobs() {
    let desk = Desk::new(ORDER).await;
    let mut failed = Vec::new();
    for order in 0..4 {
        failed.push(desk.put(admin_order(order).key(order).tag("t"), Status::Failed).await.id());
    }
    let retrying = desk.put(admin_order(8).retries(1).backoff(DAY), Status::Retrying).await.id();
    let queued = desk.put(admin_order(9).queue("later").delay(DAY), Status::Queued).await.id();
    let tried = [&failed[..], &[retrying]].concat();

    let any = Filter::default;
    let cases = [
        (any(), [&tried[..], &[queued]].concat()),
        (Filter::status(Status::Failed), failed.clone()),
        (Filter::status(Status::Retrying), vec![retrying]),
        (Filter::status(Status::Succeeded), vec![]),
        (Filter { name: some("admin_other"), ..any() }, vec![]),
        (Filter { queue: some("later"), ..any() }, vec![queued]),
        (Filter { key: some("1"), ..any() }, vec![failed[1]]),
        (Filter { tag: some("t"), ..any() }, failed.clone()),
        (Filter { step: some("charge"), ..any() }, tried.clone()),
        (Filter { step: some("reserve"), ..any() }, vec![]),
        (Filter { error: some("GATEWAY"), ..any() }, tried),
        (Filter { error: some("%"), ..any() }, vec![]),
        (Filter { parent: Some(failed[0]), ..any() }, vec![]),
        (Filter { until: Some(SystemTime::now() - DAY), ..any() }, vec![]),
    ];
    for (filter, mut expected) in cases {
        expected.sort();
        assert_eq!(desk.ids(&filter).await, expected, "{filter:?}");
        assert_eq!(desk.list(&filter, 2).await.len(), expected.len(), "{filter:?} in pages");
        assert_eq!(desk.count(&filter).await.unwrap(), expected.len() as u64, "{filter:?}");
    }
}

#[tokio::test]
async fn failures_that_differ_only_in_a_number_are_one_group() {
    let desk = Desk::new(ORDER).await;
    for order in [1, 20, 300] {
        desk.put(admin_order(order), Status::Failed).await;
    }
    let [group] = desk.failures(&Filter::default()).await.unwrap().groups.try_into().unwrap();
    assert_eq!((&*group.name, &*group.step, group.jobs), ("admin_order", "charge", 3));
    assert_eq!(desk.count(&group.filter()).await.unwrap(), 3);
}

#[tokio::test]
async fn a_job_is_shown_with_its_steps_and_attempts_or_what_it_waits_for() {
    let desk = Desk::new(ORDER).await;
    let job = desk.detail(&desk.put(admin_order(7).retries(2), Status::Failed).await).await;
    assert_eq!((&*job.args, job.summary.attempt), (r#"{"order":7}"#, 3));
    assert_eq!(job.failures.len(), 6, "each attempt, and the try of its step");
    let steps = Vec::from_iter(job.steps.iter().map(|step| step.status()));
    assert_eq!(steps, [StepStatus::Succeeded, StepStatus::Failed]);

    let later = desk.put(admin_order(8).delay(DAY), Status::Queued).await;
    assert_eq!(desk.detail(&later).await.waits_for, [WaitsFor::Time]);
    assert!(matches!(desk.job(JobId::generate()).await, Err(Error::NotFound(_))));
}
