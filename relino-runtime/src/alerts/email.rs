//! Sends alerts by SMTP.
//!
//! No error quotes a setting, since one that is given in the wrong place may be the password.

use std::fmt;
use std::time::Duration;

use lettre::message::Mailbox;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, CertificateStore, Tls, TlsParameters};
use lettre::transport::smtp::{self, AsyncSmtpTransportBuilder};
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use percent_encoding::percent_decode_str;
use relino_core::fault::BoxError;
use reqwest::Url;
use rustls::pki_types::ServerName;

use super::message::plain;
use super::{Alert, DEFAULT_TIMEOUT, DELIVERY_TIMEOUT, Notifier, SHORTEST, tls};
use crate::error::{Error, Result};

/// Sends each alert as a plain-text e-mail, whose subject is the [`Alert::summary`].
#[derive(Clone)]
#[must_use = "a notifier does nothing until it is given to `Alerts::to`"]
pub struct Email {
    transport: AsyncSmtpTransportBuilder,
    host: String,
    /// How the connection is encrypted, if it is.
    encrypt: Option<Encrypt>,
    has_password: bool,
    from: Mailbox,
    to: Vec<Mailbox>,
    timeout: Duration,
}

type Encrypt = fn(TlsParameters) -> Tls;

impl Email {
    /// Sends through the server at `url`. An address is `ops@example.com` or
    /// `Ops <ops@example.com>`.
    ///
    /// | URL | connection | default port |
    /// |---|---|---|
    /// | `smtps://user:password@host` | TLS from the start | 465 |
    /// | `smtp://user:password@host` | STARTTLS, or nothing is sent | 587 |
    /// | `smtp://host?tls=none` | clear text, for a password too | 25 |
    ///
    /// Percent-encode the user name and the password.
    pub fn new(
        url: impl AsRef<str>,
        from: impl AsRef<str>,
        to: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self> {
        let url = Url::parse(url.as_ref())
            .map_err(|error| refuse(format_args!("its URL is not valid: {error}")))?;
        let (host, (encrypt, port)) = (host(&url)?, encryption(&url)?);
        let mut transport = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(&host)
            .port(url.port().unwrap_or(port));
        if let Some(encrypt) = encrypt {
            transport =
                transport.tls(encrypt(TlsParameters::new(host.clone()).map_err(tls::refuse)?));
        }
        let credentials = credentials(&url)?;
        let has_password = credentials.is_some();
        if let Some(credentials) = credentials {
            transport = transport.credentials(credentials);
        }

        let from = mailbox("the sender", from.as_ref())?;
        let to = (1..).zip(to).map(|(nth, to)| mailbox(&format!("recipient {nth}"), to.as_ref()));
        let to = to.collect::<Result<Vec<_>>>()?;
        if to.is_empty() {
            return Err(refuse("it has no recipient"));
        }
        Ok(Self { transport, host, encrypt, has_password, from, to, timeout: DEFAULT_TIMEOUT })
    }

    /// Sets how long one try may take, from 100 ms to 60 s. The default is 30 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout.clamp(SHORTEST, DELIVERY_TIMEOUT);
        self
    }

    /// Trusts the certificates in `pem` instead of the system's, as for a private authority.
    pub fn trust_only(mut self, pem: impl AsRef<[u8]>) -> Result<Self> {
        let encrypt =
            self.encrypt.ok_or_else(|| refuse("certificates are of no use with `tls=none`"))?;
        let roots = Certificate::from_pem(pem.as_ref()).map_err(tls::refuse)?;
        let only =
            TlsParameters::builder(self.host.clone()).certificate_store(CertificateStore::None);
        let only = only.add_root_certificate(roots).build().map_err(tls::refuse)?;
        self.transport = self.transport.tls(encrypt(only));
        Ok(self)
    }

    fn message(&self, alert: &Alert) -> Result<Message, BoxError> {
        // Every try has the same id, by which a mailbox can drop a repeat.
        let id = format!("<{}@{}>", plain(&alert.id), self.from.email.domain());
        // It asks for no out-of-office replies.
        let automatic = HeaderName::new_from_ascii_str("Auto-Submitted");
        let message = Message::builder()
            .from(self.from.clone())
            .subject(alert.summary())
            .message_id(Some(id))
            .raw_header(HeaderValue::new(automatic, "auto-generated".to_owned()))
            .header(ContentType::TEXT_PLAIN);
        let message = self.to.iter().fold(message, |message, to| message.to(to.clone()));
        Ok(message.body(alert.to_string())?)
    }

    /// A server's reply may repeat the login, encoded or not, so with a password only its code is told.
    fn explain(&self, error: &smtp::Error) -> String {
        match error.status().map(|code| code.to_string()) {
            Some(code) if self.has_password => {
                let hint =
                    if code == "535" { "; check the user name and the password" } else { "" };
                format!("the mail server refused with code {code}{hint}")
            }
            None if self.has_password && error.is_response() => {
                "the mail server's reply is not SMTP".to_owned()
            }
            _ => format!("the e-mail was not sent: {}", plain(&error.to_string())),
        }
    }
}

impl Notifier for Email {
    async fn notify(&self, alert: Alert) -> Result<(), BoxError> {
        let transport = self.transport.clone().build::<Tokio1Executor>();
        let sending = transport.send(self.message(&alert)?);
        // lettre's own timeout covers only connecting.
        match tokio::time::timeout(self.timeout, sending).await {
            Ok(sent) => sent.map(drop).map_err(|error| self.explain(&error).into()),
            Err(_) => {
                Err(format!("the mail server did not answer within {:?}", self.timeout).into())
            }
        }
    }
}

impl fmt::Debug for Email {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Email");
        debug.field("host", &self.host).field("timeout", &self.timeout).finish_non_exhaustive()
    }
}

fn refuse(cause: impl fmt::Display) -> Error {
    Error::Invalid(format!("the e-mail notifier cannot be used: {cause}"))
}

/// The encryption that `url` asks for, and the usual port for that.
fn encryption(url: &Url) -> Result<(Option<Encrypt>, u16)> {
    match (url.scheme(), url.query()) {
        ("smtps", None | Some("tls=required")) => Ok((Some(Tls::Wrapper), 465)),
        // The server would wait for a handshake, and the client for a greeting.
        ("smtp", _) if url.port() == Some(465) => {
            Err(refuse("port 465 has TLS from the start; write `smtps://`"))
        }
        ("smtp", None | Some("tls=required")) => Ok((Some(Tls::Required), 587)),
        ("smtp", Some("tls=none")) => Ok((None, 25)),
        ("smtp" | "smtps", _) => {
            Err(refuse("its URL takes only `?tls=required`, or with `smtp://` `?tls=none`"))
        }
        _ => Err(refuse("its URL must start with `smtps://` or `smtp://`")),
    }
}

fn host(url: &Url) -> Result<String> {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if ServerName::try_from(host).is_err() {
        return Err(refuse("its URL has no valid host; write it as `smtps://user:password@host`"));
    }
    if !matches!(url.path(), "" | "/") || url.fragment().is_some() {
        return Err(refuse("its URL has a path or a `#`; percent-encode the password"));
    }
    Ok(host.to_owned())
}

fn credentials(url: &Url) -> Result<Option<Credentials>> {
    let decode = |text| match percent_decode_str(text).decode_utf8() {
        Ok(text) => Ok(text.into_owned()),
        Err(_) => Err(refuse("its user name or password is not UTF-8; write a `%` as `%25`")),
    };
    match (url.username(), url.password()) {
        ("", None) => Ok(None),
        ("", Some(_)) | (_, None) => {
            Err(refuse("give both a user name and a password, or neither"))
        }
        (user, Some(password)) => Ok(Some(Credentials::new(decode(user)?, decode(password)?))),
    }
}

fn mailbox(what: &str, text: &str) -> Result<Mailbox> {
    let text = text.trim();
    let mailbox = text.parse().ok().filter(|_| !text.contains(char::is_control));
    mailbox.ok_or_else(|| {
        refuse(format_args!("{what} is not one address, as in `Ops <ops@example.com>`"))
    })
}
