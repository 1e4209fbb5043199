//! Something for every page to show, with markup wherever users choose a text.

use relino::{Context, Handle, Request, Schedule, Status, Worker, job};
use serde_json::{Value, json};

use crate::app::{App, echo};
use crate::support::worker;

/// It would leave an attribute, add elements, and cut a link short.
pub const TEXT: &str = r#""'><u id=forged>&lt;</u><script>forged=1</script>?a=b&c#d%2F"#;

#[job(retries = 0)]
async fn unruly(ctx: &Context, text: String) -> anyhow::Result<()> {
    ctx.set(&text, &text)?;
    ctx.step("output", async { anyhow::Ok(text.clone()) }).await?;
    ctx.spawn("child", echo(json!({ &text: &text }))).await?;
    Ok(ctx.step("error", async { Err(anyhow::anyhow!(text.clone())) }).key(&text).await?)
}

pub struct Scene {
    pub worker: Worker,
    /// It has failed, and blocks a sequence.
    pub job: Handle<()>,
}

impl Scene {
    pub async fn new(app: &App) -> Self {
        let worker = worker(&app.relino, &app.probe, &["unruly", "echo"]).name(TEXT).version(TEXT);
        let worker = worker.start().await.unwrap();
        let job = unruly(TEXT.to_owned()).key(TEXT).tag(TEXT).queue(TEXT).sequence(TEXT);
        let job = app.job(job, Status::Failed).await;
        app.job(echo(json!(2)).sequence(TEXT), Status::Blocked).await;
        app.job(Request::<Value>::named(TEXT, "{}"), Status::Queued).await;
        app.relino.schedule(TEXT, Schedule::cron("0 0 29 2 *"), echo(json!(TEXT))).await.unwrap();
        Self { worker, job }
    }

    /// One of each kind.
    pub fn pages(&self) -> Vec<String> {
        let lists = ["overview", "jobs", "failures", "schedules", "sequences", "nodes"];
        lists.map(str::to_owned).into_iter().chain([format!("jobs/{}", self.job.id())]).collect()
    }
}
