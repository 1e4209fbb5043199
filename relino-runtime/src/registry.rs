//! The jobs and steps that this program declares, checked before a worker starts.

use std::collections::{BTreeMap, HashMap};

use relino_core::catalogue::JobInfo;
use relino_core::spec::JobSpec;

use crate::builtin::{inbox, schedule};
use crate::context::{Code, JobEntry, Need, States, StepEntry};

/// What to do if a job that was declared is not in the program.
pub const LINK_HINT: &str = "a crate that the program never names is left out with all its jobs, so add `use that_crate as _;`";

/// The jobs that one worker runs.
pub struct Registry {
    /// By name and by alias.
    jobs: BTreeMap<&'static str, &'static JobEntry>,
    /// By lane.
    builtin: HashMap<String, Code>,
}

impl Registry {
    /// Gathers every `#[job]`, or those named in `only`.
    pub fn new(only: Option<&[String]>) -> Result<Self, String> {
        let all = || inventory::iter::<JobEntry>.into_iter();
        if let Some(unknown) =
            only.into_iter().flatten().find(|name| all().all(|job| job.spec.name != *name))
        {
            return Err(format!(
                "`only` names the job `{unknown}`, which this program does not have; {LINK_HINT}"
            ));
        }
        let mut jobs = BTreeMap::new();
        for job in all()
            .filter(|job| only.is_none_or(|only| only.iter().any(|name| name == job.spec.name)))
        {
            for name in names(job.spec.name, job.spec.aliases) {
                if let Some(other) = jobs.insert(name, job) {
                    return Err(clash("jobs", name, [other.module, job.module]));
                }
            }
        }
        if jobs.is_empty() {
            return Err(format!(
                "the worker has no jobs; mark a function with `#[job]`; {LINK_HINT}"
            ));
        }
        let mut registry = Self { jobs, builtin: HashMap::new() };
        for subject in registry.scheduled() {
            registry
                .builtin
                .insert(schedule::lane(subject), Code { entry: &schedule::ENTRY, subject });
        }
        registry.add_builtin(
            [&schedule::ENTRY, &inbox::ENTRY].map(|job| (job.spec.name.to_owned(), job)),
        );
        Ok(registry)
    }

    pub fn add_builtin(&mut self, lanes: impl IntoIterator<Item = (String, &'static JobEntry)>) {
        let code =
            |(lane, entry): (_, &'static JobEntry)| (lane, Code { entry, subject: entry.spec });
        self.builtin.extend(lanes.into_iter().map(code));
    }

    /// The jobs, as a node publishes them.
    pub fn describe(&self) -> Vec<JobInfo> {
        let mut steps = HashMap::<_, Vec<_>>::new();
        for step in inventory::iter::<StepEntry> {
            steps.entry(step.function).or_default().push(step);
        }
        // Of several functions with one name, a job most likely calls that of its own module.
        let name_of = |job: &JobEntry, call| {
            let step = steps.get(call)?.iter().max_by_key(|step| step.module == job.module)?;
            Some(step.spec.name.to_owned())
        };
        let steps_of =
            |job: &JobEntry| job.calls.iter().filter_map(|call| name_of(job, call)).collect();
        self.jobs().map(|job| JobInfo::new(job.spec, steps_of(job))).collect()
    }

    /// Each job once, by name.
    pub fn jobs(&self) -> impl Iterator<Item = &'static JobEntry> {
        self.jobs.iter().filter(|(name, job)| **name == job.spec.name).map(|(_, job)| *job)
    }

    /// The jobs that run by themselves.
    pub fn scheduled(&self) -> Vec<&'static JobSpec> {
        self.jobs().map(|job| job.spec).filter(|spec| spec.schedule.is_some()).collect()
    }

    /// The code for stored jobs named `name`.
    pub fn code(&self, name: &str) -> Option<Code> {
        let own = self.jobs.get(name).map(|entry| Code { entry, subject: entry.spec });
        own.or_else(|| self.builtin.get(name).copied())
    }

    /// Makes sure that `states` has what the jobs ask for.
    pub fn check_job_states(&self, states: &States) -> Result<(), String> {
        self.jobs().try_for_each(|job| check("job", job.spec.name, job.needs, states))
    }
}

/// Makes sure that `states` has what every step of the program asks for.
pub fn check_step_states(states: &States) -> Result<(), String> {
    inventory::iter::<StepEntry>
        .into_iter()
        .try_for_each(|step| check("step", step.spec.name, step.needs, states))
}

/// The steps that have an undo step, by name and alias. A record finds its undo step by that name
/// alone, so unlike other steps they cannot share one.
pub fn undoable_steps() -> Result<HashMap<&'static str, &'static StepEntry>, String> {
    let mut steps = HashMap::new();
    for step in inventory::iter::<StepEntry>.into_iter().filter(|step| step.undo.is_some()) {
        for name in names(step.spec.name, step.spec.aliases) {
            if let Some(other) = steps.insert(name, step) {
                return Err(clash("steps with an `undo`", name, [other.module, step.module]));
            }
        }
    }
    Ok(steps)
}

fn names(
    name: &'static str,
    aliases: &'static [&'static str],
) -> impl Iterator<Item = &'static str> {
    std::iter::once(name).chain(aliases.iter().copied())
}

fn clash(what: &str, name: &str, mut modules: [&str; 2]) -> String {
    modules.sort_unstable();
    let [first, second] = modules;
    format!(
        "two {what} are named `{name}`, in `{first}` and `{second}`; give one of them `name = \"…\"`"
    )
}

fn check(what: &str, name: &str, needs: &[Need], states: &States) -> Result<(), String> {
    needs
        .iter()
        .try_for_each(|need| need.check(states))
        .map_err(|reason| format!("{what} `{name}` {reason}"))
}
