//! Schedules that are made at run time.

use relino_core::new_job::Due;
use relino_core::request::Request;
use relino_core::schedule::Schedule;
use relino_core::tick::Definition;
use relino_core::{name, time};

use super::Relino;
use crate::error::{Error, Result};
use crate::store::cluster::RECENT;

impl Relino {
    /// Runs `request` at each tick of `schedule`, from now until the schedule is deleted. If there is
    /// one of this name it is changed, with no tick lost or run twice, and stays paused if it is.
    ///
    /// Each tick is a job of its own, so the request's key is left out.
    pub async fn schedule<T>(
        &self,
        name: &str,
        schedule: Schedule,
        request: Request<T>,
    ) -> Result<()> {
        name::check("schedule name", name).map_err(Error::Invalid)?;
        let refuse = |reason: &str| Error::Invalid(format!("schedule `{name}`: {reason}"));
        let now = self.store().now(self.deadline()).await?;
        let mut ticks =
            schedule.ticks_after(time::to_system(now)).map_err(|reason| refuse(&reason))?;
        ticks.next().ok_or_else(|| refuse("its last tick has passed"))?;
        let mut run = [request.prepare(self.payload_limit()).map_err(|reason| refuse(&reason))?];
        self.store().stamp(&mut run, self.deadline()).await?;
        let [run] = run;
        if run.due != Due::NOW
            || run.options.position.as_ref().is_some_and(|at| at.number.is_some())
        {
            return Err(refuse(
                "its ticks say when it runs; remove `delay`, `at`, `debounce` and `sequence_at`",
            ));
        }
        let members = self.store().members(RECENT, self.deadline()).await?;
        if members.0.iter().any(|node| node.catalogue.declares(name)) {
            return Err(refuse(
                "code declares a schedule of this name; change it there, or choose another name",
            ));
        }
        let definition = Definition::new(schedule, run);
        let job = definition.job(name::SCHEDULE.to_owned(), name);
        self.store().schedules.call((job, definition), self.write_deadline()?).await
    }
}
