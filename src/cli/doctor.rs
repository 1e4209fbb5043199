//! `doctor`: what is wrong, and what to do about it.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use relino::admin::{Admin, Backlog, Filter, ScheduleInfo};
use relino::{Error, Status};
use serde::Serialize;
use serde_json::json;

use crate::connect::Target;
use crate::console::Console;
use crate::exit::Exit;
use crate::pages::Paging;
use crate::table::{list, plural, table, word};
use crate::time;

const MOST_SKEW: Duration = Duration::from_secs(2);
const MOST_LATENESS: Duration = Duration::from_secs(60);
const MOST_BACKLOG_AGE: Duration = Duration::from_secs(5 * 60);

/// How many names one finding lists.
const MOST_NAMES: usize = 10;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Level {
    Ok,
    /// It may be meant, or may pass.
    Warning,
    /// Work is at risk, or will not be done until someone acts.
    Problem,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    level: Level,
    message: String,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, check: &'static str, level: Level, message: impl Into<String>) {
        self.0.push(Finding { check, level, message: message.into() });
    }

    /// Adds a finding about `names`, if there are any. They take the place of `{}` in `message`.
    fn name(
        &mut self,
        (check, level): (&'static str, Level),
        names: impl Iterator<Item = String>,
        message: &str,
    ) {
        let mut names: Vec<_> = names.collect();
        if names.len() > MOST_NAMES {
            let more = names.split_off(MOST_NAMES).len();
            names.push(format!("and {more} more"));
        }
        if let Some(names) = list(names) {
            self.add(check, level, message.replace("{}", &names));
        }
    }

    /// Says that all is well, unless the check has found something.
    fn or_ok(&mut self, check: &'static str, message: impl Into<String>) {
        if self.0.iter().all(|finding| finding.check != check) {
            self.add(check, Level::Ok, message);
        }
    }
}

pub async fn run(target: &Target, console: Console) -> Result<Exit> {
    let mut findings = Findings::default();
    if let Err(error) = examine(target, &mut findings).await {
        let is_schema = matches!(error.downcast_ref(), Some(Error::Schema(_)));
        let check = if is_schema { "schema" } else { "connection" };
        findings.add(
            check,
            Level::Problem,
            crate::console::without_passwords(format!("{error:#}")),
        );
    }
    let Findings(findings) = findings;
    let is_healthy = findings.iter().all(|finding| finding.level != Level::Problem);
    let row = |f: &Finding| [word(f.level), f.check.to_owned(), f.message.clone()];
    let report = json!({ "is_healthy": is_healthy, "findings": findings });
    console.show(&report, || table(["RESULT", "CHECK", "DETAIL"], findings.iter().map(row)))?;
    Ok(if is_healthy { Exit::Done } else { Exit::Unhealthy })
}

async fn examine(target: &Target, findings: &mut Findings) -> Result<()> {
    let admin = &target.admin().await?;
    database(admin, findings).await?;
    clock(admin, findings).await?;
    nodes(admin, findings).await?;
    backlogs(admin, findings).await?;
    pauses(admin, findings).await?;
    sequences(admin, findings).await?;
    schedules(admin, findings).await?;
    failures(admin, findings).await
}

async fn database(admin: &Admin, findings: &mut Findings) -> Result<()> {
    let server = admin.server().await?;
    findings.or_ok("connection", format!("{} {}", server.kind, server.version));
    findings.or_ok("schema", format!("the namespace `{}` is up to date", server.namespace));
    if !server.is_durable {
        let settings = match server.kind {
            "PostgreSQL" => "turn `fsync` and `synchronous_commit` on",
            "MySQL" => "set `innodb_flush_log_at_trx_commit` to 1",
            _ => "set `synchronous` to FULL",
        };
        let message = format!("a power cut can lose jobs that were committed; {settings}");
        findings.add("durability", Level::Warning, message);
    }
    findings.or_ok("durability", "commits wait for the disk");
    Ok(())
}

async fn clock(admin: &Admin, findings: &mut Findings) -> Result<()> {
    // The database read its clock between these two, however slow the call was.
    let (before, theirs, after) = (SystemTime::now(), admin.now().await?, SystemTime::now());
    for (skew, way) in
        [(theirs.duration_since(after), "ahead of"), (before.duration_since(theirs), "behind")]
    {
        if let Some(skew) = skew.ok().filter(|skew| *skew > MOST_SKEW) {
            let message = format!(
                "the database's clock, which decides when jobs start, is {} {way} this machine's; \
                 synchronise both",
                time::rough(skew)
            );
            findings.add("clock", Level::Warning, message);
        }
    }
    findings.or_ok("clock", "this machine and the database agree");
    Ok(())
}

async fn nodes(admin: &Admin, findings: &mut Findings) -> Result<()> {
    let (nodes, now) = (admin.nodes().await?, admin.now().await?);
    let live = nodes.iter().filter(|node| node.is_live).count();
    if live == 0 {
        findings.add("nodes", Level::Problem, "no node is live, so no job runs; start a worker");
    }
    let gone = nodes.iter().filter(|node| !node.is_live);
    let gone = gone.map(|node| format!("{} (seen {})", node.id, time::relative(node.seen_at, now)));
    findings.name(("nodes", Level::Warning), gone, "lost without a shutdown: {}; see their logs");
    findings.or_ok("nodes", format!("{live} live"));
    Ok(())
}

async fn backlogs(admin: &Admin, findings: &mut Findings) -> Result<()> {
    let backlogs = admin.backlogs().await?;
    let label = |backlog: &Backlog| format!("{} (queue {})", backlog.name, backlog.queue);
    findings.name(
        ("backlog", Level::Problem),
        backlogs.iter().filter(|backlog| !backlog.is_runnable).map(label),
        "no live node can run {}; start one that has the code and runs the queue, or cancel them",
    );
    let old = backlogs.iter().filter(|b| b.is_runnable && !b.is_paused && b.age > MOST_BACKLOG_AGE);
    findings.name(
        ("backlog", Level::Warning),
        old.map(|backlog| format!("{} for {}", label(backlog), time::rough(backlog.age))),
        "waiting for a slot: {}; add nodes or slots",
    );
    findings.or_ok("backlog", "the nodes can run every job, and keep up");
    Ok(())
}

async fn pauses(admin: &Admin, findings: &mut Findings) -> Result<()> {
    let pauses = admin.pauses().await?;
    let jobs = pauses.jobs.iter().map(|name| format!("job {name}"));
    let paused = jobs.chain(pauses.queues.iter().map(|name| format!("queue {name}")));
    findings.name(("pauses", Level::Warning), paused, "paused: {}; see `relino resume`");
    findings.or_ok("pauses", "no job or queue is paused");
    Ok(())
}

async fn sequences(admin: &Admin, findings: &mut Findings) -> Result<()> {
    let blocked = Paging::ALL.read(async |after, most| admin.blocked_sequences(after, most).await);
    let blocked = blocked.await?.items.into_iter();
    findings.name(
        ("sequences", Level::Problem),
        blocked.map(|at| format!("{} (position {}, {})", at.name, at.position, word(at.reason))),
        "blocked: {}; see `relino sequences`",
    );
    findings.or_ok("sequences", "none is blocked");
    Ok(())
}

async fn schedules(admin: &Admin, findings: &mut Findings) -> Result<()> {
    let now = admin.now().await?;
    let all = Paging::ALL.read(async |after, most| admin.schedules(after, most).await).await?.items;
    let late = all.iter().filter_map(|schedule| {
        let lateness = now.duration_since(*schedule.next_ticks.first()?).ok()?;
        (lateness > MOST_LATENESS)
            .then(|| format!("{} by {}", schedule.name, time::rough(lateness)))
    });
    let advice = "late: {}; see that a node is live, and that the last run has ended";
    findings.name(("schedules", Level::Problem), late, advice);
    let mut warn = |applies: fn(&ScheduleInfo) -> bool, message| {
        let names = all.iter().filter(|schedule| applies(schedule)).map(|s| s.name.clone());
        findings.name(("schedules", Level::Warning), names, message);
    };
    warn(|s| s.is_orphaned, "no live node declares {}; start one, or `relino schedules delete`");
    warn(|s| s.is_paused, "paused: {}; see `relino schedules resume`");
    warn(|s| s.consecutive_failures > 0, "the last run failed: {}; see `relino failures`");
    findings.or_ok("schedules", format!("{}, none late", plural(all.len(), "schedule")));
    Ok(())
}

async fn failures(admin: &Admin, findings: &mut Findings) -> Result<()> {
    for (_, count) in admin.counts(&Filter::status(Status::Failed)).await? {
        if count.jobs > 0 {
            let message = format!("{}; see `relino failures`", plural(count, "failed job"));
            findings.add("failures", Level::Warning, message);
        }
    }
    findings.or_ok("failures", "no job has failed");
    Ok(())
}
