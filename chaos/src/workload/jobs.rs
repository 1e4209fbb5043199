//! One job for each [`Kind`]. Those that never fail have no retries, so using one up fails them.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, bail};
use relino::{Context, Request, Succeeded, job, step};

use super::pass::Pass;
use super::{CHILDREN, HOLDS, KILLED_BY_JOB, RECEIPT, SIGNAL, SIGNALS, dawdle, ledger};
use crate::history::{Act, Ask, Database, Event, Journal, Kind, Micros, micros};

/// The name of the jobs of `kind`.
pub fn name(kind: Kind, database: Database) -> String {
    match kind {
        Kind::Deposit => ledger::deposit(database, Ask::default()).name().to_owned(),
        _ => kind.to_string(),
    }
}

/// The request that `ask` stands for, if it is made at the true time `now`.
pub fn request(ask: &Ask, database: Database, now: Micros) -> Request<serde_json::Value> {
    let arg = ask.clone();
    let mut request = match ask.kind {
        Kind::Plain => plain(arg),
        Kind::Keyed => keyed(arg),
        Kind::Steps => steps(arg),
        Kind::March => march(arg),
        Kind::Fleeting => fleeting(arg),
        Kind::Long => long(arg),
        Kind::Flaky => flaky(arg),
        Kind::Doomed => doomed(arg),
        Kind::Transfer => ledger::transfer(arg),
        Kind::Deposit => ledger::deposit(database, arg),
        Kind::Wire => wire(arg),
        Kind::Saga => saga(arg),
        Kind::Waiter => waiter(arg),
        Kind::Parent => parent(arg),
        Kind::Child => child(arg),
        Kind::Receipt => unreachable!("only relino enqueues a callback"),
        Kind::Queued => queued(arg).sequence(ask.group),
        Kind::Placed => placed(arg).sequence_at(ask.group, ask.position),
        Kind::Limited => limited(arg),
        Kind::Paced => paced(arg),
        Kind::Cron => cron(),
        Kind::Every => every(),
        Kind::Rare => rare(arg),
        Kind::Late => late(arg),
        Kind::Stranger => stranger(arg),
        Kind::Killer => killer(arg),
        Kind::Garbled => garbled(arg),
    };
    if let Some(key) = &ask.key {
        request = request.key(key);
    }
    if ask.is_urgent {
        request = request.priority(1);
    }
    let span = |micros: Micros| Duration::from_micros(micros.max(0) as u64);
    match ask.due {
        Some(due) if fastrand::bool() => request.at(UNIX_EPOCH + span(due)).untyped(),
        Some(due) => request.delay(span(due - now)).untyped(),
        None => request.untyped(),
    }
}

/// Defines jobs that differ only in their options. Each takes a moment, and ends as it was asked to.
macro_rules! brief_jobs {
    ($(#[$options:meta] $name:ident($ask:ident);)*) => {$(
        #[$options]
        async fn $name(ctx: &Context, #[state] journal: &Journal, $ask: Ask) -> Result<u64> {
            let pass = Pass::enter(ctx, journal, &$ask);
            dawdle(80).await;
            pass.end(&$ask)
        }
    )*};
}

brief_jobs! {
    #[job(retries = 0, key_ttl = "3s")] keyed(ask);
    #[job(retries = 0)] child(ask);
    #[job(retries = 0)] queued(ask);
    #[job(retries = 0)] placed(ask);
    #[job(retries = 0, concurrency = 2, concurrency_key = ask.group)] limited(ask);
    #[job(retries = 0, rate = "3/s", rate_key = ask.group)] paced(ask);
    #[job(retries = 0)] rare(ask);
    #[job(retries = 0)] late(ask);
    #[job(retries = 0)] stranger(ask);
    #[job(retries = 0)] garbled(ask);
}

#[job(retries = 0, queue = "bulk")]
async fn plain(ctx: &Context, #[state] journal: &Journal, ask: Ask) -> Result<u64> {
    Pass::enter(ctx, journal, &ask).succeed()
}

/// It stays live for longer than a freeze, so that a former owner's checkpoint finds a row to spoil.
#[job(retries = 0)]
async fn steps(ctx: &Context, #[state] journal: &Journal, ask: Ask) -> Result<u64> {
    let pass = Pass::enter(ctx, journal, &ask);
    let (left, right) = tokio::join!(pass.step(ctx, "left", 800), pass.step(ctx, "right", 800));
    left.and(right)?;
    pass.sleep(ctx, 5000).await?;
    pass.step(ctx, "last", 800).await?;
    pass.succeed()
}

/// Its next owner is usually still at work when a former one thaws.
#[job(retries = 0)]
async fn march(ctx: &Context, #[state] journal: &Journal, ask: Ask) -> Result<u64> {
    let pass = Pass::enter(ctx, journal, &ask);
    for nth in 1..=10 {
        pass.step(ctx, &format!("leg {nth}"), 800).await?;
    }
    pass.succeed()
}

#[job(retries = 0, keep = "1s")]
async fn fleeting(ctx: &Context, #[state] journal: &Journal, ask: Ask) -> Result<u64> {
    let pass = Pass::enter(ctx, journal, &ask);
    pass.step(ctx, "only", 20).await?;
    pass.succeed()
}

#[job(retries = 0)]
async fn long(ctx: &Context, #[state] journal: &Journal, ask: Ask) -> Result<u64> {
    let pass = Pass::enter(ctx, journal, &ask);
    for _ in 0..50 {
        tokio::time::sleep(Duration::from_millis(100)).await;
        pass.note(Act::Beat);
    }
    pass.succeed()
}

#[job(retries = 2, backoff = "200ms")]
async fn flaky(ctx: &Context, #[state] journal: &Journal, ask: Ask) -> Result<u64> {
    let pass = Pass::enter(ctx, journal, &ask);
    pass.step(ctx, "first", 50).await?;
    match ctx.attempt() {
        1 => pass.fail(),
        2 => {
            pass.note(Act::Erred);
            // Unlike `panic!`, this passes by the hook that reports the panics of relino itself.
            std::panic::resume_unwind(Box::new("it was meant to panic"))
        }
        _ => pass.succeed(),
    }
}

#[step]
async fn stumble(ctx: &Context) -> Result<u64> {
    bail!("attempt {} stumbled", ctx.attempt())
}

/// If `keep` applied to failed jobs, it would be gone long before the end.
#[job(retries = 2, backoff = "200ms", keep = "1s")]
async fn doomed(ctx: &Context, #[state] journal: &Journal, ask: Ask) -> Result<u64> {
    let pass = Pass::enter(ctx, journal, &ask);
    pass.got("stumble", stumble(ctx).await)?;
    pass.succeed()
}

#[step(at_most_once)]
async fn send(_: &Context, pass: &Pass<'_>) -> Result<u64> {
    pass.work("send", 500).await
}

#[job(retries = 0)]
async fn wire(ctx: &Context, #[state] journal: &Journal, ask: Ask) -> Result<u64> {
    let pass = Pass::enter(ctx, journal, &ask);
    pass.got("send", send(ctx, &pass).await)?;
    pass.succeed()
}

#[step(key = what, undo = release)]
async fn reserve(_: &Context, pass: &Pass<'_>, what: &str) -> Result<(String, u64)> {
    Ok((what.to_owned(), pass.work(what, 200).await?))
}

#[step]
async fn release(ctx: &Context, #[state] journal: &Journal, hold: (String, u64)) -> Result<()> {
    dawdle(200).await;
    journal.note(Event::Undid { job: ctx.job_id(), step: hold.0, value: hold.1 });
    Ok(())
}

#[job(retries = 0)]
async fn saga(ctx: &Context, #[state] journal: &Journal, ask: Ask) -> Result<u64> {
    let pass = Pass::enter(ctx, journal, &ask);
    for what in HOLDS {
        pass.got(what, reserve(ctx, &pass, what).await.map(|(_, value)| value))?;
    }
    pass.end(&ask)
}

#[job(retries = 0)]
async fn waiter(ctx: &Context, #[state] journal: &Journal, ask: Ask) -> Result<u64> {
    let pass = Pass::enter(ctx, journal, &ask);
    for nth in 1..=SIGNALS {
        let value = ctx.wait_for::<u64>(SIGNAL, None).key(nth).await;
        pass.got(&format!("signal {nth}"), value.map(|value| value.unwrap_or(u64::MAX)))?;
    }
    pass.succeed()
}

/// The tickets of its children are those that follow its own.
#[job(retries = 0, on_success = receipt)]
async fn parent(ctx: &Context, #[state] journal: &Journal, ask: Ask) -> Result<u64> {
    let pass = Pass::enter(ctx, journal, &ask);
    let nth = |nth| child(Ask { ticket: ask.ticket + nth, kind: Kind::Child, ..Ask::default() });
    let children = ctx.spawn_many("children", (1..=CHILDREN).map(nth)).await?;
    for (result, nth) in ctx.join(children).await?.into_iter().zip(1..) {
        result.into_iter().for_each(|output| pass.note(Act::Got(format!("child {nth}"), output)));
    }
    pass.succeed()
}

#[job(retries = 0)]
async fn receipt(ctx: &Context, #[state] journal: &Journal, parent: Succeeded<u64>) -> Result<u64> {
    let ticket = parent.args["ask"]["ticket"].as_u64().unwrap_or_default() + RECEIPT;
    Pass::enter(ctx, journal, &Ask { ticket, kind: Kind::Receipt, ..Ask::default() }).succeed()
}

#[job(retries = 0, cron = "* * * * * *", misfire = "all", overlap = true)]
async fn cron(ctx: &Context, #[state] journal: &Journal) -> Result<u64> {
    tick(ctx, journal, Kind::Cron).await
}

#[job(retries = 0, every = "1s")]
async fn every(ctx: &Context, #[state] journal: &Journal) -> Result<u64> {
    tick(ctx, journal, Kind::Every).await
}

async fn tick(ctx: &Context, journal: &Journal, kind: Kind) -> Result<u64> {
    let ask = Ask { ticket: micros(ctx.scheduled_at()) as u64, kind, ..Ask::default() };
    let pass = Pass::enter(ctx, journal, &ask);
    dawdle(1200).await;
    pass.succeed()
}

#[job]
async fn killer(ctx: &Context, #[state] journal: &Journal, ask: Ask) -> Result<u64> {
    Pass::enter(ctx, journal, &ask).note(Act::Kills);
    std::process::exit(KILLED_BY_JOB)
}
