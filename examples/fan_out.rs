//! A job that splits its work among children, and gathers each one's output or error.
//!
//! ```text
//! cargo run --example fan_out
//! ```

use relino::{Context, Relino, fatal, job};

#[job]
async fn count_words(page: u32) -> anyhow::Result<usize> {
    if page == 13 {
        return Err(fatal("the scan is unreadable"));
    }
    Ok("lorem ipsum ".repeat(page as usize).split_whitespace().count())
}

#[job]
async fn count_book(ctx: &Context, pages: u32) -> anyhow::Result<(usize, Vec<String>)> {
    // This runs twice: to spawn the children, and again when the last of them has ended.
    let children = ctx.spawn_many("pages", (1..=pages).map(count_words)).await?;
    let (mut words, mut skipped) = (0, Vec::new());
    for (result, page) in ctx.join(children).await?.into_iter().zip(1..) {
        match result {
            Ok(count) => words += count,
            Err(error) => skipped.push(format!("page {page}: {}", error.message())),
        }
    }
    Ok((words, skipped))
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let relino = Relino::connect(format!("sqlite://{}/jobs.db", folder.path().display())).await?;
    let worker = relino.worker().start().await?;

    let (words, skipped) = relino.enqueue(count_book(200)).await?.result().await?;
    println!("{words} words in 200 pages");
    for page in skipped {
        println!("skipped {page}");
    }
    worker.shutdown().await;
    Ok(())
}
