//! What `#[job]` and `#[step]` submit to `inventory`.

use futures_util::future::BoxFuture;
use relino_core::callback::{Callback, Ended};
use relino_core::failure::{Decision, Failure};
use relino_core::fault::Fault;
use relino_core::spec::{JobSpec, StepSpec};

use super::Context;
use super::states::Need;

/// What a handler returned, as JSON.
pub struct Output(pub(crate) String);

/// A handler under way, with its types erased.
pub type Run<'a> = BoxFuture<'a, Result<Output, Fault>>;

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
    /// Calls its undo step with its recorded output.
    pub undo: Option<for<'a> fn(&'a Context, &'a str) -> Run<'a>>,
}

impl StepEntry {
    /// An entry whose other fields are yet to be filled in.
    pub const fn new(spec: &'static StepSpec, module: &'static str) -> Self {
        Self { spec, module, needs: &[], undo: None }
    }
}

inventory::collect!(JobEntry);
inventory::collect!(StepEntry);
