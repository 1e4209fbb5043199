//! Writes the jobs that differ only in name, since each needs a function of its own.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    write("named", 200, "fn(u32, String) -> Request<()>", |i| {
        format!(
            "#[job(priority = {})]
             async fn named_{i}(#[state] probe: &Probe, n: u32, _pad: String) -> Result<()> {{
                 probe.ran(n)
             }}",
            i % 5
        )
    })?;
    write("order", 50, "fn(u32, Option<usize>) -> Request<()>", |i| {
        format!(
            r#"#[job(retries = 2, backoff = "0s")]
               async fn order_{i}(ctx: &Context, order: u32, fault: Option<usize>) -> Result<()> {{
                   fulfil(ctx, order, fault).await
               }}"#
        )
    })
}

/// Writes `count` jobs to `{name}.rs`, and a constant that lists their constructors.
fn write(name: &str, count: usize, constructor: &str, job: fn(usize) -> String) -> io::Result<()> {
    let jobs: String = (0..count).map(job).collect();
    let names: String = (0..count).map(|i| format!("{name}_{i}, ")).collect();
    let list = format!("const {}: [{constructor}; {count}] = [{names}];", name.to_uppercase());
    let folder = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&folder).join(format!("{name}.rs")), jobs + &list)
}
