//! A thread with a runtime of its own, which the application's tasks cannot starve.

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use crate::error::{Error, Result};

/// Runs `work` to its end on a new thread, and gives the handle of that thread's runtime.
pub async fn spawn(name: &str, work: impl Future<Output = ()> + Send + 'static) -> Result<Handle> {
    let (started, handle) = oneshot::channel();
    let thread = move || match Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            let _ = started.send(Ok(runtime.handle().clone()));
            runtime.block_on(work);
        }
        Err(error) => drop(started.send(Err(error))),
    };
    let cannot = |error| Error::Invalid(format!("cannot start the thread `{name}`: {error}"));
    std::thread::Builder::new().name(name.to_owned()).spawn(thread).map_err(cannot)?;
    handle.await.unwrap_or_else(|error| Err(std::io::Error::other(error))).map_err(cannot)
}
