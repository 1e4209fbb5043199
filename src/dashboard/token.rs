//! The shared secret, and the ways in which a request carries it.

use std::sync::Arc;

use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use subtle::ConstantTimeEq;
use uuid::Uuid;

use crate::{Error, Result};

#[derive(Clone)]
pub struct Token {
    secret: Arc<str>,
    cookie_name: String,
}

impl Token {
    pub fn new(secret: &str) -> Result<Self> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._~".contains(c);
        if secret.len() < 16 || !secret.chars().all(is_plain) {
            return Err(Error::Invalid(
                "the dashboard's token must have at least 16 characters, all of them ASCII \
                 letters, digits or one of `-._~`; `openssl rand -hex 16` makes one"
                    .to_owned(),
            ));
        }
        // All ports and paths of a host share its cookies, so each token needs a name of its own.
        let (digest, ..) = Uuid::new_v5(&Uuid::nil(), secret.as_bytes()).as_fields();
        Ok(Self { secret: secret.into(), cookie_name: format!("relino-{digest:08x}") })
    }

    pub fn is(&self, text: &str) -> bool {
        self.secret.as_bytes().ct_eq(text.trim().as_bytes()).into()
    }

    /// Whether `request` has it as a bearer token or as a cookie.
    pub fn is_in(&self, request: &Parts) -> bool {
        let login = request.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        let is_bearer =
            |(scheme, text): (&str, &str)| scheme.eq_ignore_ascii_case("bearer") && self.is(text);
        let cookies = CookieJar::from_headers(&request.headers);
        login.and_then(|login| login.split_once(' ')).is_some_and(is_bearer)
            || cookies.get(&self.cookie_name).is_some_and(|cookie| self.is(cookie.value()))
    }

    /// Signs in the browser that sent `request`, until it is closed.
    pub fn cookie(&self, request: &Parts) -> CookieJar {
        let is_https = request.uri.scheme_str() == Some("https")
            || request.headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
        let cookie = Cookie::build((self.cookie_name.clone(), self.secret.to_string()));
        // Lax, so that a link in a chat opens its page. No GET changes anything.
        let cookie = cookie.path("/").http_only(true).same_site(SameSite::Lax).secure(is_https);
        CookieJar::new().add(cookie)
    }
}
