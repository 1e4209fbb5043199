//! The dashboard, over HTTP.

mod access;
mod changes;
mod pages;
pub mod scene;
pub mod visitor;
