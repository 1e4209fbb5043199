//! Who may use the dashboard, and for what.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

use axum::http::request::Parts;
use axum::response::Response;

use super::token::Token;
use crate::Result;

/// What a visitor may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// Sees everything, jobs' arguments and outputs included, and changes nothing.
    Viewer,
    /// Also retries, cancels, deletes, signals, pauses and so on.
    Operator,
}

type Verdict = Pin<Box<dyn Future<Output = Result<Role, Response>> + Send>>;

#[derive(Clone)]
pub(super) enum Rule {
    Token(Token),
    Custom(Arc<dyn Fn(Parts) -> Verdict + Send + Sync>),
    Hosts(Arc<[String]>),
}

/// How the dashboard tells who may come in. There is no default.
#[derive(Clone)]
pub struct Access {
    pub(super) rule: Rule,
    pub(super) is_read_only: bool,
}

impl Access {
    /// Whoever knows `token` is an operator. `openssl rand -hex 16` makes a good one.
    ///
    /// A script sends it as `Authorization: Bearer …`. A person types it in, or follows a link that
    /// ends in `?token=…`; the browser is then given a cookie, and an address without the token.
    ///
    /// It must have at least 16 characters, all of them ASCII letters, digits or one of `-._~`.
    pub fn token(token: &str) -> Result<Self> {
        Ok(Self::new(Rule::Token(Token::new(token)?)))
    }

    /// The application decides. `check` is given the head of each request, with the extensions that
    /// the application's middleware has set. It gives the visitor's role, or else the response to
    /// send, such as a redirect to a login page.
    ///
    /// ```
    /// use axum::response::{IntoResponse, Redirect};
    /// use relino::dashboard::{Access, Role};
    ///
    /// #[derive(Clone)]
    /// struct User {
    ///     is_on_call: bool,
    /// }
    ///
    /// let access = Access::custom(async |request| match request.extensions.get::<User>() {
    ///     Some(user) if user.is_on_call => Ok(Role::Operator),
    ///     Some(_) => Ok(Role::Viewer),
    ///     None => Err(Redirect::to("/login").into_response()),
    /// });
    /// ```
    pub fn custom<F>(check: impl Fn(Parts) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Role, Response>> + Send + 'static,
    {
        Self::new(Rule::Custom(Arc::new(move |request| Box::pin(check(request)))))
    }

    /// Everyone who can connect is an operator. This is for a developer's machine, or for a server
    /// that only an authenticating proxy can reach.
    ///
    /// A request must name one of `hosts`, as in `localhost`, on any port. Otherwise any web site
    /// could point a name of its own at the server, and reach it through a visitor's browser.
    pub fn unauthenticated(hosts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(Rule::Hosts(hosts.into_iter().map(Into::into).collect()))
    }

    /// With `true`, everyone who is let in is a [`Role::Viewer`].
    #[must_use]
    pub fn read_only(self, is_read_only: bool) -> Self {
        Self { is_read_only, ..self }
    }

    fn new(rule: Rule) -> Self {
        Self { rule, is_read_only: false }
    }
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Access").field("is_read_only", &self.is_read_only).finish_non_exhaustive()
    }
}
