//! From an attribute and its function to the generated code.
//!
//! The glue keeps out of the user's way in two ways. Its variables are hygienic, and its items,
//! which cannot be, start with `__relino`, `__Relino` or `__RELINO`.

mod call;
mod constant;
mod job;
mod shell;
mod step;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;

use crate::attr::{JobOptions, StepOptions};
use crate::errors::Errors;
use crate::signature::Function;
use crate::valid;

pub(crate) fn job(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let options = JobOptions::parse(options, &mut errors);
    let Some(function) = Function::read(item.clone(), "job", &mut errors) else {
        return quote!(#errors #item);
    };
    valid::signature::job(&function, &mut errors);
    // An option that was refused is missing, which would make others look wrong.
    if errors.is_empty() {
        valid::options::job(&options, &function, &mut errors);
    }
    let head = job::head(&options, &function);
    if errors.is_empty() {
        shell::constructor(&function, &head, &job::glue(&options, &function))
    } else {
        shell::stand_in(&function, &head, &errors)
    }
}

pub(crate) fn step(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let options = StepOptions::parse(options, &mut errors);
    let Some(function) = Function::read(item.clone(), "step", &mut errors) else {
        return quote!(#errors #item);
    };
    valid::signature::step(&function, &mut errors);
    if errors.is_empty() {
        valid::options::step(&options, &function, &mut errors);
    }
    let head = step::head(&function);
    if errors.is_empty() {
        shell::constructor(&function, &head, &step::glue(&options, &function))
    } else {
        shell::stand_in(&function, &head, &errors)
    }
}

/// The span for glue whose errors belong to `tokens`. It is still hygienic, and lints still know
/// it for a macro's work.
fn blame(tokens: &impl ToTokens) -> Span {
    Span::mixed_site().located_at(tokens.span())
}
