//! The function that takes the annotated one's name, with the user's own nested inside it.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::Attribute;

use super::blame;
use crate::errors::Errors;
use crate::signature::{self, Function};
use crate::types;

/// The attributes that are about the name that callers see. Lint levels reach the nested body
/// from there. Every other attribute, such as `#[instrument]`, is about the body.
const OUTER: [&str; 9] =
    ["doc", "cfg", "deprecated", "must_use", "allow", "expect", "warn", "deny", "forbid"];

pub(super) fn constructor(
    function: &Function,
    head: &TokenStream,
    glue: &TokenStream,
) -> TokenStream {
    let attrs = function.attrs.iter().filter(|attr| is_outer(attr));
    let (allow, handler) = (allow(function), handler(function));
    quote! {
        #(#attrs)*
        #allow
        #head {
            #handler
            #glue
        }
    }
}

/// What is emitted beside errors, so that neither callers nor the body add more of them.
pub(super) fn stand_in(function: &Function, head: &TokenStream, errors: &Errors) -> TokenStream {
    let Function { attrs, vis, sig, body, .. } = function;
    let function = match sig.receiver() {
        Some(_) => quote!(#(#attrs)* #vis #sig #body),
        None => constructor(function, head, &quote!(::std::unreachable!())),
    };
    quote!(#errors #[allow(unused)] #function)
}

/// The `T` of the function's `Result<T, E>`.
pub(super) fn output(function: &Function) -> TokenStream {
    let Some(ty) = function.returns() else { return quote!(()) };
    match types::written_ok(ty) {
        Some(ok) if types::contents(ok).impl_trait => quote!(()),
        Some(ok) => ok.to_token_stream(),
        None if types::contents(ty).impl_trait => quote!(()),
        None if !types::may_be_result(ty) => ty.to_token_stream(),
        None => quote_spanned!(blame(ty)=> <#ty as ::relino::__private::Returns>::Ok),
    }
}

/// `::<T, _>` where `T` is written out. It proves that `T` was read rightly, and puts a missing
/// trait on `T` itself.
pub(super) fn turbofish(function: &Function) -> Option<TokenStream> {
    let ty = function.returns()?;
    types::written_ok(ty).map(|ok| quote_spanned!(blame(ty)=> ::<#ok, _>))
}

/// The user's function. As an associated function it keeps its name for tracing spans and
/// backtraces, while that name in its body still means the constructor.
fn handler(function: &Function) -> TokenStream {
    let Function { attrs, sig, body, .. } = function;
    let attrs = attrs.iter().filter(|attr| !is_outer(attr) && !signature::is_ours(attr));
    quote! {
        struct __Relino;
        impl __Relino {
            #(#attrs)*
            #sig #body
        }
    }
}

/// Silences the lints that the glue would bring on names that are fine in a free function.
fn allow(function: &Function) -> Option<TokenStream> {
    let name = function.name();
    let converts = ["as_", "into_", "to_"].iter().any(|prefix| name.starts_with(prefix));
    let unused = function.params.iter().any(|param| param.ident.to_string().starts_with('_'));
    let lints = [
        (name == "new").then(|| quote!(new_ret_no_self)),
        converts.then(|| quote!(wrong_self_convention)),
        unused.then(|| quote!(used_underscore_binding)),
    ];
    let lints: Vec<_> = lints.into_iter().flatten().collect();
    (!lints.is_empty()).then(|| quote!(#[allow(#(clippy::#lints),*)]))
}

fn is_outer(attr: &Attribute) -> bool {
    OUTER.iter().any(|name| attr.path().is_ident(name))
}
