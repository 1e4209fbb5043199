//! Someone is woken by a flood of failed jobs, finds the cause, and puts it right.

use std::sync::atomic::Ordering::SeqCst;

use relino::Status;

use crate::app::App;
use crate::shop::{Flood, until_there_are};
use crate::support::many;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_flood_of_failures_is_understood_and_retried() {
    // More than one commit's worth.
    let many = many(1100);
    let app = App::new().await;
    let Flood { shop, worker, other } = Flood::of(&app, many).await;

    // Which step failed, and why?
    app.run("doctor").await.exits(0).shows(&["warning", "failed jobs", "relino failures"]);
    let failures = app.run("failures").await.exits(0).shows(&["broken", "no such mailbox"]);
    let largest: Vec<_> = failures.stdout.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(largest[1..4], [&many.to_string(), "checkout", "charge"]);
    let (group, retry) = (largest[0].to_owned(), format!("jobs retry --group {}", largest[0]));
    failures.shows(&[&group, "the gateway gave HTTP 503 for order #"]).says(&retry);
    let one = app.run(&format!("jobs list --group {group} --limit 1 --ids")).await.exits(0).stdout;
    let job = app.run(&format!("jobs show {one}")).await.exits(0);
    job.shows(&["reserve", "succeeded"]).shows(&["charge", "failed", "HTTP 503"]);

    // Nothing changes without a yes.
    shop.is_gateway_up.store(true, SeqCst);
    app.run_with(&retry, "--dry-run").await.exits(0).shows(&[&format!("Would retry {many} jobs")]);
    app.run(&retry).await.exits(4).says(&format!("retry {many} failed jobs")).says("--yes");
    #[cfg(target_os = "linux")]
    terminal::ask(&app, &retry).await.answer("n", 4, "nothing was changed").await;
    assert_eq!((app.count("--status failed").await, shop.charged.load(SeqCst)), (many + 1, 0));

    let (retry, done) = (format!("{retry} --spread 500ms"), format!("Retried {many} jobs"));
    #[cfg(target_os = "linux")]
    terminal::ask(&app, &retry).await.answer("y", 0, &done).await;
    #[cfg(not(target_os = "linux"))]
    app.run_with(&retry, "--yes").await.exits(0).shows(&[&done]);

    // They go on from the step that failed, and the other failure is left alone.
    until_there_are(&app, Status::Succeeded, many).await;
    assert_eq!((shop.reserved.load(SeqCst), shop.charged.load(SeqCst)), (many, many));
    let failed = app.run("jobs list --status failed --ids").await.exits(0);
    assert_eq!(failed.stdout, format!("{}\n", other.id()));
    app.run(&retry).await.exits(3).says("no failed job is in the group");
    worker.shutdown().await;
}

/// The `script` of util-linux gives the command a terminal.
#[cfg(target_os = "linux")]
mod terminal {
    use std::time::Duration;

    use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
    use tokio::process::{Child, ChildStdout};

    use super::*;
    use crate::app::{BINARY, broken};
    use crate::support::soon;

    pub struct Question(Child, BufReader<ChildStdout>);

    /// Runs `line` until it asks.
    pub async fn ask(app: &App, line: &str) -> Question {
        let mut script = app.command("script");
        script.args(["-qec", &format!("exec \"$RELINO\" {line}"), "/dev/null"]);
        script.envs([("RELINO", BINARY), ("SHELL", "/bin/sh"), ("TERM", "xterm")]);
        let mut child = script.spawn().expect("`script` of util-linux must be installed");
        let (mut screen, mut seen) = (BufReader::new(child.stdout.take().unwrap()), Vec::new());
        while !seen.ends_with(b"Go on? [y/N]") {
            let read = soon(screen.read_until(b']', &mut seen)).await.unwrap();
            assert!(read > 0, "it did not ask: {}", String::from_utf8_lossy(&seen));
        }
        Question(child, screen)
    }

    impl Question {
        pub async fn answer(mut self, answer: &str, code: i32, outcome: &str) {
            let (mut keyboard, mut rest) = (self.0.stdin.take().unwrap(), String::new());
            keyboard.write_all(format!("{answer}\n").as_bytes()).await.unwrap();
            soon(self.1.read_to_string(&mut rest)).await.unwrap();
            assert_eq!(soon(self.0.wait()).await.unwrap().code(), Some(code), "{rest}");
            assert!(rest.contains(outcome), "{rest}");
        }
    }

    #[tokio::test]
    async fn a_yes_does_not_cover_what_failed_while_the_question_waited() {
        let app = App::new().await;
        let worker = app.worker(&["broken"]).await;
        app.job(broken("early".to_owned()), Status::Failed).await;
        let question = ask(&app, "jobs delete --status failed").await;
        // Times are stored in milliseconds.
        let late = broken("late".to_owned()).delay(Duration::from_millis(5));
        let late = app.job(late, Status::Failed).await;
        question.answer("yes", 0, "Deleted 1 job.").await;
        assert_eq!(app.run("jobs list --ids").await.stdout, format!("{}\n", late.id()));
        worker.shutdown().await;
    }
}
