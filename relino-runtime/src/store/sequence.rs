//! Gives jobs their positions in sequences, and tells what holds a sequence up.

use std::collections::{HashMap, HashSet};

use relino_core::gate::{Kind, Position};
use relino_core::id::JobId;
use relino_core::new_job::NewJob;
use relino_core::status::Status;

use super::gate::Gates;
use super::key::{self, Holders, Key};
use super::line::{self, Traffic};
use super::live::Live;
use super::query;
use crate::db::{Query, Session};
use crate::error::{Error, Result};

/// Takes the positions of `jobs`. One whose position is taken is added to `holders`. Gives the numbers
/// of those that asked for the next, and the tails that the caller must write.
pub async fn take_positions(
    session: &mut Session<'_>,
    jobs: &[&NewJob],
    holders: &mut Holders,
) -> Result<(HashMap<JobId, i64>, Gates)> {
    let jobs = jobs.iter().filter_map(|job| Some((job.id, job.options.position.as_deref()?)));
    let jobs: Vec<_> = jobs.collect();
    if jobs.is_empty() {
        return Ok(Default::default());
    }
    let mut heads = Gates::read(session, jobs.iter().map(|(_, at)| at.head()).collect()).await?;
    let (mut open, mut passed, mut last) = (Vec::new(), Vec::new(), Vec::new());
    // A key whose job is yet to be inserted looks free, so the numbers of this batch are kept apart.
    let given: HashSet<_> = jobs.iter().map(|(_, at)| (&at.sequence, at.number)).collect();
    for (id, position) in jobs {
        match position.number {
            None => last.push((id, position)),
            Some(n) if n <= heads.get(&position.head()).count => {
                passed.push(Key::position(position, n, id))
            }
            Some(n) => open.push(Key::position(position, n, id)),
        }
    }
    // Ids are not in the order of commits, so the next number is given under the tail's lock.
    let tail = |position: &Position| Kind::Tail.gate(&position.sequence, None);
    let mut tails = Gates::lock(session, last.iter().map(|(_, at)| tail(at)).collect()).await?;

    key::take(session, open, holders).await?;
    // The job of a position that was passed may have been pruned. Its duplicate is then not found.
    let earlier = key::holders(session, &passed).await?;
    let earlier = |id| earlier.get(&id).copied().unwrap_or_else(JobId::generate);
    holders.extend(
        passed.iter().map(|key| (key.job, earlier(key.job))).filter(|(id, other)| id != other),
    );

    let mut numbers = HashMap::new();
    // Only `sequence_at` on the same sequence can have taken the next number.
    while !last.is_empty() {
        let mut next = |(id, position): &(JobId, &Position)| {
            let tail = tails.get(&tail(position));
            tail.count = tail.count.max(heads.get(&position.head()).count) + 1;
            while given.contains(&(&position.sequence, Some(tail.count))) {
                tail.count += 1;
            }
            numbers.insert(*id, tail.count);
            Key::position(position, tail.count, *id)
        };
        let (wanted, mut taken) = (last.iter().map(&mut next).collect(), Holders::new());
        key::take(session, wanted, &mut taken).await?;
        last.retain(|(id, _)| taken.contains_key(id));
    }
    Ok((numbers, tails))
}

/// The first position of a sequence that has not been passed.
pub struct Head {
    pub sequence: String,
    pub number: i64,
    /// Its job, if it has one.
    pub job: Option<(JobId, Status)>,
}

impl Head {
    /// Whether the sequence cannot go on by itself.
    pub fn is_blocked(&self) -> bool {
        self.job.is_none_or(|(_, status)| status.has_ended() && status != Status::Succeeded)
    }
}

pub async fn heads(session: &mut Session<'_>, sequences: Vec<String>) -> Result<Vec<Head>> {
    let positions = sequences.into_iter().map(|sequence| Position { sequence, number: None });
    let positions: Vec<_> = positions.collect();
    let mut gates = Gates::read(session, positions.iter().map(Position::head).collect()).await?;
    let numbers: Vec<_> = positions.iter().map(|at| gates.get(&at.head()).count + 1).collect();
    let key = |(at, number): (&Position, &i64)| Key::position(at, *number, JobId::generate());
    let keys: Vec<_> = positions.iter().zip(&numbers).map(key).collect();
    let holders = key::holders(session, &keys).await?;
    let found = query::find(session, &holders.values().copied().collect::<Vec<_>>()).await?;
    let head = |((at, number), key): ((Position, i64), &Key<'_>)| {
        let job =
            holders.get(&key.job).and_then(|id| found.get(id)).map(|job| (job.id, job.status));
        Head { sequence: at.sequence, number, job }
    };
    Ok(positions.into_iter().zip(numbers).zip(&keys).map(head).collect())
}

/// Up to `limit` of the sequences after `after` in which jobs wait for their turn, by name.
pub async fn with_waiters(
    session: &mut Session<'_>,
    after: &str,
    limit: usize,
) -> Result<Vec<String>> {
    // The walk is by gate, so that a long line costs no more than a short one.
    let (prefix, mut sequences) = (Kind::Head.prefix(), Vec::new());
    let mut gate = format!("{prefix}{after}");
    while sequences.len() < limit {
        let select = "SELECT gate FROM {waiter} WHERE gate > {after} ORDER BY gate LIMIT {limit}";
        let select = Query::new(select).bind("after", gate.as_str()).bind("limit", 500);
        let mut gates: Vec<String> = session.fetch(&select, |row| row.get()).await?;
        gates.dedup();
        sequences
            .extend(gates.iter().filter_map(|gate| Some(gate.strip_prefix(prefix)?.to_owned())));
        match gates.pop().filter(|last| last.starts_with(prefix)) {
            Some(last) => gate = last,
            None => break,
        }
    }
    sequences.truncate(limit);
    Ok(sequences)
}

/// Passes the position `number`, which must be the one that blocks `sequence`.
pub async fn skip(session: &mut Session<'_>, sequence: &str, number: i64) -> Result<()> {
    let passed = (Kind::Head.gate(sequence, None), number);
    let name = Position { sequence: sequence.to_owned(), number: None }.key_name();
    Gates::lock(session, vec![passed.0.clone()]).await?;
    for head in heads(session, vec![sequence.to_owned()]).await? {
        let refusal = match head.job {
            _ if head.number > number => return Ok(()),
            _ if head.number < number => format!("its next position is {}", head.number),
            Some((id, status)) if !head.is_blocked() => {
                format!("its job {id} is {status}; cancel that first")
            }
            None if number == 1 && !key::is_used(session, &name).await? => {
                "no job has been enqueued in a sequence of that name".to_owned()
            }
            _ => continue,
        };
        return Err(Error::Invalid(format!(
            "position {number} of {sequence:?} cannot be skipped: {refusal}"
        )));
    }
    let mut live = Live::default();
    line::settle(session, &mut live, Traffic { passed: vec![&passed], ..Traffic::default() })
        .await?;
    live.write(session).await.map(drop)
}
