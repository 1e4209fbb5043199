//! What stands between a request and a page.
//!
//! [`protect`] covers every route: it refuses changes that another site asks for, and sets the
//! headers that confine a page. [`admit`] covers all but the assets and the sign-in form: it finds
//! the visitor's role, and lets only operators send anything but a GET.

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;

use super::access::{Access, Role, Rule};
use super::params::Params;
use super::problem::Problem;
use super::token::Token;
use super::view::layout;
use super::visit::{Root, Visit};
use crate::admin::Admin;

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    // Under `no-referrer` a browser would send `Origin: null` with the dashboard's own forms.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

#[derive(Clone)]
pub struct Guard {
    pub admin: Admin,
    pub access: Access,
}

pub async fn protect(request: Request, next: Next) -> Response {
    let (request, body) = request.into_parts();
    let mut response = if request.method.is_safe() || is_from_here(&request) {
        next.run(Request::from_parts(request, body)).await
    } else {
        refuse(&request, "This request came from another site, so nothing was changed.")
    };
    for (name, value) in HEADERS {
        let header = response.headers_mut().entry(HeaderName::from_static(name));
        header.or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Browsers send `Sec-Fetch-Site` over HTTPS and to loopback, and `Origin` with every POST. A
/// request with neither is a script's, which no other site can borrow credentials from.
fn is_from_here(request: &Parts) -> bool {
    match (request.headers.get("sec-fetch-site"), request.headers.get(header::ORIGIN)) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => {
            let origin = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
            origin.zip(authority(request)).is_some_and(|((_, origin), host)| host == origin)
        }
        (None, None) => true,
    }
}

/// HTTP/1 names the host in a header, and HTTP/2 in the URI.
fn authority(request: &Parts) -> Option<Authority> {
    match request.headers.get(header::HOST) {
        Some(host) => host.as_bytes().try_into().ok(),
        None => request.uri.authority().cloned(),
    }
}

pub async fn admit(State(guard): State<Guard>, request: Request, next: Next) -> Response {
    let (mut request, body) = request.into_parts();
    let query = Params::parse(request.uri.query().unwrap_or_default().as_bytes());
    let role = match &guard.access.rule {
        Rule::Token(token) => match query.get("token").filter(|_| request.method.is_safe()) {
            Some(given) => {
                // The page is shown only at an address that is safe to copy, and to refer from.
                let page = request.uri.path().trim_start_matches('/');
                let page = if page.is_empty() { "overview" } else { page };
                let url = Root::of(&request).link(page, &query.clone().without("token"));
                return exchange(token, given, &request, &url);
            }
            None if token.is_in(&request) => Role::Operator,
            None => return ask_for_token(&request, "Open the link with the token, or enter it."),
        },
        Rule::Custom(check) => match check(request.clone()).await {
            Ok(role) => role,
            Err(response) => return response,
        },
        Rule::Hosts(hosts) => {
            let is_listed =
                |asked: Authority| hosts.iter().any(|host| host.eq_ignore_ascii_case(asked.host()));
            if !authority(&request).is_some_and(is_listed) {
                return refuse(&request, "The dashboard is not served under this host name.");
            }
            Role::Operator
        }
    };

    let can_change = role == Role::Operator && !guard.access.is_read_only;
    let visit = Visit { admin: guard.admin, root: Root::of(&request), query, can_change };
    if !can_change && !request.method.is_safe() {
        return Problem::new(StatusCode::FORBIDDEN, "Your access is read-only.").page(&visit);
    }
    request.extensions.insert(visit.clone());
    let mut response = next.run(Request::from_parts(request, body)).await;
    match response.extensions_mut().remove::<Problem>() {
        Some(problem) => problem.page(&visit),
        None => response,
    }
}

pub async fn sign_in(State(guard): State<Guard>, request: Parts, form: Params) -> Response {
    let Rule::Token(token) = &guard.access.rule else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let given = form.get("token").unwrap_or_default();
    exchange(token, given, &request, &Root::of(&request).url("overview"))
}

/// Gives a cookie for the right token, and sends the browser on to `url`.
fn exchange(token: &Token, given: &str, request: &Parts, url: &str) -> Response {
    if token.is(given) {
        (token.cookie(request), Redirect::to(url)).into_response()
    } else {
        ask_for_token(request, "That token is wrong. The dashboard may have been restarted.")
    }
}

fn ask_for_token(request: &Parts, reason: &str) -> Response {
    let root = Root::of(request);
    let form = html! {
        p { (reason) }
        form method="post" action=(root.url("sign-in")) {
            label.field { "Token" input type="password" name="token" required autofocus; }
            button.primary { "Sign in" }
        }
    };
    let page = layout::gate(&root, "Sign in", form);
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], page).into_response()
}

fn refuse(request: &Parts, reason: &str) -> Response {
    let page = layout::gate(&Root::of(request), "Not allowed", html! { p { (reason) } });
    (StatusCode::FORBIDDEN, page).into_response()
}

impl Problem {
    fn page(&self, visit: &Visit) -> Response {
        let title = match self.status {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::FORBIDDEN => "Not allowed",
            StatusCode::SERVICE_UNAVAILABLE => "The database is unavailable",
            _ => "That cannot be done",
        };
        let body = html! {
            section.card.dialog {
                h1 { (title) }
                p role="alert" { (self.message) }
                div.actions {
                    button.primary.needs-script type="button" data-back { "Go back" }
                    a.button href=(visit.root.url("overview")) { "Overview" }
                }
            }
        };
        (self.status, layout::Page::new(title, None).render(visit, body)).into_response()
    }
}
