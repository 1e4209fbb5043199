//! Stores new jobs, one for each idempotency key and each position.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use relino_core::id::JobId;
use relino_core::job::{self, Options};
use relino_core::new_job::{Due, Enqueued, NewJob};

use super::key::{self, Holders, Key};
use super::live::{Live, Rewrite};
use super::{sequence, tag};
use crate::db::{Clock, Db, Query, Rows, Session, chunks, session};
use crate::error::Result;

/// Does what [`enqueue`] does, in a commit of its own.
pub async fn commit(db: &Db, jobs: &[&NewJob], deadline: Option<Instant>) -> Result<Vec<Enqueued>> {
    let is_one_row = |Options { key, position, tags, .. }: &Options| {
        key.is_none() && position.is_none() && tags.is_empty()
    };
    if jobs.iter().all(|job| is_one_row(&job.options))
        && chunks(jobs, |job| job.weight()).count() == 1
    {
        db.insert_once(insert(db.clock(), jobs, &HashMap::new()), deadline).await?;
        return Ok(jobs.iter().map(|job| Enqueued { id: job.id, is_duplicate: false }).collect());
    }
    session!(db.write_once(deadline), |session| enqueue(session, jobs).await?).await
}

/// Stores those of `jobs` that are no duplicates.
pub async fn enqueue(session: &mut Session<'_>, jobs: &[&NewJob]) -> Result<Vec<Enqueued>> {
    let (mut open, mut holders) = (jobs.to_vec(), Holders::new());
    while !open.is_empty() {
        open = store_new(session, &open, &mut holders).await?;
    }
    // A duplicate of a job in this batch is one of whatever that job is a duplicate of.
    let enqueued = |job: &&NewJob| {
        let id = std::iter::successors(Some(job.id), |id| holders.get(id).copied()).take(4).last();
        Enqueued { id: id.unwrap_or(job.id), is_duplicate: holders.contains_key(&job.id) }
    };
    Ok(jobs.iter().map(enqueued).collect())
}

/// Adds the duplicates among `jobs` to `holders`, and stores the rest. Gives those that must try
/// again, because they lost their key to a job whose position then turned out to be taken.
async fn store_new<'a>(
    session: &mut Session<'_>,
    jobs: &[&'a NewJob],
    holders: &mut Holders,
) -> Result<Vec<&'a NewJob>> {
    key::check_aliases(session, jobs, holders).await?;
    // Of a burst the last request wins, and otherwise the first.
    let keys = {
        let bursts = jobs.iter().rev().filter(|job| job.is_debounced);
        let ordered = bursts.chain(jobs.iter().filter(|job| !job.is_debounced));
        let open = ordered.filter(|job| !holders.contains_key(&job.id));
        open.filter_map(|job| Key::wanted_by(job)).collect()
    };
    key::take(session, keys, holders).await?;
    debounce(session, jobs, holders).await?;
    let mut new: Vec<_> =
        jobs.iter().copied().filter(|job| !holders.contains_key(&job.id)).collect();
    let (numbers, tails) = sequence::take_positions(session, &new, holders).await?;

    let displaced: Vec<_> = new.extract_if(.., |job| holders.contains_key(&job.id)).collect();
    let unused: Vec<_> = displaced.into_iter().filter_map(Key::wanted_by).collect();
    key::release(session, &unused).await?;
    for jobs in chunks(&new, |job| job.weight()) {
        session.execute(&insert(session.clock(), jobs, &numbers)).await?;
        let tags = jobs.iter().flat_map(|job| tag::of(&job.options, job.id));
        tag::insert(session, tags.collect()).await?;
    }
    // Last, so that a caller who drops this halfway and commits leaves no gap in a sequence.
    tails.write(session).await?;

    let unused: HashSet<_> = unused.iter().map(|key| key.job).collect();
    let lost_in_vain = |job: &&NewJob| holders.get(&job.id).is_some_and(|id| unused.contains(id));
    let again: Vec<_> = jobs.iter().copied().filter(lost_in_vain).collect();
    again.iter().for_each(|job| _ = holders.remove(&job.id));
    Ok(again)
}

/// Lets each debounced job replace the stored job that has its key or, if that has started, take
/// the key from it.
async fn debounce(
    session: &mut Session<'_>,
    jobs: &[&NewJob],
    holders: &mut Holders,
) -> Result<()> {
    if !jobs.iter().any(|job| job.is_debounced) {
        return Ok(());
    }
    let mut ids: Vec<_> = jobs.iter().map(|job| job.id).collect();
    ids.sort_unstable();
    let is_stored = |holder| ids.binary_search(holder).is_err();
    let late =
        jobs.iter().filter(|job| job.is_debounced && holders.get(&job.id).is_some_and(is_stored));
    let late: HashMap<_, _> = late.map(|job| (job.id, *job)).collect();
    let mut keys: Vec<_> = late.values().filter_map(|job| Key::wanted_by(job)).collect();

    // The row's lock keeps a claim away, and the key's lock other requests.
    let earlier = key::lock(session, &keys).await?;
    let mut live = Live::default();
    live.lock_unless_ended(session, earlier.values().copied().collect()).await?;
    let (now, mut old_tags, mut new_tags) = (live.now, Vec::new(), Vec::new());
    for (id, job) in late {
        holders.remove(&id);
        let Some(&holder) = earlier.get(&id) else { continue };
        if let Some(unstarted) = live.get(holder).filter(|job| job.row.pass == 0) {
            let stored: Options = job::decode(unstarted.options.as_deref()).unwrap_or_default();
            old_tags.extend(tag::of(&stored, holder));
            new_tags.extend(tag::of(&job.options, holder));
            let Options { parent, position, .. } = stored;
            let options = Options { parent, position, ..job.options.clone() }.encode();
            unstarted.row.run_at = session.clock().due(now, job.due);
            unstarted.rewrite = Some(Rewrite { lane: &job.lane, args: Some(&job.args), options });
            holders.insert(id, holder);
        }
    }
    keys.retain(|key| !holders.contains_key(&key.job));
    key::hand_over(session, &keys).await?;
    tag::delete(session, old_tags).await?;
    tag::insert(session, new_tags).await?;
    live.write(session).await.map(drop)
}

fn insert<'a>(clock: &Clock, jobs: &'a [&NewJob], numbers: &HashMap<JobId, i64>) -> Query<'a> {
    let options = |job: &&NewJob| {
        let Some(number) = numbers.get(&job.id) else { return job.options.encode() };
        let mut options = job.options.clone();
        options.position.iter_mut().for_each(|position| position.number = Some(*number));
        options.encode()
    };
    let rows = Rows::of(jobs)
        .id("id", |job| job.id)
        .text("lane", |job| &*job.lane)
        .int("due", |job| match job.due {
            Due::At(time) => time,
            // One column serves both: a delay is sent as a negative number.
            Due::After(delay) => -1 - clock.span(delay),
        })
        .text("args", |job| &job.args)
        .optional_text("options", options);
    let insert = "INSERT INTO {job} (id, lane, run_at, enqueued_at, args, options)
                  SELECT r.id, r.lane, CASE WHEN r.due < 0 THEN {now} - 1 - r.due ELSE r.due END, {now},
                         r.args, r.options
                  FROM {rows}";
    Query::new(insert).rows(rows)
}
