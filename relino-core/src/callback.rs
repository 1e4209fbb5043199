//! What the jobs named by `on_success` and `on_failure` are given.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::failure::Failure;
use crate::id::JobId;
use crate::request::Request;

/// The one argument of an `on_success` job. `T` is the output of the job that succeeded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Succeeded<T> {
    /// The id of the job that succeeded.
    pub id: JobId,
    /// Its name.
    pub name: String,
    /// Its arguments: an object keyed by parameter name.
    pub args: Value,
    /// Its output.
    pub output: T,
}

/// The one argument of an `on_failure` job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failed {
    /// The id of the job that failed.
    pub id: JobId,
    /// Its name.
    pub name: String,
    /// Its arguments: an object keyed by parameter name.
    pub args: Value,
    /// Why it failed.
    pub failure: Failure,
}

/// The request for a callback, or why none could be made.
pub type Callback = Result<Request<Value>, String>;

/// A job that is about to end, as the code that `#[job]` generates sees it.
pub struct Ended<'a> {
    /// Its id.
    pub id: JobId,
    /// Its name.
    pub name: &'a str,
    /// Its arguments, as JSON.
    pub args: &'a str,
    /// Its output, as JSON.
    pub output: &'a str,
    /// Its last failure.
    pub failure: Option<&'a Failure>,
}

impl Ended<'_> {
    /// Calls the constructor of an `on_success` job.
    pub fn succeeded<T: DeserializeOwned, U>(
        &self,
        job: impl FnOnce(Succeeded<T>) -> Request<U>,
    ) -> Callback {
        let output = serde_json::from_str(self.output).map_err(|error| error.to_string())?;
        Ok(job(Succeeded { id: self.id, name: self.name.to_owned(), args: self.args(), output })
            .untyped())
    }

    /// Calls the constructor of an `on_failure` job.
    pub fn failed<U>(&self, job: impl FnOnce(Failed) -> Request<U>) -> Callback {
        let failure = self.failure.cloned().unwrap_or_default();
        Ok(job(Failed { id: self.id, name: self.name.to_owned(), args: self.args(), failure })
            .untyped())
    }

    /// A job may have failed because its arguments are not JSON at all.
    fn args(&self) -> Value {
        serde_json::from_str(self.args).unwrap_or_else(|_| self.args.into())
    }
}
