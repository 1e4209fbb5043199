//! Why a request was not met.

use axum::Extension;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::html;

use super::view::layout::Page;
use super::view::text;
use super::visit::Visit;
use crate::Error;

pub type Answer = Result<Response, Problem>;

#[derive(Clone)]
pub struct Problem {
    pub status: StatusCode,
    pub message: String,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl AsRef<str>) -> Self {
        Self { status, message: text::sentence(message.as_ref()) }
    }

    pub fn invalid(message: impl AsRef<str>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn page(&self, visit: &Visit) -> Response {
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
        (self.status, Page::new(title, None).render(visit, body)).into_response()
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Invalid(_) => StatusCode::BAD_REQUEST,
            Error::NotFound(_) | Error::NoSchedule(_) => StatusCode::NOT_FOUND,
            Error::Ended(_) => StatusCode::CONFLICT,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error.to_string())
    }
}

/// A page needs the visit for its links, so the guard, which has that, makes the page.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}
