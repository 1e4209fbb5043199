//! A web server and a mail server on loopback, which note what they are sent.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::serve::Listener;
use axum::{Json, Router};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};
use tokio_rustls::server::TlsStream;

use crate::support::Probe;

/// A self-signed certificate for 127.0.0.1, valid until 2120, and its key. It guards nothing.
pub const PEM: &[u8] = include_bytes!("loopback.pem");

/// A port that takes connections and, unless it is served, never answers.
pub async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

#[allow(deprecated, reason = "ring is the provider that relino is built with")]
fn acceptor() -> TlsAcceptor {
    let certificate = CertificateDer::from_pem_slice(PEM).unwrap();
    let key = PrivateKeyDer::from_pem_slice(PEM).unwrap();
    let config = ServerConfig::builder_with_provider(Arc::new(crypto::ring::default_provider()));
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    Arc::new(config.with_single_cert(vec![certificate], key).unwrap()).into()
}

#[derive(Clone, Debug)]
pub struct Post {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

pub struct WebServer {
    pub address: SocketAddr,
    posts: Arc<Mutex<Vec<Post>>>,
}

impl WebServer {
    /// Answers with each of `statuses` in turn, and from then on with 200.
    pub async fn http(statuses: &'static [u16]) -> Self {
        Self::serve(listen().await.0, statuses)
    }

    pub async fn https(statuses: &'static [u16]) -> Self {
        Self::serve(TlsListener(listen().await.0), statuses)
    }

    fn serve(listener: impl Listener<Addr = SocketAddr>, statuses: &'static [u16]) -> Self {
        let server = Self { address: listener.local_addr().unwrap(), posts: Arc::default() };
        let posts = server.posts.clone();
        let answer = move |uri: Uri, headers, Json(body)| async move {
            let mut posts = posts.lock().unwrap();
            let status = StatusCode::from_u16(*statuses.get(posts.len()).unwrap_or(&200)).unwrap();
            posts.push(Post { path: uri.to_string(), headers, body });
            (status, [("location", "/elsewhere")], format!("you asked for {uri}"))
        };
        let router = Router::new().fallback(axum::routing::post(answer));
        tokio::spawn(async move { axum::serve(listener, router).await });
        server
    }

    pub fn posts(&self) -> Vec<Post> {
        self.posts.lock().unwrap().clone()
    }
}

struct TlsListener(TcpListener);

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = Listener::accept(&mut self.0).await;
            if let Ok(stream) = acceptor().accept(stream).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Security {
    Clear,
    StartTls,
    Tls,
}

#[derive(Clone)]
pub struct MailServer {
    pub address: SocketAddr,
    /// Each command, after `clear ` or `tls `.
    pub commands: Probe,
    /// Each message, whether it was taken or not.
    pub messages: Probe,
    security: Security,
    /// How many messages are put off before one is taken.
    refusals: usize,
}

impl MailServer {
    /// The one login that it takes: `ops` with `s3cret/@`.
    pub const LOGIN: &str = "AUTH PLAIN AG9wcwBzM2NyZXQvQA==";

    pub async fn start(security: Security, refusals: usize) -> Self {
        let (listener, address) = listen().await;
        let (commands, messages) = Default::default();
        let server = Self { address, commands, messages, security, refusals };
        let serving = server.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serving.clone().serve(stream));
            }
        });
        server
    }

    async fn serve(self, mut stream: TcpStream) -> io::Result<()> {
        const GREETING: &[u8] = b"220 ready\r\n";
        if self.security != Security::Tls {
            stream.write_all(GREETING).await?;
            self.talk(&mut stream, "clear").await?;
        }
        let mut stream = acceptor().accept(stream).await?;
        if self.security == Security::Tls {
            stream.write_all(GREETING).await?;
        }
        self.talk(stream, "tls").await
    }

    /// Answers commands until one is `STARTTLS`. The end of the connection is an error.
    async fn talk(&self, stream: impl AsyncRead + AsyncWrite + Unpin, how: &str) -> io::Result<()> {
        let mut lines = BufReader::new(stream).lines();
        while let Some(command) = lines.next_line().await? {
            self.commands.note(format!("{how} {command}"));
            let reply = match command.split(' ').next().unwrap() {
                "EHLO" if self.security == Security::StartTls => {
                    "250-hello\r\n250-STARTTLS\r\n250 AUTH PLAIN"
                }
                "EHLO" => "250-hello\r\n250 AUTH PLAIN",
                "STARTTLS" => return lines.get_mut().write_all(b"220 go on\r\n").await,
                "AUTH" if command == Self::LOGIN => "235 welcome",
                "AUTH" => &format!("535 I do not know {command}"),
                "DATA" => {
                    lines.get_mut().write_all(b"354 go on\r\n").await?;
                    let mut message = String::new();
                    while let Some(line) = lines.next_line().await?.filter(|line| line != ".") {
                        message.extend([&line, "\n"]);
                    }
                    self.messages.note(message);
                    if self.messages.events().len() > self.refusals {
                        "250 taken"
                    } else {
                        "451 later"
                    }
                }
                _ => "250 fine",
            };
            lines.get_mut().write_all(format!("{reply}\r\n").as_bytes()).await?;
        }
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}
