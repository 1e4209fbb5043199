//! Runs the cargo that built this program.

use std::env;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

/// The folder `bench/`.
pub fn folder() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Runs cargo in `workspace`, with that workspace's own `target/`.
pub fn run(workspace: &Path, arguments: &[&str]) -> Result<()> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(workspace).args(arguments).env("CARGO_TARGET_DIR", workspace.join("target"));
    // `cargo run` sets these, and build scripts that watch them would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    ensure!(cargo.status()?.success(), "`cargo {}` failed", arguments.join(" "));
    Ok(())
}
