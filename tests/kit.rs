//! `relino::testing`, used as an application's tests would use it.

use std::assert_matches;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use relino::testing::{Finding, Kit};
use relino::{Context, Error, Handle, Status, StepStatus, fatal, job, step};
use serde_json::json;
use sqlx::{Connection, SqliteConnection};

const MILLISECOND: Duration = Duration::from_millis(1);
const HOUR: Duration = Duration::from_secs(60 * 60);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// 2030-01-01T00:00:00Z.
fn new_year() -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_893_456_000)
}

#[derive(Clone, Default)]
struct Counter(Arc<AtomicU32>);

impl Counter {
    fn next(&self) -> u32 {
        self.0.fetch_add(1, SeqCst) + 1
    }

    fn get(&self) -> u32 {
        self.0.load(SeqCst)
    }
}

async fn counting() -> Result<(Kit, Counter)> {
    let counter = Counter::default();
    Ok((Kit::builder().now(new_year()).state(counter.clone()).start().await?, counter))
}

async fn steps<T>(job: &Handle<T>) -> Result<Vec<String>> {
    let steps = job.steps().await?;
    Ok(steps.iter().map(|step| format!("{} {:?}", step.name(), step.status())).collect())
}

#[job]
async fn double(n: u32) -> Result<u32> {
    Ok(n * 2)
}

#[step(key = day)]
async fn send_tip(_: &Context, #[state] sent: &Counter, day: u32) -> Result<u32> {
    sent.next();
    Ok(day)
}

/// Sends a tip each day, and gives the day on which the user subscribed.
#[job]
async fn trial(ctx: &Context, days: u32) -> Result<Option<u32>> {
    for day in 1..=days {
        send_tip(ctx, day).await?;
        if ctx.wait_for::<()>("subscribed", DAY).key(day).await?.is_some() {
            return Ok(Some(day));
        }
    }
    Ok(None)
}

#[tokio::test]
async fn run_until_idle_runs_what_is_due_and_leaves_the_clock() -> Result<()> {
    let (kit, _) = counting().await?;
    let (now, later) = (kit.enqueue(double(1)).await?, kit.enqueue(double(2).delay(HOUR)).await?);
    assert_eq!(now.status().await?, Status::Queued);
    kit.run_until_idle().await?;
    assert_eq!([now.status().await?, later.status().await?], [Status::Succeeded, Status::Queued]);
    assert_eq!(kit.now(), new_year());
    Ok(())
}

#[tokio::test]
async fn advance_runs_each_thing_at_its_exact_time() -> Result<()> {
    let (kit, sent) = counting().await?;
    let job = kit.enqueue(trial(30)).await?;
    kit.advance(DAY - MILLISECOND).await?;
    assert_eq!(steps(&job).await?, ["send_tip[1] Succeeded", "subscribed[1] Waiting"]);
    kit.advance(MILLISECOND).await?;
    assert_eq!(sent.get(), 2);

    kit.advance(DAY * 3 + HOUR).await?;
    assert_eq!((sent.get(), kit.now()), (5, new_year() + DAY * 4 + HOUR));
    job.signal("subscribed", ()).await?;
    assert_eq!(kit.finish(&job).await?, Some(5));
    assert_eq!(kit.now(), new_year() + DAY * 4 + HOUR);
    Ok(())
}

#[tokio::test]
async fn a_month_passes_without_waiting() -> Result<()> {
    let started = Instant::now();
    let (kit, sent) = counting().await?;
    assert_eq!(kit.run(trial(30)).await?, None);
    assert_eq!((sent.get(), kit.now()), (30, new_year() + DAY * 30));
    println!("30 days took {:?}", started.elapsed());
    Ok(())
}

#[step(retries = 2, backoff = "1h")]
async fn call_bank(_: &Context, #[state] calls: &Counter) -> Result<u32> {
    let call = calls.next();
    ensure!(call > 3, "call {call} was refused");
    Ok(call)
}

#[job(backoff = "1d", timeout = "10m")]
async fn settle(ctx: &Context) -> Result<u32> {
    Ok(call_bank(ctx).await?)
}

#[tokio::test]
async fn backoffs_follow_the_virtual_clock_and_do_not_count_as_running_time() -> Result<()> {
    let (kit, _) = counting().await?;
    let job = kit.enqueue(settle()).await?;
    kit.advance(HOUR).await?;
    let step = &job.steps().await?[0];
    assert_eq!((step.status(), step.tries()), (StepStatus::Retrying, 2));
    assert_eq!(step.error().unwrap().message(), "call 2 was refused");
    assert_eq!(kit.finish(&job).await?, 4);
    assert_eq!(kit.now(), new_year() + HOUR * 2 + DAY);
    Ok(())
}

#[job]
async fn delegate(ctx: &Context) -> Result<u32> {
    let child = ctx.spawn("child", double(21).key("answer").tag("maths").delay(HOUR)).await?;
    Ok(ctx.join(child).await?)
}

#[tokio::test]
async fn enqueued_lists_jobs_that_the_kit_does_not_run() -> Result<()> {
    let kit = Kit::builder().now(new_year()).only(["delegate"]).start().await?;
    let parent = kit.enqueue(delegate()).await?;
    kit.advance(DAY).await?;
    let jobs = kit.enqueued().await?;
    let [first, child] = &jobs[..] else { panic!("{jobs:?}") };
    assert_eq!((first.id, first.status), (parent.id(), Status::Waiting));
    assert_eq!(first.due, None, "no time ends a join");
    assert_eq!((&*child.name, &child.args), ("double", &json!({"n": 21})));
    assert_eq!((child.status, child.due), (Status::Queued, Some(new_year() + HOUR)));
    assert_eq!((child.key.as_deref(), &child.tags[..]), (Some("answer"), &["maths".into()][..]));
    Ok(())
}

#[tokio::test]
async fn finishing_a_job_that_would_never_end_is_an_error() -> Result<()> {
    let kit = Kit::builder().only(["delegate"]).start().await?;
    let error = kit.run(delegate()).await.unwrap_err();
    assert!(error.to_string().contains("would never end"), "{error}");
    Ok(())
}

#[tokio::test]
async fn only_the_state_that_a_test_reaches_is_needed() -> Result<()> {
    let kit = Kit::new().await?;
    assert_eq!(kit.run(delegate()).await?, 42);
    let error = kit.run(trial(1)).await.unwrap_err();
    assert!(error.to_string().contains("needs the state `kit::Counter`"), "{error}");
    Ok(())
}

#[tokio::test]
async fn kits_share_neither_jobs_nor_a_clock() -> Result<()> {
    let ((first, _), (second, _)) = (counting().await?, counting().await?);
    let results = tokio::try_join!(first.run(trial(2).key(1)), second.run(double(4).key(1)))?;
    assert_eq!(results, (None, 8));
    assert_eq!((second.now(), second.enqueued().await?.len()), (new_year(), 1));
    Ok(())
}

#[job(cron = "0 3 * * *", timezone = "Asia/Shanghai")]
async fn nightly(ctx: &Context) -> Result<SystemTime> {
    Ok(ctx.scheduled_at())
}

#[tokio::test]
async fn schedules_tick_only_when_asked_and_then_at_each_time() -> Result<()> {
    let (quiet, _) = counting().await?;
    quiet.advance(DAY * 3).await?;
    assert_eq!(quiet.enqueued().await?, []);

    let kit = Kit::builder().now(new_year()).schedules().start().await?;
    kit.advance(DAY * 3).await?;
    let mut ticks = Vec::new();
    for run in kit.enqueued().await? {
        ticks.push(kit.handle::<SystemTime>(run.id).result().await?);
    }
    assert_eq!(ticks, [0, 1, 2].map(|day| new_year() + DAY * day + HOUR * 19));
    Ok(())
}

#[job]
async fn wait_for_ever(ctx: &Context) -> Result<Option<()>> {
    Ok(ctx.wait_for("never", None).await?)
}

#[tokio::test]
async fn a_schedule_does_not_keep_finish_waiting_for_ever() -> Result<()> {
    let kit = Kit::builder().schedules().start().await?;
    let result = kit.run(wait_for_ever()).await;
    assert_matches!(result, Err(Error::Invalid(_)));
    Ok(())
}

#[step(reentrant)]
async fn log_in(_: &Context) -> Result<()> {
    Ok(())
}

#[job]
async fn sound(ctx: &Context) -> Result<u32> {
    log_in(ctx).await?;
    let day = send_tip(ctx, 1).await?;
    ctx.sleep("pause", DAY).await?;
    let child = ctx.spawn("child", double(day)).await?;
    Ok(ctx.join(child).await?)
}

#[tokio::test]
async fn a_crash_test_tries_each_boundary_and_finds_nothing_in_a_sound_job() -> Result<()> {
    let sent = Counter::default();
    let report = Kit::builder().state(sent.clone()).crash_test(sound()).await?;
    report.assert_safe();
    let names: Vec<_> = report.boundaries.iter().filter_map(|b| b.split('[').next()).collect();
    assert_eq!(names, ["send_tip", "pause", "child", "join"]);
    assert_eq!(sent.get(), 5, "once undisturbed, and once for each crash");
    Ok(())
}

#[job]
async fn unstable_key(ctx: &Context) -> Result<()> {
    send_tip(ctx, fastrand::u32(..)).await?;
    Ok(())
}

#[tokio::test]
async fn a_crash_test_finds_a_step_whose_key_changes() -> Result<()> {
    let report = Kit::builder().state(Counter::default()).crash_test(unstable_key()).await?;
    let [Finding::Repeated { step, expected: 1, found: 2, .. }] = &report.findings[..] else {
        panic!("{report}")
    };
    assert_eq!(step, "send_tip");
    let panic = std::panic::catch_unwind(|| report.assert_safe()).unwrap_err();
    assert!(panic.downcast::<String>().unwrap().contains("`send_tip` ran 2 times instead of 1"));
    Ok(())
}

/// The total is a side effect of the step, and a replay has only the step's output.
#[job]
async fn leaky(ctx: &Context) -> Result<u32> {
    let total = Counter::default();
    ctx.step("add", async { anyhow::Ok(total.next()) }).await?;
    Ok(total.get())
}

#[tokio::test]
async fn a_crash_test_finds_a_result_that_differs() -> Result<()> {
    let report = Kit::builder().crash_test(leaky()).await?;
    let [Finding::Differs { after, expected, found }] = &report.findings[..] else {
        panic!("{report}")
    };
    assert_eq!(after, "add");
    assert!(expected.contains('1') && found.contains('0'), "{report}");
    Ok(())
}

#[step(undo = credit)]
async fn debit(_: &Context, #[tx] tx: &mut SqliteConnection, cents: i64) -> Result<i64> {
    sqlx::query("INSERT INTO ledger VALUES (?)").bind(-cents).execute(tx).await?;
    Ok(cents)
}

#[step]
async fn credit(_: &Context, #[tx] tx: &mut SqliteConnection, cents: i64) -> Result<()> {
    sqlx::query("INSERT INTO ledger VALUES (?)").bind(cents).execute(tx).await?;
    Ok(())
}

#[job]
async fn declined(ctx: &Context) -> Result<()> {
    debit(ctx, 250).await?;
    let reason = ctx.wait_for::<String>("declined", None).await?;
    Err(fatal(reason.unwrap_or_default()))
}

#[tokio::test]
async fn a_crash_test_covers_a_scenario_with_tables_signals_and_undo() -> Result<()> {
    let scenario = async |kit: &Kit| {
        let mut db = SqliteConnection::connect_with(&kit.connect_options()).await?;
        sqlx::query("CREATE TABLE ledger (cents INTEGER)").execute(&mut db).await?;
        let job = kit.enqueue(declined()).await?;
        kit.advance(DAY).await?;
        job.signal("declined", "no funds").await?;
        let error = kit.finish(&job).await.unwrap_err().to_string();
        let ledger = sqlx::query_scalar::<_, i64>("SELECT cents FROM ledger");
        assert_eq!(ledger.fetch_all(&mut db).await?, [-250, 250]);
        anyhow::Ok(error)
    };
    let report = Kit::builder().crash_test_with(scenario).await?;
    report.assert_safe();
    assert_eq!(report.boundaries, ["debit", "declined", "debit/~undo/credit"]);
    Ok(())
}

#[tokio::test]
async fn a_paused_job_stays_queued_until_it_is_resumed() -> Result<()> {
    let kit = Kit::new().await?;
    kit.admin().pause_job("double").await?;
    let job = kit.enqueue(double(2)).await?;
    kit.run_until_idle().await?;
    assert!(kit.finish(&job).await.unwrap_err().to_string().contains("is paused"));
    kit.admin().resume_job("double").await?;
    assert_eq!(kit.finish(&job).await?, 4);
    Ok(())
}
