//! Idempotency keys, and the positions of sequences, which are taken in the same way.
//!
//! A key's row says only which job took it last. Whether that job still holds it is read from the
//! job itself, so ending a job never touches a key.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use relino_core::gate::Position;
use relino_core::id::JobId;
use relino_core::job::Options;
use relino_core::name;
use relino_core::new_job::NewJob;
use relino_core::status::Status;
use relino_core::time::{self, Millis, NEVER};

use crate::db::{IfTaken, Query, Row, Rows, Session};
use crate::error::{Error, Result};

const BY_KEY: &[(&str, &str)] = &[("name", "name"), ("job_key", "job_key")];

/// Whether the holder of the key `t` has let go of it. One snapshot sees the key and its job
/// together, or neither. It locks no job, and no gap.
const HAS_LAPSED: &str = "(SELECT j.pass FROM {job} j WHERE j.id = t.job) IS NULL
    AND (SELECT h.pass FROM {history} h WHERE h.id = t.job
         AND (h.status = {failed} OR h.ended_at + r.ttl > {now})) IS NULL";

/// The most keys in one statement.
const CHUNK: usize = 1000;

/// A key, and a job that wants it or has it.
#[derive(Clone)]
pub struct Key<'a> {
    name: Cow<'a, str>,
    key: Cow<'a, str>,
    pub job: JobId,
    /// How long an earlier job holds it after its end.
    ttl: Millis,
}

/// For each job, another that has the key which it wants.
pub type Holders = HashMap<JobId, JobId>;

impl<'a> Key<'a> {
    pub fn new(name: &'a str, key: &'a str, job: JobId) -> Self {
        Self { name: name.into(), key: name::escape(key, &[]), job, ttl: NEVER }
    }

    pub fn wanted_by(job: &'a NewJob) -> Option<Self> {
        let key = Self::new(job.key_name(), job.options.key.as_ref()?, job.id);
        Some(Self { ttl: time::span(job.key_ttl), ..key })
    }

    /// A position is held for as long as its job is stored.
    pub fn position(position: &Position, number: i64, job: JobId) -> Self {
        Self { name: position.key_name().into(), key: number.to_string().into(), job, ttl: NEVER }
    }

    /// The key and the position of a stored job.
    pub fn of(name: &'a str, options: &'a Options, job: JobId) -> impl Iterator<Item = Self> {
        let position = options.position.as_ref();
        let position = position.and_then(|at| Some(Self::position(at, at.number?, job)));
        options.key.iter().map(move |key| Self::new(name, key, job)).chain(position)
    }
}

fn rows<'a>(keys: &'a [Key<'_>]) -> Rows<'a, Key<'a>> {
    Rows::of(keys)
        .text("name", |key| &*key.name)
        .text("job_key", |key| &*key.key)
        .id("job", |key| key.job)
}

/// Adds to `holders` those of `jobs` whose key is held under another name of their job.
pub async fn check_aliases(
    session: &mut Session<'_>,
    jobs: &[&NewJob],
    holders: &mut Holders,
) -> Result<()> {
    let mut keys = Vec::new();
    for job in jobs.iter().filter(|job| !job.is_debounced) {
        let under =
            |alias: &String| Some(Key { name: alias.clone().into(), ..Key::wanted_by(job)? });
        keys.extend(job.aliases.iter().filter_map(under));
    }
    for keys in keys.chunks(CHUNK) {
        let select = by_lapse(session, keys, &format!("NOT ({HAS_LAPSED})"));
        let read = |row: &mut Row<'_>| Ok((row.get::<JobId>()?, row.get::<JobId>()?));
        holders.extend(session.fetch(&select, read).await?);
    }
    Ok(())
}

/// Selects the job that wants each of `keys`, its last holder and its renewals, where `filter` holds.
fn by_lapse<'a>(session: &Session<'_>, keys: &'a [Key<'_>], filter: &str) -> Query<'a> {
    let join = session.dialect().join("key", BY_KEY);
    let select =
        format!("SELECT r.job, t.job, t.renewed FROM {join} WHERE t.job <> r.job AND {filter}");
    let select = Query::new(select).rows(rows(keys).int("ttl", |key| key.ttl));
    select.bind("failed", Status::Failed as i64)
}

/// Gives each of `keys` that has no row to its job.
pub async fn take_unused(session: &mut Session<'_>, keys: &[Key<'_>]) -> Result<()> {
    for keys in keys.chunks(CHUNK) {
        session.insert("key", rows(keys), IfTaken::Skip).await?;
    }
    Ok(())
}

/// Gives each free key to the first job that wants it. The others are added to `holders`.
pub async fn take(
    session: &mut Session<'_>,
    wanted: Vec<Key<'_>>,
    holders: &mut Holders,
) -> Result<()> {
    // Keys are taken in order, so that two batches cannot deadlock.
    let mut first = BTreeMap::new();
    for key in &wanted {
        let winner = first.entry((&key.name, &key.key)).or_insert(key).job;
        holders.extend((winner != key.job).then_some((key.job, winner)));
    }
    let wanted: Vec<_> = first.into_values().cloned().collect();
    for wanted in wanted.chunks(CHUNK) {
        // A key may be pruned between being found taken and being read.
        let found = loop {
            let found = try_to_take(session, wanted).await?;
            if found.as_ref().is_none_or(|found| found.len() == wanted.len()) {
                break found;
            }
        };
        holders.extend(found.into_iter().flatten().filter(|(job, holder)| job != holder));
    }
    Ok(())
}

/// Gives who has each key afterwards, unless all were new.
async fn try_to_take(session: &mut Session<'_>, wanted: &[Key<'_>]) -> Result<Option<Holders>> {
    let dialect = session.dialect();
    let inserted = session.insert("key", rows(wanted), IfTaken::Skip).await?;
    if dialect.counts_inserts() && inserted == wanted.len() as u64 {
        return Ok(None);
    }

    let lapsed = by_lapse(session, wanted, HAS_LAPSED);
    let lapsed = session.fetch(&lapsed, |row| Ok((row.get()?, (row.get()?, row.get()?)))).await?;
    if !lapsed.is_empty() {
        let lapsed: HashMap<JobId, (JobId, i64)> = lapsed.into_iter().collect();
        let former = |key: &Key<'_>| lapsed.get(&key.job).copied().unwrap_or((JobId::MIN, 0));
        let rows =
            rows(wanted).id("former", |key| former(key).0).int("renewals", |key| former(key).1);
        let is_unchanged = "t.job = r.former AND t.renewed = r.renewals";
        let replace = dialect.update("key", BY_KEY, &[("job", "r.job")], is_unchanged);
        session.execute(&Query::new(replace).rows(rows)).await?;
    }

    // Where a caller's snapshot is older than the winner's commit, only a locking read sees it.
    let lock = if dialect.counts_inserts() { "" } else { dialect.lock() };
    read(session, wanted, lock).await.map(Some)
}

async fn read(session: &mut Session<'_>, keys: &[Key<'_>], lock: &str) -> Result<Holders> {
    let select =
        format!("SELECT r.job, t.job FROM {} {lock}", session.dialect().join("key", BY_KEY));
    let mut holders = Holders::new();
    for keys in keys.chunks(CHUNK) {
        let query = Query::new(select.clone()).rows(rows(keys));
        holders.extend(
            session.fetch(&query, |row| Ok((row.get::<JobId>()?, row.get::<JobId>()?))).await?,
        );
    }
    Ok(holders)
}

/// By the job of each of `keys`, the job that last took that key.
pub async fn holders(session: &mut Session<'_>, keys: &[Key<'_>]) -> Result<Holders> {
    read(session, keys, "").await
}

/// Like [`holders`], and locks the keys.
pub async fn lock(session: &mut Session<'_>, keys: &[Key<'_>]) -> Result<Holders> {
    let mut keys = keys.to_vec();
    keys.sort_by(|a, b| (&a.name, &a.key).cmp(&(&b.name, &b.key)));
    read(session, &keys, session.dialect().lock()).await
}

/// The job that last took `key` for the name `name`.
pub async fn holder(session: &mut Session<'_>, name: &str, key: &str) -> Result<Option<JobId>> {
    name::check_length("name or key", key).map_err(Error::Invalid)?;
    Ok(holders(session, &[Key::new(name, key, JobId::MIN)]).await?.into_values().next())
}

/// Whether any key is taken under `name`.
pub async fn is_used(session: &mut Session<'_>, name: &str) -> Result<bool> {
    let select = Query::new("SELECT 1 FROM {key} WHERE name = {name} LIMIT 1").bind("name", name);
    session.exists(&select).await
}

/// Gives each key to its job, whoever has it. No two may be the same.
pub async fn hand_over(session: &mut Session<'_>, keys: &[Key<'_>]) -> Result<()> {
    for keys in keys.chunks(CHUNK) {
        session.insert("key", rows(keys), IfTaken::Replace(2)).await?;
    }
    Ok(())
}

/// Keeps locked keys from going to someone who has just seen that they had lapsed.
pub async fn renew(session: &mut Session<'_>, keys: &[Key<'_>]) -> Result<()> {
    let update = session.dialect().update("key", BY_KEY, &[("renewed", "t.renewed + 1")], "true");
    for keys in keys.chunks(CHUNK) {
        session.execute(&Query::new(update.clone()).rows(rows(keys))).await?;
    }
    Ok(())
}

/// Deletes the keys that their job still has. One that is locked is being taken, and is left.
pub async fn release(session: &mut Session<'_>, keys: &[Key<'_>]) -> Result<()> {
    let dialect = session.dialect();
    let (join, lock) = (dialect.join("key", BY_KEY), dialect.lock_unless_locked());
    for keys in keys.chunks(CHUNK) {
        let places: Vec<_> = keys.iter().zip(0..).collect();
        let numbered = Rows::of(&places)
            .text("name", |(key, _)| &*key.name)
            .text("job_key", |(key, _)| &*key.key)
            .id("job", |(key, _)| key.job)
            .int("place", |(_, place)| *place);
        let select = format!("SELECT r.place FROM {join} WHERE t.job = r.job {lock}");
        let read = |row: &mut crate::db::Row<'_>| Ok(keys[row.get::<i64>()? as usize].clone());
        let held = session.fetch(&Query::new(select).rows(numbered), read).await?;
        session.delete("key", BY_KEY, rows(&held)).await?;
    }
    Ok(())
}
