//! One module for each page, with the changes that its forms ask for.
//!
//! The script refreshes each element that has `data-live` and an id, by fetching the page again.

pub mod change;
mod confirm;
pub mod failures;
pub mod job;
pub mod jobs;
pub mod nodes;
mod order;
pub mod overview;
pub mod queues;
pub mod schedules;
pub mod sequences;

/// The items on one page of a list.
const PAGE_SIZE: usize = 50;
