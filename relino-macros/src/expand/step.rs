//! The glue of a step: its spec, its entry and its future.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Path, Type};

use super::constant::{self, field, optional_field, some};
use super::{blame, call, shell};
use crate::attr::{StepOptions, value_of};
use crate::signature::{Function, Param, Role};
use crate::types::{self, Borrows};

/// The signature that callers see. The `Step` borrows the arguments, but not the context.
pub(super) fn head(function: &Function) -> TokenStream {
    let mut borrows = Borrows::new(&function.sig.generics);
    let mut params = Vec::new();
    for param in &function.params {
        let ident = &param.ident;
        let ty = match param.role {
            Role::Context => param.ty().clone(),
            Role::Argument => borrows.name(param.ty()),
            Role::State | Role::Tx => continue,
        };
        params.push(quote!(#ident: #ty));
    }
    let (generics, lifetime) = borrows.finish();
    let (vis, name, ok) = (&function.vis, &function.sig.ident, shell::output(function));
    let bounds = &generics.where_clause;
    let step = quote_spanned!(blame(&function.returns())=> ::relino::Step<#lifetime, #ok>);
    quote!(#vis fn #name #generics(#(#params),*) -> #step #bounds)
}

pub(super) fn glue(options: &StepOptions, function: &Function) -> TokenStream {
    let (spec, future) = (spec(options, function), future(options, function));
    let undo = value_of(&options.undo).map(|step| undo(step, function));
    let undo_field = undo.as_ref().map(|_| some(&quote!(__relino_undo)));
    let own_name = function.name();
    let own_name = options.name.as_ref().map(|_| quote!(function: #own_name));
    let fields = [call::needs(function), own_name, undo_field.map(|undo| quote!(undo: #undo))];
    let entry = call::register(&quote!(StepEntry), &fields);
    let future = match value_of(&options.key) {
        // The key comes first, because the future takes the arguments.
        Some(key) => quote_spanned! {blame(key)=>
            let key = ::std::format!("{}", #key);
            #future.key(key)
        },
        None => future,
    };
    quote!(#spec #undo #entry #future)
}

fn spec(options: &StepOptions, function: &Function) -> TokenStream {
    let name = function.name();
    let fields = [
        field(&options.name).or(Some(quote!(name: #name))),
        field(&options.aliases),
        field(&options.retries),
        field(&options.backoff),
        optional_field(&options.timeout),
        optional_field(&options.reentrant),
        field(&options.at_most_once),
        options.undo.as_ref().map(|_| quote!(undo: true)),
        function.param(Role::Tx).map(|_| quote!(transactional: true)),
        optional_field(&options.rate.rate),
        optional_field(&options.rate.name),
    ];
    constant::spec(&quote!(StepSpec), &fields)
}

/// The function by which a worker gives a recorded output to the undo step.
fn undo(step: &Path, function: &Function) -> TokenStream {
    let ok = shell::output(function);
    quote_spanned! {blame(step)=>
        fn __relino_undo<'a>(
            ctx: &'a ::relino::Context,
            recorded: &'a str,
        ) -> ::relino::__private::Run<'a> {
            ::std::boxed::Box::pin(async move {
                let mut value = ::relino::__private::Recorded::<#ok>::decode(recorded)?;
                ::relino::__private::output(#step(ctx, value.lend()).await)
            })
        }
    }
}

fn future(options: &StepOptions, function: &Function) -> TokenStream {
    let span = blame(&function.sig.ident);
    let caller = function.param(Role::Context).map(call::owned);
    let ok = shell::turbofish(function);
    let body = if function.is_async() {
        let call = call::statements(function, call::owned);
        quote_spanned!(span=> let ctx = &ctx; #call)
    } else {
        let copies = function.params(Role::Argument).filter_map(copy);
        let call = call::statements(function, lend_copy);
        quote_spanned! {span=>
            #(#copies)*
            ::relino::__private::blocking(&ctx, move |ctx| { #call }).await
        }
    };
    let body = quote_spanned!(span=> move |ctx| async move { #body });
    let Some(key) = value_of(&options.rate.key) else {
        return quote_spanned!(span=> ::relino::__private::step #ok(#caller, &__RELINO_SPEC, #body));
    };
    let key = some(&quote_spanned!(blame(key)=> ::std::format!("{}", #key)));
    quote_spanned!(span=> ::relino::__private::step_with_rate_key #ok(#caller, &__RELINO_SPEC, #key, #body))
}

/// The `T` of a `&T` argument, which cannot go to the blocking pool as it is.
fn copied(param: &Param) -> Option<&Type> {
    types::contents(param.ty()).borrow.then(|| types::referent(param.ty()))
}

fn copy(param: &Param) -> Option<TokenStream> {
    let (ident, ty) = (&param.ident, copied(param)?);
    Some(
        quote_spanned!(blame(ty)=> let #ident = <#ty as ::std::borrow::ToOwned>::to_owned(#ident);),
    )
}

fn lend_copy(param: &Param) -> TokenStream {
    let ident = &param.ident;
    match copied(param) {
        Some(ty) => quote_spanned!(blame(ty)=> ::std::borrow::Borrow::<#ty>::borrow(&#ident)),
        None => call::owned(param),
    }
}
