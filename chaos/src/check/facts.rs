//! A history, sorted by request, job and pass.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use relino::{JobId, Status};

use crate::history::{Act, Answer, Ask, Entry, Event, Found, Kind, Micros, Process, span};
use crate::workload::LEASE;

#[derive(Default)]
pub struct Facts<'a> {
    /// By ticket.
    pub requests: BTreeMap<u64, Request<'a>>,
    pub jobs: BTreeMap<JobId, Job<'a>>,
    /// The passes that wrote the rows of each ticket and item.
    ledger: HashMap<(u64, &'a str), Vec<u64>>,
    /// The line on which each position of each sequence was first to be skipped.
    pub skips: HashMap<(u64, u64), usize>,
    /// The entries that are about no one job.
    pub others: Vec<&'a Entry>,
    by_ticket: HashMap<u64, Vec<JobId>>,
    thaws: HashMap<Process, Micros>,
}

pub struct Request<'a> {
    pub ask: &'a Ask,
    pub asked_at: Micros,
    /// `None` if its process was killed first.
    pub answer: Option<(&'a Answer, Micros)>,
}

/// A job that was said to be stored, that ran, or that was found at the end.
pub struct Job<'a> {
    pub id: JobId,
    pub kind: Kind,
    pub ticket: Option<u64>,
    /// `None` for a child or a scheduled run.
    pub ask: Option<&'a Ask>,
    /// In the order of their first lines.
    pub passes: Vec<Pass<'a>>,
    pub found: Option<&'a Found>,
    /// Each step that was undone, with the value that the undo was given.
    pub undone: Vec<(&'a str, u64)>,
    /// The values of the signals that were acknowledged.
    pub signals: Vec<u64>,
    pub is_cancelled: bool,
    /// Whether the operator said that its step was done, each time that it was in doubt.
    pub settlements: Vec<bool>,
    /// The nodes that it had lost, each time that it was taken for a killer.
    pub condemnations: Vec<&'a [Process]>,
}

pub struct Pass<'a> {
    pub number: u64,
    pub by: Process,
    pub attempt: u32,
    /// The first is its entry.
    pub deeds: Vec<Deed<'a>>,
    /// Whether it may have been claimed before a freeze, and so before passes with earlier lines.
    pub follows_a_thaw: bool,
}

#[derive(Clone, Copy)]
pub struct Deed<'a> {
    pub line: usize,
    pub at: Micros,
    pub act: &'a Act,
}

impl<'a> Facts<'a> {
    pub fn gather(history: &'a [Entry]) -> Self {
        let mut facts = Self::default();
        history.iter().for_each(|entry| facts.add(entry));
        for job in facts.jobs.values_mut() {
            if let Some(ticket) = job.ticket.filter(|_| !job.kind.is_scheduled()) {
                job.ask = facts.requests.get(&ticket).map(|request| request.ask);
                facts.by_ticket.entry(ticket).or_default().push(job.id);
            }
        }
        facts
    }

    pub fn jobs_of(&self, kind: Kind) -> impl Iterator<Item = &Job<'a>> {
        self.jobs.values().filter(move |job| job.kind == kind)
    }

    pub fn jobs_with(&self, ticket: u64) -> impl Iterator<Item = &Job<'a>> {
        self.by_ticket.get(&ticket).into_iter().flatten().map(|id| &self.jobs[id])
    }

    /// The passes that wrote the ledger's rows for `ticket` and `item`.
    pub fn postings(&self, ticket: u64, item: &'a str) -> &[u64] {
        self.ledger.get(&(ticket, item)).map_or(&[], Vec::as_slice)
    }

    /// Whether the operator skipped the job's position.
    pub fn is_skipped(&self, job: &Job<'_>) -> bool {
        job.ask.is_some_and(|ask| self.skips.contains_key(&(ask.group, ask.position)))
    }

    fn add(&mut self, entry: &'a Entry) {
        match &entry.event {
            Event::Asked(ask) => {
                self.requests.insert(ask.ticket, Request { ask, asked_at: entry.at, answer: None });
            }
            Event::Answered { ticket, answer } => {
                let Some(request) = self.requests.get_mut(ticket) else { return };
                request.answer = Some((answer, entry.at));
                if let (Answer::Stored(id), kind) = (answer, request.ask.kind) {
                    self.job(*id).identify(kind, Some(*ticket));
                }
            }
            Event::Did { job, pass, act } => self.add_deed(entry, *job, *pass, act),
            Event::Found(found) => {
                let job = self.job(found.job);
                job.identify(found.kind, found.ticket);
                job.found = Some(found);
            }
            Event::Signalled { job, value } => self.job(*job).signals.push(*value),
            Event::Cancelling { job } => self.job(*job).is_cancelled = true,
            Event::Undid { job, step, value } => self.job(*job).undone.push((step, *value)),
            Event::Settling { job, is_done } => self.job(*job).settlements.push(*is_done),
            Event::Condemned { job, lost } => self.job(*job).condemnations.push(lost),
            Event::Skipping { group, position } => {
                self.skips.entry((*group, *position)).or_insert(entry.line);
            }
            Event::Posted { ticket, item, pass } => {
                self.ledger.entry((*ticket, item)).or_default().push(*pass);
            }
            event => {
                if let Event::Told { process, signal } = event
                    && signal == "CONT"
                {
                    self.thaws.insert(*process, entry.at);
                }
                self.others.push(entry);
            }
        }
    }

    fn add_deed(&mut self, entry: &Entry, job: JobId, number: u64, act: &'a Act) {
        let (by, deed) = (entry.by, Deed { line: entry.line, at: entry.at, act });
        let follows_a_thaw = self.thaws.get(&by).is_some_and(|at| entry.at < at + span(LEASE));
        let job = self.job(job);
        if let Act::Entered { kind, ticket, attempt } = *act {
            job.identify(kind, Some(ticket));
            job.passes.push(Pass { number, by, attempt, deeds: vec![deed], follows_a_thaw });
        } else if let Some(pass) = job.passes.iter_mut().find(|pass| pass.number == number) {
            pass.deeds.push(deed);
        }
    }

    fn job(&mut self, id: JobId) -> &mut Job<'a> {
        self.jobs.entry(id).or_insert_with(|| Job {
            id,
            kind: Kind::default(),
            ticket: None,
            ask: None,
            passes: Vec::new(),
            found: None,
            undone: Vec::new(),
            signals: Vec::new(),
            is_cancelled: false,
            settlements: Vec::new(),
            condemnations: Vec::new(),
        })
    }
}

impl<'a> Job<'a> {
    fn identify(&mut self, kind: Kind, ticket: Option<u64>) {
        (self.kind, self.ticket) = (kind, self.ticket.or(ticket));
    }

    pub fn status(&self) -> Option<Status> {
        self.found.map(|found| found.status)
    }

    pub fn is_meant_to_fail(&self) -> bool {
        matches!(self.kind, Kind::Doomed | Kind::Killer | Kind::Garbled)
            || self.ask.is_some_and(|ask| ask.fails)
    }

    /// Whether the operator may have given it more attempts.
    pub fn was_mended(&self) -> bool {
        !self.settlements.is_empty() || !self.condemnations.is_empty()
    }

    pub fn deeds(&self) -> impl Iterator<Item = Deed<'a>> {
        self.passes.iter().flat_map(|pass| pass.deeds.iter().copied())
    }

    pub fn pass(&self, number: u64) -> Option<&Pass<'a>> {
        self.passes.iter().find(|pass| pass.number == number)
    }

    /// Its first entry.
    pub fn start(&self) -> Option<Deed<'a>> {
        self.passes.first().map(Pass::entry)
    }

    /// The pass whose output was stored.
    pub fn winner(&self) -> Option<&Pass<'a>> {
        self.pass(self.found?.output?)
    }

    /// The return of that pass. The job ended no sooner.
    pub fn success(&self) -> Option<Deed<'a>> {
        self.winner()?.did(&Act::Returned)
    }

    /// Each value that a step, a wait or a join gave to any pass, with its line.
    pub fn results(&self) -> impl Iterator<Item = (&'a str, u64, usize)> {
        self.deeds().filter_map(|deed| match deed.act {
            Act::Got(step, value) => Some((step.as_str(), *value, deed.line)),
            _ => None,
        })
    }

    pub fn result(&self, step: &str) -> Option<u64> {
        self.results().find(|(name, ..)| *name == step).map(|(_, value, _)| value)
    }
}

impl fmt::Display for Job<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} job {}", self.kind, self.id)
    }
}

impl<'a> Pass<'a> {
    pub fn entry(&self) -> Deed<'a> {
        self.deeds[0]
    }

    pub fn did(&self, act: &Act) -> Option<Deed<'a>> {
        self.deeds.iter().copied().find(|deed| deed.act == act)
    }
}
