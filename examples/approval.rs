//! A job that waits for a person, reminds them, and holds nothing in the meantime.
//!
//! ```text
//! cargo run --example approval
//! ```

use std::time::Duration;

use anyhow::Context as _;
use relino::{Context, Relino, job, step};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

const WEEK: Duration = Duration::from_secs(7 * 24 * 60 * 60);

#[derive(Serialize, Deserialize)]
enum Verdict {
    Approved,
    Rejected { reason: String },
}

/// Stands in for a mail server.
struct Mail(UnboundedSender<String>);

#[step(key = letter)]
async fn ask(_: &Context, #[state] mail: &Mail, claim: u32, letter: usize) -> anyhow::Result<()> {
    Ok(mail.0.send(format!("letter {letter}: please review claim {claim}"))?)
}

/// Sends a letter and waits, once for each of `waits`.
#[job(key = claim)]
async fn review(ctx: &Context, claim: u32, waits: Vec<Duration>) -> anyhow::Result<String> {
    for (wait, letter) in waits.into_iter().zip(1..) {
        ask(ctx, claim, letter).await?;
        match ctx.wait_for("verdict", wait).key(letter).await? {
            Some(Verdict::Approved) => return Ok("approved".to_owned()),
            Some(Verdict::Rejected { reason }) => return Ok(format!("rejected: {reason}")),
            None => {}
        }
    }
    Ok("expired".to_owned())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let relino = Relino::connect(format!("sqlite://{}/jobs.db", folder.path().display())).await?;
    let (outbox, mut inbox) = unbounded_channel();
    let worker = relino.worker().state(Mail(outbox)).start().await?;

    // The waits that are meant to run out are short, so that the example ends.
    let moment = Duration::from_millis(100);
    let rejection = Verdict::Rejected { reason: "no receipt".to_owned() };
    for (claim, waits, verdict) in [
        (1, vec![WEEK], Some(Verdict::Approved)),
        (2, vec![moment, WEEK], Some(rejection)),
        (3, vec![moment, moment], None),
    ] {
        let job = relino.enqueue(review(claim, waits.clone())).await?;
        for _ in waits {
            println!("{}", inbox.recv().await.context("the worker has stopped")?);
        }
        if let Some(verdict) = verdict {
            // Any process can do this. It needs only the job's name and the claim's number.
            let found = relino.find::<String>("review", claim).await?.context("no such claim")?;
            found.signal("verdict", verdict).await?;
        }
        println!("claim {claim}: {}", job.result().await?);
    }
    worker.shutdown().await;
    Ok(())
}
