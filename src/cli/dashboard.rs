//! `dashboard`.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};

use anyhow::{Context, Result, anyhow};
use clap::Args;
use relino::admin::Admin;
use relino::dashboard::{self, Access};
use serde_json::json;
use tokio::net::TcpListener;

use crate::console::{self, Console};

#[derive(Args)]
pub struct Dashboard {
    /// A host and a port, or only a port on the loopback address. Port 0 takes a free one
    #[arg(long, default_value = "127.0.0.1:7366", value_name = "ADDR", value_parser = address)]
    listen: SocketAddr,
    /// Show everything, and allow no change
    #[arg(long)]
    read_only: bool,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let text = text.trim();
    if let Ok(port) = text.trim_start_matches(':').parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let first = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    first.ok_or_else(|| "write a port, or a host and a port as in 127.0.0.1:7366".to_owned())
}

fn random_token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot make a token: {error}"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

impl Dashboard {
    pub async fn run(self, admin: Admin, console: Console) -> Result<()> {
        let token = random_token()?;
        let access = Access::token(&token)?.read_only(self.read_only);
        let listener = TcpListener::bind(self.listen).await.with_context(|| {
            format!("cannot listen on {}; choose another address with `--listen`", self.listen)
        })?;
        let mut address = listener.local_addr()?;
        if !address.ip().is_loopback() {
            console::note(
                "warning: other machines can connect, and plain HTTP shows the token and the jobs \
                 to the network; prefer an SSH tunnel, or a proxy with TLS",
            );
        }
        match address {
            _ if !address.ip().is_unspecified() => {}
            SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        }
        let url = format!("http://{address}/?token={token}");
        let can = if self.read_only { "see" } else { "see and change" };
        console.hint(format!("Whoever has this link can {can} the jobs. Ctrl-C stops the server."));
        console.show(&json!({ "url": url, "token": token }), || [url.clone()])?;
        Ok(axum::serve(listener, dashboard::router::<()>(admin, access)).await?)
    }
}
