//! An axum shop. An order and its job are stored in one transaction. The order is closed unless a
//! payment arrives within 30 minutes, and the payment is refunded if the order cannot be shipped.
//!
//! ```text
//! cargo run --example shop
//! ```

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Context as _;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use relino::{Context, Relino, fatal, job, step};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::{SqliteConnection, SqlitePool};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

#[derive(Serialize, Deserialize)]
struct Order {
    id: u32,
    item: String,
    minutes_to_pay: Option<u32>,
}

#[job(key = order.id)]
async fn fulfil(ctx: &Context, order: Order) -> anyhow::Result<()> {
    let limit = Duration::from_secs(60) * order.minutes_to_pay.unwrap_or(30);
    let Some(card) = ctx.wait_for::<String>("payment", limit).await? else {
        return Ok(set_status(ctx, order.id, "closed").await?);
    };
    charge(ctx, order.id, &card).await?;
    ship(ctx, &order.item).await?;
    Ok(set_status(ctx, order.id, "shipped").await?)
}

/// A real one would give `ctx.idempotency_key()` to the payment provider.
#[step(undo = refund)]
async fn charge(_: &Context, order: u32, card: &str) -> anyhow::Result<u32> {
    println!("order {order}: charged {card}");
    Ok(order)
}

/// Is given the output of `charge` if the job fails for good or is cancelled.
#[step]
async fn refund(ctx: &Context, order: u32) -> anyhow::Result<()> {
    Ok(set_status(ctx, order, "refunded").await?)
}

#[step]
async fn ship(_: &Context, item: &str) -> anyhow::Result<()> {
    if item == "unicorn" { Err(fatal("out of stock")) } else { Ok(()) }
}

/// The update and the step's record are one commit.
#[step(key = status)]
async fn set_status(
    _: &Context,
    #[tx] tx: &mut SqliteConnection,
    order: u32,
    status: &str,
) -> sqlx::Result<()> {
    let update = sqlx::query("UPDATE orders SET status = ? WHERE id = ?").bind(status).bind(order);
    update.execute(tx).await.map(drop)
}

#[derive(Clone)]
struct Shop {
    pool: SqlitePool,
    relino: Relino,
}

/// `POST /orders`
async fn place(State(shop): State<Shop>, Json(order): Json<Order>) -> Result<StatusCode, Refusal> {
    let mut tx = shop.pool.begin().await?;
    let insert = sqlx::query("INSERT INTO orders VALUES (?, ?, 'open')");
    insert.bind(order.id).bind(&order.item).execute(&mut *tx).await?;
    shop.relino.enqueue_in(&mut tx, fulfil(order)).await?;
    tx.commit().await?;
    Ok(StatusCode::CREATED)
}

/// `POST /orders/{id}/payment`
async fn pay(
    State(shop): State<Shop>,
    Path(id): Path<u32>,
    Json(card): Json<String>,
) -> Result<StatusCode, Refusal> {
    let Some(job) = shop.relino.find::<()>("fulfil", id).await? else {
        return Ok(StatusCode::NOT_FOUND);
    };
    match job.signal("payment", card).await {
        Ok(()) => Ok(StatusCode::ACCEPTED),
        Err(relino::Error::Ended(_)) => Ok(StatusCode::GONE),
        Err(error) => Err(error.into()),
    }
}

/// Any error of a route.
struct Refusal(anyhow::Error);

impl<E: Into<anyhow::Error>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl axum::response::IntoResponse for Refusal {
    fn into_response(self) -> axum::response::Response {
        eprintln!("{:#}", self.0);
        StatusCode::INTERNAL_SERVER_ERROR.into_response()
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let url = format!("sqlite://{}/shop.db", folder.path().display());
    let relino = Relino::connect(url.as_str()).await?;
    let pool = SqlitePool::connect(&url).await?;
    let create = "CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT, status TEXT)";
    sqlx::query(create).execute(&pool).await?;
    let worker = relino.worker().start().await?;

    let shop = Shop { pool, relino };
    let routes =
        Router::new().route("/orders", post(place)).route("/orders/{id}/payment", post(pay));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, routes.with_state(shop.clone())).into_future());

    play_customers(&shop, address).await?;
    worker.shutdown().await;
    Ok(())
}

async fn play_customers(shop: &Shop, address: SocketAddr) -> anyhow::Result<()> {
    for (id, item) in [(1, "book"), (2, "unicorn")] {
        send(address, "/orders", json!({"id": id, "item": item})).await?;
        send(address, &format!("/orders/{id}/payment"), json!("card 4242")).await?;
        show_end(shop, id).await?;
    }
    // This order has no time to pay, so that the example need not wait for half an hour.
    send(address, "/orders", json!({"id": 3, "item": "lamp", "minutes_to_pay": 0})).await?;
    show_end(shop, 3).await?;
    let late = send(address, "/orders/3/payment", json!("card 4242")).await?;
    println!("order 3: a late payment gets {late}");
    Ok(())
}

async fn show_end(shop: &Shop, id: u32) -> anyhow::Result<()> {
    let job = shop.relino.find::<()>("fulfil", id).await?.context("the order has no job")?;
    if let Err(error) = job.result().await {
        println!("order {id}: {error}");
    }
    let select = sqlx::query_scalar("SELECT status FROM orders WHERE id = ?").bind(id);
    let status: String = select.fetch_one(&shop.pool).await?;
    println!("order {id}: {status}");
    Ok(())
}

/// Posts `body`, and gives the status of the response.
async fn send(address: SocketAddr, path: &str, body: Value) -> anyhow::Result<String> {
    let (body, mut response) = (body.to_string(), String::new());
    let headers = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
    let mut stream = TcpStream::connect(address).await?;
    stream.write_all(format!("POST {path} HTTP/1.0\r\n{headers}\r\n\r\n{body}").as_bytes()).await?;
    stream.read_to_string(&mut response).await?;
    let status = response.lines().next().and_then(|line| line.split_once(' '));
    Ok(status.context("the response has no status")?.1.to_owned())
}
