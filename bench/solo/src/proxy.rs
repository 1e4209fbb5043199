//! A loopback proxy that puts a database some way off.
//!
//! It uses threads, because tokio's timer would round each delay up to a whole millisecond.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// Gives a URL that reaches the server of `url` with `round_trip` added. The proxy lasts as long as
/// the process.
pub fn delayed(url: &str, round_trip: Duration) -> Result<String> {
    let address = url.rsplit('@').next().and_then(|rest| rest.split('/').next());
    let address = address.context("the URL names no server")?.to_owned();
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = url.replace(&address, &listener.local_addr()?.to_string());
    thread::spawn(move || {
        for client in listener.incoming() {
            if let Err(error) = client.and_then(|client| link(client, &address, round_trip / 2)) {
                eprintln!("the proxy dropped a connection: {error}");
            }
        }
    });
    Ok(url)
}

fn link(client: TcpStream, address: &str, delay: Duration) -> io::Result<()> {
    let server = TcpStream::connect(address)?;
    relay(client.try_clone()?, server.try_clone()?, delay)?;
    relay(server, client, delay)
}

/// Reads on while earlier bytes wait, so that the delay limits no bandwidth.
fn relay(mut from: TcpStream, mut to: TcpStream, delay: Duration) -> io::Result<()> {
    to.set_nodelay(true)?;
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 64 * 1024];
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && sender.send((Instant::now() + delay, buffer[..length].to_vec())).is_ok()
        {}
    });
    thread::spawn(move || {
        _ = receiver.iter().try_for_each(|(due, bytes): (Instant, Vec<u8>)| {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)
        });
        to.shutdown(Shutdown::Both)
    });
    Ok(())
}
