//! The operating system's requests to stop.

use std::io;

use crate::error::{Error, Result};

cfg_select! {
    unix => {
        use tokio::signal::unix::{Signal, SignalKind, signal};

        pub struct Signals(Signal, Signal);

        fn listen() -> io::Result<Signals> {
            Ok(Signals(signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?))
        }
    }
    windows => {
        use tokio::signal::windows::{CtrlC, CtrlShutdown, ctrl_c, ctrl_shutdown};

        pub struct Signals(CtrlC, CtrlShutdown);

        fn listen() -> io::Result<Signals> {
            Ok(Signals(ctrl_c()?, ctrl_shutdown()?))
        }
    }
}

impl Signals {
    /// Listens from now on, so that a signal during the start is not missed.
    pub fn new() -> Result<Self> {
        listen().map_err(|error| Error::Invalid(format!("cannot listen for signals: {error}")))
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}
