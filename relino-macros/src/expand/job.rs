//! The glue of a job: its spec, its runner, its entry and its request.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use relino_core::schedule::DEFAULT_TIMEZONE;
use syn::ext::IdentExt;
use syn::{Expr, Ident, LitStr};

use super::constant::{self, Constant, field, optional_field, some};
use super::{blame, call, shell};
use crate::attr::{Given, JobOptions, value_of};
use crate::signature::{Function, Param, Role};

/// The constructor's signature. A job can be run by its schedule or by another program, so an
/// unused constructor is not dead code.
pub(super) fn head(options: &JobOptions, function: &Function) -> TokenStream {
    let Function { vis, sig, .. } = function;
    let (name, generics, bounds) = (&sig.ident, &sig.generics, &sig.generics.where_clause);
    let params = function.params(Role::Argument).map(|param| {
        let (ident, ty) = (&param.ident, param.ty());
        quote!(#ident: #ty)
    });
    let ok = output(options, function);
    let request = quote_spanned!(blame(&function.returns())=> ::relino::Request<#ok>);
    quote! {
        #[allow(dead_code)]
        #vis fn #name #generics(#(#params),*) -> #request #bounds
    }
}

/// What the job gives when it is done: its function's output, or a `Vec` of those of its parts.
fn output(options: &JobOptions, function: &Function) -> TokenStream {
    let ok = shell::output(function);
    if options.is_split() { quote!(::std::vec::Vec<#ok>) } else { ok }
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
        names("params", function.params(Role::Argument).map(Param::stored_name).collect()),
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
        optional_field(&options.concurrency),
        optional_field(&options.rate.rate),
        optional_field(&options.rate.name),
        field(&options.shards),
        field(&options.route),
        field(&options.log),
    ];
    constant::spec(&quote!(JobSpec), &fields)
}

/// `field: &[…]`, unless there are no `names`.
fn names(field: &str, names: Vec<String>) -> Option<TokenStream> {
    let field = Ident::new(field, Span::call_site());
    (!names.is_empty()).then(|| quote!(#field: &[#(#names),*]))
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
    let (arguments, call) = (arguments(function), call::statements(function, call::owned));
    let body = quote_spanned!(span=> { #arguments #call });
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

/// Statements that give each stored argument its parameter's name. They expect a hygienic `ctx`.
fn arguments(function: &Function) -> TokenStream {
    let span = blame(&function.sig.ident);
    let args = function.param(Role::Argument);
    let args = args.map(|_| quote_spanned!(span=> let args = ::relino::__private::args(ctx)?;));
    let decoded = function.params(Role::Argument).map(|param| {
        let (ident, name) = (&param.ident, param.stored_name());
        quote_spanned!(blame(param.ty())=> let #ident = args.get(#name)?;)
    });
    quote!(#args #(#decoded)*)
}

/// The field by which a worker works out the key of a limit from the stored arguments.
fn limit_key(option: &Option<Given<Expr>>, function: &Function) -> Option<TokenStream> {
    let (Given { name, value: key }, arguments) = (option.as_ref()?, arguments(function));
    let typed = function.params(Role::Argument).map(|param| {
        let (ident, ty) = (&param.ident, param.ty());
        quote!(let _: &#ty = &#ident;)
    });
    let key_of = quote_spanned! {blame(key)=>
        |ctx| {
            let _ = ctx;
            #arguments
            #(#typed)*
            ::std::result::Result::Ok(::std::format!("{}", #key))
        }
    };
    let key_of = some(&key_of);
    Some(quote!(#name: #key_of))
}

/// The functions that the body calls with the context as their first argument, each once.
fn calls(tokens: TokenStream, ctx: &Ident, found: &mut Vec<String>) {
    let mut before = None;
    for token in tokens {
        if let TokenTree::Group(group) = &token {
            let first =
                group.stream().into_iter().find(|token| !matches!(token, TokenTree::Punct(_)));
            if let (Some(TokenTree::Ident(callee)), Some(TokenTree::Ident(first))) =
                (&before, first)
                && group.delimiter() == Delimiter::Parenthesis
                && first == *ctx
                && !found.contains(&callee.unraw().to_string())
            {
                found.push(callee.unraw().to_string());
            }
            calls(group.stream(), ctx, found);
        }
        before = Some(token);
    }
}

fn entry(options: &JobOptions, function: &Function) -> TokenStream {
    let ok = output(options, function);
    let on_error = value_of(&options.on_error).map(|decide| some(&quote!(#decide)));
    let on_success = value_of(&options.on_success)
        .map(|job| some(&quote_spanned!(blame(job)=> |ended| ended.succeeded::<#ok, _>(#job))));
    let on_failure = value_of(&options.on_failure)
        .map(|job| some(&quote_spanned!(blame(job)=> |ended| ended.failed(#job))));
    let mut called = Vec::new();
    if let Some(ctx) = function.param(Role::Context) {
        calls(function.body.clone().into(), &ctx.ident, &mut called);
    }
    let fields = [
        Some(quote!(run: __relino_run)),
        call::needs(function),
        names("calls", called),
        limit_key(&options.concurrency_key, function),
        limit_key(&options.rate.key, function),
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
