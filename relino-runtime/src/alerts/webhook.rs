//! Posts alerts as JSON.
//!
//! Any part of the URL may be a secret, and an answer may repeat it. So no error quotes either.

use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use relino_core::fault::BoxError;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{Client, Url};
use rustls::{ClientConfig, RootCertStore};
use serde::Serialize;

use super::{Alert, DEFAULT_TIMEOUT, DELIVERY_TIMEOUT, Notifier, SHORTEST, tls};
use crate::error::{Error, Result};

const IDEMPOTENCY_KEY: &str = "idempotency-key";

/// The headers that describe the body or the delivery, which are not the user's to set.
const OWN_HEADERS: [&str; 4] =
    ["content-length", "content-type", "transfer-encoding", IDEMPOTENCY_KEY];

/// The most bytes of problems in `text`. A chat service may split a longer message, and so end the
/// code block early.
const MAX_TEXT: usize = 3500;

/// Posts each alert to a URL, as JSON: the fields of the [`Alert`], and a `text` that Slack and
/// its like can show. The header `Idempotency-Key` has the alert's id.
///
/// Any answer but a 2xx is an error, a redirect too.
#[derive(Clone)]
#[must_use = "a notifier does nothing until it is given to `Alerts::to`"]
pub struct Webhook {
    client: Client,
    url: Url,
    headers: HeaderMap,
    timeout: Duration,
}

#[derive(Serialize)]
struct Body<'a> {
    text: String,
    #[serde(flatten)]
    alert: &'a Alert,
}

impl Webhook {
    /// Posts to an `https` or `http` URL. A user name and password in it are sent as basic
    /// authentication.
    pub fn new(url: impl AsRef<str>) -> Result<Self> {
        let url = Url::parse(url.as_ref())
            .map_err(|error| refuse(format_args!("its URL is not valid: {error}")))?;
        let tls = match url.scheme() {
            "https" => tls::system()?,
            // This works on a system that has no certificates.
            "http" => tls::only(RootCertStore::empty())?,
            _ => return Err(refuse("its URL must start with `https://` or `http://`")),
        };
        let client = client(&url, tls)?;
        Ok(Self { client, url, headers: HeaderMap::new(), timeout: DEFAULT_TIMEOUT })
    }

    /// Adds a header to each request. Its value is kept as secret as the URL.
    pub fn header(mut self, name: &str, value: impl AsRef<str>) -> Result<Self> {
        let name = HeaderName::try_from(name).map_err(|_| {
            refuse("a header's name is not valid; give it without a colon or spaces")
        })?;
        if OWN_HEADERS.contains(&name.as_str()) {
            return Err(refuse(format_args!("relino sets the header `{name}` itself; remove it")));
        }
        let mut value = HeaderValue::try_from(value.as_ref().trim()).map_err(|_| {
            refuse(format_args!("the header `{name}` has a line break or a control character"))
        })?;
        value.set_sensitive(true);
        self.headers.try_append(name, value).map_err(|_| refuse("it has too many headers"))?;
        Ok(self)
    }

    /// Sets how long one try may take, from 100 ms to 60 s. The default is 30 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout.clamp(SHORTEST, DELIVERY_TIMEOUT);
        self
    }

    /// Trusts the certificates in `pem` instead of the system's, as for a private authority.
    pub fn trust_only(mut self, pem: impl AsRef<[u8]>) -> Result<Self> {
        if self.url.scheme() != "https" {
            return Err(refuse("certificates are of no use without `https://`"));
        }
        self.client = client(&self.url, tls::only(tls::roots(pem.as_ref())?)?)?;
        Ok(self)
    }
}

impl Notifier for Webhook {
    async fn notify(&self, alert: Alert) -> Result<(), BoxError> {
        let body = serde_json::to_vec(&Body { text: chat_text(&alert), alert: &alert })?;
        let request = self.client.post(self.url.clone()).headers(self.headers.clone());
        let request = request.header(CONTENT_TYPE, "application/json");
        let request = request.header(IDEMPOTENCY_KEY, &alert.id).timeout(self.timeout);
        match request.body(body).send().await.map(|answer| answer.status()) {
            Ok(status) if status.is_success() => Ok(()),
            Ok(status) if status.is_redirection() => {
                Err(format!("the webhook answered HTTP {status}; redirects are not followed")
                    .into())
            }
            Ok(status) => Err(format!("the webhook answered HTTP {status}").into()),
            Err(error) if error.is_timeout() => {
                Err(format!("the webhook did not answer within {:?}", self.timeout).into())
            }
            Err(error) => Err(error.without_url().into()),
        }
    }
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhook").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}

fn refuse(cause: impl fmt::Display) -> Error {
    Error::Invalid(format!("the webhook cannot be used: {cause}"))
}

fn client(url: &Url, tls: ClientConfig) -> Result<Client> {
    let client = Client::builder().tls_backend_preconfigured(tls).redirect(Policy::none());
    // Alerts are rare, so a kept connection would mostly be a dead one.
    let client = client.pool_max_idle_per_host(0);
    let client = client.user_agent(concat!("relino/", env!("CARGO_PKG_VERSION")));
    // To a proxy, loopback is its own machine.
    let client = if is_loopback(url) { client.no_proxy() } else { client };
    client.build().map_err(|error| refuse(error.without_url()))
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// The summary, then the problems in a code block, where chat services apply no markup.
fn chat_text(alert: &Alert) -> String {
    let mut lines = String::new();
    let mut left = alert.problems.len().saturating_add(alert.omitted);
    for problem in &alert.problems {
        let line = escape(&problem.to_string());
        if lines.len() + line.len() < MAX_TEXT {
            lines.extend([&line, "\n"]);
            left -= 1;
        }
    }
    let more = if left > 0 { format!("and {left} more\n") } else { String::new() };
    format!("{}\n```\n{lines}{more}```", escape(&alert.summary()))
}

/// Disarms what works even in a code block: its end, Slack's `<!channel>` and `<url|label>`, and
/// a bare `@name`.
fn escape(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace('`', "'").replace('@', "@\u{200b}")
}
