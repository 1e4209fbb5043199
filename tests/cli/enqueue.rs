//! `enqueue`.

use relino::{JobId, Status};
use serde_json::{Value, json};

use crate::app::App;
use crate::support::{reaches, soon};

const LINES: &str = r#"{"name": "echo", "args": {"value": "Zoë 中"}, "key": 7, "tags": ["a", "b"]}
{"name": "echo", "args": {"value": 18446744073709551615}, "priority": -3, "delay": "1h"}
"#;

async fn show(app: &App, id: &Value) -> Value {
    app.json(&format!("jobs show {}", id.as_str().unwrap())).await
}

#[tokio::test]
async fn one_job_is_enqueued_with_its_options_and_runs() {
    let app = App::new().await;
    let worker = app.worker(&["echo"]).await;
    let line = r#"enqueue echo {"value":5} --key k --priority -2 --tag a --tag b --queue mail"#;
    let id: JobId = app.run(line).await.exits(0).stdout.trim().parse().unwrap();
    assert_eq!(soon(app.relino.handle::<u32>(id).result()).await.unwrap(), 5);
    let job = show(&app, &json!(id)).await;
    let options = ["key", "priority", "tags", "queue"].map(|field| &job[field]);
    assert_eq!(json!(options), json!(["k", -2, ["a", "b"], "mail"]));
    assert_eq!(app.json(line).await, json!({ "id": id, "is_duplicate": true }));

    let later = app.json(r#"enqueue echo {"value":6} --at 2099-01-31T14:30+01:00"#).await;
    let due = show(&app, &later["id"]).await["due_at"].take();
    assert!(due.as_str().unwrap().starts_with("2099-01-31T13:30:00"), "{due}");
    app.run("enqueue Echo --dry-run").await.exits(0).says(r#"did you mean "echo"?"#);
    app.run(r#"enqueue echo {"valeu":1} --dry-run"#).await.exits(0).says("it takes value");
    app.run("enqueue echo {value:1}").await.exits(2).says("JSON");
    app.run("enqueue jobs.jsonl").await.exits(2).says("--file jobs.jsonl");
    assert_eq!(app.count("").await, 2);
    worker.shutdown().await;
}

#[tokio::test]
async fn lines_come_from_standard_input() {
    let app = App::new().await;
    let dry_run = app.pipe("enqueue -f - --dry-run", LINES.as_bytes()).await;
    dry_run.exits(0).shows(&["Would enqueue 2 jobs"]);
    app.pipe("enqueue -f -", LINES.as_bytes()).await.exits(0).shows(&["Enqueued 2 jobs"]);
    let again = app.pipe("enqueue -f -", LINES.as_bytes()).await.exits(0);
    again.shows(&["Enqueued 1 job."]).shows(&["Skipped 1 duplicate."]);

    let worker = app.worker(&["echo"]).await;
    let only_args = app.pipe("enqueue echo -f - --json", b"{\"value\": 1}\n{\"value\": 2}").await;
    let last = only_args.exits(0).json()["ids"][1].take();
    let job = app.relino.handle::<u32>(last.as_str().unwrap().parse().unwrap());
    reaches(&job, Status::Succeeded).await;
    assert_eq!(job.result().await.unwrap(), 2);
    worker.shutdown().await;
}

#[tokio::test]
async fn a_bad_line_is_named_and_nothing_is_enqueued() {
    let app = App::new().await;
    let long = format!(r#"{{"name": "echo", "args": {{"value": "{}"}}}}"#, "x".repeat(2000));
    for (line, reason) in [
        (&br#"{"name": "echo", "args": {"value": 1}"#[..], "not JSON"),
        (b"name,value", "not JSON"),
        (b"7", "must be a JSON object"),
        (br#"{"args": {}}"#, r#"no "name""#),
        (br#"{"name": "echo", "args": [1]}"#, "object"),
        (br#"{"name": "echo", "dealy": "1h"}"#, "dealy"),
        (br#"{"name": "echo", "delay": 5}"#, "not a duration"),
        (br#"{"name": "echo", "at": "01/02/2027"}"#, "the year first"),
        (br#"{"name": "echo", "priority": 40000}"#, "32767"),
        (br#"{"name": "echo", "position": 2}"#, "needs a `sequence`"),
        (br#"{"name": "echo", "key": "a", "Key": "b"}"#, "twice"),
        (b"{\"name\": \"echo\", \"key\": \"Zo\xeb\"}", "save the file as UTF-8"),
        (long.as_bytes(), "limit"),
    ] {
        let input = [LINES.as_bytes(), b"\n", line, b"\n", LINES.as_bytes()].concat();
        let output = app.pipe("enqueue --file - --payload-limit 1000", &input).await;
        output.exits(2).says("line 4: ").says(reason).says("Nothing was enqueued");
    }
    app.run("enqueue --file absent.jsonl").await.exits(1).says("absent.jsonl");
    assert_eq!(app.count("").await, 0);
}

#[tokio::test]
async fn files_are_read_as_windows_and_other_tools_save_them() {
    let crlf = format!("\u{feff}{}", LINES.replace('\n', "\r\n"));
    let values: Vec<Value> = LINES.lines().map(|line| line.parse().unwrap()).collect();
    let files: [Vec<u8>; 6] = [
        crlf.clone().into(),
        crlf.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        crlf.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        LINES.replace('\n', " \n\n").trim_end().into(),
        format!("{:#}\n{:#}", values[0], values[1]).into(),
        format!("{:#}", json!(values)).into(),
    ];
    let (app, folder) = (App::new().await, tempfile::tempdir().unwrap());
    let path = folder.path().join("my jobs.jsonl");
    for bytes in files {
        std::fs::write(&path, bytes).unwrap();
        let report =
            app.run_with("enqueue --json -f", path.to_str().unwrap()).await.exits(0).json();
        assert_eq!(report["enqueued"], 2);
        let [first, second] =
            [show(&app, &report["ids"][0]).await, show(&app, &report["ids"][1]).await];
        let read = [&first["args"], &first["key"], &first["tags"], &second["args"]];
        assert_eq!(
            json!(read),
            json!([{ "value": "Zoë 中" }, "7", ["a", "b"], { "value": u64::MAX }])
        );
        app.run("jobs delete --all --yes").await.exits(0);
    }
}
