//! `enqueue`.

mod lines;
mod options;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use relino::admin::Admin;
use relino::{Handle, Request};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use self::lines::BadLine;
use self::options::Options;
use crate::cluster::{names, warn_if_unknown};
use crate::connect::Target;
use crate::console::{self, Console};
use crate::exit::Exit;
use crate::parse;
use crate::table::{list, plural};

#[derive(Args)]
pub struct Enqueue {
    /// The job's name
    #[arg(required_unless_present = "file", value_parser = parse::name)]
    name: Option<String>,
    /// Its arguments, as a JSON object keyed by parameter name
    #[arg(conflicts_with = "file")]
    args: Option<String>,
    /// JSON Lines, or - for standard input. A line is {"name": …, "args": {…}} with any job options,
    /// or after a NAME just the arguments
    #[arg(long, short, value_name = "PATH")]
    file: Option<PathBuf>,
    /// Check the input, and enqueue nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    options: Options,
}

/// Requests that have been checked.
#[derive(Default)]
struct Batch {
    requests: Vec<Request<Value>>,
    /// The names of the arguments that were given, by job name.
    params: BTreeMap<String, BTreeSet<String>>,
    payload_limit: usize,
}

impl Enqueue {
    pub async fn run(self, target: &Target, console: Console) -> Result<()> {
        let mut batch = Batch { payload_limit: target.payload_limit, ..Batch::default() };
        self.gather(&mut batch)?;
        let admin = target.admin().await?;
        batch.warn_of_typos(&admin).await?;
        let total = batch.requests.len();
        if self.dry_run {
            let text = format!("Would enqueue {}, less any duplicates.", plural(total, "job"));
            return console.show(&json!({ "is_dry_run": true, "jobs": total }), || [text]);
        }

        let spinner = console::spinner(format!("Enqueueing {}", plural(total, "job")));
        let jobs = admin.relino().enqueue_many(batch.requests).await?;
        drop(spinner);
        if let (None, [job]) = (&self.file, jobs.as_slice()) {
            return report(job, "Its key or position is taken", console);
        }
        let duplicates = jobs.iter().filter(|job| job.is_duplicate()).count();
        let (enqueued, ids) = (total - duplicates, Vec::from_iter(jobs.iter().map(Handle::id)));
        let skipped =
            (duplicates > 0).then(|| format!("Skipped {}.", plural(duplicates, "duplicate")));
        console.show(&json!({ "enqueued": enqueued, "duplicates": duplicates, "ids": ids }), || {
            [format!("Enqueued {}.", plural(enqueued, "job"))].into_iter().chain(skipped)
        })
    }

    fn gather(&self, batch: &mut Batch) -> Result<()> {
        let Some(path) = &self.file else {
            let name = self.name.as_deref().unwrap_or_default();
            if name == "-" || [".json", ".jsonl", ".ndjson"].iter().any(|end| name.ends_with(end)) {
                return Err(Exit::Invalid.because(format!("to read jobs, write `--file {name}`")));
            }
            let added = batch.add(name, self.args.as_deref().unwrap_or("{}"), self.options.clone());
            return added.map_err(|reason| Exit::Invalid.because(reason));
        };
        let add = |json: &str| {
            let mut options = self.options.clone();
            let (name, args) = match &self.name {
                Some(name) => (name.clone(), json),
                None => lines::job(json, &mut options)?,
            };
            batch.add(&name, args, options)
        };
        let added = lines::decode(&lines::read(path)?).and_then(|text| lines::for_each(&text, add));
        added.map_err(|BadLine { number, reason }| {
            Exit::Invalid.because(format!("line {number}: {reason}. Nothing was enqueued"))
        })
    }
}

impl Batch {
    fn add(&mut self, name: &str, args: &str, options: Options) -> Result<(), String> {
        let request = options.request(name, args)?;
        request.clone().prepare(self.payload_limit)?;
        let params: BTreeMap<String, IgnoredAny> = serde_json::from_str(args).unwrap_or_default();
        self.params.entry(request.name().to_owned()).or_default().extend(params.into_keys());
        self.requests.push(request);
        Ok(())
    }

    /// These are not errors, since the code that the jobs are for may be about to be deployed.
    async fn warn_of_typos(&self, admin: &Admin) -> Result<()> {
        let catalogue = admin.catalogue().await?;
        for (name, given) in &self.params {
            warn_if_unknown("job", name, catalogue.iter().flat_map(names));
            for job in catalogue.iter().filter(|job| names(job).any(|known| known == name)) {
                let takes = list(&job.params).unwrap_or_else(|| "none".to_owned());
                for param in given.iter().filter(|param| !job.params.contains(param)) {
                    console::note(format!(
                        "warning: the job {name:?} has no argument {param:?}; it takes {takes}"
                    ));
                }
            }
        }
        Ok(())
    }
}

/// Prints the id of one job. `if_duplicate` says why it is that of an earlier one.
pub fn report(job: &Handle, if_duplicate: &str, console: Console) -> Result<()> {
    if job.is_duplicate() {
        console.hint(format!("{if_duplicate}, so this is the id of an earlier job."));
    }
    let value = json!({ "id": job.id(), "is_duplicate": job.is_duplicate() });
    console.show(&value, || [job.id().to_string()])
}
