//! A node: the loops that claim and run jobs, keep the lease and recover from lost nodes.

mod admit;
mod builder;
mod drive;
mod fetch;
mod gates;
mod handle;
mod health;
mod heartbeat;
mod inbox;
mod life;
mod meter;
mod node;
mod owed;
mod queue;
mod reaper;
mod run;
mod schedules;
mod settings;
mod signals;
mod tidy;
mod trial;
mod vitals;

pub use self::builder::WorkerBuilder;
pub use self::handle::Worker;
pub use self::health::{Health, Monitor};
#[cfg(feature = "testing")]
pub(crate) use self::settings::Settings;
