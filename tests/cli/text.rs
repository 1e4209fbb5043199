//! Users' text stays text.

use relino::Status;

use crate::app::{App, broken};

/// It would clear the screen, retitle the window, forge a row and reverse the rest.
const TEXT: &str = "a\u{1b}[2J\u{1b}]0;title\u{7}\r\nforged\u{9b}0m\u{7f}\u{202e}z";

#[tokio::test]
async fn control_characters_never_reach_the_terminal() {
    let app = App::new().await;
    let worker = app.worker(&["broken"]).await;
    let job = app.job(broken(TEXT.to_owned()).key(TEXT), Status::Failed).await;
    let show = format!("jobs show {}", job.id());
    let mut outputs = vec![app.run_with("jobs list --since", TEXT).await.exits(2)];
    for line in ["jobs list", "failures", &show] {
        outputs.push(app.run(line).await.exits(0).shows(&["title", "forged"]));
        outputs.push(app.run_with(line, "--json").await.exits(0));
    }
    for output in outputs {
        let is_command = |c: char| c != '\n' && (c.is_control() || c == '\u{202e}');
        assert!(![&output.stdout, &output.stderr].iter().any(|text| text.contains(is_command)));
    }
    app.run(&show).await.shows(&["key", r"a\u{1b}[2J", r"\r\nforged"]);
    let job = app.json(&show).await;
    assert_eq!([&job["key"], &job["args"]["error"], &job["last_error"]["message"]], [TEXT; 3]);
    worker.shutdown().await;
}

#[tokio::test]
async fn numbers_keep_their_digits() {
    let app = App::new().await;
    let args = r#"{"a":123456789012345678901234567890,"b":0.10000000000000000000001}"#;
    let id = app.run_with("enqueue echo", args).await.exits(0).stdout;
    for line in [format!("jobs show {id}"), format!("jobs show {id} --json")] {
        app.run(&line).await.exits(0).shows(&[args]);
    }
}
