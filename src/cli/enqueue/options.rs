//! The options of a request, whether they are flags or the fields of a line.

use std::time::Duration;

use clap::Args;
use relino::{Backoff, Request};
use serde_json::Value;

use crate::parse;
use crate::time::Moment;

pub const FIELDS: &str = "name, args, key, delay, at, debounce, priority, queue, retries, backoff, tags, sequence, position";

#[derive(Args, Clone)]
#[command(next_help_heading = "Job options")]
pub struct Options {
    /// The idempotency key. A job's own `key` expression is not applied: only its code can do that
    #[arg(long, conflicts_with = "file", allow_negative_numbers = true)]
    key: Option<String>,
    /// Start it after this span
    #[arg(long, value_name = "SPAN", value_parser = relino::duration::parse)]
    delay: Option<Duration>,
    /// Start it at this time: 14:30, 2027-01-31, 2027-01-31T14:30:00Z
    #[arg(long, value_name = "TIME", value_parser = Moment::future)]
    at: Option<Moment>,
    /// Start it once no request with its key has come for this span
    #[arg(long, value_name = "SPAN", value_parser = relino::duration::parse)]
    debounce: Option<Duration>,
    /// Within a queue, a higher one runs first
    #[arg(long, allow_negative_numbers = true)]
    priority: Option<i16>,
    /// The queue, in place of the job's own
    #[arg(long, value_parser = parse::name)]
    queue: Option<String>,
    /// The attempts after the first
    #[arg(long)]
    retries: Option<u32>,
    /// The delay before each retry: 2s, "linear(5s)" or "exponential(1s, 1h)"
    #[arg(long)]
    backoff: Option<Backoff>,
    /// A label. It can be given more than once
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// Put it last in this sequence
    #[arg(long)]
    sequence: Option<String>,
    /// Give it this position in the sequence, from 1
    #[arg(long, conflicts_with = "file")]
    position: Option<u64>,
}

impl Options {
    /// Overrides one option with the text of a line's field. A tag is added.
    pub fn set(&mut self, field: &str, text: &str) -> Result<(), String> {
        match field {
            "key" => self.key = Some(text.to_owned()),
            "delay" => self.delay = Some(relino::duration::parse(text)?),
            "at" => self.at = Some(Moment::future(text)?),
            "debounce" => self.debounce = Some(relino::duration::parse(text)?),
            "priority" => self.priority = Some(whole(text, i16::MIN, i16::MAX)?),
            "queue" => self.queue = Some(parse::name(text)?),
            "retries" => self.retries = Some(whole(text, 0, u32::MAX)?),
            "backoff" => self.backoff = Some(text.parse()?),
            "tags" => self.tags.push(text.to_owned()),
            "sequence" => self.sequence = Some(text.to_owned()),
            "position" => self.position = Some(whole(text, 1, i64::MAX as u64 - 1)?),
            _ => return Err(unknown_field()),
        }
        Ok(())
    }

    pub fn request(self, name: &str, args: &str) -> Result<Request<Value>, String> {
        let request = Request::named(name, args);
        let mut request = match (self.delay, self.at, self.debounce) {
            (None, None, None) => request,
            (Some(delay), None, None) | (None, Some(Moment::Away(delay)), None) => {
                request.delay(delay)
            }
            (None, Some(Moment::At(time)), None) => request.at(time),
            (None, None, Some(quiet)) => request.debounce(quiet),
            _ => return Err("give only one of `delay`, `at` and `debounce`".to_owned()),
        };
        request = match (self.sequence, self.position) {
            (Some(sequence), Some(position)) => request.sequence_at(sequence, position),
            (Some(sequence), None) => request.sequence(sequence),
            (None, Some(_)) => return Err("a `position` needs a `sequence`".to_owned()),
            (None, None) => request,
        };
        request = self.key.into_iter().fold(request, Request::key);
        request = self.priority.into_iter().fold(request, Request::priority);
        request = self.queue.into_iter().fold(request, Request::queue);
        request = self.retries.into_iter().fold(request, Request::retries);
        request = self.backoff.into_iter().fold(request, Request::backoff);
        Ok(self.tags.into_iter().fold(request, Request::tag))
    }
}

pub fn unknown_field() -> String {
    format!(
        "a line's fields are {FIELDS}; if the lines hold only arguments, name the job in the command"
    )
}

fn whole<T: std::str::FromStr + std::fmt::Display>(
    text: &str,
    min: T,
    max: T,
) -> Result<T, String> {
    text.trim().parse().map_err(|_| format!("{text:?} is not a whole number from {min} to {max}"))
}
