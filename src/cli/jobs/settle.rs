//! `jobs settle`.

use anyhow::Result;
use clap::Args;
use relino::JobId;
use relino::admin::Admin;
use serde_json::json;
use serde_json::value::RawValue;

use crate::console::Console;
use crate::exit::{Exit, refusal};
use crate::parse;
use crate::table::list;

#[derive(Args)]
pub struct Settle {
    /// The job
    #[arg(value_parser = parse::id)]
    id: JobId,
    /// The step, if more than one is in doubt
    step: Option<String>,
    /// It took effect
    #[arg(long, required_unless_present = "not_done")]
    done: bool,
    /// It did not take effect, and may run again
    #[arg(long, conflicts_with_all = ["done", "output"])]
    not_done: bool,
    /// What it would have returned, as JSON. A step that returns `()` needs none
    #[arg(long, default_value = "null", value_name = "JSON", value_parser = parse::json)]
    #[arg(allow_negative_numbers = true)]
    output: Box<RawValue>,
}

impl Settle {
    pub async fn run(self, admin: &Admin, console: Console) -> Result<()> {
        let Self { id, step, done, output, .. } = self;
        let doubts = admin.job(id).await?.in_doubt;
        let step = match (step, doubts.as_slice()) {
            (_, []) => return Err(Exit::Refused.because(format!("job {id} has no step in doubt"))),
            (Some(step), _) if doubts.contains(&step) => step,
            (None, [only]) => only.clone(),
            _ => {
                let doubts = list(&doubts).unwrap_or_default();
                return Err(
                    Exit::Invalid.because(format!("name a step that is in doubt: {doubts}"))
                );
            }
        };
        let job = admin.relino().handle::<()>(id);
        let (outcome, result) = match done {
            true => ("done", job.mark_done(&step, output).await),
            false => ("not done", job.mark_not_done(&step).await),
        };
        result.map_err(refusal)?;
        let text = format!("The step {step:?} is marked {outcome}, and job {id} goes on.");
        console.show(&json!({ "id": id, "step": step, "is_done": done }), || [text])
    }
}
