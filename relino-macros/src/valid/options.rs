//! The options that clash with each other or with the signature.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use relino_core::route::Route;
use syn::{Expr, Ident, LitStr};

use crate::attr::{Given, JobOptions, RateOptions, StepOptions, value_of};
use crate::errors::Errors;
use crate::signature::{Function, Role};

pub(crate) fn job(options: &JobOptions, function: &Function, errors: &mut Errors) {
    names(function, value_of(&options.name), value_of(&options.aliases), errors);
    limits(options, function, errors);
    let timings = [token(&options.cron), token(&options.every), token(&options.fixed_delay)];
    let mut timings = timings.into_iter().flatten();
    let Some(timing) = timings.next() else { return unscheduled(options, function, errors) };
    for other in timings {
        errors.at(other, format!("`{other}` clashes with `{timing}`; a job has one schedule"));
    }
    if let (Some(zone), None) = (token(&options.timezone), &options.cron) {
        errors
            .at(zone, format!("`timezone` has no effect on `{timing}`; remove it, or use `cron`"));
    }
    if let (Some(overlap), Some(_)) = (token(&options.overlap), &options.fixed_delay) {
        errors.at(overlap, "runs with a `fixed_delay` never overlap; remove this, or use `every`");
    }
    if let (Some(misfire), Some(_)) = (token(&options.misfire), &options.fixed_delay) {
        errors.at(misfire, "a `fixed_delay` misses no tick; remove this, or use `every`");
    }
    if let Some(key) = token(&options.key) {
        errors.at(key, format!("each tick of `{timing}` already runs once; remove `key`"));
    }
    for param in function.params(Role::Argument) {
        let message = format!(
            "`{timing}` has no arguments to give; remove this parameter, or take it as `#[state]`"
        );
        errors.at(&param.written, message);
    }
}

fn limits(options: &JobOptions, function: &Function, errors: &mut Errors) {
    let absent = [Role::Context, Role::State, Role::Tx];
    rate(&options.rate, function, &absent, errors);
    key(value_of(&options.concurrency_key), function, &absent, errors);
    if let (Some(key), None) = (token(&options.concurrency_key), &options.concurrency) {
        errors.at(key, "`concurrency_key` needs a limit; add `concurrency = 1`");
    }
    if let (Some(shards), Some(Route::Broadcast)) =
        (token(&options.shards), value_of(&options.route))
    {
        errors.at(shards, "a broadcast has one part for each node; remove `shards`");
    }
}

fn rate(options: &RateOptions, function: &Function, absent: &[Role], errors: &mut Errors) {
    key(value_of(&options.key), function, absent, errors);
    let orphans = [token(&options.key), token(&options.name)].into_iter().flatten();
    for option in orphans.filter(|_| options.rate.is_none()) {
        errors.at(option, format!("`{option}` needs a limit; add `rate = \"10/s\"`"));
    }
}

fn unscheduled(options: &JobOptions, function: &Function, errors: &mut Errors) {
    if let Some(zone) = token(&options.timezone) {
        errors.at(zone, "`timezone` has no effect without `cron`; add that, or remove this");
    }
    let orphans = [token(&options.enabled), token(&options.misfire), token(&options.overlap)];
    for option in orphans.into_iter().flatten() {
        let message = format!("`{option}` needs a schedule; add `cron`, `every` or `fixed_delay`");
        errors.at(option, message);
    }
    key(value_of(&options.key), function, &[Role::Context, Role::State, Role::Tx], errors);
}

pub(crate) fn step(options: &StepOptions, function: &Function, errors: &mut Errors) {
    names(function, value_of(&options.name), value_of(&options.aliases), errors);
    key(value_of(&options.key), function, &[Role::State, Role::Tx], errors);
    rate(&options.rate, function, &[Role::State, Role::Tx], errors);
    if let (Some(backoff), None) = (token(&options.backoff), &options.retries) {
        errors.at(backoff, "`backoff` spaces the step's own retries; add `retries = 3`");
    }
    let (at_most_once, has_tx) = (set(&options.at_most_once), function.param(Role::Tx).is_some());
    let once = [
        (at_most_once.is_some(), "`at_most_once`"),
        (options.undo.is_some(), "`undo`"),
        (has_tx, "`#[tx]`"),
    ];
    let once = once.into_iter().find_map(|(given, what)| given.then_some(what));
    if let (Some(reentrant), Some(once)) = (set(&options.reentrant), once) {
        let message = format!(
            "a reentrant step runs on every pass, but {once} is for one that takes effect once; \
             remove one of them"
        );
        errors.at(reentrant, message);
    } else if let (Some(at_most_once), true) = (at_most_once, has_tx) {
        errors.at(at_most_once, "a `#[tx]` step takes effect exactly once; remove `at_most_once`");
    }
}

fn names(
    function: &Function,
    name: Option<&LitStr>,
    aliases: Option<&Vec<LitStr>>,
    errors: &mut Errors,
) {
    let name = name.map_or_else(|| function.name(), LitStr::value);
    if let Err(cause) = relino_core::name::check("name", &name) {
        errors.at(&function.sig.ident, format!("{cause}; give another with `name = \"…\"`"));
    }
    let mut seen = vec![name];
    for alias in aliases.into_iter().flatten() {
        if seen.contains(&alias.value()) {
            errors.at(alias, format!("{:?} is already one of the names; remove it", alias.value()));
        }
        seen.push(alias.value());
    }
}

/// A key is computed by the caller, who does not have the parameters of the `absent` roles.
fn key(key: Option<&Expr>, function: &Function, absent: &[Role], errors: &mut Errors) {
    let mut absent = function.params.iter().filter(|param| absent.contains(&param.role));
    let variables = variables(key.to_token_stream());
    if let Some(used) = absent.find_map(|param| variables.iter().find(|v| **v == param.ident)) {
        let message =
            format!("the key is computed before `{used}` exists; use the arguments alone");
        errors.at(used, message);
    }
}

/// The identifiers in an expression that are not fields, methods or parts of a path.
fn variables(tokens: TokenStream) -> Vec<Ident> {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let is_punct = |index: Option<usize>, marks: &str| {
        let token = index.and_then(|index| tokens.get(index));
        matches!(token, Some(TokenTree::Punct(punct)) if marks.contains(punct.as_char()))
    };
    let mut found = Vec::new();
    // A closure or a statement may bind names of its own, which are left to the compiler.
    if (0..tokens.len()).any(|index| is_punct(Some(index), "|;")) {
        return found;
    }
    for (index, token) in tokens.iter().enumerate() {
        let qualified = is_punct(index.checked_sub(1), ".:") || is_punct(Some(index + 1), ":!");
        match token {
            TokenTree::Group(group) => found.extend(variables(group.stream())),
            TokenTree::Ident(ident) if !qualified => found.push(ident.clone()),
            _ => {}
        }
    }
    found
}

fn token<T>(option: &Option<Given<T>>) -> Option<&Ident> {
    option.as_ref().map(|given| &given.name)
}

/// The token of a flag that is `true`.
fn set(flag: &Option<Given<bool>>) -> Option<&Ident> {
    flag.as_ref().filter(|given| given.value).map(|given| &given.name)
}
