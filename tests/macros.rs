//! Every form that `#[job]` and `#[step]` accept compiles without a warning, and runs.
#![cfg(feature = "sqlite")]
#![warn(unused_qualifications, clippy::needless_pass_by_value, clippy::used_underscore_binding)]

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use relino::{Context, Decision, Failed, Failure, Relino, Request, Succeeded, Worker, job, step};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sqlx::SqliteConnection;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

const PATIENCE: Duration = Duration::from_secs(30);

type Done = anyhow::Result<()>;

/// The state through which jobs tell the test what they saw.
struct Log(UnboundedSender<String>);

impl Log {
    fn write(&self, line: impl Into<String>) -> Done {
        Ok(self.0.send(line.into())?)
    }
}

trait Greeter: Send + Sync {
    fn greeting(&self) -> &str;
}

impl Greeter for &'static str {
    fn greeting(&self) -> &str {
        self
    }
}

/// A worker for some of this file's jobs, on a database of its own.
struct Node {
    relino: Relino,
    worker: Worker,
    log: UnboundedReceiver<String>,
    _folder: tempfile::TempDir,
}

impl Node {
    async fn start(jobs: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let url = format!("sqlite://{}", folder.path().join("jobs.db").display());
        let relino = Relino::connect(url.as_str()).await.unwrap();
        let (sender, log) = unbounded_channel();
        let worker =
            relino.worker().state(Log(sender)).state(Arc::new("hello") as Arc<dyn Greeter>);
        let worker = worker.only(jobs.iter().copied()).start().await.unwrap();
        Self { relino, worker, log, _folder: folder }
    }

    async fn run<T: DeserializeOwned>(&self, request: Request<T>) -> relino::Result<T> {
        let handle = self.relino.enqueue(request).await?;
        tokio::time::timeout(PATIENCE, handle.result()).await.unwrap()
    }

    async fn next_line(&mut self) -> String {
        tokio::time::timeout(PATIENCE, self.log.recv()).await.unwrap().unwrap()
    }
}

async fn output<T: DeserializeOwned>(request: Request<T>) -> T {
    let node = Node::start(&[request.name()]).await;
    let output = node.run(request.retries(0)).await.unwrap();
    node.worker.shutdown().await;
    output
}

#[derive(Serialize, Deserialize)]
struct Order {
    id: u32,
}

#[job(key = order.id)]
async fn greet(
    ctx: &Context,
    #[state] greeter: &dyn Greeter,
    order: Order,
    name: Option<String>,
) -> anyhow::Result<String> {
    Ok(format!("{} {name:?}, order {}, attempt {}", greeter.greeting(), order.id, ctx.attempt()))
}

#[tokio::test]
async fn a_job_gets_its_context_state_and_arguments_and_a_key_from_them() {
    let node = Node::start(&["greet"]).await;
    let first = node.run(greet(Order { id: 7 }, Some("Ada".into()))).await.unwrap();
    assert_eq!(first, r#"hello Some("Ada"), order 7, attempt 1"#);
    assert_eq!(node.run(greet(Order { id: 7 }, None)).await.unwrap(), first);
    assert!(node.relino.find::<String>("greet", 7).await.unwrap().is_some());
}

type Many<T> = Result<Vec<T>, Box<dyn std::error::Error + Send + Sync>>;

#[job]
fn count_to(last: u8) -> Many<u8> {
    Ok((1..=last).collect())
}

#[job]
fn to_number(_: &Context, #[state] _: &Log, text: Box<str>) -> Result<u8, std::num::ParseIntError> {
    text.into_string().parse()
}

#[tokio::test]
async fn plain_functions_aliases_and_own_errors() {
    assert_eq!(output(count_to(3)).await, [1, 2, 3]);
    assert_eq!(output(to_number("42".into())).await, 42);
}

/// Names that the glue has too, in a module where the prelude's mean something else.
mod crowded {
    #![allow(dead_code)]

    use relino::Context as JobContext;

    struct Box;
    struct Some;
    struct Duration;
    const SPEC: u32 = 100;

    fn run() -> u32 {
        1000
    }

    #[relino::job(key = args, timeout = "1m")]
    pub async fn r#loop(
        job: &JobContext,
        mut args: u32,
        ctx: u32,
        r#loop: u32,
    ) -> Result<u32, String> {
        args += ctx + r#loop + SPEC + run();
        step(job, args, 0).await.map_err(|error| error.to_string())
    }

    #[relino::step(key = key)]
    async fn step(_: &JobContext, key: u32, ctx: u32) -> Result<u32, String> {
        Ok(key + ctx)
    }
}

macro_rules! declare {
    ($name:ident($argument:ident: $ty:ty) -> $returns:ty, $retries:expr, $body:block) => {
        #[job(retries = $retries, key = $argument)]
        async fn $name($argument: $ty) -> $returns $body
    };
}

declare!(double(n: u8) -> anyhow::Result<u8>, 2, { Ok(n * 2) });

#[tokio::test]
async fn the_glue_is_hygienic() {
    assert_eq!(crowded::r#loop(0, 0, 0).name(), "loop");
    assert_eq!(output(crowded::r#loop(1, 2, 3)).await, 1106);
    assert_eq!(output(double(21)).await, 42);
}

#[job]
async fn countdown(ctx: &Context, #[state] log: &Log, from: u8) -> Done {
    log.write(from.to_string())?;
    if from > 0 {
        ctx.spawn("next", countdown(from - 1)).await?;
    }
    Ok(())
}

#[step]
async fn factorial(ctx: &Context, n: u32) -> anyhow::Result<u32> {
    Ok(if n == 0 { 1 } else { n * factorial(ctx, n - 1).await? })
}

#[job]
async fn recurse(ctx: &Context) -> anyhow::Result<u32> {
    Ok(factorial(ctx, 4).await?)
}

#[tokio::test]
async fn jobs_and_steps_can_name_themselves() {
    let mut node = Node::start(&["countdown", "recurse"]).await;
    node.run(countdown(1)).await.unwrap();
    assert_eq!([node.next_line().await, node.next_line().await], ["1", "0"]);
    assert_eq!(node.run(recurse()).await.unwrap(), 24);
}

#[step(key = word, retries = 1, backoff = "linear(1ms)", timeout = "1m", reentrant)]
async fn collect<'a>(_: &Context, words: &mut Vec<&'a str>, word: &'a str) -> Done {
    words.push(word);
    Ok(())
}

#[step(name = "join", aliases = ["concat"], at_most_once)]
async fn join_words(
    _: &Context,
    #[state] greeter: &(dyn Greeter + 'static),
    words: &mut Vec<&str>,
    last: Option<&str>,
    gap: Cow<'_, str>,
    style: &(dyn Fn(&str) -> String + Sync),
) -> anyhow::Result<String> {
    words.push("and");
    Ok(style(&format!("{} {} {}", greeter.greeting(), words.join(&gap), last.unwrap_or_default())))
}

#[step]
fn cut(
    _: &Context,
    #[state] _log: &Log,
    text: &str,
    marks: &[char],
    end: &'static str,
    (from, to): (usize, usize),
) -> std::io::Result<String> {
    Ok(text[from..to].replace(marks, "") + end)
}

#[job]
async fn borrow(ctx: &Context, text: String) -> anyhow::Result<(String, usize)> {
    let mut words = Vec::new();
    for word in text.split(' ') {
        collect(ctx, &mut words, word).await?;
    }
    let joined = join_words(ctx, &mut words, Some("c"), "+".into(), &str::to_uppercase).await?;
    Ok((cut(ctx, &joined, &['+'], "!", (1, 15)).await?, words.len()))
}

#[tokio::test]
async fn steps_take_every_kind_of_borrow() {
    let node = Node::start(&["borrow"]).await;
    let handle = node.relino.enqueue(borrow("a b".into()).retries(0)).await.unwrap();
    assert_eq!(handle.result().await.unwrap(), ("ELLO ABAND C!".to_owned(), 3));
    let steps = handle.steps().await.unwrap();
    assert_eq!(steps.len(), 4);
    assert!(steps.iter().any(|step| step.name() == "join"));
}

#[step]
async fn insert(_: &Context, #[tx] tx: &mut SqliteConnection, values: &[i64]) -> sqlx::Result<()> {
    sqlx::query("CREATE TABLE numbers (n INTEGER)").execute(&mut *tx).await?;
    for value in values {
        sqlx::query("INSERT INTO numbers VALUES (?)").bind(value).execute(&mut *tx).await?;
    }
    Ok(())
}

#[job]
async fn fill(ctx: &Context, values: Vec<i64>) -> Done {
    Ok(insert(ctx, &values).await?)
}

#[job]
async fn sum(#[state] _: &Log, #[tx] db: &mut SqliteConnection, tx: i64) -> sqlx::Result<i64> {
    sqlx::query_scalar("SELECT SUM(n) + ? FROM numbers").bind(tx).fetch_one(db).await
}

#[tokio::test]
async fn steps_and_jobs_take_a_transaction() {
    let node = Node::start(&["fill", "sum"]).await;
    node.run(fill(vec![1, 2, 3])).await.unwrap();
    assert_eq!(node.run(sum(10)).await.unwrap(), 16);
}

#[step(undo = release)]
async fn reserve(_: &Context) -> anyhow::Result<Order> {
    Ok(Order { id: 1 })
}

#[step]
async fn release(_: &Context, #[state] log: &Log, order: &Order) -> Done {
    log.write(format!("released {}", order.id))
}

#[step(undo = refund)]
async fn charge(_: &Context) -> anyhow::Result<u32> {
    Ok(250)
}

#[step]
fn refund(_: &Context, #[state] log: &Log, cents: u32) -> Done {
    log.write(format!("refunded {cents}"))
}

fn give_up(_: &Failure) -> Decision {
    Decision::GiveUp
}

#[job(on_error = give_up, on_success = thank, on_failure = apologize)]
async fn checkout(ctx: &Context, r#type: String, _note: u8) -> anyhow::Result<u32> {
    reserve(ctx).await?;
    let cents = charge(ctx).await?;
    anyhow::ensure!(r#type == "book", "out of stock");
    Ok(cents)
}

#[job]
async fn thank(#[state] log: &Log, sale: Succeeded<u32>) -> Done {
    log.write(format!("{} for {} {}", sale.output, sale.args["type"], sale.args["note"]))
}

#[job]
async fn apologize(#[state] log: &Log, sale: Failed) -> Done {
    log.write(sale.failure.messages().concat())
}

#[tokio::test]
async fn callbacks_and_undo_steps_are_wired() {
    let mut node = Node::start(&["checkout", "thank", "apologize"]).await;
    node.run(checkout("book".into(), 9)).await.unwrap();
    assert_eq!(node.next_line().await, r#"250 for "book" 9"#);
    node.run(checkout("unicorn".into(), 9)).await.unwrap_err();
    for line in ["refunded 250", "released 1", "out of stock"] {
        assert_eq!(node.next_line().await, line);
    }
}

// Nothing calls the constructors of the scheduled jobs.
#[job(
    name = "every option",
    aliases = ["all options"],
    description = "Ticks each second",
    version = 3,
    queue = "clock",
    priority = -32768,
    key_ttl = "1d",
    retries = 0,
    backoff = "exponential(250ms, 1m)",
    timeout = "1.5m",
    reentrant = false,
    keep = "0s",
    cron = "* * * * * ?",
    timezone = "Asia/Shanghai",
    enabled,
    misfire = "skip",
    overlap,
)]
async fn by_cron(ctx: &Context, #[state] log: &Log) -> Done {
    log.write(format!("cron, version {}", ctx.version()))
}

#[job(every = "50ms")]
fn by_interval(#[state] log: &Log) -> Done {
    log.write("every")
}

#[job(fixed_delay = "50ms")]
async fn by_delay(#[state] log: &Log) -> Done {
    log.write("fixed delay")
}

#[tokio::test]
async fn each_kind_of_schedule_ticks() {
    for (job, line) in
        [("every option", "cron, version 3"), ("by_interval", "every"), ("by_delay", "fixed delay")]
    {
        let mut node = Node::start(&[job]).await;
        assert_eq!(node.next_line().await, line);
        node.worker.shutdown().await;
    }
}

#[job]
#[deprecated]
#[expect(unused_variables, reason = "lint levels reach the body")]
async fn attributed(unused: u8) -> anyhow::Result<u8> {
    #![allow(unused_mut)]
    let mut one = 1;
    Ok(one)
}

#[job(name = "attributed")]
#[cfg(any())]
async fn never_compiled() -> Done {}

#[tokio::test]
#[expect(deprecated, reason = "callers see the deprecation")]
async fn attributes_reach_the_constructor_or_the_body() {
    assert_eq!(output(attributed(0)).await, 1);
}
