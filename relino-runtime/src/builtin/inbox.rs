//! The job that a bad row of the inbox becomes. It keeps the row in sight, as a failure.

use relino_core::fault::Fault;
use relino_core::inbox::REFUSED;
use relino_core::spec::JobSpec;

use crate::context::{JobEntry, glue};

static SPEC: JobSpec = JobSpec { queue: super::QUEUE, ..REFUSED };

pub static ENTRY: JobEntry = JobEntry {
    run: |ctx| {
        Box::pin(async {
            let reason: String = glue::args(ctx)?.get("reason")?;
            Err(Fault::invalid(format_args!("a row of the inbox was refused: {reason}")))
        })
    },
    ..JobEntry::new(&SPEC, module_path!())
};
