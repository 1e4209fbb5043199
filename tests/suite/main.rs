//! The behaviour suite. It runs on the database that `RELINO_TEST_DATABASE_URL` names, or else on
//! SQLite. `scripts/test` runs it on each in turn.
//!
//! A test that needs a server is `#[ignore]`d. One in a module named `sqlite`, `postgres` or `mysql`
//! is for that database alone.

mod admin;
mod cluster;
mod engine;
mod format;
mod gates;
mod nodes;
mod proof;
mod support;
mod workflows;
