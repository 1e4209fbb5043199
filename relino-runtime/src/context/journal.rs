//! A job's records, as one pass knows them.

use std::collections::{BTreeMap, HashMap, HashSet};

use relino_core::fault::Fault;
use relino_core::record::{MAX_RECORDS, Record};
use relino_core::status::StepKind;
use relino_core::time::Millis;
use relino_core::{name, path};

/// What a call is known by.
pub struct Identity<'a> {
    pub kind: StepKind,
    pub name: &'a str,
    pub aliases: &'a [&'a str],
    pub key: Option<&'a str>,
}

#[derive(Default)]
pub struct Journal {
    records: BTreeMap<String, Record>,
    /// The paths that this pass has called.
    called: HashSet<String>,
    /// The steps whose bodies are running, and since when.
    pub running: BTreeMap<String, Millis>,
    /// By enclosing step, the failures that the job's code has been given and has not moved on from.
    open_failures: HashMap<String, Vec<String>>,
    /// By name, the number of the last signal that the job has taken.
    taken: HashMap<String, i64>,
    last_order: u32,
    /// Whether any record stands for children, or for a step with an undo step.
    pub has_cleanup: bool,
}

impl Journal {
    pub fn new(records: Vec<Record>) -> Self {
        let mut journal = Self::default();
        records.into_iter().for_each(|record| _ = journal.put(record));
        journal
    }

    /// Notes a call inside the step at `parent`. Gives its path, and its record if it has one.
    pub fn call(
        &mut self,
        parent: &str,
        call: &Identity<'_>,
    ) -> Result<(String, Option<Record>), Fault> {
        name::check("step name", call.name).map_err(Fault::invalid)?;
        if let Some(key) = call.key.filter(|key| !key.is_empty()) {
            name::check_key("step key", key)
                .map_err(|reason| Fault::invalid(reason).in_step(call.name))?;
        }
        let current = path::of(parent, call.name, call.key);
        let mut former = call.aliases.iter().map(|alias| path::of(parent, alias, call.key));
        let former = former.find(|path| !self.has_begun(&current) && self.has_begun(path));
        let path = former.unwrap_or(current);
        let record = self.records.get(&path);

        let refusal = if path.len() > path::MAX_BYTES {
            format!(
                "its name, with those of the steps around it, is over the limit of {} bytes",
                path::MAX_BYTES
            )
        } else if record.is_some_and(|record| record.detail.kind != call.kind) {
            "an earlier pass gave this name to another kind of call; rename one of them".to_owned()
        } else if record.is_none() && self.records.len().max(self.called.len()) >= MAX_RECORDS {
            format!(
                "the job has reached the limit of {MAX_RECORDS} records; spawn children for parts of the work"
            )
        } else if !self.called.insert(path.clone()) && call.kind != StepKind::Join {
            "it was called twice in one job; tell the calls apart with `.key(…)` on each call, or \
             with `#[step(key = …)]`"
                .to_owned()
        } else {
            return Ok((path, record.cloned()));
        };
        Err(Fault::invalid(format_args!("step `{path}`: {refusal}")).in_step(&path))
    }

    /// Whether the step at `path`, or any step inside it, has a record.
    fn has_begun(&self, path: &str) -> bool {
        let inside = format!("{path}/");
        let next = self.records.range(inside.clone()..).next();
        self.records.contains_key(path) || next.is_some_and(|(next, _)| next.starts_with(&inside))
    }

    /// The place of a record that is written now.
    pub fn next_order(&mut self) -> u32 {
        self.last_order = self.last_order.saturating_add(1);
        self.last_order
    }

    /// Gives the version that `record` replaces.
    pub fn put(&mut self, record: Record) -> Option<Record> {
        self.last_order = self.last_order.max(record.detail.order);
        self.has_cleanup |= record.needs_cleanup();
        if let Some((name, number)) = &record.detail.signal {
            let taken = self.taken.entry(name.clone()).or_default();
            *taken = (*taken).max(*number);
        }
        self.records.insert(record.path.clone(), record)
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.records.values()
    }

    /// An `at_most_once` step that has started, and has no recorded end.
    pub fn doubt(&self) -> Option<&Record> {
        self.records().find(|record| record.is_unaccounted_for())
    }

    pub fn last_taken(&self, signal: &str) -> i64 {
        self.taken.get(signal).copied().unwrap_or(0)
    }

    /// Notes that the code inside `parent` has been given the failure at `path`.
    pub fn open_failure(&mut self, parent: &str, path: &str) {
        self.open_failures.entry(parent.to_owned()).or_default().push(path.to_owned());
    }

    /// The records of the open failures inside `parent`, now marked as final.
    pub fn close_failures(&mut self, parent: &str) -> Vec<Record> {
        let paths = self.open_failures.remove(parent).unwrap_or_default();
        let open =
            paths.iter().filter_map(|path| self.records.get(path)).filter(|r| !r.detail.is_final);
        let mut records: Vec<_> = open.cloned().collect();
        records.iter_mut().for_each(|record| record.detail.is_final = true);
        records
    }
}
