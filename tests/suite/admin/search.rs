//! Finding jobs, and looking at one.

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
        (Filter { name: some("admin_order"), ..Filter::status(Status::Queued) }, vec![queued]),
        (Filter { name: some("admin_other"), ..any() }, vec![]),
        (Filter { queue: some("later"), ..any() }, vec![queued]),
        (Filter { key: some("1"), ..any() }, vec![failed[1]]),
        (Filter { tag: some("t"), ..any() }, failed.clone()),
        (Filter { step: some("charge"), ..any() }, tried.clone()),
        (Filter { step: some("reserve"), ..any() }, vec![]),
        (Filter { error: some("GATEWAY"), ..any() }, tried),
        (Filter { error: some("%"), ..any() }, vec![]),
        (Filter { parent: Some(failed[0]), ..any() }, vec![]),
        (Filter { since: Some(SystemTime::now() - DAY), tag: some("t"), ..any() }, failed.clone()),
        (Filter { since: Some(SystemTime::now() + DAY), ..any() }, vec![]),
        (Filter { until: Some(SystemTime::now() - DAY), ..any() }, vec![]),
    ];
    for (filter, mut expected) in cases {
        expected.sort();
        assert_eq!(desk.ids(&filter).await, expected, "{filter:?}");
        assert_eq!(desk.list(&filter, 2).await.len(), expected.len(), "{filter:?} in pages");
        assert_eq!(desk.count(&filter).await.unwrap(), expected.len() as u64, "{filter:?}");
        let counts = desk.counts(&filter).await.unwrap();
        assert!(counts.iter().all(|(_, count)| count.is_exact), "{filter:?}");
        let counted: u64 = counts.iter().map(|(_, count)| count.jobs).sum();
        assert_eq!(counted, expected.len() as u64, "{filter:?} by status");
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

#[job]
async fn admin_parent(ctx: &Context) -> anyhow::Result<Option<u32>> {
    ctx.set("owner", "ada")?;
    ctx.progress(1, 2);
    let child = ctx.spawn("child", admin_child()).await?;
    Ok(ctx.join(child).await?)
}

#[job]
async fn admin_child(ctx: &Context) -> anyhow::Result<Option<u32>> {
    Ok(ctx.wait_for("go", None).await?)
}

#[tokio::test]
async fn a_parent_and_its_child_show_each_other_and_what_they_wait_for() {
    let desk = Desk::new(&["admin_parent", "admin_child"]).await;
    let job = desk.put(admin_parent(), Status::Waiting).await;
    let parent = desk.detail(&job).await;
    assert_eq!((parent.children, parent.waits_for), (1, vec![WaitsFor::Children]));
    assert_eq!(parent.summary.progress.map(|at| (at.done, at.total)), Some((1, 2)));
    assert_eq!((parent.attributes["owner"].get(), parent.output), (r#""ada""#, None));

    let children = Filter { parent: Some(job.id()), ..Filter::default() };
    let [child] = desk.ids(&children).await.try_into().unwrap();
    let child = desk.relino().handle::<()>(child);
    let signal = [WaitsFor::Signal("go".to_owned())];
    eventually(async || desk.detail(&child).await.waits_for == signal).await;
    assert_eq!(desk.detail(&child).await.summary.parent, Some(job.id()));
    child.signal("go", 7).await.unwrap();
    reaches(&job, Status::Succeeded).await;
    assert_eq!(desk.detail(&job).await.output, some("7"));

    let unknown = desk.put(Request::named("admin_unknown", "{}"), Status::Queued).await;
    assert!(desk.detail(&unknown).await.waits_for.contains(&WaitsFor::Node));
}

#[step(key = user)]
async fn mail(_: &Context, user: &str) -> Done {
    anyhow::bail!("{} bytes were refused", user.len())
}

#[job(retries = 0)]
async fn admin_keyed(ctx: &Context, user: String) -> Done {
    Ok(mail(ctx, &user).await?)
}

#[tokio::test]
async fn failures_that_differ_only_in_the_key_of_their_step_are_one_group() {
    let desk = Desk::new(&["admin_keyed"]).await;
    for user in ["ada", "bob"] {
        desk.put(admin_keyed(user.to_owned()), Status::Failed).await;
    }
    let groups = desk.failures(&Filter::default()).await.unwrap().groups;
    assert_eq!(groups.len(), 1, "{groups:?}");
}

#[job]
async fn admin_held(#[state] probe: &Probe) -> Done {
    probe.note("start");
    probe.seen("release").await;
    Ok(())
}

#[tokio::test]
async fn running_jobs_are_found_among_many_lanes_and_behind_newcomers() {
    let mut desk = Desk::new(&["admin_held"]).await;
    let (relino, running) = (desk.relino(), Filter::status(Status::Running));
    let others = (0..200).map(|n| Request::named(format!("admin_other_{n}"), "{}"));
    relino.enqueue_many(others).await.unwrap();
    relino.enqueue_many((0..100).map(|_| admin_held())).await.unwrap();
    desk.probe.seen_times("start", 100).await;
    assert_eq!(desk.ids(&running).await.len(), 100);

    let overdue = (0..500).map(|_| admin_held().at(SystemTime::now() - DAY));
    relino.enqueue_many(overdue).await.unwrap();
    assert_eq!(desk.count(&running).await.unwrap(), 100);
    assert_eq!(tally(&desk.change(Action::Cancel, running).await.unwrap()), (100, 0));
    desk.stop().await;
}

#[tokio::test]
async fn a_search_or_a_count_that_stops_early_says_so() {
    let (_site, relino, _) = setup().await;
    let admin = relino.admin();
    let wanted = relino.enqueue(admin_order(0).delay(DAY)).await.unwrap().id();
    tokio::time::sleep(Duration::from_millis(2)).await;
    let before = Filter { until: Some(admin.now().await.unwrap()), ..Filter::default() };
    relino.enqueue_many((1..8000).map(admin_order)).await.unwrap();

    let by_error = Filter { error: some("timeout"), ..Filter::default() };
    assert!(!admin.jobs(&by_error, None, 10).await.unwrap().is_partial, "no queued job has one");

    let mut page = admin.jobs(&before, None, 10).await.unwrap();
    assert!(page.is_partial && page.items.is_empty());
    assert!(admin.counts(&before).await.unwrap().iter().all(|(_, count)| !count.is_exact));
    while page.is_partial && page.items.is_empty() {
        page = admin.jobs(&before, page.next.as_deref(), 10).await.unwrap();
    }
    assert_eq!(page.items[0].id, wanted);
}

#[tokio::test]
async fn a_cancelled_job_is_found_by_its_last_error() {
    let desk = Desk::new(ORDER).await;
    let request = admin_order(1).retries(1).backoff(relino::Backoff::Fixed(DAY));
    let job = desk.put(request, Status::Retrying).await;
    job.cancel().await.unwrap();
    let filter = Filter { step: some("charge"), ..Filter::status(Status::Cancelled) };
    assert_eq!(desk.ids(&filter).await, [job.id()]);
}

#[tokio::test]
async fn a_change_by_queue_leaves_the_jobs_whose_queue_is_unknown() {
    let (_site, relino, _) = setup().await;
    relino.enqueue_many([admin_order(1), admin_order(2).queue("default")]).await.unwrap();
    let filter = Filter { queue: some("default"), ..Filter::default() };
    assert_eq!(tally(&relino.admin().change(Action::Delete, filter).await.unwrap()), (1, 1));
}

#[tokio::test]
async fn a_sequence_that_was_never_used_cannot_be_skipped_in() {
    let (_site, relino, _) = setup().await;
    let refusal = relino.admin().skip("mistyped", 1).await.unwrap_err().to_string();
    assert!(refusal.contains("no job has been enqueued"), "{refusal}");
}
