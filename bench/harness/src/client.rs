//! The three ways to enqueue.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use tokio::task::JoinSet;

use crate::protocol::{Enqueued, send};
use crate::{JOBS_PER_CALL, Library, TASKS};

pub async fn bulk(library: impl Library, jobs: u32, steps: u32) -> Result<()> {
    let start = Instant::now();
    for first in (0..jobs).step_by(JOBS_PER_CALL as usize) {
        library.enqueue_many(first..jobs.min(first + JOBS_PER_CALL), steps).await?;
    }
    send(&Enqueued { elapsed: start.elapsed(), called_at: Vec::new() })
}

pub async fn single(library: impl Library, jobs: u32) -> Result<()> {
    let library = Arc::new(library);
    let start = Instant::now();
    let mut tasks = JoinSet::new();
    for first in 0..TASKS {
        let library = library.clone();
        tasks.spawn(async move {
            for n in (first..jobs).step_by(TASKS as usize) {
                library.enqueue(n).await?;
            }
            anyhow::Ok(())
        });
    }
    tasks.join_all().await.into_iter().collect::<Result<()>>()?;
    send(&Enqueued { elapsed: start.elapsed(), called_at: Vec::new() })
}

pub async fn paced(library: impl Library, jobs: u32) -> Result<()> {
    let start = Instant::now();
    let mut called_at = Vec::new();
    for n in 0..jobs {
        // Uneven pauses cannot fall into step with a worker's polling.
        tokio::time::sleep(Duration::from_millis(20 + u64::from(n) * 7 % 23)).await;
        called_at.push(SystemTime::now());
        library.enqueue(n).await?;
    }
    send(&Enqueued { elapsed: start.elapsed(), called_at })
}
