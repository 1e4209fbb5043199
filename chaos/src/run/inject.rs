//! Brings about one fault, and ends it. Each call gives whether the fault took effect.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use fastrand::Rng;
use relino::Status;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use crate::history::{self, Ask, Database, Event, Fault, Kind};
use crate::stage::proxy::{Fate, Proxy};
use crate::stage::{Member, Stage};
use crate::workload::LEASE;

/// Bytes that mark the transactions worth breaking: enqueues and claims, checkpoints, the
/// application's own writes, signals, and any at all.
const MARKERS: [&str; 5] = ["ticket", "started_at", "ledger", "go", ""];

/// How long a trap waits for its message.
const TRAP_PATIENCE: Duration = Duration::from_millis(500);

/// Longer than relino waits before it replaces a silent connection.
const LONG_SILENCE: Duration = Duration::from_secs(25);

/// The least time between two killers.
const KILLER_GAP: Duration = Duration::from_secs(40);

/// How long a job has once the faults are to stop. Until then it can lose node after node.
const PROBE_PATIENCE: Duration = Duration::from_secs(60);

const DAMAGES: [&str; 4] = [
    "args = 'not JSON'",
    r#"args = '{"ask":7}'"#,
    r#"options = '{"retries":"three"}'"#,
    r#"state = '{"failures":"many"}', pass = 2"#,
];

pub struct Injector<'a> {
    pub stage: &'a Stage,
    pub members: &'a [Member<'a>],
    /// When the faults are to stop.
    pub end: Instant,
}

impl Injector<'_> {
    pub async fn on_member(&self, fault: Fault, member: &Member<'_>, mut rng: Rng) -> Result<bool> {
        let process = member.process().await;
        self.stage.client.journal.note(Event::Injecting { fault, process });
        match fault {
            Fault::Kill => member.end("KILL").await,
            Fault::Shutdown => member.end("TERM").await,
            Fault::Freeze => {
                let frozen = member.signal("STOP").await?;
                sleep(past_the_lease(&mut rng)).await;
                Ok(member.signal("CONT").await?.is_some_and(|thawed| frozen == Some(thawed)))
            }
            Fault::ClockAhead | Fault::ClockBehind => {
                let hours = if fault == Fault::ClockAhead { 1 } else { -1 };
                let has_restarted = member.restart_off_by(hours).await?;
                // The clock stays wrong until another fault ends the process.
                sleep(LEASE).await;
                Ok(has_restarted)
            }
            _ => self.on_network(fault, member.proxy.as_ref().context("no proxy")?, rng).await,
        }
    }

    async fn on_network(&self, fault: Fault, proxy: &Proxy, mut rng: Rng) -> Result<bool> {
        if proxy.count("") == 0 {
            return Ok(false);
        }
        match fault {
            Fault::Cut => proxy.cut(""),
            Fault::Partition => {
                proxy.refuse();
                sleep(past_the_lease(&mut rng)).await;
                proxy.admit();
            }
            Fault::HalfOpen => {
                let is_long = rng.u8(..5) == 0 && Instant::now() + LONG_SILENCE < self.end;
                proxy.stall("");
                sleep(if is_long { LONG_SILENCE } else { past_the_lease(&mut rng) }).await;
                proxy.cut("");
            }
            Fault::Slow => {
                proxy.slow(Duration::from_millis(rng.u64(20..400)));
                sleep(past_the_lease(&mut rng)).await;
                proxy.slow(Duration::ZERO);
            }
            Fault::LostRequest => return Ok(spring_traps(proxy, Fate::Lost).await),
            Fault::LostReply => return Ok(spring_traps(proxy, Fate::ReplyLost).await),
            Fault::LateCommit => return Ok(spring_traps(proxy, Fate::Late).await),
            _ => bail!("it is no fault of one process"),
        }
        Ok(true)
    }

    pub async fn on_all(&self, fault: Fault, mut rng: Rng) -> Result<bool> {
        let Stage { server, client, history_file, .. } = self.stage;
        client.journal.note(Event::Injecting { fault, process: None });
        match fault {
            Fault::Restart | Fault::Crash => {
                server.order(if fault == Fault::Crash { "crash" } else { "stop" }).await?;
                sleep(LEASE.mul_f64(rng.f64() * 1.5)).await;
                server.order("start").await.map(|()| true)
            }
            Fault::FullDisk => {
                let before = history_file.metadata()?.len();
                self.limit_files(Some(rng.u64(..200_000))).await?;
                sleep(LEASE.mul_f64(0.5 + rng.f64() * 1.5)).await;
                self.limit_files(None).await?;
                Ok(history::has_since(history_file, before, "WriteRefused")?)
            }
            Fault::OpenTransaction => Ok(self.leave_transaction_open(rng).await.is_some()),
            Fault::BadRow => Ok(self.damage_a_row(rng).await.unwrap_or(false)),
            Fault::Killer => {
                let job = client.enqueue(Ask { fails: true, ..client.ask(Kind::Killer) }).await;
                sleep_until(self.end.min(Instant::now() + KILLER_GAP)).await;
                Ok(job.is_some())
            }
            _ => bail!("it is a fault of one process"),
        }
    }

    async fn limit_files(&self, bytes: Option<u64>) -> Result<()> {
        for member in self.members {
            member.limit_files(bytes).await?;
        }
        Ok(())
    }

    /// Holds a key that the producers want, and the row of a job that is making checkpoints.
    async fn leave_transaction_open(&self, mut rng: Rng) -> Option<()> {
        let client = &self.stage.client;
        // A backlog must not be mistaken for the transaction's doing.
        let urgent = || Ask { is_urgent: true, ..client.ask(Kind::Steps) };
        let bystander = client.enqueue(urgent()).await?;
        sleep(Duration::from_millis(rng.u64(..400))).await;
        let mut order = client.begin_order(client.ask_for_key(&mut rng)).await?;
        if order.tx.nudge(&bystander).await.is_err() {
            order.roll_back().await;
            return None;
        }
        sleep(past_the_lease(&mut rng)).await;
        // On SQLite the transaction has the only write lock, and is documented to be an outage.
        if client.database != Database::Sqlite {
            let probe = async {
                // It shares a lane with the job that is locked.
                let job = client.enqueue(urgent()).await?;
                while !job.status().await.is_ok_and(|status| status == Status::Succeeded) {
                    sleep(Duration::from_millis(50)).await;
                }
                Some(())
            };
            let deadline = self.end.max(Instant::now()) + PROBE_PATIENCE;
            let has_succeeded = matches!(timeout_at(deadline, probe).await, Ok(Some(())));
            client.journal.note(Event::Probed { has_succeeded });
        }
        order.end(&mut rng).await;
        Some(())
    }

    /// The one place that writes to a table of relino's.
    async fn damage_a_row(&self, mut rng: Rng) -> Option<bool> {
        let client = &self.stage.client;
        let mut order =
            client.begin_order(Ask { fails: true, ..client.ask(Kind::Garbled) }).await?;
        let update = format!(
            "UPDATE relino_job SET {} WHERE lane = 'garbled' AND pass = 0",
            rng.choice(DAMAGES)?
        );
        if order.tx.execute(update).await.is_err() {
            order.roll_back().await;
            return None;
        }
        Some(order.commit().await)
    }
}

/// Lets a commit of each marked kind meet `fate`. A lost request may also be an earlier statement.
async fn spring_traps(proxy: &Proxy, fate: Fate) -> bool {
    let mut has_sprung = false;
    for marker in MARKERS {
        let held = match fate == Fate::Lost && fastrand::bool() {
            true => timeout(TRAP_PATIENCE, proxy.hold(marker.as_bytes())).await,
            false => timeout(TRAP_PATIENCE, proxy.hold_commit(marker)).await,
        };
        has_sprung |= held.map(|held| held.meet(fate)).is_ok();
    }
    has_sprung
}

/// Long enough that the others usually take a node's jobs, and run them for a while.
fn past_the_lease(rng: &mut Rng) -> Duration {
    LEASE.mul_f64(1.75 + rng.f64())
}
