//! What a page says after a change. Its address carries only a code, so a link cannot put words of
//! its own on the page.

use maud::{Markup, html};

use crate::dashboard::params::Params;

#[derive(Clone, Copy)]
pub struct Done(&'static str, &'static str);

impl Done {
    pub const RETRIED: Self = Self("retried", "The job goes on from where it stopped.");
    pub const RESTARTED: Self = Self("restarted", "The job was restarted. This is the new job.");
    pub const CANCELLED: Self = Self("cancelled", "The job was told to cancel.");
    pub const DELETED: Self = Self("deleted", "The job was deleted.");
    pub const SIGNALLED: Self = Self("signalled", "The signal was sent.");
    pub const SETTLED: Self = Self("settled", "The step is settled.");
    pub const PAUSED: Self = Self("paused", "Paused. Jobs that are running go on.");
    pub const RESUMED: Self = Self("resumed", "Resumed.");
    pub const TRIGGERED: Self = Self("triggered", "The schedule started this run.");
    pub const OVERLAPPED: Self =
        Self("overlapped", "No run was started, because this one has not ended.");
    pub const SKIPPED: Self = Self("skipped", "The sequence goes on past that position.");

    const ALL: [Self; 11] = [
        Self::RETRIED,
        Self::RESTARTED,
        Self::CANCELLED,
        Self::DELETED,
        Self::SIGNALLED,
        Self::SETTLED,
        Self::PAUSED,
        Self::RESUMED,
        Self::TRIGGERED,
        Self::OVERLAPPED,
        Self::SKIPPED,
    ];

    pub fn code(self) -> &'static str {
        self.0
    }
}

pub fn show(query: &Params) -> Markup {
    let done = Done::ALL.into_iter().find(|done| Some(done.0) == query.get("done"));
    html! { @if let Some(Done(_, words)) = done { p.banner.good role="status" { (words) } } }
}
