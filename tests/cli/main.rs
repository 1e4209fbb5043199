//! The `relino` command, through the real binary, and the dashboard. Like the behaviour suite, it
//! runs on the database that `RELINO_TEST_DATABASE_URL` names, or else on SQLite.

mod app;
#[cfg(unix)]
mod browser;
mod cluster;
mod connect;
mod dashboard;
mod enqueue;
mod jobs;
mod shop;
mod story;
#[allow(dead_code, unused_imports, unused_macros, reason = "the behaviour suite uses the rest")]
#[path = "../suite/support/mod.rs"]
mod support;
mod text;
