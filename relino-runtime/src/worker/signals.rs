//! The operating system's requests to stop.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlC, CtrlShutdown, ctrl_c, ctrl_shutdown};

use crate::error::{Error, Result};

#[cfg(unix)]
pub struct Signals(Signal, Signal);

#[cfg(windows)]
pub struct Signals(CtrlC, CtrlShutdown);

impl Signals {
    /// Listens from now on, so that a signal during the start is not missed.
    pub fn new() -> Result<Self> {
        Self::listen()
            .map_err(|error| Error::Invalid(format!("cannot listen for signals: {error}")))
    }

    fn listen() -> io::Result<Self> {
        #[cfg(unix)]
        return Ok(Self(signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?));
        #[cfg(windows)]
        return Ok(Self(ctrl_c()?, ctrl_shutdown()?));
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}
