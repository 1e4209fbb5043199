//! The `#[job]` and `#[step]` attributes of relino.
//!
//! Programs depend on the `relino` crate, which the generated code names, not on this one.

mod attr;
mod errors;
mod expand;
mod signature;
#[cfg(test)]
mod tests;
mod types;
mod valid;

use proc_macro::TokenStream;

/// Declares a durable job, and registers it with every worker in the program.
///
/// ```text
/// #[job(key = order.id, retries = 5, timeout = "10m")]
/// async fn checkout(ctx: &Context, #[state] stock: &Stock, order: Order) -> anyhow::Result<Receipt>
/// ```
///
/// The name becomes a constructor that takes the arguments alone. Here `checkout(order)` returns
/// a `Request<Receipt>`, which runs once it is enqueued.
///
/// The function returns a `Result`, under any alias, whose `Ok` value serde can store. A plain
/// `fn` runs on the blocking pool.
///
/// # Parameters
///
/// | parameter | value |
/// |---|---|
/// | `ctx: &Context` | The running job. Optional, and first if present. |
/// | `#[state] name: &T` | What the worker was given with `state(…)`. `T` may be `dyn Trait`. |
/// | `#[tx] name: &mut PgConnection` | An open transaction, in which the job's completion also commits; likewise for MySQL and SQLite. Needs `async fn`. |
/// | `name: T` | An argument: owned, `Serialize` and `Deserialize`. It is stored under its name, less any leading underscore. |
///
/// # Options
///
/// Values are literals, checked at compile time. `reentrant` alone means `reentrant = true`.
/// Durations are written as `"250ms"`, `"10m"` or `"1h 30m"`.
///
/// | option | meaning | default |
/// |---|---|---|
/// | `name = "…"` | The name that requests are stored under. | the function's |
/// | `aliases = ["…"]` | Former names, whose stored jobs this function also runs. | none |
/// | `description = "…"` | What the job is for. | the doc comment |
/// | `version = 2` | Stamped on each request; read it with `ctx.version()`. | 1 |
/// | `queue = "…"` | The group of jobs that shares slots. | `"default"` |
/// | `priority = -5` | An `i16`. Within a queue, a higher priority runs first. | 0 |
/// | `key = order.id` | The idempotency key: a `Display` expression over the arguments. | none |
/// | `key_ttl = "30d"` | How long a key outlasts its job. | 7 days |
/// | `retries = 3` | Attempts after the first. | 10 |
/// | `backoff = "…"` | The delay before a retry: `"2s"`, `"linear(5s)"` or `"exponential(1s, 1h)"`. | `"exponential(1s, 1h)"` |
/// | `timeout = "10m"` | The running time of one attempt, waits not counted. | none |
/// | `reentrant` | A retry starts again from the first step, not at the first unfinished one. | `false` |
/// | `keep = "1d"` | How long a succeeded or cancelled job stays. | 7 days |
/// | `on_error = f` | A `fn(&Failure) -> Decision` that overrides the retry policy. | none |
/// | `on_success = job` | A job that takes a `Succeeded<T>`, enqueued in the commit of the success. | none |
/// | `on_failure = job` | A job that takes a `Failed`, enqueued in the commit of the final failure. | none |
/// | `log` | Store the job's latest `tracing` events; see `log_layer`. | `false` |
///
/// # Limits and placement
///
/// Limits hold for the whole cluster. A key is a `Display` expression over the arguments, and each
/// of its values has the limit to itself.
///
/// | option | meaning | default |
/// |---|---|---|
/// | `concurrency = 3` | How many run at once, up to 10,000. A job that waits or backs off does not count. | none |
/// | `concurrency_key = tenant` | The key of that limit. | none |
/// | `rate = "100/1m"` | How many attempts start in any stretch of the period. | none |
/// | `rate_key = tenant` | The key of that limit. | none |
/// | `rate_name = "…"` | Shares that limit with every job and step that gives the same name. | none |
/// | `shards = 8` | Splits a run into parts, up to 10,000; see `ctx.shard()`. The output is a `Vec` of theirs. | 1 |
/// | `route = "…"` | The node that runs it: `"any"`, `"first"`, `"round_robin"`, `"random"`, `"hash"`, `"least_loaded"`, or `"broadcast"` for one part on each. | `"any"` |
///
/// # Schedules
///
/// One of `cron`, `every` and `fixed_delay` makes the job run by itself. Such a job has no
/// arguments and no `key`.
///
/// | option | meaning | default |
/// |---|---|---|
/// | `cron = "0 3 * * *"` | Five fields, six with seconds first, or seven with the year last. | |
/// | `every = "5m"` | Ticks at each multiple of the interval since the Unix epoch. | |
/// | `fixed_delay = "5m"` | Ticks this long after the end of the last run. | |
/// | `timezone = "Asia/Shanghai"` | The zone of `cron`. | `"UTC"` |
/// | `enabled = false` | Whether the schedule ticks. | `true` |
/// | `misfire = "skip"` | Ticks missed while no node ran, or behind an unfinished run: `"once"`, `"skip"` or `"all"`. Not with `fixed_delay`. | `"once"` |
/// | `overlap` | A tick may start while the last is unfinished. Not with `fixed_delay`. | as `reentrant` |
#[proc_macro_attribute]
pub fn job(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::job(options.into(), item.into()).into()
}

/// Declares a step: a part of a job whose result is recorded, so that it is not done twice.
///
/// ```text
/// #[step(retries = 3, backoff = "2s")]
/// async fn reserve(ctx: &Context, #[state] stock: &Stock, order: &Order) -> anyhow::Result<Hold>
/// ```
///
/// Callers leave out the `#[state]` and `#[tx]` parameters. Here `reserve(ctx, &order).await`
/// gives a `Result<Hold, StepError>`.
///
/// The function returns a `Result`, under any alias, whose `Ok` value serde can store and read
/// back. A plain `fn` runs on the blocking pool, with a `ToOwned` copy of each `&T` argument.
///
/// # Parameters
///
/// | parameter | value |
/// |---|---|
/// | `ctx: &Context` | The running step. Required, and first. |
/// | `#[state] name: &T` | What the worker was given with `state(…)`. `T` may be `dyn Trait`. |
/// | `#[tx] name: &mut PgConnection` | An open transaction, in which the step's record also commits; likewise for MySQL and SQLite. Needs `async fn`. |
/// | `name: T` | An argument, owned or borrowed. It is not stored. |
///
/// # Options
///
/// Values are literals, checked at compile time. `at_most_once` alone means `at_most_once = true`.
///
/// | option | meaning | default |
/// |---|---|---|
/// | `name = "…"` | The name that records are stored under. | the function's |
/// | `aliases = ["…"]` | Former names, whose records count as this step's. | none |
/// | `key = user.id` | Tells calls apart in one job: a `Display` expression over the arguments. | none |
/// | `retries = 3` | Tries after the first, which use none of the job's. | 0 |
/// | `backoff = "…"` | The delay before those tries: `"2s"`, `"linear(5s)"` or `"exponential(1s, 1h)"`. | `"exponential(1s, 1h)"` |
/// | `timeout = "30s"` | The running time of one try. | none |
/// | `reentrant` | `true`: run on every pass. `false`: succeed once, even in a reentrant job. | as the job |
/// | `at_most_once` | If the step's end is unknown, fail the job as in doubt instead of running it again. | `false` |
/// | `undo = step` | A step that is given this one's output if the job fails for good or is cancelled. | none |
/// | `rate = "10/s"` | How many tries start in any stretch of the period, in the whole cluster. The job is suspended while it waits. | none |
/// | `rate_key = account` | Gives each value of a `Display` expression that limit to itself. | none |
/// | `rate_name = "…"` | Shares that limit with every job and step that gives the same name. | none |
///
/// `reentrant = true` clashes with `at_most_once`, `undo` and `#[tx]`, and `at_most_once` clashes
/// with `#[tx]`.
#[proc_macro_attribute]
pub fn step(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::step(options.into(), item.into()).into()
}
