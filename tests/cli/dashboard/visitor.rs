//! Starts dashboards, and sends them requests.

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{HeaderMap, Request};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use relino::dashboard::{self, Access};
use reqwest::Url;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::process::Child;

use crate::app::{App, BINARY};
use crate::support::soon;

/// Runs `relino dashboard` until the child is dropped. Gives the link that it prints.
pub async fn launch(app: &App, options: &[&str]) -> (Child, Url) {
    let mut command = app.command(BINARY);
    let mut child = command.args(["dashboard", "--listen", "0"]).args(options).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let link = soon(lines.next_line()).await.unwrap().expect("it printed no link");
    (child, link.parse().unwrap())
}

/// Serves `router` until the test ends.
pub async fn serve(router: Router) -> Url {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url.parse().unwrap()
}

pub fn open_router(app: &App) -> Router {
    dashboard::router(app.relino.admin(), Access::unauthenticated(["127.0.0.1"]))
}

/// A client that keeps no cookie and follows no redirect.
#[derive(Clone)]
pub struct Visitor {
    pub base: Url,
    headers: Vec<(&'static str, String)>,
}

impl Visitor {
    pub fn at(base: Url) -> Self {
        Self { base, headers: Vec::new() }
    }

    /// Of a dashboard that asks for no login.
    pub async fn operator(app: &App) -> Self {
        Self::at(serve(open_router(app)).await)
    }

    pub fn with(&self, header: &'static str, value: impl Into<String>) -> Self {
        let mut visitor = self.clone();
        visitor.headers.push((header, value.into()));
        visitor
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.send("GET", path, String::new()).await
    }

    pub async fn post(&self, path: &str, form: &[(&str, &str)]) -> Reply {
        self.send("POST", path, serde_html_form::to_string(form).unwrap()).await
    }

    /// Gets the page that `reply` redirects to.
    pub async fn follow(&self, reply: Reply) -> Reply {
        self.get(reply.is(303).location().as_str()).await.is(200)
    }

    async fn send(&self, method: &str, path: &str, body: String) -> Reply {
        let url = self.base.join(path).unwrap();
        assert_eq!(url.origin(), self.base.origin(), "{url} is on another server");
        let request = Request::builder().method(method).uri(url.as_str());
        let request = self.headers.iter().fold(request, |r, (name, value)| r.header(*name, value));
        let client = Client::builder(TokioExecutor::new()).build_http();
        let response = soon(client.request(request.body(Body::from(body)).unwrap())).await;
        let (head, body) = response.unwrap().into_parts();
        let body = to_bytes(Body::new(body), usize::MAX).await.unwrap();
        let html = String::from_utf8(body.into()).unwrap();
        Reply { url, status: head.status.as_u16(), headers: head.headers, html }
    }
}

pub struct Reply {
    pub url: Url,
    pub status: u16,
    pub headers: HeaderMap,
    pub html: String,
}

impl Reply {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}: {}", self.url, self.text());
        self
    }

    #[track_caller]
    pub fn shows(self, words: &str) -> Self {
        assert!(self.text().contains(words), "no {words:?} at {}: {}", self.url, self.text());
        self
    }

    #[track_caller]
    pub fn lacks(self, words: &str) -> Self {
        assert!(!self.text().contains(words), "{words:?} at {}: {}", self.url, self.text());
        self
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    #[track_caller]
    pub fn location(&self) -> Url {
        self.url.join(self.header("location")).unwrap()
    }

    /// What stands between the tags.
    pub fn text(&self) -> String {
        let pieces = self.html.split('<').map(|piece| piece.split_once('>').map_or(piece, |p| p.1));
        unescape(&pieces.collect::<String>())
    }

    /// The rest of each attribute that starts with `start`, as in `href="`.
    pub fn values(&self, start: &str) -> Vec<String> {
        let rests = self.html.split(start).skip(1);
        rests.map(|rest| unescape(rest.split('"').next().unwrap())).collect()
    }

    /// Where the attributes that start with `start` lead.
    pub fn urls(&self, start: &str) -> Vec<Url> {
        self.values(start).iter().map(|link| self.url.join(link).unwrap()).collect()
    }
}

fn unescape(html: &str) -> String {
    html.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")
}
