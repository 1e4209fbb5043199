//! Runs a test again in a child process, under a program that changes its surroundings.

#![cfg(target_os = "linux")]

use tokio::process::Command;

use crate::support::soon;

const NOTE: &str = "RELINO_TEST_RERUN";

/// What the parent has told this process, if it is such a child.
pub fn note() -> Option<String> {
    std::env::var(NOTE).ok()
}

/// Runs the present test under `wrapper`, and asserts that it passes there.
pub async fn under(wrapper: &[&str], note: &str) {
    let test = std::thread::current().name().unwrap().to_owned();
    let child = Command::new(wrapper[0])
        .args(&wrapper[1..])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", &test, "--include-ignored", "--nocapture"])
        .env(NOTE, note)
        .kill_on_drop(true)
        .output();
    let ran = soon(child).await.unwrap_or_else(|error| panic!("is {wrapper:?} installed? {error}"));
    let printed = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
    assert!(ran.status.success() && printed.contains(" 1 passed"), "{}\n{printed}", ran.status);
}
