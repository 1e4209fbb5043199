//! The dashboard, nested in an axum application, on a shop whose payment gateway is down for 20
//! seconds of each minute. It runs until Ctrl-C, or for as long as `RUN_FOR` says, as in `10s`.
//!
//! ```text
//! cargo run --example dashboard
//! ```

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use relino::dashboard::{self, Access};
use relino::{Context, Relino, Request, Schedule, fatal, job, step};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tracing_subscriber::prelude::*;

#[derive(Serialize, Deserialize)]
struct Order {
    id: u64,
    customer: String,
    cents: u32,
}

#[derive(Clone, Copy)]
struct Gateway {
    opened: Instant,
}

/// Stands in for a call to another service.
async fn work(millis: u64) -> Result<()> {
    tokio::time::sleep(Duration::from_millis(fastrand::u64(millis / 2..millis * 2))).await;
    Ok(())
}

#[job(key = order.id, queue = "orders", retries = 1, backoff = "3s", log = true)]
async fn checkout(ctx: &Context, order: Order) -> Result<Value> {
    ctx.step("reserve", work(300)).await?;
    tokio::try_join!(ctx.step("check_fraud", work(500)), ctx.step("quote_shipping", work(250)))?;
    let payment = charge(ctx, &order).await?;
    ctx.spawn("receipt", send_mail(order.customer)).await?;
    Ok(json!({ "payment": payment, "cents": order.cents }))
}

#[step(retries = 1, backoff = "1s")]
async fn charge(_: &Context, #[state] gateway: &Gateway, order: &Order) -> Result<String> {
    tracing::info!(cents = order.cents, "asking the gateway");
    work(300).await?;
    let is_down = (10..30).contains(&(gateway.opened.elapsed().as_secs() % 60));
    ensure!(!is_down, "the gateway gave HTTP 503 for order {}", order.id);
    Ok(format!("pay_{:08x}", fastrand::u32(..)))
}

#[job(queue = "mail")]
async fn send_mail(to: String) -> Result<()> {
    work(200).await?;
    if fastrand::u8(..60) == 0 { Err(fatal(format!("no such mailbox: {to}"))) } else { Ok(()) }
}

/// Has children, and reports its progress.
#[job(every = "45s")]
async fn refresh_catalogue(ctx: &Context) -> Result<()> {
    let pictures = ctx.spawn_many("pictures", (1..=12).map(resize)).await?;
    ctx.join(pictures).await?;
    Ok(ctx.step("publish", work(800)).await?)
}

#[job(queue = "media")]
async fn resize(ctx: &Context, picture: u32) -> Result<String> {
    for done in 1..=10 {
        work(500).await?;
        ctx.progress(done, 10);
    }
    Ok(format!("pictures/{picture}.webp"))
}

/// Waits for a signal, which its page can send: `true` or `false`.
#[job]
async fn refund(ctx: &Context, order: u64) -> Result<String> {
    ctx.step("notify_manager", work(200)).await?;
    let answer = ctx.wait_for::<bool>("approval", Duration::from_secs(86_400)).await?;
    Ok(format!("order {order}: approved = {}", answer.unwrap_or(false)))
}

/// Ends up in doubt, until someone settles it on its page.
#[job]
async fn pay_supplier(ctx: &Context, cents: u32) -> Result<()> {
    Ok(wire(ctx, cents).await?)
}

#[step(at_most_once, timeout = "1s")]
async fn wire(_: &Context, cents: u32) -> Result<()> {
    tracing::info!(cents, "calling the bank");
    work(10_000).await
}

/// An overdraft blocks the account's sequence.
#[job]
async fn post_entry(cents: i64) -> Result<()> {
    if cents < -1000 { Err(fatal("the account is overdrawn")) } else { Ok(()) }
}

async fn play_customers(relino: &Relino) -> Result<()> {
    relino.enqueue(refund(1017)).await?;
    relino.enqueue(pay_supplier(250_000)).await?;
    let entries = [500, -2500, 300].map(|cents| post_entry(cents).sequence("account-ada"));
    relino.enqueue_many(entries).await?;
    relino.enqueue(Request::<Value>::named("export_ledger", r#"{"year": 2026}"#)).await?;
    let monday = Schedule::cron_in("0 8 * * MON", "Europe/Berlin");
    relino.schedule("weekly_digest", monday, send_mail("team@example.com".to_owned())).await?;

    let mut orders = (1000..).map(|id| {
        let customer = format!("customer{}@example.com", fastrand::u16(..));
        checkout(Order { id, customer, cents: fastrand::u32(500..20_000) }).tag("web")
    });
    // Orders come in waves.
    for beat in 0.. {
        let count = 4.0 + 3.0 * (f64::from(beat) / 25.0).sin();
        relino.enqueue_many(orders.by_ref().take(count as usize).collect::<Vec<_>>()).await?;
        work(400).await?;
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let limit = std::env::var("RUN_FOR").map(|span| relino::duration::parse(&span));
    let limit = limit.unwrap_or(Ok(Duration::MAX)).map_err(anyhow::Error::msg)?;
    tracing_subscriber::registry().with(relino::log_layer()).init();
    let folder = tempfile::tempdir()?;
    let relino = Relino::connect(format!("sqlite://{}/jobs.db", folder.path().display())).await?;
    let (gateway, mut workers) = (Gateway { opened: Instant::now() }, Vec::new());
    for name in ["shop-1", "shop-2"] {
        let worker = relino.worker().name(name).version("1.4.0").state(gateway);
        let worker = worker.queue("orders", 12).queue("media", 2).heartbeat(Duration::from_secs(1));
        workers.push(worker.shutdown_grace(Duration::ZERO).start().await?);
    }

    // Made-up jobs on the loopback address need no login. A real application takes `Access::token`
    // or `Access::custom`.
    let dashboard = dashboard::router::<()>(relino.admin(), Access::unauthenticated(["127.0.0.1"]));
    let app = axum::Router::new().nest_service("/ops", dashboard);
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}/ops?last=5m", listener.local_addr()?);

    tokio::select! {
        result = axum::serve(listener, app).into_future() => result?,
        result = play_customers(&relino) => result?,
        result = tokio::signal::ctrl_c() => result?,
        () = tokio::time::sleep(limit) => {}
    }
    for worker in workers {
        worker.shutdown().await;
    }
    Ok(())
}
