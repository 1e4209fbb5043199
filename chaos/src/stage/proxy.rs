//! A TCP proxy on loopback, in front of a throwaway database server, that breaks connections.
//!
//! It parses no protocol. It finds statements and values by their bytes, so TLS must be off.
//! The behaviour suite includes this file too, so it imports nothing from this crate.

use std::io;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use sqlx::any::AnyConnectOptions;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, oneshot};
use tokio::task::JoinSet;

/// Dropping it closes all of its connections.
pub struct Proxy {
    /// The database's URL, by way of the proxy.
    pub url: String,
    rules: Arc<Mutex<Rules>>,
    _task: JoinSet<()>,
}

#[derive(Default)]
struct Rules {
    is_refusing: bool,
    refused: usize,
    delay: Duration,
    trap: Option<Trap>,
    links: Vec<Weak<Link>>,
}

struct Trap {
    marker: Vec<u8>,
    waits_for_commit: bool,
    sprung: oneshot::Sender<Held>,
}

/// One connection.
#[derive(Default)]
struct Link {
    /// What has passed, either way, since a transaction last began or ended.
    transcript: Mutex<Vec<u8>>,
    cut: Notify,
    stall: Notify,
}

/// A message that the proxy keeps back. Nothing else passes on its connection meanwhile.
pub struct Held(oneshot::Sender<Fate>);

/// What becomes of a held message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    /// It is delivered.
    Delivered,
    /// The connection breaks in its place.
    Lost,
    /// It is delivered, and the connection breaks in place of the reply.
    ReplyLost,
    /// The sender's side breaks at once, and it is delivered half a second later.
    Late,
}

impl Held {
    pub fn meet(self, fate: Fate) {
        self.0.send(fate).expect("the connection was cut while a message was held");
    }
}

impl Proxy {
    /// Starts a proxy for the server at `url`, which must have a host and a port.
    pub async fn start(url: &str) -> io::Result<Self> {
        let mut url = url.parse::<AnyConnectOptions>().map_err(io::Error::other)?.database_url;
        let server = url.host_str().zip(url.port()).map(|(host, port)| format!("{host}:{port}"));
        let server = server.ok_or_else(|| io::Error::other("the URL needs a host and a port"))?;
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        url.set_host(Some("127.0.0.1")).map_err(io::Error::other)?;
        url.set_port(Some(listener.local_addr()?.port())).expect("the URL had a port before");

        let (rules, mut task) = (Arc::<Mutex<Rules>>::default(), JoinSet::new());
        task.spawn(accept(listener, server, rules.clone()));
        Ok(Self { url: url.into(), rules, _task: task })
    }

    /// Closes the connections that have lately carried `text`; with `""`, all of them.
    pub fn cut(&self, text: &str) {
        self.links(text).iter().for_each(|link| link.cut.notify_one());
    }

    /// Leaves the connections that have lately carried `text` open, and lets nothing more through.
    pub fn stall(&self, text: &str) {
        self.links(text).iter().for_each(|link| link.stall.notify_one());
    }

    /// How many open connections have carried `text` since their last transaction ended.
    pub fn count(&self, text: &str) -> usize {
        self.links(text).len()
    }

    /// Delays each reply of the server.
    pub fn slow(&self, delay: Duration) {
        self.rules.lock().unwrap().delay = delay;
    }

    /// Cuts every connection, and closes new ones at once. The port stays bound, so that nothing
    /// else can take it.
    pub fn refuse(&self) {
        self.rules.lock().unwrap().is_refusing = true;
        self.cut("");
    }

    /// Accepts connections again. Gives how many were refused.
    pub fn admit(&self) -> usize {
        let mut rules = self.rules.lock().unwrap();
        rules.is_refusing = false;
        std::mem::take(&mut rules.refused)
    }

    /// From now, watches for a message that contains `marker`, and holds the first.
    pub fn hold(&self, marker: &[u8]) -> impl Future<Output = Held> + use<> {
        self.set_trap(marker, false)
    }

    /// From now, watches for a transaction in which `marker` is sent or received, and holds the
    /// `COMMIT` of the first.
    pub fn hold_commit(&self, marker: &str) -> impl Future<Output = Held> + use<> {
        self.set_trap(marker.as_bytes(), true)
    }

    fn set_trap(
        &self,
        marker: &[u8],
        waits_for_commit: bool,
    ) -> impl Future<Output = Held> + use<> {
        let (sprung, held) = oneshot::channel();
        let trap = Trap { marker: marker.to_vec(), waits_for_commit, sprung };
        self.rules.lock().unwrap().trap = Some(trap);
        async { held.await.expect("another trap was set, or the proxy was dropped") }
    }

    fn links(&self, text: &str) -> Vec<Arc<Link>> {
        let rules = self.rules.lock().unwrap();
        let links = rules.links.iter().filter_map(Weak::upgrade);
        links.filter(|link| contains(&link.transcript.lock().unwrap(), text.as_bytes())).collect()
    }
}

async fn accept(listener: TcpListener, server: String, rules: Arc<Mutex<Rules>>) {
    let mut connections = JoinSet::new();
    loop {
        let (client, _) = listener.accept().await.unwrap();
        while connections.try_join_next().is_some() {}
        let link = Arc::new(Link::default());
        let mut now = rules.lock().unwrap();
        if now.is_refusing {
            now.refused += 1;
            continue;
        }
        now.links.retain(|link| link.strong_count() > 0);
        now.links.push(Arc::downgrade(&link));
        let (server, rules) = (server.clone(), rules.clone());
        connections.spawn(async move {
            tokio::select! {
                biased;
                () = link.cut.notified() => {}
                _ = link.carry(client, &server, &rules) => {}
            }
        });
    }
}

impl Link {
    async fn carry(&self, client: TcpStream, server: &str, rules: &Mutex<Rules>) -> io::Result<()> {
        let (mut client, mut server) = (client, TcpStream::connect(server).await?);
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let (mut request, mut reply) = (vec![0; 1 << 16], vec![0; 1 << 16]);
        loop {
            let (message, from, to) = tokio::select! {
                biased;
                () = self.stall.notified() => return std::future::pending().await,
                length = client.read(&mut request) => (&request[..length?], &mut client, &mut server),
                length = server.read(&mut reply) => {
                    let delay = rules.lock().unwrap().delay;
                    if !delay.is_zero() {
                        tokio::time::sleep(delay).await;
                    }
                    (&reply[..length?], &mut server, &mut client)
                }
            };
            if message.is_empty() {
                return Ok(());
            }
            let fate = match self.inspect(message, rules) {
                Some(fate) => fate.await.unwrap_or(Fate::Lost),
                None => Fate::Delivered,
            };
            match fate {
                Fate::Lost => return Ok(()),
                Fate::Late => {
                    from.shutdown().await?;
                    tokio::time::sleep(Duration::from_millis(500)).await;
                }
                Fate::Delivered | Fate::ReplyLost => {}
            }
            to.write_all(message).await?;
            if fate != Fate::Delivered {
                return to.read_u8().await.map(drop);
            }
        }
    }

    /// Notes `message`. If it springs the trap, gives the way to learn its fate.
    fn inspect(&self, message: &[u8], rules: &Mutex<Rules>) -> Option<oneshot::Receiver<Fate>> {
        let mut rules = rules.lock().unwrap();
        let mut transcript = self.transcript.lock().unwrap();
        // PostgreSQL ends a statement with a zero, and MySQL with nothing.
        let is_commit = message.strip_suffix(b"\0").unwrap_or(message).ends_with(b"COMMIT");
        // Outside a transaction, the statement that PostgreSQL is told to bind commits by itself.
        let is_own_commit = message.starts_with(b"B") && transcript.ends_with(b"Z\0\0\0\x05I");
        let trap = rules.trap.take_if(|trap| match trap.waits_for_commit {
            true if is_own_commit => contains(message, &trap.marker),
            true => is_commit && contains(&transcript, &trap.marker),
            false => contains(message, &trap.marker),
        });
        if is_commit || is_own_commit || message.ends_with(b"START TRANSACTION") {
            transcript.clear();
        }
        transcript.extend(message);

        let (held, fate) = oneshot::channel();
        trap?.sprung.send(Held(held)).ok().map(|()| fate)
    }
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    part.is_empty() || bytes.windows(part.len()).any(|window| window == part)
}
