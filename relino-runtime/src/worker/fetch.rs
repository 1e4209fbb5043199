//! The loop that finds due jobs, claims them and starts them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use relino_core::lane::{self, Cursor, Head, Lane};
use relino_core::name::RESERVED;
use relino_core::time::{self, Millis};
use tokio::sync::watch;
use tokio::time::sleep;

use super::node::Node;
use super::queue::{MAX_CLAIM, Queue, Ready, STALE};
use super::run;
use super::vitals::Backlog;
use crate::builtin;
use crate::context::{Code, Lease};
use crate::db::{Link, RetryDelay, Session};
use crate::error::Result;
use crate::registry::LINK_HINT;
use crate::store::claim;
use crate::store::orphan::Orphan;
use crate::store::pause::Pauses;
use crate::store::survey::survey;

/// The pause before the next survey after a claim. It doubles while there is nothing to do.
const FIRST_POLL: Duration = Duration::from_millis(10);

/// A survey that takes longer has met a stall, which says nothing about the cost of the next.
const STALLED_SURVEY: Duration = Duration::from_secs(1);

/// The most statements that one transaction spends on one queue.
const MAX_LANES_PER_CLAIM: usize = 64;

/// A queue, and the lanes that feed it.
struct Source {
    queue: Arc<Queue>,
    heads: Vec<Head<(Arc<str>, Code)>>,
}

struct Fetcher {
    node: Arc<Node>,
    sources: HashMap<String, Source>,
    /// The lanes that the last survey found.
    lanes: Vec<String>,
    /// The jobs of claims that may or may not have landed, until they have been given back.
    unconfirmed: Vec<Orphan>,
    /// The names that have been reported as having no code here.
    unknown: HashSet<String>,
    hints: watch::Receiver<()>,
    is_hinted: bool,
    surveyed_at: Instant,
    survey_took: Duration,
    /// The database's time at the last survey.
    surveyed_now: Millis,
    poll: Duration,
}

/// Runs until the node stops, then gives back what it has not started.
pub async fn fetch(node: Arc<Node>) {
    let mut fetcher = Fetcher {
        hints: node.store().shared.wakeup.subscribe(),
        node,
        sources: HashMap::new(),
        lanes: Vec::new(),
        unconfirmed: Vec::new(),
        unknown: HashSet::new(),
        is_hinted: true,
        surveyed_at: Instant::now(),
        survey_took: Duration::ZERO,
        surveyed_now: 0,
        poll: FIRST_POLL,
    };
    let (node, mut pause) = (fetcher.node.clone(), RetryDelay::new());
    while !node.stopping.is_cancelled() {
        *node.vitals.fetched_at.lock() = Some(Instant::now());
        fetcher.give_back(STALE);
        match fetcher.round().await {
            Ok(()) => pause = RetryDelay::new(),
            Err(error) => drop(node.stopping.run_until_cancelled(pause.after(&error)).await),
        }
    }
    fetcher.give_back(Duration::ZERO);
    while !fetcher.unconfirmed.is_empty() {
        match node.store().free(&mut fetcher.unconfirmed).await {
            Ok(()) => sleep(FIRST_POLL).await,
            Err(error) => pause.after(&error).await,
        }
    }
}

impl Fetcher {
    async fn round(&mut self) -> Result<()> {
        let node = self.node.clone();
        let mut beats = node.beats.clone();
        let lease = beats.borrow_and_update().lease.clone();
        if !lease.is_held() {
            self.give_back(Duration::ZERO);
            node.stopping.run_until_cancelled(beats.changed()).await;
            return Ok(());
        }
        if node.unsaved.is_full() {
            node.stopping.run_until_cancelled(node.unsaved.has_room()).await;
            return Ok(());
        }

        if self.needs_survey() {
            node.store().free(&mut self.unconfirmed).await?;
            self.survey().await?;
        }
        let now = self.now();
        if !self.can_claim(now) {
            self.idle(now).await;
            return Ok(());
        }
        let mut link = node.store().db.write().await?;
        while let Some(next) = self.claim(link, &lease).await? {
            let is_held_up = !lease.is_held() || node.is_stopping() || node.unsaved.is_full();
            if is_held_up || self.needs_survey() || !self.can_claim(self.now()) {
                return next.finish().await;
            }
            link = next;
        }
        Ok(())
    }

    fn needs_survey(&mut self) -> bool {
        self.is_hinted |= self.hints.has_changed().unwrap_or(false);
        self.hints.mark_unchanged();
        Instant::now() >= self.next_survey()
    }

    fn can_claim(&self, now: Millis) -> bool {
        self.sources.values().any(|source| source.is_due(now) && source.queue.room() > 0)
    }

    fn now(&self) -> Millis {
        self.node.store().db.clock().now().max(self.surveyed_now)
    }

    fn has_backlog(&self, now: Millis) -> bool {
        self.sources.values().any(|source| source.is_due(now))
    }

    /// A survey also resets the cursors, and so finds the jobs that were committed behind them.
    fn next_survey(&self) -> Instant {
        // However many hints come, surveys get only a share of the time.
        let gap = self.survey_took * if self.has_backlog(self.now()) { 20 } else { 1 };
        let gap = gap.min(self.node.settings.poll_interval.max(self.survey_took));
        self.surveyed_at + if self.is_hinted { gap } else { gap.max(self.poll) }
    }

    async fn survey(&mut self) -> Result<()> {
        let node = self.node.clone();
        let mut link = node.store().db.read().await?;
        let began = Instant::now();
        let survey = survey(&mut link.session(), &self.lanes).await?;
        self.survey_took = began.elapsed().min(STALLED_SURVEY);
        link.finish().await?;
        (self.surveyed_at, self.surveyed_now, self.is_hinted) = (Instant::now(), survey.now, false);
        self.poll = (self.poll * 2).min(node.settings.poll_interval);

        self.sources.values_mut().for_each(|source| source.heads.clear());
        for (lane, run_at) in &survey.heads {
            self.add_head(lane, *run_at, &survey.pauses);
        }
        let users = self.sources.iter().filter(|(queue, _)| *queue != builtin::QUEUE);
        *node.vitals.backlogs.lock() =
            users.filter_map(|(queue, source)| source.backlog(queue, survey.now)).collect();
        if survey.has_letters {
            node.has_letters.notify_one();
        }
        if survey.has_owed_wakes {
            node.has_owed_wakes.notify_one();
        }
        self.sources.retain(|_, source| !source.heads.is_empty() || !source.queue.is_idle());
        self.lanes = survey.heads.into_keys().collect();
        Ok(())
    }

    /// Notes the front of a lane, unless this node does not run it.
    fn add_head(&mut self, text: &str, run_at: Millis, pauses: &Pauses) {
        let (lane, settings) = (Lane::parse(text), &self.node.settings);
        let is_for_another = |id| {
            id != self.node.beats.borrow().lease.node
                && self.node.store().shared.cluster.known().get(id).is_some()
        };
        if lane.node.is_some_and(is_for_another) {
            return;
        }
        let Some(code) = self.node.registry.code(lane.name) else {
            let is_surprise = settings.only.is_none() && !lane.name.starts_with(RESERVED);
            if is_surprise && self.unknown.insert(lane.name.to_owned()) {
                tracing::warn!(job = ?lane.name, "jobs wait for a node that has their code; if this one should, {LINK_HINT}");
            }
            return;
        };
        let spec = code.entry.spec;
        let (queue, priority) =
            (lane.queue.unwrap_or(spec.queue), lane.priority.unwrap_or(spec.priority));
        let slots = if queue == builtin::QUEUE {
            Some(builtin::CONCURRENCY)
        } else {
            settings.slots(queue)
        };
        let Some(slots) = slots.filter(|_| !pauses.stops(lane.name, spec.name, queue)) else {
            return;
        };
        let source = self.sources.entry(queue.to_owned());
        let source = source
            .or_insert_with(|| Source { queue: Arc::new(Queue::new(slots)), heads: Vec::new() });
        source.heads.push(Head::new((text.into(), code), priority, run_at));
    }

    /// Fills every queue that has room, and commits. In a flood it gives the next transaction, so
    /// that the next claim is under way before the jobs of this one take the threads.
    async fn claim<'a>(
        &mut self,
        mut link: Link<'a>,
        lease: &Arc<Lease>,
    ) -> Result<Option<Link<'a>>> {
        let (node, now) = (self.node.clone(), self.now());
        // After an error the cursors are past jobs that were never claimed.
        let was_hinted = std::mem::replace(&mut self.is_hinted, true);
        let mut claims = Vec::new();
        for source in self.sources.values_mut() {
            claims
                .push((source.queue.clone(), source.claim(&mut link.session(), lease, now).await?));
        }
        let is_flood = claims.iter().any(|(_, jobs)| jobs.len() == MAX_CLAIM)
            && !link.session().dialect().has_one_writer();
        let next = match is_flood {
            true => link.renew().await.map(Some),
            false => link.finish().await.map(|()| None),
        };
        let jobs = claims.iter().flat_map(|(_, jobs)| jobs).map(|ready| &ready.job);
        if next.is_err() {
            self.unconfirmed.extend(jobs.map(|job| Orphan::unconfirmed(job, lease.node)));
            return next;
        }
        if !self.unconfirmed.is_empty() {
            // If a claim did not land, this one has reached the same pass, and must not be taken back.
            let claimed: HashSet<_> = jobs.map(|job| job.id).collect();
            self.unconfirmed.retain(|orphan| !claimed.contains(&orphan.id));
        }
        self.is_hinted = was_hinted;
        for (queue, jobs) in claims.into_iter().filter(|(_, jobs)| !jobs.is_empty()) {
            self.poll = FIRST_POLL.min(node.settings.poll_interval);
            for job in queue.admit(jobs) {
                node.vitals
                    .slots
                    .spawn_on(run::fill_slot(node.clone(), queue.clone(), job), &node.runtime);
            }
        }
        next
    }

    /// Waits until a survey or a claim may be worth making.
    async fn idle(&mut self, now: Millis) {
        let heads = self.sources.values().flat_map(|source| &source.heads);
        let next_due = heads.map(|head| head.cursor.run_at).filter(|due| *due > now).min();
        let mut pause = self.next_survey().saturating_duration_since(Instant::now());
        pause = next_due.map_or(pause, |due| pause.min(time::between(now, due)));
        if self.sources.values().any(|source| source.queue.has_waiting()) {
            pause = pause.min(STALE / 2);
        }
        let has_backlog = self.has_backlog(now);
        // A timer cannot wait for less than a millisecond, which would double a job's latency.
        if self.is_hinted && !has_backlog && pause < Duration::from_millis(1) {
            self.survey_took = Duration::ZERO;
            return;
        }
        tokio::select! {
            () = sleep(pause) => {}
            _ = self.hints.changed(), if !self.is_hinted => self.is_hinted = true,
            () = self.node.has_room.notified(), if has_backlog => {}
            () = self.node.stopping.cancelled() => {}
        }
    }

    fn give_back(&self, age: Duration) {
        for ready in self.sources.values().flat_map(|source| source.queue.evict(age)) {
            self.node.give_back(&ready.job);
        }
    }
}

impl Source {
    fn is_due(&self, now: Millis) -> bool {
        self.heads.iter().any(|head| head.cursor.run_at <= now)
    }

    fn backlog(&self, queue: &str, now: Millis) -> Option<Backlog> {
        let due = || self.heads.iter().filter(|head| head.cursor.run_at <= now);
        let age = now - due().map(|head| head.cursor.run_at).min()?;
        Some(Backlog {
            queue: queue.to_owned(),
            age,
            lanes: due().map(|head| head.lane.0.clone()).collect(),
        })
    }

    async fn claim(
        &mut self,
        session: &mut Session<'_>,
        lease: &Arc<Lease>,
        now: Millis,
    ) -> Result<Vec<Ready>> {
        let (room, mut claimed) = (self.queue.room(), Vec::new());
        // One writer has cheap statements and dear pages, which lanes that were filled together share.
        let most_shares =
            if session.dialect().has_one_writer() { MAX_LANES_PER_CLAIM } else { lane::FEW_SHARES };
        for _ in 0..MAX_LANES_PER_CLAIM {
            let left = room - claimed.len();
            let Some((head, share)) =
                lane::choose(&mut self.heads, now, room, most_shares).filter(|_| left > 0)
            else {
                break;
            };
            let ((lane, code), share) = (&head.lane, share.min(left));
            let (jobs, code) =
                (claim::claim(session, lease.node, lane, head.cursor, share).await?, *code);
            match jobs.last().filter(|_| jobs.len() == share) {
                Some(last) => head.cursor = Cursor { run_at: last.run_at, id: last.id },
                None => head.exhaust(),
            }
            claimed.extend(jobs.into_iter().map(|job| Ready { job, code, lease: lease.clone() }));
        }
        Ok(claimed)
    }
}
