//! Finds the front of every lane, and what else a node must know before it claims.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use relino_core::time::Millis;

use super::pause::Pauses;
use crate::db::{Query, Row, Session};
use crate::error::Result;

/// The holes of one statement that asks for the lane after each of some others.
const AFTER: [&str; 12] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"];

/// An idle node sends only one statement, so the rest rides along in it under impossible times.
const PAUSE: Millis = -1;
const LETTERS: Millis = -2;
const WAKES: Millis = -3;

#[derive(Default)]
pub struct Survey {
    /// The database's time, if there is any lane.
    pub now: Millis,
    /// Each lane that has a free job, and when the first of those is due.
    pub heads: BTreeMap<String, Millis>,
    pub pauses: Pauses,
    /// Whether the inbox has rows.
    pub has_letters: bool,
    pub has_owed_wakes: bool,
}

/// Where the dialect has no statement for it, this asks for the lane after each that it knows of,
/// until no new one turns up. The lanes of an `earlier` survey save it most of those statements.
pub async fn survey(session: &mut Session<'_>, earlier: &[String]) -> Result<Survey> {
    let mut survey = Survey::default();
    let mut rest = format!(
        " UNION ALL SELECT {PAUSE}, name, 0 FROM {{pause}}
          UNION ALL SELECT {LETTERS}, '', 0 FROM (SELECT id FROM {{inbox}} ORDER BY id LIMIT 1) i
          UNION ALL SELECT {WAKES}, '', 0 FROM (SELECT id FROM {{wake}} ORDER BY id LIMIT 1) w"
    );
    if let Some(select) = session.dialect().survey() {
        return survey.read(session, [select, &rest].concat(), &[]).await.map(|()| survey);
    }
    let jobs = session.dialect().by_index("job", "claim");
    let next = |hole: &&str| {
        format!(
            "SELECT {{now}}, lane, run_at FROM (
                 SELECT lane, run_at FROM {jobs} WHERE lane > {{{hole}}} AND owner IS NULL
                 ORDER BY lane, run_at LIMIT 1) head"
        )
    };
    let (mut lanes, mut asked) = ([&[String::new()], earlier].concat(), BTreeSet::new());
    while !lanes.is_empty() {
        for lanes in lanes.chunks(AFTER.len()) {
            let selects: Vec<_> = AFTER[..lanes.len()].iter().map(next).collect();
            survey.read(session, selects.join(" UNION ALL ") + &take(&mut rest), lanes).await?;
        }
        asked.extend(lanes);
        lanes = survey.heads.keys().filter(|lane| !asked.contains(*lane)).cloned().collect();
    }
    Ok(survey)
}

impl Survey {
    /// Adds what `select` gives, with `lanes` in the holes of [`AFTER`].
    async fn read(
        &mut self,
        session: &mut Session<'_>,
        select: String,
        lanes: &[String],
    ) -> Result<()> {
        let holes = AFTER.into_iter().zip(lanes);
        let query =
            holes.fold(Query::new(select), |query, (hole, lane)| query.bind(hole, lane.as_str()));
        let read = |row: &mut Row<'_>| {
            match (row.get()?, row.get::<Option<String>>()?) {
                (PAUSE, name) => self.pauses.insert(&name.unwrap_or_default()),
                (LETTERS, _) => self.has_letters = true,
                (WAKES, _) => self.has_owed_wakes = true,
                (now, lane) => {
                    self.now = now;
                    self.heads.extend(lane.zip(row.get()?));
                }
            }
            Ok(())
        };
        session.fetch(&query, read).await.map(drop)
    }
}
