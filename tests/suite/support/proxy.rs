//! The fault runner's proxy, in front of a test's site.

#[path = "../../../chaos/src/stage/proxy.rs"]
mod tcp;

use std::ops::Deref;

pub use self::tcp::{Fate, Held};
use super::{Site, soon};

/// Dropping it closes all of its connections.
pub struct Proxy {
    /// The same site, by way of the proxy.
    pub site: Site,
    tcp: tcp::Proxy,
}

impl Proxy {
    pub async fn start(site: &Site) -> Self {
        let tcp = tcp::Proxy::start(&site.url).await.expect("this test needs a database server");
        Self { site: Site::existing(tcp.url.clone(), site.namespace.clone()), tcp }
    }

    /// Like [`tcp::Proxy::hold`], but fails the test if no such message comes.
    pub fn hold(&self, marker: &[u8]) -> impl Future<Output = Held> + use<> {
        soon(self.tcp.hold(marker))
    }

    /// Like [`tcp::Proxy::hold_commit`], but fails the test if no such commit comes.
    pub fn hold_commit(&self, marker: &str) -> impl Future<Output = Held> + use<> {
        soon(self.tcp.hold_commit(marker))
    }
}

impl Deref for Proxy {
    type Target = tcp::Proxy;

    fn deref(&self) -> &tcp::Proxy {
        &self.tcp
    }
}
