//! Makes the mix of requests.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use relino::Status;
use relino::admin::Filter;
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval};

use super::{Client, KEY_TTL, SIGNAL, SIGNALS, STARTS_PER_SECOND, dawdle};
use crate::history::{Ask, Event, Kind};

/// A producer pauses while more jobs than this are queued, so that the end is never far off.
const MAX_BACKLOG: u64 = 5000;

/// The most rounds that wait for the database at once.
const MAX_ROUNDS: usize = 100;

/// How much one producer asks for.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Load {
    pub rounds_per_second: f64,
    /// The plain jobs in one bulk enqueue.
    pub bulk: usize,
}

impl Load {
    /// The time from one round to the next.
    pub fn gap(self) -> Duration {
        Duration::from_secs_f64(1.0 / self.rounds_per_second)
    }
}

/// One thing that an application does.
#[derive(Clone, Copy)]
enum Round {
    One(Kind),
    Bulk,
    Delay,
    Cancel,
    Key,
    Order,
    KeyedOrder,
    Saga,
    Signals,
    Sequence,
    ShuffledSequence,
    Burst(Kind),
}

/// Each round, and how often it comes in a hundred.
const MIX: [(Round, usize); 25] = [
    (Round::Bulk, 12),
    (Round::Delay, 4),
    (Round::Cancel, 2),
    (Round::Key, 14),
    (Round::Order, 5),
    (Round::KeyedOrder, 4),
    (Round::Saga, 4),
    (Round::Signals, 9),
    (Round::Sequence, 1),
    (Round::ShuffledSequence, 2),
    (Round::Burst(Kind::Limited), 1),
    (Round::Burst(Kind::Paced), 1),
    (Round::One(Kind::Steps), 7),
    (Round::One(Kind::March), 5),
    (Round::One(Kind::Fleeting), 2),
    (Round::One(Kind::Long), 1),
    (Round::One(Kind::Flaky), 2),
    (Round::One(Kind::Doomed), 2),
    (Round::One(Kind::Transfer), 7),
    (Round::One(Kind::Deposit), 4),
    (Round::One(Kind::Wire), 5),
    (Round::One(Kind::Parent), 3),
    (Round::One(Kind::Rare), 1),
    (Round::One(Kind::Late), 1),
    (Round::One(Kind::Stranger), 1),
];

/// Runs until the process is killed. It begins with one round of each kind.
pub async fn produce(client: Client, load: Load, mut rng: Rng) {
    let (client, mut rounds) = (Arc::new(client), JoinSet::new());
    let mut pace = interval(load.gap());
    pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut deck: Vec<_> = MIX.iter().map(|(round, _)| *round).collect();
    loop {
        rng.shuffle(&mut deck);
        for round in deck {
            pace.tick().await;
            while rounds.len() >= MAX_ROUNDS {
                rounds.join_next().await;
            }
            let (client, rng) = (client.clone(), rng.fork());
            rounds.spawn(async move { play(&client, round, load, rng).await });
        }
        let (admin, queued) = (client.relino.admin(), Filter::status(Status::Queued));
        while admin.count(&queued).await.is_ok_and(|jobs| jobs > MAX_BACKLOG) {
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        deck = MIX.iter().flat_map(|&(round, times)| std::iter::repeat_n(round, times)).collect();
    }
}

/// Stops at the first call whose outcome is unknown.
async fn play(client: &Client, round: Round, load: Load, mut rng: Rng) -> Option<()> {
    match round {
        Round::One(kind) => _ = client.enqueue(client.ask(kind)).await,
        Round::Bulk => {
            client.enqueue_many((0..load.bulk).map(|_| client.ask(Kind::Plain)).collect()).await?;
        }
        Round::Delay => {
            let due = Some(client.journal.now() + rng.i64(0..3_000_000));
            client.enqueue(Ask { due, ..client.ask(Kind::Plain) }).await?;
        }
        Round::Cancel => {
            let job = client.enqueue(client.ask(Kind::Steps)).await?;
            dawdle(2000).await;
            client.journal.note(Event::Cancelling { job: job.id() });
            job.cancel().await.ok()?;
        }
        Round::Key => {
            let first = client.ask_for_key(&mut rng);
            let repeat = || Ask { key: first.key.clone(), ..client.ask(Kind::Keyed) };
            tokio::join!(client.enqueue(first.clone()), client.enqueue(repeat())).0?;
            // The last comes before or after the key has lapsed.
            dawdle(2 * KEY_TTL.as_millis() as u64).await;
            client.enqueue(repeat()).await?;
        }
        Round::Order => client.begin_order(client.ask(Kind::Plain)).await?.end(&mut rng).await,
        Round::KeyedOrder => {
            client.begin_order(client.ask_for_key(&mut rng)).await?.end(&mut rng).await;
        }
        Round::Saga => {
            client.enqueue(Ask { fails: rng.u8(..4) > 0, ..client.ask(Kind::Saga) }).await?;
        }
        Round::Signals => {
            let job = client.enqueue(client.ask(Kind::Waiter)).await?;
            for value in 1..=SIGNALS {
                // Some signals come early, some late, and some just as the job is being parked.
                dawdle(1 << rng.u8(3..9)).await;
                job.signal(SIGNAL, value).await.ok()?;
                client.journal.note(Event::Signalled { job: job.id(), value });
            }
        }
        Round::Sequence => {
            for ask in sequence(client, Kind::Queued, &mut rng) {
                client.enqueue(ask).await?;
            }
        }
        Round::ShuffledSequence => {
            let mut asks = sequence(client, Kind::Placed, &mut rng);
            rng.shuffle(&mut asks);
            for ask in asks {
                client.enqueue(ask).await?;
                dawdle(100).await;
            }
        }
        Round::Burst(kind) => {
            let group = client.journal.number();
            let asks = (0..3 * STARTS_PER_SECOND).map(|_| Ask { group, ..client.ask(kind) });
            client.enqueue_many(asks.collect()).await?;
        }
    }
    Some(())
}

/// The positions of a new sequence. Now and then one fails, and blocks those behind it.
fn sequence(client: &Client, kind: Kind, rng: &mut Rng) -> Vec<Ask> {
    let group = client.journal.number();
    let at = |position| Ask { group, position, fails: rng.u8(..25) == 0, ..client.ask(kind) };
    (1..=5).map(at).collect()
}
