//! What a page knows of the request that it answers.

use axum::extract::{FromRequestParts, OriginalUri};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};

use super::params::Params;
use super::view::notice::Done;
use crate::JobId;
use crate::admin::Admin;

/// The way from the requested page to the top of the dashboard, as in `./../`.
///
/// Every link and redirect starts with it. None can therefore name another host, whatever the
/// request holds, and none depends on where the dashboard is mounted.
#[derive(Clone)]
pub struct Root(String);

impl Root {
    pub fn of(request: &Parts) -> Self {
        let path = request.uri.path();
        let whole = request.extensions.get::<OriginalUri>().map_or(path, |uri| uri.path());
        match whole.rsplit('/').next() {
            // To a browser, `/ops` is a file beside the dashboard's pages, and not their folder.
            Some(mount) if path == "/" && !mount.is_empty() => Self(format!("./{mount}/")),
            _ => Self(format!("./{}", "../".repeat(path.matches('/').count().saturating_sub(1)))),
        }
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.0)
    }

    pub fn link(&self, path: &str, query: &Params) -> String {
        match query.encode().as_str() {
            "" => self.url(path),
            query => format!("{}{path}?{query}", self.0),
        }
    }

    pub fn job(&self, id: JobId) -> String {
        self.url(&format!("jobs/{id}"))
    }

    /// The list of the jobs whose `field` has `value`.
    pub fn jobs_with(&self, field: &str, value: impl ToString) -> String {
        self.link("jobs", &Params::default().with(field, value))
    }
}

/// A request that has been let in.
#[derive(Clone)]
pub struct Visit {
    pub admin: Admin,
    pub root: Root,
    pub query: Params,
    pub can_change: bool,
}

impl Visit {
    /// Ends a change by sending the browser to `path`, which then says what was done.
    pub fn finish(&self, path: &str, done: Done) -> Response {
        let query = self.query.only(&["after", "last"]).with("done", done.code());
        Redirect::to(&self.root.link(path, &query)).into_response()
    }
}

impl<S: Sync> FromRequestParts<S> for Visit {
    type Rejection = StatusCode;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, StatusCode> {
        request.extensions.remove().ok_or(StatusCode::FORBIDDEN)
    }
}
