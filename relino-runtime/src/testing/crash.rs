//! Runs a job once for every step boundary, and crashes it there.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use relino_core::path::without_keys;
use relino_core::request::Request;

use super::{Kit, KitBuilder};
use crate::error::{Error, Result};

/// What a crash test found.
#[derive(Clone, Debug)]
#[must_use = "a report says nothing until it is checked, as with `assert_safe`"]
#[non_exhaustive]
pub struct CrashReport {
    /// The steps, sleeps, waits, spawns and joins after which a crash was tried, in order.
    pub boundaries: Vec<String>,
    /// What went differently from the run without a crash.
    pub findings: Vec<Finding>,
}

/// One way in which a crash changed a job's course.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Finding {
    /// A step succeeded more often. Its name or key probably differs from pass to pass.
    Repeated {
        /// The boundary of the crash.
        after: String,
        /// The step, without keys.
        step: String,
        /// How often it succeeded without a crash.
        expected: usize,
        /// How often it succeeded with one.
        found: usize,
    },
    /// The result was another. Code outside steps probably reads something that changes.
    Differs {
        /// The boundary of the crash.
        after: String,
        /// The result without a crash.
        expected: String,
        /// The result with one.
        found: String,
    },
}

impl CrashReport {
    /// Whether no crash changed anything.
    pub fn is_safe(&self) -> bool {
        self.findings.is_empty()
    }

    /// Panics with the findings, if there are any.
    #[track_caller]
    pub fn assert_safe(&self) {
        assert!(self.is_safe(), "{self}");
    }
}

impl fmt::Display for CrashReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} crashes, {} findings", self.boundaries.len(), self.findings.len())?;
        self.findings.iter().try_for_each(|finding| match finding {
            Finding::Repeated { after, step, expected, found } => {
                write!(f, "\n  after `{after}`: `{step}` ran {found} times instead of {expected}")
            }
            Finding::Differs { after, expected, found } => {
                write!(f, "\n  after `{after}`: the result was {found} instead of {expected}")
            }
        })
    }
}

impl KitBuilder {
    /// Runs the job once undisturbed, and then once for each result that it records, with its node
    /// lost right after that checkpoint. Reports each step that repeats and each result that differs.
    ///
    /// Every run has a fresh database, and all share this builder's state. Steps that are
    /// `reentrant` are meant to repeat, and are not reported.
    pub async fn crash_test<T>(self, request: Request<T>) -> Result<CrashReport> {
        let request = request.untyped();
        self.crash_test_with(async |kit| match kit.run(request.clone()).await {
            Ok(output) => Ok(Ok(output.to_string())),
            Err(error @ (Error::Failed(_) | Error::Cancelled)) => Ok(Err(error.to_string())),
            Err(error) => Err(error),
        })
        .await
    }

    /// Like [`KitBuilder::crash_test`], for a whole scenario: one that sends signals, say, or that
    /// creates tables first. What it returns is the result that must not differ.
    pub async fn crash_test_with<T: PartialEq + fmt::Debug, E: From<Error> + fmt::Debug>(
        self,
        scenario: impl AsyncFn(&Kit) -> Result<T, E>,
    ) -> Result<CrashReport, E> {
        let (kit, recorded) = self.crashing_at(None).await?;
        let expected = scenario(&kit).await?;
        let boundaries = recorded.lock().clone();
        let (usual, mut findings) = (count_by_name(&boundaries), Vec::new());

        for (boundary, usual_path) in boundaries.iter().enumerate() {
            let (kit, recorded) = self.crashing_at(Some(boundary)).await?;
            let result = scenario(&kit).await;
            let recorded = recorded.lock();
            let after = recorded.get(boundary).unwrap_or(usual_path);
            for (step, found) in count_by_name(&recorded) {
                let expected = usual.get(&step).copied().unwrap_or(0);
                if found > expected {
                    findings.push(Finding::Repeated {
                        after: after.clone(),
                        step,
                        expected,
                        found,
                    });
                }
            }
            let found = match result {
                Ok(found) if found == expected => continue,
                Ok(found) => format!("{found:?}"),
                Err(error) => format!("the error {error:?}"),
            };
            findings.push(Finding::Differs {
                after: after.clone(),
                expected: format!("{expected:?}"),
                found,
            });
        }
        Ok(CrashReport { boundaries, findings })
    }

    /// A kit that lists the results which it stores, and loses its node after the one at `boundary`.
    async fn crashing_at(&self, boundary: Option<usize>) -> Result<(Kit, Arc<Mutex<Vec<String>>>)> {
        let (mut kit, recorded) = (self.clone().start().await?, Arc::new(Mutex::new(Vec::new())));
        let (paths, has_crashed) = (recorded.clone(), kit.has_crashed.clone());
        kit.settings.probe = Some(Arc::new(move |path| {
            let mut paths = paths.lock();
            let crashes = boundary == Some(paths.len());
            paths.push(path.to_owned());
            has_crashed.fetch_or(crashes, Relaxed);
            crashes
        }));
        Ok((kit, recorded))
    }
}

/// Keys are left out, because a key that changes from pass to pass is the usual cause of a repeat.
fn count_by_name(paths: &[String]) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for path in paths {
        *counts.entry(without_keys(path)).or_default() += 1;
    }
    counts
}
