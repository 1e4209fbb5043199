//! A shop whose payment gateway is down.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use anyhow::ensure;
use relino::admin::Filter;
use relino::{Context, Handle, Status, Worker, job};

use crate::app::{App, broken};
use crate::support::{eventually, worker};

#[derive(Default)]
pub struct Shop {
    pub is_gateway_up: AtomicBool,
    pub reserved: AtomicUsize,
    pub charged: AtomicUsize,
}

#[job(retries = 0)]
async fn checkout(ctx: &Context, #[state] shop: &Arc<Shop>, order: usize) -> anyhow::Result<()> {
    ctx.step("reserve", async { anyhow::Ok(shop.reserved.fetch_add(1, SeqCst)) }).await?;
    let charge = async {
        ensure!(shop.is_gateway_up.load(SeqCst), "the gateway gave HTTP 503 for order {order}");
        anyhow::Ok(shop.charged.fetch_add(1, SeqCst))
    };
    ctx.step("charge", charge).await?;
    Ok(())
}

pub async fn until_there_are(app: &App, status: Status, jobs: usize) {
    eventually(async || {
        tokio::time::sleep(Duration::from_millis(40)).await;
        app.relino.admin().count(&Filter::status(status)).await.unwrap() == jobs as u64
    })
    .await;
}

pub struct Flood {
    pub shop: Arc<Shop>,
    pub worker: Worker,
    /// A job that has failed for another reason.
    pub other: Handle<()>,
}

impl Flood {
    /// Lets `orders` checkouts fail.
    pub async fn of(app: &App, orders: usize) -> Self {
        let shop = Arc::new(Shop::default());
        let worker = worker(&app.relino, &app.probe, &["checkout", "broken"]).state(shop.clone());
        let worker = worker.heartbeat(Duration::from_secs(1)).start().await.unwrap();
        app.relino.enqueue_many((0..orders).map(checkout)).await.unwrap();
        let other = app.job(broken("no such mailbox".to_owned()), Status::Failed).await;
        until_there_are(app, Status::Failed, orders + 1).await;
        Self { shop, worker, other }
    }
}
