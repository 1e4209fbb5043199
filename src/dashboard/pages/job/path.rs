//! The job that an address names.

use axum::http::StatusCode;
use serde::Deserialize;

use crate::JobId;
use crate::dashboard::problem::Problem;
use crate::dashboard::search;

/// By name, since the path that the dashboard is nested under may capture more.
#[derive(Deserialize)]
pub struct JobPath {
    job_id: String,
}

impl JobPath {
    pub fn id(&self) -> Result<JobId, Problem> {
        search::job_id(&self.job_id)
            .map_err(|problem| Problem { status: StatusCode::NOT_FOUND, ..problem })
    }
}
