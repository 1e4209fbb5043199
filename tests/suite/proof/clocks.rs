//! Which clock counts, and when it is read.

use std::time::{Duration, SystemTime};

use relino::{Status, job};

use super::*;
use crate::support::{HOUR, millis, output, reaches, setup, with_connection, worker};

async fn due_at<T>(relino: &relino::Relino, job: &Handle<T>) -> SystemTime {
    relino.admin().job(job.id()).await.unwrap().summary.due_at.unwrap()
}

#[tokio::test]
async fn a_delay_counts_from_its_enqueue_and_not_from_the_start_of_the_transaction() {
    let (site, relino, _) = setup().await;
    let (first, second) = with_connection!(site, |connection| {
        let mut tx = connection.begin().await.unwrap();
        let first = relino.enqueue_in(&mut tx, echo(1).delay(HOUR)).await.unwrap();
        tokio::time::sleep(millis(110)).await;
        let second = relino.enqueue_in(&mut tx, echo(2).delay(HOUR)).await.unwrap();
        tx.commit().await.unwrap();
        (first, second)
    });
    assert!(due_at(&relino, &second).await >= due_at(&relino, &first).await + millis(100));
}

#[tokio::test]
async fn a_sequence_is_in_the_order_of_commits_and_not_of_ids() {
    let (_site, relino, probe) = setup().await;
    // The call makes the id, and awaiting it stores the job.
    let late = relino.enqueue_many([echo("older id").sequence("s")]);
    let early = relino.enqueue(echo("newer id").sequence("s")).await.unwrap();
    let late = late.await.unwrap().remove(0);
    assert!(late.id() < early.id());

    let worker = worker(&relino, &probe, &[ECHO]).start().await.unwrap();
    output(&late).await;
    worker.shutdown().await;
    assert_eq!(probe.events(), ["newer id", "older id"]);
}

#[job(backoff = "exponential(1h, 1h)")]
async fn proof_unlucky() -> anyhow::Result<()> {
    anyhow::bail!("the service is down")
}

#[tokio::test]
async fn jobs_that_fail_together_are_due_again_at_scattered_times() {
    let (_site, relino, probe) = setup().await;
    let jobs = relino.enqueue_many((0..40).map(|_| proof_unlucky())).await.unwrap();
    let worker = worker(&relino, &probe, &["proof_unlucky"]).start().await.unwrap();
    let mut delays = Vec::<Duration>::new();
    for job in &jobs {
        reaches(job, Status::Retrying).await;
        let failed_at = job.failures().await.unwrap()[0].ended_at();
        delays.push(due_at(&relino, job).await.duration_since(failed_at).unwrap());
    }
    worker.shutdown().await;
    delays.sort_unstable();
    let (least, most, minute) = (delays[0], delays[39], HOUR / 60);
    assert!(least >= 45 * minute && most <= 61 * minute, "{delays:?}");
    // By chance, this fails less than once in 10^16 runs.
    assert!(most - least > 5 * minute, "{delays:?}");
}

/// SQLite's clock is that of the one machine, so only a server's nodes can disagree with it.
#[cfg(target_os = "linux")]
mod skew {
    use std::time::UNIX_EPOCH;

    use futures_util::future::join_all;
    use relino::{Context, Misfire, Schedule};

    use super::*;
    use crate::support::{LEASE, Site, eventually};

    const JOBS: [&str; 3] = [ECHO, "proof_lingers", "proof_tick"];
    const TICK: u128 = 200;

    #[job]
    async fn proof_lingers(#[state] probe: &Probe) -> anyhow::Result<()> {
        probe.note("lingers");
        probe.seen("release").await;
        Ok(())
    }

    #[job]
    async fn proof_tick(ctx: &Context, #[state] probe: &Probe) -> anyhow::Result<()> {
        probe.note(since_1970(ctx.scheduled_at()));
        Ok(())
    }

    fn since_1970(time: SystemTime) -> u128 {
        time.duration_since(UNIX_EPOCH).unwrap().as_millis()
    }

    async fn last_heartbeat(site: &Site) -> u128 {
        site.sql("SELECT max(seen_at) FROM ns_node").await[0] as u128
    }

    /// Runs a schedule for longer than a lease. Any other job that it starts spoils its events.
    async fn be_the_wrong_node(site: Site) {
        let (relino, probe, began) =
            (site.connect().await, Probe::default(), last_heartbeat(&site).await);
        let error = since_1970(SystemTime::now()).abs_diff(began);
        assert!(error > HOUR.as_millis() / 2, "the clock is only {error} ms off");

        relino.enqueue(echo("later, from the wrong node").delay(HOUR / 6)).await.unwrap();
        let schedule = Schedule::every(millis(TICK as u64)).misfire(Misfire::All).overlap(true);
        relino.schedule("ticks", schedule, proof_tick()).await.unwrap();
        let node = worker(&relino, &probe, &JOBS).lease(LEASE).start().await.unwrap();
        let enough = (LEASE * 4 / 3).as_millis() / TICK;
        eventually(async || probe.events().len() as u128 >= enough).await;
        node.shutdown().await;

        let ticks = probe.events().into_iter().map(|event| event.parse().expect(&event));
        let mut ticks: Vec<u128> = ticks.collect();
        ticks.sort_unstable();
        // A shutdown may leave any of the last few unstarted.
        ticks.truncate(enough as usize / 2);
        assert!(ticks.windows(2).all(|pair| pair[1] - pair[0] == TICK), "{ticks:?}");
        assert!((began..began + HOUR.as_millis() / 6).contains(&ticks[0]), "{ticks:?}");
        let ended = "SELECT count(*) FROM ns_history WHERE ended_at < enqueued_at OR ended_at > ";
        assert_eq!(site.sql(&format!("{ended}{}", began + HOUR.as_millis() / 6)).await, [0]);
    }

    async fn beside_a_node_that_is_off_by(offset: &str) {
        let (site, relino, probe) = setup().await;
        let node = worker(&relino, &probe, &JOBS[..2]).lease(LEASE).start().await.unwrap();
        let running = relino.enqueue(proof_lingers()).await.unwrap();
        relino.enqueue(echo("later").delay(HOUR / 6)).await.unwrap();
        probe.seen("lingers").await;

        let faketime = ["faketime", "-m", "--exclude-monotonic", "-f", offset];
        rerun::under(&faketime, &site.namespace).await;
        assert_eq!(site.sql("SELECT pass FROM ns_job WHERE lane = 'proof_echo'").await, [0, 0]);
        assert_eq!(site.sql("SELECT count(*) FROM ns_node WHERE lost_at > 0").await, [0]);
        probe.note("release");
        output(&running).await;
        node.shutdown().await;
        assert_eq!(running.failures().await.unwrap(), []);
    }

    #[tokio::test]
    #[ignore = "needs a server, and faketime"]
    async fn a_node_that_is_an_hour_off_takes_nothing_early_and_skips_no_tick() {
        match rerun::note() {
            Some(namespace) => be_the_wrong_node(Site::existing(Site::new().url, namespace)).await,
            None => _ = join_all(["+1h", "-1h"].map(beside_a_node_that_is_off_by)).await,
        }
    }
}
