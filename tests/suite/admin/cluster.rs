//! The calls that are about the cluster rather than about jobs.

use std::time::{Duration, SystemTime};

use relino::admin::{Blocker, Filter};
use relino::{Error, Request, Schedule, Status};

use super::{DAY, Desk, ORDER, admin_order, some};
use crate::support::{Kind, eventually, reaches};

#[tokio::test]
async fn the_server_and_its_clock_are_shown() {
    let desk = Desk::new(ORDER).await;
    let server = desk.server().await.unwrap();
    let kind = match desk.site.kind() {
        Kind::Sqlite => "SQLite",
        Kind::Postgres => "PostgreSQL",
        Kind::MySql => "MySQL",
    };
    assert_eq!((server.kind, &server.namespace), (kind, &desk.site.namespace));
    assert!(server.version.contains('.') && server.is_durable, "{server:?}");
    let now = desk.now().await.unwrap();
    assert!((now - DAY..now + DAY).contains(&SystemTime::now()));
}

#[tokio::test]
async fn nodes_are_listed_with_their_jobs_until_they_leave() {
    let mut desk = Desk::new(ORDER).await;
    let [node] = desk.nodes().await.unwrap().try_into().unwrap();
    assert_eq!((&*node.name, &node.version, node.is_live), ("desk", &some("1.2"), true));
    assert_eq!((node.queues["default"], node.queues["narrow"]), (100, 1));
    assert_eq!(node.jobs, ORDER);
    let [job] = desk.catalogue().await.unwrap().try_into().unwrap();
    assert_eq!(job.name, "admin_order");
    desk.stop().await;
    eventually(async || desk.nodes().await.unwrap().is_empty()).await;
}

#[tokio::test]
async fn backlogs_show_what_is_paused_and_what_no_node_can_run() {
    let desk = Desk::new(ORDER).await;
    desk.put(admin_order(1).queue("held").delay(DAY), Status::Queued).await;
    desk.put(Request::named("admin_unknown", "{}"), Status::Queued).await;
    desk.pause_queue("held").await.unwrap();
    desk.pause_job("other").await.unwrap();
    let pauses = serde_json::to_value(desk.pauses().await.unwrap()).unwrap();
    assert_eq!(pauses, serde_json::json!({"jobs": ["other"], "queues": ["held"]}));

    let backlogs = desk.backlogs().await.unwrap();
    let facts = backlogs.iter().map(|b| (&*b.name, &*b.queue, b.is_paused, b.is_runnable));
    let expected =
        [("admin_order", "held", true, true), ("admin_unknown", "default", false, false)];
    assert_eq!(Vec::from_iter(facts), expected);
    assert_eq!(backlogs[0].age, Duration::ZERO);
    eventually(async || desk.backlogs().await.unwrap()[1].age > Duration::ZERO).await;

    assert!(desk.resume_queue("held").await.unwrap() && desk.resume_job("other").await.unwrap());
    assert!(!desk.resume_job("other").await.unwrap());
}

#[tokio::test]
async fn throughput_adds_up_to_what_the_nodes_did() {
    let desk = Desk::new(ORDER).await;
    desk.put(admin_order(1).retries(3), Status::Failed).await;
    desk.probe.note("mended");
    for order in [2, 3] {
        desk.put(admin_order(order), Status::Succeeded).await;
    }
    eventually(async || {
        let points = desk.throughput(DAY / 24, Duration::from_secs(60)).await.unwrap();
        assert_eq!(points.len(), 61);
        let add = |(a, b, c), p: &relino::admin::Throughput| {
            (a + p.succeeded, b + p.failed, c + p.retried)
        };
        points.iter().fold((0, 0, 0), add) == (2, 1, 3)
    })
    .await;
    for (span, step) in
        [(Duration::ZERO, Duration::ZERO), (Duration::MAX, Duration::ZERO), (DAY, Duration::MAX)]
    {
        assert!(desk.throughput(span, step).await.unwrap().len() <= 1002);
    }
}

#[tokio::test]
async fn a_schedule_is_listed_paused_triggered_and_deleted() {
    let desk = Desk::new(ORDER).await;
    desk.relino().schedule("daily", Schedule::every(DAY * 300), admin_order(1)).await.unwrap();
    eventually(async || desk.schedule("daily").await.unwrap().next_ticks.len() == 5).await;
    desk.pause_schedule("daily").await.unwrap();
    let [schedule] = desk.schedules(None, 10).await.unwrap().items.try_into().unwrap();
    assert_eq!((&*schedule.job, schedule.is_paused), ("admin_order", true));
    reaches(&desk.trigger("daily").await.unwrap(), Status::Failed).await;
    desk.resume_schedule("daily").await.unwrap();
    assert_eq!(desk.count(&Filter::default()).await.unwrap(), 1, "a schedule is not a user's job");
    desk.delete_schedule("daily").await.unwrap();
    assert!(matches!(desk.schedule("daily").await, Err(Error::NoSchedule(_))));
}

#[tokio::test]
async fn a_blocked_sequence_is_listed_and_skipped() {
    let desk = Desk::new(ORDER).await;
    let first = desk.put(admin_order(1).sequence("line"), Status::Failed).await;
    let second = desk.put(admin_order(2).sequence("line"), Status::Blocked).await;
    let [blocked] = desk.blocked_sequences(None, 10).await.unwrap().items.try_into().unwrap();
    assert_eq!(
        (blocked.position, blocked.reason, blocked.job),
        (1, Blocker::Failed, Some(first.id()))
    );
    desk.probe.note("mended");
    desk.skip("line", 1).await.unwrap();
    reaches(&second, Status::Succeeded).await;
}
