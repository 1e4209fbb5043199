//! What `#[job]` and `#[step]` submit to `inventory`.

use futures_util::future::BoxFuture;
use relino_core::callback::{Callback, Ended};
use relino_core::failure::{Decision, Failure};
use relino_core::fault::Fault;
use relino_core::spec::{JobSpec, StepSpec};

use super::job::Context;
use super::states::Need;

/// What a handler returned, as JSON.
pub struct Output(pub(crate) String);

/// A handler under way, with its types erased.
pub type Run<'a> = BoxFuture<'a, Result<Output, Fault>>;

/// Works out the key of a limit from a job's stored arguments.
pub type KeyOf = fn(&Context) -> Result<String, Fault>;

/// One `#[job]`.
pub struct JobEntry {
    /// Its options.
    pub spec: &'static JobSpec,
    /// Where it is declared.
    pub module: &'static str,
    /// Decodes its arguments and calls it.
    pub run: for<'a> fn(&'a Context) -> Run<'a>,
    /// Its `#[state]` parameters.
    pub needs: &'static [Need],
    /// The functions that its body calls with its context. Some are steps.
    pub calls: &'static [&'static str],
    /// Its `concurrency_key`.
    pub concurrency_key: Option<KeyOf>,
    /// Its `rate_key`.
    pub rate_key: Option<KeyOf>,
    /// Its `on_error`.
    pub on_error: Option<fn(&Failure) -> Decision>,
    /// Makes the request for its `on_success`.
    pub on_success: Option<fn(&Ended<'_>) -> Callback>,
    /// Makes the request for its `on_failure`.
    pub on_failure: Option<fn(&Ended<'_>) -> Callback>,
}

impl JobEntry {
    /// An entry whose other fields are yet to be filled in.
    pub const fn new(spec: &'static JobSpec, module: &'static str) -> Self {
        Self {
            spec,
            module,
            run: |_| Box::pin(async { Err(Fault::invalid("the job has no handler")) }),
            needs: &[],
            calls: &[],
            concurrency_key: None,
            rate_key: None,
            on_error: None,
            on_success: None,
            on_failure: None,
        }
    }
}

/// One `#[step]`.
pub struct StepEntry {
    /// Its options.
    pub spec: &'static StepSpec,
    /// Where it is declared.
    pub module: &'static str,
    /// Its `#[state]` parameters.
    pub needs: &'static [Need],
    /// The name of its function, which is its own name unless that was given.
    pub function: &'static str,
    /// Calls its undo step with its recorded output.
    pub undo: Option<for<'a> fn(&'a Context, &'a str) -> Run<'a>>,
}

impl StepEntry {
    /// An entry whose other fields are yet to be filled in.
    pub const fn new(spec: &'static StepSpec, module: &'static str) -> Self {
        Self { spec, module, needs: &[], function: spec.name, undo: None }
    }
}

inventory::collect!(JobEntry);
inventory::collect!(StepEntry);
