//! A ledger whose entries arrive in any order, and are posted in the order of their numbers.
//!
//! ```text
//! cargo run --example ledger
//! ```

use std::collections::HashMap;
use std::time::Duration;

use relino::{Relino, Request, fatal, job};
use tokio::sync::Mutex;

/// Stands in for a table of balances. With a real one, post in a `#[tx]` job, so that a crash cannot
/// post an entry twice.
#[derive(Default)]
struct Balances(Mutex<HashMap<String, i64>>);

#[job]
async fn post(#[state] balances: &Balances, account: String, amount: i64) -> anyhow::Result<i64> {
    let mut balances = balances.0.lock().await;
    let balance = balances.entry(account.clone()).or_default();
    if *balance + amount < 0 {
        return Err(fatal(format!("{account} has only {balance}")));
    }
    *balance += amount;
    println!("{account}: {amount:+} makes {balance}");
    Ok(*balance)
}

/// Each account is a sequence, so one that is stuck holds up no other.
fn entry(account: &str, number: u64, amount: i64) -> Request<i64> {
    post(account.to_owned(), amount).sequence_at(account, number)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let relino = Relino::connect(format!("sqlite://{}/jobs.db", folder.path().display())).await?;
    let worker = relino.worker().state(Balances::default()).start().await?;

    // Ada's second entry is more than she has.
    let ada = relino.enqueue(entry("ada", 3, -30)).await?;
    let overdraft = relino.enqueue(entry("ada", 2, -500)).await?;
    relino.enqueue(entry("ada", 1, 100)).await?;
    if let Err(error) = overdraft.result().await {
        println!("entry 2 of ada: {error}");
    }

    // Bob's withdrawal arrives before the deposit that covers it, and then arrives again.
    let bob = relino.enqueue(entry("bob", 2, -20)).await?;
    relino.enqueue(entry("bob", 1, 50)).await?;
    println!("bob ends with {}", bob.result().await?);
    let again = relino.enqueue(entry("bob", 2, -20)).await?;
    println!("entry 2 of bob again: duplicate = {}", again.is_duplicate());

    // An operator finds what is stuck, and lets it go on without the failed entry.
    let admin = relino.admin();
    while !ada.status().await?.has_ended() {
        for blocked in admin.blocked_sequences(None, 100).await?.items {
            println!("{} is blocked at {}: {:?}", blocked.name, blocked.position, blocked.reason);
            admin.skip(&blocked.name, blocked.position).await?;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    println!("ada ends with {}", ada.result().await?);
    worker.shutdown().await;
    Ok(())
}
