//! The read calls of the admin API, among millions of jobs.

mod load;
mod orders;
mod reads;

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bench::errors::Errors;
use bench::figure::Figure;
use bench::server::{Product, Server, name_of};
use clap::Args;
use relino::Relino;

use self::reads::{Call, Choice, Reader};
use crate::{Options, line, or_all};

#[derive(Args)]
pub struct Arguments {
    calls: Vec<Call>,

    /// The filters, for the calls that take one [default: each]
    #[arg(long = "filter", value_delimiter = ',')]
    choices: Vec<Choice>,

    /// Then print the database's URL, and keep it until SIGINT or SIGTERM
    #[arg(long)]
    keep: bool,

    /// Load nothing, and read the database that another run keeps
    #[arg(long, conflicts_with = "keep")]
    url: Option<String>,
}

pub async fn report(
    product: Product,
    options: &Options,
    arguments: &Arguments,
    errors: &mut Errors,
) -> Result<()> {
    let is_single = arguments.keep || arguments.url.is_some();
    ensure!(!is_single || options.on.len() == 1, "with --keep or --url, give --on one database");
    if let Some(url) = &arguments.url {
        return time_reads(product, url, options, arguments, errors).await;
    }
    let (size, server) = (options.size.unwrap_or(5_000_000), Server::start(product)?);
    let start = Instant::now();
    let (url, node) = load::load(&server, size).await?;
    line::print(product, "admin", size, format!("loaded in {:.0?}", start.elapsed()));
    time_reads(product, &url, options, arguments, errors).await?;
    if arguments.keep {
        println!("process {} keeps {url}", std::process::id());
        node.run().await?;
    } else {
        node.shutdown().await;
    }
    Ok(())
}

async fn time_reads(
    product: Product,
    url: &str,
    options: &Options,
    arguments: &Arguments,
    errors: &mut Errors,
) -> Result<()> {
    let reader = Reader::new(Relino::connect(url).await?.admin()).await?;
    for &call in or_all(&arguments.calls) {
        let choices = if call.takes_filter() { or_all(&arguments.choices) } else { &[Choice::All] };
        for &choice in choices {
            let filter = if call.takes_filter() { name_of(&choice) } else { String::new() };
            let case = format!("{product:<9}{:<13}{filter:<10}", name_of(&call));
            let result = time(options.rounds, async || reader.read(call, choice).await).await;
            if let Some(result) = errors.note(result.with_context(|| case.clone())) {
                println!("{case}{result}");
            }
        }
    }
    Ok(())
}

/// Describes the median and the slowest of the calls, and the last answer.
async fn time(rounds: u32, read: impl AsyncFn() -> Result<String>) -> Result<String> {
    let (mut times, mut answer) = (Vec::new(), String::new());
    for _ in 0..rounds {
        let start = Instant::now();
        answer = read().await?;
        times.push(Figure::time("ms", start.elapsed()));
    }
    times.sort_by(|a, b| b.value.total_cmp(&a.value));
    Ok(format!("{:>12}, at most {:>12}  {answer}", Figure::median(&times), times[0]))
}
