//! Lets a long series of measurements go on past one that fails.

use anyhow::{Result, ensure};

#[derive(Default)]
pub struct Errors {
    count: u32,
}

impl Errors {
    /// Gives the value, or else prints the error.
    pub fn note<T>(&mut self, result: Result<T>) -> Option<T> {
        self.count += u32::from(result.is_err());
        result.inspect_err(|error| eprintln!("error: {error:#}")).ok()
    }

    pub fn finish(self) -> Result<()> {
        ensure!(self.count == 0, "{} of the measurements failed", self.count);
        Ok(())
    }
}
