//! A web dashboard: a view of [`admin`](crate::admin), as an axum [`Router`].
//!
//! It is rendered on the server and embeds all that it needs, so a browser asks no other host for
//! anything. It cannot be built without an [`Access`], which says who may come in.
//!
//! ```no_run
//! use relino::dashboard::{self, Access};
//!
//! # async fn run(relino: relino::Relino) -> anyhow::Result<()> {
//! let access = Access::token(&std::env::var("DASHBOARD_TOKEN")?)?;
//! let app = axum::Router::new().nest_service("/ops", dashboard::router(relino.admin(), access));
//! axum::serve(tokio::net::TcpListener::bind("127.0.0.1:3000").await?, app).await?;
//! # Ok(())
//! # }
//! ```

mod access;
mod assets;
mod guard;
mod pages;
mod params;
mod problem;
mod search;
mod token;
mod view;
mod visit;

use axum::routing::{get, post};
use axum::{Router, middleware};

pub use self::access::{Access, Role};
use self::guard::Guard;
use self::pages::{change, failures, job, jobs, nodes, overview, queues, schedules, sequences};
use crate::admin::Admin;

/// The dashboard, for those whom `access` lets in.
///
/// Its links are relative, so it works at the root, under any path, and behind a proxy that strips
/// a prefix. [`Router::nest_service`] serves the first page both with a trailing slash and without;
/// [`Router::nest`] serves only the spelling that it was given.
pub fn router<S: Clone + Send + Sync + 'static>(admin: Admin, access: Access) -> Router<S> {
    let guard = Guard { admin, access };
    Router::new()
        .route("/", get(overview::show))
        .route("/overview", get(overview::show))
        .route("/pauses", post(queues::change))
        .route("/find", get(jobs::find))
        .route("/jobs", get(jobs::show))
        .route("/jobs/{job_id}", get(job::show))
        .route("/jobs/{job_id}/signal", post(job::signal))
        .route("/jobs/{job_id}/settle", post(job::settle))
        .route("/change", post(change::submit))
        .route("/failures", get(failures::show))
        .route("/schedules", get(schedules::show).post(schedules::change))
        .route("/sequences", get(sequences::show).post(sequences::skip))
        .route("/nodes", get(nodes::show))
        .route_layer(middleware::from_fn_with_state(guard.clone(), guard::admit))
        .route("/sign-in", post(guard::sign_in))
        .merge(assets::routes())
        .route_layer(middleware::from_fn(guard::protect))
        .with_state(guard)
}
