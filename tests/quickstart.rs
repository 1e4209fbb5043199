//! The quickstart prints exactly this, and leaves nothing behind.
//!
//! A plain `cargo test` builds it. Before `cargo test --test quickstart`, run
//! `cargo build --example quickstart`.

#![cfg(feature = "sqlite")]

use std::time::Duration;

use tokio::process::Command;

const EXPECTED: &str = "\
checkout of order 42, attempt 1
  reserve: put one teapot aside
  charge: failed
checkout of order 42, attempt 2
  charge: paid
result: receipt-42
  step reserve: Succeeded on try 1
  step charge: Succeeded on try 2
same order again: duplicate = true, receipt-42
delayed job: how do you like your teapot?
cron job: ticked
";

#[tokio::test]
async fn the_quickstart_tells_what_happened() {
    let deps = std::env::current_exe().unwrap().with_file_name("");
    let folder = tempfile::tempdir().unwrap();
    let mut quickstart = Command::new(deps.with_file_name("examples").join("quickstart"));
    quickstart.current_dir(&folder).env("TMPDIR", folder.path()).kill_on_drop(true);
    let ended = tokio::time::timeout(Duration::from_secs(120), quickstart.output()).await;
    let output = ended.expect("it hangs").expect("run `cargo build --example quickstart` first");

    assert!(output.status.success(), "{output:?}");
    assert_eq!(String::from_utf8_lossy(&output.stdout), EXPECTED);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
