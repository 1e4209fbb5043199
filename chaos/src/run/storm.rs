//! Chooses which fault comes when, and where. Faults overlap, but never on one target.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::time::{Instant, MissedTickBehavior, interval_at};

use super::inject::Injector;
use super::{Settings, WORKERS};
use crate::history::{Event, Fault};
use crate::stage::{Member, Stage};

/// The time for the processes to start and get busy.
const WARM_UP: Duration = Duration::from_secs(3);

/// The time from one fault to the next.
const GAP: Duration = Duration::from_millis(800);

/// The workers are spared in turn, each for this long, so that one is fit to take the others' jobs.
const SPARED_FOR: Duration = Duration::from_secs(15);

/// A run goes on until each kind of fault has taken effect, or this many late tries have had none.
const MOST_MISSES: u32 = 200;

#[derive(Clone, Copy, PartialEq)]
enum Target {
    Member(usize),
    Database,
    Queue,
}

/// Injects each kind of fault once, and then kinds at random until the time is up.
pub async fn rage(stage: &Stage, members: &[Member<'_>], settings: &Settings) -> Result<()> {
    let (database, mut rng) = (stage.client.database, Rng::with_seed(settings.seed));
    let began = Instant::now();
    let end = began + settings.duration;
    let injector = &Injector { stage, members, end };
    let deck: Vec<_> =
        Fault::all_for(database).flat_map(|fault| vec![fault; weight(fault)]).collect();
    let mut owed: Vec<_> = Fault::all_for(database).collect();
    rng.shuffle(&mut owed);
    // A killer needs five leases to fail, so it goes first.
    owed.sort_by_key(|fault| *fault != Fault::Killer);

    let (mut active, mut busy) = (FuturesUnordered::new(), Vec::<(Fault, Target)>::new());
    let mut misses = 0;
    let mut pace = interval_at(Instant::now() + WARM_UP, GAP);
    pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            Some((fault, target, result)) = active.next() => {
                let result: Result<bool> = result;
                busy.retain(|other| *other != (fault, target));
                if result? {
                    stage.client.journal.note(Event::Injected(fault));
                    owed.retain(|other| *other != fault);
                } else if Instant::now() >= end {
                    misses += 1;
                    ensure!(misses < MOST_MISSES, "these faults never took effect: {owed:?}");
                }
            }
            now = pace.tick() => {
                if now >= end && owed.is_empty() && active.is_empty() {
                    return Ok(());
                }
                let turn = (now - began).as_secs() / SPARED_FOR.as_secs();
                let spared = Target::Member(turn as usize % WORKERS);
                let unstarted = owed.iter().filter(|fault| !is_active(&busy, **fault));
                let mut choices = unstarted.chain(rng.choice(&deck).filter(|_| now < end));
                let choice = choices.find_map(|&fault| {
                    let mut free = targets(fault, members.len());
                    free.retain(|target| busy.iter().all(|(_, taken)| taken != target));
                    free.retain(|target| *target != spared);
                    Some((fault, rng.choice(free)?))
                });
                if let Some((fault, target)) = choice {
                    busy.push((fault, target));
                    active.push(strike(injector, fault, target, rng.fork()));
                }
            }
        }
    }
}

fn is_active(busy: &[(Fault, Target)], fault: Fault) -> bool {
    busy.iter().any(|(active, _)| *active == fault)
}

async fn strike(
    injector: &Injector<'_>,
    fault: Fault,
    target: Target,
    rng: Rng,
) -> (Fault, Target, Result<bool>) {
    let result = match target {
        Target::Member(nth) => injector.on_member(fault, &injector.members[nth], rng).await,
        Target::Database | Target::Queue => injector.on_all(fault, rng).await,
    };
    (fault, target, result.with_context(|| format!("could not inject {fault}")))
}

fn targets(fault: Fault, members: usize) -> Vec<Target> {
    match fault {
        Fault::Restart | Fault::Crash | Fault::FullDisk => vec![Target::Database],
        // These need the database to be up.
        Fault::OpenTransaction | Fault::BadRow => vec![Target::Database],
        Fault::Killer => vec![Target::Queue],
        // These are about leases, which only workers have.
        Fault::Shutdown | Fault::Freeze | Fault::Partition => {
            (0..WORKERS).map(Target::Member).collect()
        }
        _ => (0..members).map(Target::Member).collect(),
    }
}

/// How often a fault is chosen. Those that stop all work are rare, so that some work gets done.
fn weight(fault: Fault) -> usize {
    match fault {
        Fault::Kill | Fault::LostReply => 14,
        Fault::Cut | Fault::Shutdown | Fault::LateCommit | Fault::LostRequest => 8,
        Fault::Freeze => 10,
        Fault::Partition | Fault::HalfOpen | Fault::Slow | Fault::BadRow => 4,
        Fault::ClockAhead | Fault::ClockBehind | Fault::OpenTransaction | Fault::FullDisk => 2,
        Fault::Restart | Fault::Crash | Fault::Killer => 1,
    }
}
