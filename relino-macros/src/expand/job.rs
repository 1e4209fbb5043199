//! The glue of a job: its spec, its runner, its entry and its request.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use relino_core::schedule::DEFAULT_TIMEZONE;
use syn::LitStr;

use super::constant::{self, Constant, field, optional_field, some};
use super::{blame, call, shell};
use crate::attr::{JobOptions, value_of};
use crate::signature::{Function, Param, Role};

/// The constructor's signature. A job can be run by its schedule or by another program, so an
/// unused constructor is not dead code.
pub(super) fn head(function: &Function) -> TokenStream {
    let Function { vis, sig, .. } = function;
    let (name, generics, bounds) = (&sig.ident, &sig.generics, &sig.generics.where_clause);
    let params = function.params(Role::Argument).map(|param| {
        let (ident, ty) = (&param.ident, param.ty());
        quote!(#ident: #ty)
    });
    let ok = shell::output(function);
    let request = quote_spanned!(blame(&function.returns())=> ::relino::Request<#ok>);
    quote! {
        #[allow(dead_code)]
        #vis fn #name #generics(#(#params),*) -> #request #bounds
    }
}

pub(super) fn glue(options: &JobOptions, function: &Function) -> TokenStream {
    let (spec, run) = (spec(options, function), run(function));
    let (entry, request) = (entry(options, function), request(options, function));
    quote!(#spec #run #entry #request)
}

fn spec(options: &JobOptions, function: &Function) -> TokenStream {
    let (name, docs) = (function.name(), function.docs());
    let docs = (!docs.is_empty()).then(|| quote!(description: #docs));
    let fields = [
        field(&options.name).or(Some(quote!(name: #name))),
        field(&options.aliases),
        field(&options.description).or(docs),
        field(&options.version),
        field(&options.queue),
        field(&options.priority),
        field(&options.key_ttl),
        field(&options.retries),
        field(&options.backoff),
        optional_field(&options.timeout),
        field(&options.reentrant),
        field(&options.keep),
        schedule(options),
    ];
    constant::spec(&quote!(JobSpec), &fields)
}

fn schedule(options: &JobOptions) -> Option<TokenStream> {
    let timing = timing(options)?;
    let misfire = value_of(&options.misfire).copied().unwrap_or_default().constant();
    let overlap = value_of(&options.overlap).or(value_of(&options.reentrant));
    let overlap = overlap == Some(&true) && options.fixed_delay.is_none();
    let enabled = value_of(&options.enabled).unwrap_or(&true);
    let schedule = some(&quote! {
        ::relino::__private::Schedule {
            timing: ::relino::__private::Timing::#timing,
            misfire: #misfire,
            overlap: #overlap,
            enabled: #enabled,
        }
    });
    Some(quote!(schedule: #schedule))
}

fn timing(options: &JobOptions) -> Option<TokenStream> {
    let cron = value_of(&options.cron).map(|expression| {
        let zone = value_of(&options.timezone).map_or(DEFAULT_TIMEZONE.into(), LitStr::value);
        quote!(Cron {
            expression: ::relino::__private::Cow::Borrowed(#expression),
            timezone: ::relino::__private::Cow::Borrowed(#zone),
        })
    });
    let every = value_of(&options.every).map(Constant::constant);
    let delay = value_of(&options.fixed_delay).map(Constant::constant);
    cron.or(every.map(|every| quote!(Every(#every))))
        .or(delay.map(|delay| quote!(FixedDelay(#delay))))
}

/// The function by which a worker runs the job.
fn run(function: &Function) -> TokenStream {
    let span = blame(&function.sig.ident);
    let args = function.param(Role::Argument);
    let args = args.map(|_| quote_spanned!(span=> let args = ::relino::__private::args(ctx)?;));
    let decoded = function.params(Role::Argument).map(|param| {
        let (ident, name) = (&param.ident, param.stored_name());
        quote_spanned!(blame(param.ty())=> let #ident = args.get(#name)?;)
    });
    let call = call::statements(function, call::owned);
    let body = quote_spanned!(span=> { #args #(#decoded)* #call });
    let future = if function.is_async() {
        quote_spanned!(span=> async move #body)
    } else {
        quote_spanned!(span=> ::relino::__private::blocking(ctx, |ctx| #body))
    };
    quote_spanned! {span=>
        fn __relino_run(ctx: &::relino::Context) -> ::relino::__private::Run<'_> {
            ::std::boxed::Box::pin(#future)
        }
    }
}

fn entry(options: &JobOptions, function: &Function) -> TokenStream {
    let ok = shell::output(function);
    let on_error = value_of(&options.on_error).map(|decide| some(&quote!(#decide)));
    let on_success = value_of(&options.on_success)
        .map(|job| some(&quote_spanned!(blame(job)=> |ended| ended.succeeded::<#ok, _>(#job))));
    let on_failure = value_of(&options.on_failure)
        .map(|job| some(&quote_spanned!(blame(job)=> |ended| ended.failed(#job))));
    let fields = [
        Some(quote!(run: __relino_run)),
        call::needs(function),
        on_error.map(|decide| quote!(on_error: #decide)),
        on_success.map(|callback| quote!(on_success: #callback)),
        on_failure.map(|callback| quote!(on_failure: #callback)),
    ];
    call::register(&quote!(JobEntry), &fields)
}

fn request(options: &JobOptions, function: &Function) -> TokenStream {
    let args = function.params(Role::Argument).map(argument);
    let key = value_of(&options.key).map(|key| quote_spanned!(blame(key)=> .key(&(#key))));
    quote_spanned! {Span::mixed_site()=>
        ::relino::__private::request(&__RELINO_SPEC) #(#args)* .finish() #key
    }
}

fn argument(param: &Param) -> TokenStream {
    let (mut ident, name) = (param.ident.clone(), param.stored_name());
    let span = blame(param.ty());
    // The variable keeps the user's hygiene, but a missing `Serialize` points at its type.
    ident.set_span(ident.span().located_at(span));
    quote_spanned!(span=> .arg(#name, &#ident))
}
