//! The options between an attribute's parentheses, each checked by itself.
//!
//! A new option is a field, a `take` below, and a line where the spec is generated.

mod reader;
mod value;

use std::time::Duration;

use proc_macro2::TokenStream;
use relino_core::backoff::Backoff;
use relino_core::rate::Rate;
use relino_core::route::Route;
use relino_core::schedule::Misfire;
use syn::{Expr, LitStr, Path};

pub(crate) use self::reader::Given;
use self::reader::Reader;
use crate::errors::Errors;

pub(crate) struct JobOptions {
    pub name: Option<Given<LitStr>>,
    pub aliases: Option<Given<Vec<LitStr>>>,
    pub description: Option<Given<LitStr>>,
    pub version: Option<Given<u32>>,
    pub queue: Option<Given<LitStr>>,
    pub priority: Option<Given<i16>>,
    pub key: Option<Given<Expr>>,
    pub key_ttl: Option<Given<Duration>>,
    pub retries: Option<Given<u32>>,
    pub backoff: Option<Given<Backoff>>,
    pub timeout: Option<Given<Duration>>,
    pub reentrant: Option<Given<bool>>,
    pub keep: Option<Given<Duration>>,
    pub cron: Option<Given<LitStr>>,
    pub every: Option<Given<Duration>>,
    pub fixed_delay: Option<Given<Duration>>,
    pub timezone: Option<Given<LitStr>>,
    pub enabled: Option<Given<bool>>,
    pub misfire: Option<Given<Misfire>>,
    pub overlap: Option<Given<bool>>,
    pub on_error: Option<Given<Path>>,
    pub on_success: Option<Given<Path>>,
    pub on_failure: Option<Given<Path>>,
    pub concurrency: Option<Given<u32>>,
    pub concurrency_key: Option<Given<Expr>>,
    pub rate: RateOptions,
    pub shards: Option<Given<u32>>,
    pub route: Option<Given<Route>>,
    pub log: Option<Given<bool>>,
}

impl JobOptions {
    pub(crate) fn parse(tokens: TokenStream, errors: &mut Errors) -> Self {
        let mut reader = Reader::new(tokens, errors);
        let options = Self {
            name: reader.take("name", value::name),
            aliases: reader.take("aliases", value::aliases),
            description: reader.take("description", value::text),
            version: reader.take("version", value::count),
            queue: reader.take("queue", value::name),
            priority: reader.take("priority", value::priority),
            key: reader.take("key", value::key),
            key_ttl: reader.take("key_ttl", value::duration),
            retries: reader.take("retries", value::count),
            backoff: reader.take("backoff", value::backoff),
            timeout: reader.take("timeout", value::positive_duration),
            reentrant: reader.take("reentrant", value::flag),
            keep: reader.take("keep", value::duration),
            cron: reader.take("cron", value::cron),
            every: reader.take("every", value::positive_duration),
            fixed_delay: reader.take("fixed_delay", value::positive_duration),
            timezone: reader.take("timezone", value::timezone),
            enabled: reader.take("enabled", value::flag),
            misfire: reader.take("misfire", value::misfire),
            overlap: reader.take("overlap", value::flag),
            on_error: reader.take("on_error", value::function),
            on_success: reader.take("on_success", value::function),
            on_failure: reader.take("on_failure", value::function),
            concurrency: reader.take("concurrency", value::concurrency),
            concurrency_key: reader.take("concurrency_key", value::key),
            rate: RateOptions::take(&mut reader),
            shards: reader.take("shards", value::shards),
            route: reader.take("route", value::route),
            log: reader.take("log", value::flag),
        };
        reader.refuse_the_rest("job");
        options
    }

    /// Whether the job is done by parts, so that its output is a `Vec` of theirs.
    pub(crate) fn is_split(&self) -> bool {
        value_of(&self.shards) > Some(&1) || value_of(&self.route) == Some(&Route::Broadcast)
    }
}

/// The options that jobs and steps share.
pub(crate) struct RateOptions {
    pub rate: Option<Given<Rate>>,
    pub key: Option<Given<Expr>>,
    pub name: Option<Given<LitStr>>,
}

impl RateOptions {
    fn take(reader: &mut Reader<'_>) -> Self {
        Self {
            rate: reader.take("rate", value::rate),
            key: reader.take("rate_key", value::key),
            name: reader.take("rate_name", value::name),
        }
    }
}

pub(crate) struct StepOptions {
    pub name: Option<Given<LitStr>>,
    pub aliases: Option<Given<Vec<LitStr>>>,
    pub key: Option<Given<Expr>>,
    pub retries: Option<Given<u32>>,
    pub backoff: Option<Given<Backoff>>,
    pub timeout: Option<Given<Duration>>,
    pub reentrant: Option<Given<bool>>,
    pub at_most_once: Option<Given<bool>>,
    pub undo: Option<Given<Path>>,
    pub rate: RateOptions,
}

impl StepOptions {
    pub(crate) fn parse(tokens: TokenStream, errors: &mut Errors) -> Self {
        let mut reader = Reader::new(tokens, errors);
        let options = Self {
            name: reader.take("name", value::name),
            aliases: reader.take("aliases", value::aliases),
            key: reader.take("key", value::key),
            retries: reader.take("retries", value::count),
            backoff: reader.take("backoff", value::backoff),
            timeout: reader.take("timeout", value::positive_duration),
            reentrant: reader.take("reentrant", value::flag),
            at_most_once: reader.take("at_most_once", value::flag),
            undo: reader.take("undo", value::function),
            rate: RateOptions::take(&mut reader),
        };
        reader.refuse_the_rest("step");
        options
    }
}

/// The value of an option, if it was given.
pub(crate) fn value_of<T>(option: &Option<Given<T>>) -> Option<&T> {
    option.as_ref().map(|given| &given.value)
}
