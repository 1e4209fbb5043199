//! One reader for each kind of value. Texts go through the parsers that the runtime uses.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use quote::ToTokens;
use relino_core::backoff::Backoff;
use relino_core::gate::MAX_CONCURRENCY;
use relino_core::rate::Rate;
use relino_core::route::{MAX_SHARDS, Route};
use relino_core::schedule::{self, Misfire};
use syn::{Error, Expr, ExprLit, ExprUnary, Lit, LitStr, Path, Result, UnOp};

use super::reader::Entry;

pub(super) fn flag(entry: &Entry) -> Result<bool> {
    match entry.expr() {
        None => Ok(true),
        Some(Expr::Lit(ExprLit { lit: Lit::Bool(flag), .. })) => Ok(flag.value),
        Some(_) => Err(entry.expected("`true` or `false`", "true")),
    }
}

pub(super) fn count(entry: &Entry) -> Result<u32> {
    integer(entry, u32::MIN, u32::MAX)
}

pub(super) fn priority(entry: &Entry) -> Result<i16> {
    integer(entry, i16::MIN, i16::MAX)
}

pub(super) fn concurrency(entry: &Entry) -> Result<u32> {
    integer(entry, 1, MAX_CONCURRENCY)
}

pub(super) fn shards(entry: &Entry) -> Result<u32> {
    integer(entry, 1, MAX_SHARDS)
}

pub(super) fn rate(entry: &Entry) -> Result<Rate> {
    parsed(&entry.string("10/s")?, str::parse)
}

pub(super) fn route(entry: &Entry) -> Result<Route> {
    parsed(&entry.string("round_robin")?, str::parse)
}

pub(super) fn text(entry: &Entry) -> Result<LitStr> {
    entry.string("…")
}

pub(super) fn name(entry: &Entry) -> Result<LitStr> {
    let what = entry.name.to_string();
    checked(text(entry)?, |name| relino_core::name::check(&what, name))
}

pub(super) fn aliases(entry: &Entry) -> Result<Vec<LitStr>> {
    let expected = || entry.expected("a list of strings", r#"["old_name"]"#);
    let Some(Expr::Array(array)) = entry.expr() else { return Err(expected()) };
    let alias = |expr| {
        let alias = string(expr).ok_or_else(expected)?;
        checked(alias, |alias| relino_core::name::check("alias", alias))
    };
    array.elems.iter().map(alias).collect()
}

pub(super) fn duration(entry: &Entry) -> Result<Duration> {
    parsed(&entry.string("30s")?, relino_core::duration::parse)
}

pub(super) fn positive_duration(entry: &Entry) -> Result<Duration> {
    match duration(entry)? {
        Duration::ZERO => Err(entry.expected("a duration above zero", r#""30s""#)),
        duration => Ok(duration),
    }
}

pub(super) fn backoff(entry: &Entry) -> Result<Backoff> {
    parsed(&entry.string("exponential(1s, 1h)")?, str::parse)
}

pub(super) fn misfire(entry: &Entry) -> Result<Misfire> {
    parsed(&entry.string("skip")?, str::parse)
}

pub(super) fn cron(entry: &Entry) -> Result<LitStr> {
    checked(entry.string("0 3 * * *")?, schedule::check_expression)
}

pub(super) fn timezone(entry: &Entry) -> Result<LitStr> {
    checked(entry.string("Asia/Shanghai")?, schedule::check_timezone)
}

pub(super) fn key(entry: &Entry) -> Result<Expr> {
    entry.value.clone().ok_or_else(|| entry.expected("an expression", "order.id"))
}

pub(super) fn function(entry: &Entry) -> Result<Path> {
    match entry.expr() {
        Some(Expr::Path(function)) if function.qself.is_none() => Ok(function.path.clone()),
        _ => Err(entry.expected("the path of a function, without quotes", "some_function")),
    }
}

fn integer<T: FromStr + Display + PartialOrd>(entry: &Entry, min: T, max: T) -> Result<T> {
    let (sign, magnitude) = match entry.expr() {
        Some(Expr::Unary(ExprUnary { op: UnOp::Neg(_), expr, .. })) => ("-", Some(ungroup(expr))),
        expr => ("", expr),
    };
    let value: Option<T> = match magnitude {
        Some(Expr::Lit(ExprLit { lit: Lit::Int(int), .. })) => {
            format!("{sign}{}", int.base10_digits()).parse().ok()
        }
        _ => None,
    };
    let value = value.filter(|value| (&min..=&max).contains(&value));
    value.ok_or_else(|| entry.expected(&format!("a literal number from {min} to {max}"), "3"))
}

fn parsed<T>(text: &LitStr, parse: impl Fn(&str) -> std::result::Result<T, String>) -> Result<T> {
    parse(&text.value()).map_err(|message| Error::new(text.span(), message))
}

fn checked(
    text: LitStr,
    check: impl Fn(&str) -> std::result::Result<(), String>,
) -> Result<LitStr> {
    parsed(&text, check).map(|()| text)
}

fn string(expr: &Expr) -> Option<LitStr> {
    match ungroup(expr) {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.clone()),
        _ => None,
    }
}

/// Looks through the invisible group that `macro_rules!` puts around a fragment.
fn ungroup(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(group) => ungroup(&group.expr),
        _ => expr,
    }
}

impl Entry {
    fn expr(&self) -> Option<&Expr> {
        self.value.as_ref().map(ungroup)
    }

    fn string(&self, example: &str) -> Result<LitStr> {
        let text = self.expr().and_then(string);
        text.ok_or_else(|| self.expected("a string literal", &format!("\"{example}\"")))
    }

    fn expected(&self, what: &str, example: &str) -> Error {
        let name = &self.name;
        let tokens = self.value.as_ref().map_or(name.to_token_stream(), Expr::to_token_stream);
        Error::new_spanned(tokens, format!("`{name}` takes {what}, as in `{name} = {example}`"))
    }
}
