//! What a worker tells of itself: spans and stored logs.

use std::io;

use tracing_subscriber::prelude::*;

use super::*;

/// Makes an event of each line that a subscriber writes.
struct Lines(Probe);

impl io::Write for Lines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.note(String::from_utf8_lossy(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[step]
async fn chatter(_: &Context, lines: u32) -> Done {
    (0..lines).for_each(|line| tracing::info!(line, "working"));
    tracing::debug!("not kept");
    Ok(())
}

#[job(log = true)]
async fn admin_logged(ctx: &Context, lines: u32) -> Done {
    Ok(chatter(ctx, lines).await?)
}

#[tokio::test]
async fn events_are_in_the_spans_of_their_job_and_step_and_the_latest_are_stored() {
    let (desk, output) = (Desk::new(&["admin_logged"]).await, Probe::default());
    let sink = output.clone();
    let text = tracing_subscriber::fmt::layer().with_ansi(false);
    let text = text.with_writer(move || Lines(sink.clone()));
    // Handlers run on the test's own thread.
    let _subscribed =
        tracing_subscriber::registry().with(text).with(relino::log_layer()).set_default();
    let job = desk.put(admin_logged(250), Status::Succeeded).await;

    let line = output.events().into_iter().find(|line| line.contains("working")).unwrap();
    for part in ["admin_logged", &job.id().to_string(), "attempt=1", "chatter"] {
        assert!(line.contains(part), "{part} is not in {line}");
    }
    let JobDetail { log, log_dropped, .. } = desk.detail(&job).await;
    assert_eq!((log.len(), log_dropped), (200, 50));
    assert_eq!((&*log[199].text, &log[199].step), ("working line=249", &some("chatter")));
}

#[job(log = true)]
async fn admin_verbose() -> Done {
    let line = "😀".repeat(1 << 18);
    (0..20).for_each(|_| tracing::info!("{line}"));
    Ok(())
}

#[tokio::test]
async fn long_lines_are_cut_and_the_stored_log_is_bounded() {
    let desk = Desk::new(&["admin_verbose"]).await;
    let _subscribed = tracing_subscriber::registry().with(relino::log_layer()).set_default();
    let job = desk.put(admin_verbose(), Status::Succeeded).await;
    let JobDetail { log, log_dropped, .. } = desk.detail(&job).await;
    assert!(log.iter().all(|line| line.text.ends_with("😀…")));
    assert!(log.iter().map(|line| line.text.len()).sum::<usize>() <= 32 << 10);
    assert!(log_dropped > 0 && log.len() + log_dropped as usize == 20, "{log_dropped}");
}
