//! Runs each example and checks what it prints.
//!
//! A plain `cargo test` builds the examples. `cargo test --test examples` does not, so run
//! `cargo build --examples` before it.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use tokio::process::Command;

/// Each entry is an example's name, and texts that it must print in this order.
macro_rules! examples {
    ($($name:ident: $expected:expr,)*) => {
        const TESTED: &[&str] = &[$(stringify!($name)),*];
        $(
            #[tokio::test]
            async fn $name() {
                prints(stringify!($name), &$expected).await;
            }
        )*
    };
}

examples! {
    approval: ["claim 1: approved", "letter 2", "claim 2: rejected: no receipt", "claim 3: expired"],
    billing: ["customer 14", "part 2 billed 20000 cents on attempt 2", "4 parts billed 82000 cents", "duplicate = true"],
    dashboard: ["http://127.0.0.1:", "/ops"],
    fan_out: ["40174 words in 200 pages", "skipped page 13: the scan is unreadable"],
    ledger: ["ada has only 100", "bob ends with 30", "duplicate = true", "ada is blocked at 2: Failed", "ada ends with 70"],
    quickstart: ["charge: failed", "result: receipt-42", "duplicate = true", "cron job: ticked"],
    shop: ["1: charged", "1: shipped", "2: charged", "out of stock", "2: refunded", "3: closed", "410"],
}

async fn prints(name: &str, expected: &[&str]) {
    let program = Path::new(env!("CARGO_BIN_EXE_relino")).with_file_name("examples").join(name);
    // An example that serves until Ctrl-C stops after `RUN_FOR`.
    let run = Command::new(&program).env("RUN_FOR", "1s").kill_on_drop(true).output();
    let run = tokio::time::timeout(Duration::from_secs(120), run).await.expect("it did not end");
    let run = run.unwrap_or_else(|error| {
        panic!("{}: {error}; run `cargo build --examples` first", program.display())
    });
    let [stdout, stderr] = [&run.stdout, &run.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(run.status.success(), "{}\n{stdout}{stderr}", run.status);

    let mut rest = &*stdout;
    for text in expected {
        let found = rest.split_once(text);
        (_, rest) = found.unwrap_or_else(|| panic!("{text:?} is missing or too early:\n{stdout}"));
    }
}

#[test]
fn every_example_is_tested() {
    let files = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").read_dir().unwrap();
    let names: BTreeSet<_> =
        files.map(|file| file.unwrap().path().file_stem().unwrap().to_owned()).collect();
    assert_eq!(names, TESTED.iter().map(Into::into).collect());
}
