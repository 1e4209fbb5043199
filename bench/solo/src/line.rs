//! The line that reports one result.

use std::fmt::Display;

use bench::figure::with_commas;
use bench::server::Product;

pub fn print(product: Product, case: &str, size: u32, result: impl Display) {
    println!("{product:<9}{case:<13}{:>10}  {result}", with_commas(size.into()));
}
