//! Turns what another program has put in the inbox into a job.

use serde::Serialize;

use crate::job::Options;
use crate::json;
use crate::new_job::NewJob;
use crate::request::Request;
use crate::spec::JobSpec;
use crate::time::{self, Millis, NEVER};

/// The built-in job that a bad row becomes. It fails at once, with the reason.
pub const REFUSED: JobSpec = JobSpec { name: "relino:inbox", ..JobSpec::DEFAULT };

/// An earlier time, in March 1973, is far more likely to be given in seconds.
const FIRST_TIME: Millis = 100_000_000_000;

/// One row of the inbox.
#[derive(Debug, Serialize)]
pub struct Letter {
    /// The job's name.
    pub name: String,
    /// Its arguments, or their start if they are over the limit.
    pub args: Option<String>,
    /// The size of its arguments.
    #[serde(skip)]
    pub bytes: usize,
    /// Its idempotency key.
    pub job_key: Option<String>,
    /// When it is due.
    pub run_at_ms: Option<Millis>,
    /// Its priority.
    pub priority: Option<i64>,
}

#[derive(Serialize)]
struct Refusal<'a> {
    reason: &'a str,
    row: &'a Letter,
}

impl Letter {
    /// The job that it asks for, or else one that shows why there can be none.
    pub fn into_job(self, payload_limit: usize) -> NewJob {
        self.read(payload_limit).unwrap_or_else(|reason| {
            let args = json::own(&Refusal { reason: &reason, row: &self });
            NewJob::new(&REFUSED, args, Options::default())
        })
    }

    fn read(&self, payload_limit: usize) -> Result<NewJob, String> {
        if self.bytes > payload_limit {
            let bytes = self.bytes;
            return Err(format!("`args` has {bytes} bytes, over the limit of {payload_limit}"));
        }
        let mut request = Request::named(&self.name, self.args.as_deref().unwrap_or_default());
        if let Some(key) = self.job_key.as_ref().filter(|key| !key.is_empty()) {
            request = request.key(key);
        }
        if let Some(priority) = self.priority {
            let refuse = |_| format!("`priority` is {priority}, and must be from -32768 to 32767");
            request = request.priority(priority.try_into().map_err(refuse)?);
        }
        match self.run_at_ms {
            None | Some(0) => {}
            Some(at @ FIRST_TIME..NEVER) => request = request.at(time::to_system(at)),
            Some(at) => {
                return Err(format!(
                    "`run_at_ms` is {at}, which is not in milliseconds since 1970"
                ));
            }
        }
        request.prepare(payload_limit)
    }
}
