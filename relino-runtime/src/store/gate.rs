//! The gate rows that one transaction changes, and the tolls that need nothing else.

use std::collections::BTreeMap;

use relino_core::gate::Gate;
use relino_core::json;
use relino_core::rate::{Rate, Verdict};
use relino_core::time::Millis;

use crate::db::{Query, Row, Rows, Session};
use crate::error::Result;

const BY_NAME: &[(&str, &str)] = &[("name", "name")];

#[derive(Default)]
pub struct Gates {
    /// The database's time when they were read.
    pub now: Millis,
    gates: BTreeMap<String, Gate>,
    as_read: BTreeMap<String, Gate>,
}

impl Gates {
    /// Locks the gates with these names, in order, and creates those that do not exist.
    pub async fn lock(session: &mut Session<'_>, names: Vec<String>) -> Result<Self> {
        let (dialect, names) = (session.dialect(), sorted(names));
        if !names.is_empty() {
            // Unlike an insert that skips what exists, this also keeps the row from being pruned.
            let upsert = format!(
                "INSERT INTO {{gate}} (name, state) SELECT r.name, '' FROM {{rows}} WHERE true {}",
                dialect.or_replace("name", &["name"])
            );
            session.execute(&Query::new(upsert).rows(Rows::names(&names))).await?;
        }
        Self::select(session, &names, dialect.lock()).await
    }

    /// Reads the gates with these names, and locks nothing.
    pub async fn read(session: &mut Session<'_>, names: Vec<String>) -> Result<Self> {
        Self::select(session, &sorted(names), "").await
    }

    /// Reads up to `limit` gates whose names are between `after` and `before`.
    pub async fn page(
        session: &mut Session<'_>,
        after: &str,
        before: &str,
        limit: i64,
    ) -> Result<Self> {
        let select =
            "SELECT {now}, name, state FROM {gate} WHERE name > {after} AND name < {before}
                      ORDER BY name LIMIT {limit}";
        let query = Query::new(select).bind("after", after).bind("before", before);
        Self::fetch(session, query.bind("limit", limit)).await
    }

    async fn select(session: &mut Session<'_>, names: &[String], lock: &str) -> Result<Self> {
        if names.is_empty() {
            return Ok(Self::default());
        }
        let gates = session.dialect().join("gate", BY_NAME);
        let select = format!("SELECT {{now}}, t.name, t.state FROM {gates} {lock}");
        Self::fetch(session, Query::new(select).rows(Rows::names(names))).await
    }

    async fn fetch(session: &mut Session<'_>, query: Query<'_>) -> Result<Self> {
        let mut now = 0;
        let read = |row: &mut Row<'_>| {
            now = row.get()?;
            let (name, state): (String, String) = (row.get()?, row.get()?);
            let gate = decode(&name, &state);
            Ok((name, gate))
        };
        let gates: BTreeMap<_, _> = session.fetch(&query, read).await?.into_iter().collect();
        Ok(Self { now, as_read: gates.clone(), gates })
    }

    pub fn get(&mut self, name: &str) -> &mut Gate {
        self.gates.entry(name.to_owned()).or_default()
    }

    pub fn iter_mut(&mut self) -> impl DoubleEndedIterator<Item = (&String, &mut Gate)> {
        self.gates.iter_mut()
    }

    /// Stores the gates that have changed.
    pub async fn write(self, session: &mut Session<'_>) -> Result<()> {
        let is_changed = |(name, gate): &(&String, &Gate)| self.as_read.get(*name) != Some(gate);
        let changed: Vec<_> = self.gates.iter().filter(is_changed).collect();
        if changed.is_empty() {
            return Ok(());
        }
        let rows = Rows::of(&changed)
            .text("name", |(name, _)| *name)
            .text("state", |(_, gate)| json::own(gate));
        let update = session.dialect().update("gate", BY_NAME, &[("state", "r.state")], "true");
        session.execute(&Query::new(update).rows(rows)).await.map(drop)
    }

    /// Deletes the gates that hold nothing worth keeping, and stores the others.
    pub async fn prune(mut self, session: &mut Session<'_>) -> Result<()> {
        let idle = self.gates.extract_if(.., |_, gate| gate.is_idle(self.now));
        let idle: Vec<_> = idle.map(|(name, _)| name).collect();
        session.delete("gate", BY_NAME, Rows::names(&idle)).await?;
        self.write(session).await
    }
}

/// A damaged gate starts afresh. A sequence then waits for an operator, and a line moves on.
fn decode(name: &str, state: &str) -> Gate {
    if state.is_empty() {
        return Gate::default();
    }
    serde_json::from_str(state).unwrap_or_else(|error| {
        tracing::error!(gate = ?name, %error, "a gate's row is damaged, and is reset");
        Gate { has_line: true, ..Gate::default() }
    })
}

fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort_unstable();
    names.dedup();
    names
}

/// A request to start under a rate limit. It needs no fence: one too many only wastes a start.
pub struct Start {
    pub gate: String,
    pub rate: Rate,
    /// When the asker was last told to come back.
    pub given: Option<Millis>,
}

pub async fn ask(session: &mut Session<'_>, starts: &[Start]) -> Result<Vec<Verdict>> {
    let mut gates =
        Gates::lock(session, starts.iter().map(|start| start.gate.clone()).collect()).await?;
    let now = gates.now;
    let ask = |start: &Start| gates.get(&start.gate).window.ask(start.rate, now, start.given);
    let verdicts = starts.iter().map(ask).collect();
    gates.write(session).await.map(|()| verdicts)
}

/// Raises the count of each of `names`, and gives what it was.
pub async fn count(session: &mut Session<'_>, names: &[String]) -> Result<Vec<i64>> {
    let mut gates = Gates::lock(session, names.to_vec()).await?;
    let raise = |name: &String| {
        gates.get(name).count += 1;
        gates.get(name).count - 1
    };
    let counts = names.iter().map(raise).collect();
    gates.write(session).await.map(|()| counts)
}
