use relino::job;

type Done = anyhow::Result<()>;

#[job(retry = 3)]
async fn unknown() -> Done { Ok(()) }

#[relino::step(queue = "mail")]
async fn unknown_on_a_step(_: &relino::Context) -> Done { Ok(()) }

#[job(retries = 3, retries = 4)]
async fn repeated() -> Done { Ok(()) }

#[job("mail")]
async fn no_option_name() -> Done { Ok(()) }

#[job(retries(3))]
async fn no_equals_sign() -> Done { Ok(()) }

#[job(retries =)]
async fn nothing_after_the_equals_sign() -> Done { Ok(()) }

#[job(queue, key)]
async fn no_values() -> Done { Ok(()) }

#[job(retries = -1, priority = 40_000, reentrant = "yes", timeout = 30, on_error = "decide")]
async fn wrong_kinds() -> Done { Ok(()) }

#[job(name = "relino:tidy", queue = "", aliases = "old")]
async fn bad_names() -> Done { Ok(()) }

#[job(keep = "5M", key_ttl = "30", timeout = "0s", backoff = "fibonacci(1s)")]
async fn bad_durations() -> Done { Ok(()) }

#[job(cron = "0 25 * * *", timezone = "Asia/Beijing", misfire = "never")]
async fn bad_schedule() -> Done { Ok(()) }

#[job(cron = "0 0 30 2 *", timezone = "UTC")]
async fn never_fires() -> Done { Ok(()) }

#[job(cron = "0 0 12 ? * 6")]
async fn friday_or_saturday() -> Done { Ok(()) }

// Callers add no errors of their own.
fn main() {
    let _: relino::Request<()> = unknown().key(1);
}
