//! Users' text stays as it is, whatever it holds.

use relino::{Context, job};

use super::*;

const TEXTS: [&str; 9] = [
    "",
    "nul \0 bell \u{7} escape \u{1b}[31m delete \u{7f}",
    "line\r\nbreak\t\u{85}\u{2028}",
    "日本語 👩‍👩‍👧 \u{202e}עברית \u{ffff}\u{10ffff}",
    r#"'); DROP TABLE relino_job; -- " \ \u0000 \ud800"#,
    "{job} {now} {rows} $1 ? %s",
    "a/b[c]~undo %2F",
    "null",
    "1e2 ",
];

/// Sends `text` through a step's key and output, an attribute and an error, and back.
#[job(backoff = "0s")]
async fn engine_round_trip(ctx: &Context, text: String) -> anyhow::Result<[String; 4]> {
    let first =
        async { anyhow::Ok(if ctx.attempt() == 1 { text.clone() } else { "rerun".into() }) };
    let recorded = ctx.step("keep", first).key(&text).await?;
    let Some(error) = ctx.last_error() else {
        ctx.set("text", &text)?;
        anyhow::bail!(text);
    };
    Ok([text, recorded, ctx.get("text")?.unwrap(), error.message()])
}

#[tokio::test]
async fn any_text_survives_as_argument_record_attribute_error_and_output() {
    let (_site, relino, probe) = setup().await;
    let worker = start(&relino, &probe, &["engine_round_trip"]).await;
    let requests = TEXTS.map(|text| engine_round_trip(text.into()).key(format!("key {text}")));
    for (job, text) in relino.enqueue_many(requests).await.unwrap().iter().zip(TEXTS) {
        assert_eq!(output(job).await, [text; 4]);
        assert_eq!(job.failures().await.unwrap()[0].messages(), [text]);
    }
    worker.shutdown().await;
}

#[tokio::test]
async fn a_queue_can_have_any_printable_name() {
    let (_site, relino, probe) = setup().await;
    let (printable, others) =
        TEXTS[1..].iter().partition::<Vec<&str>, _>(|text| !text.contains(char::is_control));
    for name in others {
        let message = refusal(relino.enqueue(echo("").queue(name)).await);
        assert_says(&message, "control character");
        assert!(!message.contains(char::is_control), "{message:?}");
    }
    let worker = worker(&relino, &probe, &[ECHO]).only_queues(printable.clone());
    let worker = worker.start().await.unwrap();
    for name in printable {
        assert_eq!(output(&relino.enqueue(echo(name).queue(name)).await.unwrap()).await, name);
    }
    worker.shutdown().await;
}
