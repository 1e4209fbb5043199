//! What a running job sees, and how its steps are run and replayed.

mod call;
mod children;
mod entry;
mod fate;
mod flow;
mod future;
pub mod glue;
mod host;
mod job;
mod journal;
mod log;
mod pass;
mod states;
mod step;
mod tx;
mod wait;

pub(crate) use self::call::{Interrupt, Open, Scope};
pub use self::children::{Child, Join};
pub(crate) use self::children::{join, spawn};
pub use self::entry::{JobEntry, KeyOf, Output, Run, StepEntry};
pub(crate) use self::flow::Stop;
pub use self::future::Step;
#[cfg(feature = "testing")]
pub(crate) use self::host::Probe;
pub(crate) use self::host::{Host, Lease};
pub use self::job::Context;
pub use self::log::log_layer;
pub(crate) use self::log::{has_log_layer, logged};
pub(crate) use self::pass::{Code, Pass};
pub use self::states::Need;
pub(crate) use self::states::States;
pub(crate) use self::step::check_output;
pub use self::step::{step, step_with_rate_key};
pub use self::tx::{TxConnection, transact};
