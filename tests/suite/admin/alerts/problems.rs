//! What two nodes tell a callback, and that they tell it once.

use std::time::UNIX_EPOCH;

use relino::Schedule;
use relino::alerts::Problem;
use tokio::sync::mpsc;

use super::*;
use crate::support::{HOUR, many};

struct Pager {
    site: Site,
    admin: Admin,
    settings: Alerts,
    alerts: mpsc::UnboundedReceiver<Alert>,
}

impl Pager {
    async fn new() -> Self {
        let (site, relino, _) = setup().await;
        let (sender, alerts) = mpsc::unbounded_channel();
        let settings = eager(move |alert| std::future::ready(sender.send(alert)));
        Self { site, admin: relino.admin(), settings, alerts }
    }

    async fn watch(&self) -> Vec<Worker> {
        watch(&self.site, self.settings.clone()).await
    }

    async fn next(&mut self) -> Alert {
        soon(self.alerts.recv()).await.unwrap()
    }

    async fn fail(&self, reasons: impl IntoIterator<Item = impl Into<String>>) {
        let requests = reasons.into_iter().map(|reason| admin_refuses(reason.into()));
        let failed = Filter { name: some("admin_refuses"), ..Filter::status(Status::Failed) };
        let before = self.admin.count(&failed).await.unwrap();
        let more = self.admin.relino().enqueue_many(requests).await.unwrap().len() as u64;
        eventually(async || self.admin.count(&failed).await.unwrap() == before + more).await;
    }

    /// Checks that all that has happened has been told: a failure that comes now is the next news.
    async fn assert_no_more(&mut self) {
        self.fail(["last"]).await;
        assert_eq!(self.next().await.problems, [failed("last", 1)]);
    }

    /// Starts nodes that look once, from the beginning of time, and then only when they are told to.
    async fn watch_on_request(&self) -> Vec<Worker> {
        let nodes = watch(&self.site, self.settings.clone().interval(HOUR)).await;
        self.wake("state = NULL, enqueued_at = 0").await;
        self.is_parked().await;
        nodes
    }

    /// Has the nodes look now, at failures that all lie in the past.
    async fn look(&self) {
        self.site.sql("UPDATE ns_history SET ended_at = ended_at - 60000").await;
        self.wake("state = REPLACE(state, 'next_look', 'forgotten')").await;
    }

    async fn wake(&self, set: &str) {
        self.is_parked().await;
        self.site
            .sql(&format!("UPDATE ns_job SET run_at = 1, {set} WHERE lane = 'relino:watch'"))
            .await;
    }

    async fn is_parked(&self) {
        let select = "SELECT count(*) FROM ns_job
                      WHERE lane = 'relino:watch' AND owner IS NULL AND run_at > 1 AND state IS NOT NULL";
        eventually(async || self.site.sql(select).await == [1]).await;
    }

    /// How long it is until the next look.
    async fn pause_in_hours(&self) -> f32 {
        self.is_parked().await;
        let due = self.site.sql("SELECT run_at FROM ns_job WHERE lane = 'relino:watch'").await[0];
        let pause = (UNIX_EPOCH + millis(due as u64)).duration_since(SystemTime::now());
        pause.unwrap().div_duration_f32(HOUR).round()
    }

    /// Stores a daily schedule that nothing has looked at for three days.
    async fn neglect_schedule(&self) {
        // No node has the job, so a run never ends.
        let run = Request::named("admin_unknown", "{}");
        self.admin.relino().schedule("daily", Schedule::every(DAY), run).await.unwrap();
        let by = (DAY * 3).as_millis();
        self.site.sql(&format!("UPDATE ns_job SET enqueued_at = enqueued_at - {by}")).await;
    }
}

fn failed(error: &str, count: u64) -> Problem {
    let (job, step, error) = ("admin_refuses".to_owned(), String::new(), error.to_owned());
    Problem::Failed { job, step, error, count }
}

fn missed() -> Problem {
    Problem::MissedTick { schedule: "daily".to_owned() }
}

#[tokio::test]
async fn each_failure_is_told_once_with_its_step() {
    let mut pager = Pager::new().await;
    let _nodes = pager.watch().await;
    let relino = pager.admin.relino();
    let _shop = worker(relino, &Probe::default(), ORDER).start().await.unwrap();
    relino.enqueue_many((0..50).map(admin_order)).await.unwrap();
    let mut told = 0;
    while told < 50 {
        let alert = pager.next().await;
        let [Problem::Failed { job, step, error, count }] = &alert.problems[..] else {
            panic!("expected one group of failures, not {alert:?}");
        };
        assert_eq!((&**job, &**step), ("admin_order", "charge"));
        assert_eq!(error, "HTTP 503 from the gateway for order #");
        told += count;
    }
    assert_eq!(told, 50);
    pager.assert_no_more().await;
}

#[tokio::test]
async fn a_flood_of_failures_is_one_message_and_hides_no_other_problem() {
    let mut pager = Pager::new().await;
    let _nodes = pager.watch_on_request().await;
    let flood = many(500) as u64;
    pager.fail((0..flood).map(|order| format!("order {order}"))).await;
    pager.fail((1..=59).map(|length| "x".repeat(length))).await;
    strand(&pager.site, "reports", 2).await;
    pager.look().await;

    let alert = pager.next().await;
    assert_eq!((alert.problems.len(), alert.omitted), (50, 11));
    assert!(matches!(alert.problems[0], Problem::Backlog { .. }), "{alert:?}");
    assert_eq!(alert.problems[1], failed("order #", flood));
    let summary = format!("] {} failed jobs, 1 backlog and more", flood + 48);
    assert!(alert.summary().ends_with(&summary), "{}", alert.summary());
    assert!(alert.to_string().ends_with("\nand 11 more\n"));
}

#[tokio::test]
async fn the_pause_doubles_while_each_look_finds_something() {
    let mut pager = Pager::new().await;
    let _nodes = pager.watch_on_request().await;
    for hours in [2.0, 4.0, 8.0, 16.0, 32.0, 32.0] {
        strand(&pager.site, &format!("queue {}", JobId::generate()), 2).await;
        pager.look().await;
        pager.next().await;
        assert_eq!(pager.pause_in_hours().await, hours);
    }
    pager.look().await;
    assert_eq!(pager.pause_in_hours().await, 1.0);
}

#[tokio::test]
async fn what_commits_after_its_time_was_looked_at_is_told_by_a_later_look() {
    let mut pager = Pager::new().await;
    let _nodes = pager.watch_on_request().await;
    pager.fail(["slow"; 3]).await;
    pager.site.sql("UPDATE ns_history SET ended_at = ended_at - 60000").await;
    pager.wake("state = NULL").await;
    assert_eq!(pager.next().await.problems, [failed("slow", 3)]);

    pager.look().await;
    pager.is_parked().await;
    pager.fail(["slow"; 2]).await;
    let lost = "INSERT INTO ns_node (id, started_at, seen_at, lost_at, lease, name, catalogue)
                SELECT 1, 1, 1, min(ended_at), 100, 'slow', '{}' FROM ns_history";
    pager.site.sql(lost).await;
    pager.look().await;
    let lost = Problem::LostNode { node: "slow#0000000000000001".to_owned() };
    assert_eq!(pager.next().await.problems, [lost, failed("slow", 2)]);
}

#[tokio::test]
async fn a_lost_node_is_told_and_one_that_left_is_not() {
    let mut pager = Pager::new().await;
    let mut nodes = pager.watch().await;
    soon(nodes.remove(0).shutdown()).await;
    let silent = "INSERT INTO ns_node (id, started_at, seen_at, lease, name, catalogue)
                  VALUES (255, 1, 1, 100, 'silent', '{}')";
    pager.site.sql(silent).await;
    assert_eq!(pager.next().await.to_string(), "the node silent#00000000000000ff was lost\n");
    pager.assert_no_more().await;
}

#[tokio::test]
async fn ticks_that_were_missed_while_no_node_ran_are_told_once() {
    let mut pager = Pager::new().await;
    pager.neglect_schedule().await;
    let _nodes = pager.watch().await;
    assert_eq!(pager.next().await.problems, [missed()]);
    pager.assert_no_more().await;
}

#[tokio::test]
async fn a_schedule_that_its_last_run_holds_up_is_told_then_and_not_when_it_catches_up() {
    let mut pager = Pager::new().await;
    pager.neglect_schedule().await;
    let run = pager.admin.trigger("daily").await.unwrap();
    let _nodes = pager.watch().await;
    assert_eq!(pager.next().await.problems, [missed()]);

    pager.admin.change_job(Action::Cancel, run.id()).await.unwrap();
    let has_caught_up = async || {
        let runs = pager.admin.schedule("daily").await.unwrap().runs;
        runs.iter().any(|id| *id != run.id())
    };
    eventually(has_caught_up).await;
    pager.assert_no_more().await;
}

#[tokio::test]
async fn a_backlog_is_told_again_when_it_has_doubled_and_never_while_it_is_paused() {
    let mut pager = Pager::new().await;
    pager.admin.pause_queue("held").await.unwrap();
    strand(&pager.site, "held", 2).await;
    strand(&pager.site, "reports", 2).await;
    let _nodes = pager.watch().await;
    let days = |alert: Alert| match &alert.problems[..] {
        [Problem::Backlog { queue, seconds }] if queue == "reports" => {
            (seconds + 1) / DAY.as_secs()
        }
        other => panic!("expected one backlog, not {other:?}"),
    };
    assert_eq!(days(pager.next().await), 2);
    strand(&pager.site, "reports", 3).await;
    pager.assert_no_more().await;
    strand(&pager.site, "reports", 5).await;
    assert_eq!(days(pager.next().await), 5);
}

#[tokio::test]
async fn a_delivery_that_its_node_leaves_unfinished_is_made_by_another() {
    let (mut pager, tries) = (Pager::new().await, Probe::default());
    let noted = tries.clone();
    let hangs = eager(move |alert: Alert| {
        noted.note(alert.id);
        std::future::pending::<Done>()
    });
    strand(&pager.site, "reports", 2).await;
    let first = worker(pager.admin.relino(), &tries, ORDER).alerts(hangs);
    let first = first.shutdown_grace(Duration::ZERO).start().await.unwrap();
    eventually(async || !tries.events().is_empty()).await;
    soon(first.shutdown()).await;

    let _nodes = pager.watch().await;
    assert_eq!([pager.next().await.id], &tries.events()[..]);
    pager.assert_no_more().await;
}

#[tokio::test]
async fn a_delivery_that_fails_for_good_is_kept_and_holds_up_no_other() {
    let mut pager = Pager::new().await;
    let broken = |_| async { Err::<(), _>(relino::fatal(anyhow::anyhow!("no such channel"))) };
    pager.settings = pager.settings.to("chat", broken);
    strand(&pager.site, "reports", 2).await;
    let _nodes = pager.watch().await;
    assert!(matches!(pager.next().await.problems[..], [Problem::Backlog { .. }]));

    let kept = Filter { name: some("relino:alert:chat"), ..Filter::status(Status::Failed) };
    eventually(async || pager.admin.count(&kept).await.unwrap() == 1).await;
    pager.assert_no_more().await;
}

#[tokio::test]
async fn a_worker_refuses_alerts_that_go_nowhere() {
    let (_site, relino, probe) = setup().await;
    assert_refused(
        worker(&relino, &probe, ORDER).alerts(Alerts::new()).start().await,
        "go nowhere",
    );
}
