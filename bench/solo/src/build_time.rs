//! How long an application takes to compile.

use std::fs;
use std::time::Instant;

use anyhow::Result;
use bench::cargo;
use bench::server::Product;

use crate::{Options, line};

/// Builds a new crate three times: from nothing with one job, then with many, then with one changed.
pub fn report(product: Product, options: &Options, profile: &str) -> Result<()> {
    let jobs = options.size.unwrap_or(200);
    let (folder, root) = (tempfile::tempdir()?, cargo::folder().join("..").canonicalize()?);
    let folder = folder.path();
    let feature = if product == Product::Mariadb { Product::Mysql } else { product };
    let manifest = format!(
        r#"[package]
name = "application"
edition = "2024"

[workspace]

[dependencies]
anyhow = "1"
relino = {{ path = {root:?}, default-features = false, features = ["{feature}"] }}
tokio = {{ version = "1", features = ["macros", "rt-multi-thread"] }}
"#
    );
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::copy(root.join("Cargo.lock"), folder.join("Cargo.lock"))?;
    fs::create_dir(folder.join("src"))?;
    let write = |jobs, revision| fs::write(folder.join("src/main.rs"), source(jobs, revision));
    let build = |jobs, revision| {
        write(jobs, revision)?;
        let start = Instant::now();
        cargo::run(folder, &["build", "--quiet", "--offline", "--profile", profile])?;
        anyhow::Ok(start.elapsed().as_secs_f64())
    };

    write(1, 0)?;
    cargo::run(folder, &["fetch", "--quiet", "--target", "host-tuple"])?;
    let (clean, all, edit) = (build(1, 0)?, build(jobs, 0)?, build(jobs, 1)?);
    let result =
        format!("{profile}: from nothing {clean:.1} s, all jobs {all:.1} s, an edit {edit:.1} s");
    line::print(product, "build", jobs, result);
    Ok(())
}

/// A program whose jobs each have a key and a step. `revision` changes only the first.
fn source(jobs: u32, revision: u32) -> String {
    let job = |i| {
        let constant = if i == 0 { revision } else { i };
        format!(
            r#"
#[relino::step(retries = 3)]
async fn step_{i}(_: &relino::Context, order: u64) -> anyhow::Result<u64> {{
    Ok(order + {constant})
}}

#[relino::job(key = order, timeout = "1m")]
async fn job_{i}(ctx: &relino::Context, order: u64, note: String) -> anyhow::Result<String> {{
    Ok(format!("{{note}} {{}}", step_{i}(ctx, order).await?))
}}
"#
        )
    };
    let enqueues: String = (0..jobs).map(|i| format!("job_{i}(1, String::new()),\n")).collect();
    let jobs: String = (0..jobs).map(job).collect();
    format!(
        r#"{jobs}
#[tokio::main]
async fn main() -> anyhow::Result<()> {{
    let relino = relino::Relino::connect(std::env::var("DATABASE_URL")?).await?;
    relino.enqueue_many([{enqueues}]).await?;
    Ok(relino.worker().run().await?)
}}
"#
    )
}
