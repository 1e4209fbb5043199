use relino::{Context, job, step};

type Done = anyhow::Result<()>;
struct Connection;

#[job(cron = "@daily", every = "1d")]
async fn two_schedules() -> Done { Ok(()) }

#[job(every = "1d", timezone = "Asia/Shanghai")]
async fn zone_of_an_interval() -> Done { Ok(()) }

#[job(timezone = "UTC", misfire = "skip")]
async fn no_schedule() -> Done { Ok(()) }

#[job(fixed_delay = "1m", overlap)]
async fn overlapping_delay() -> Done { Ok(()) }

#[job(cron = "@daily", key = 1)]
async fn keyed_schedule() -> Done { Ok(()) }

#[job(cron = "@daily")]
async fn scheduled_with_arguments(region: String) -> Done { Ok(()) }

#[job(aliases = ["old", "renamed"])]
async fn renamed() -> Done { Ok(()) }

#[job(key = tenant.len())]
async fn key_from_state(#[state] tenant: &String) -> Done { Ok(()) }

#[step(backoff = "2s")]
async fn backoff_without_retries(ctx: &Context) -> Done { Ok(()) }

#[step(reentrant, at_most_once)]
async fn always_and_once(ctx: &Context) -> Done { Ok(()) }

#[step(reentrant, undo = always_and_once)]
async fn reentrant_with_undo(ctx: &Context) -> Done { Ok(()) }

#[step(reentrant = true)]
async fn reentrant_transaction(ctx: &Context, #[tx] tx: &mut Connection) -> Done { Ok(()) }

#[step(at_most_once)]
async fn doubtful_transaction(ctx: &Context, #[tx] tx: &mut Connection) -> Done { Ok(()) }

#[job(fixed_delay = "1m", misfire = "all")]
async fn missed_delay() -> Done { Ok(()) }

fn main() {}
