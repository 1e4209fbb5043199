//! The call of the user's function, which jobs and steps share.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};

use super::{blame, shell};
use crate::signature::{Function, Param, Role};
use crate::types;

/// Statements that look up state, call the function and encode its result. They expect a hygienic
/// `ctx: &Context`; `argument` gives the expression for each argument.
pub(super) fn statements(function: &Function, argument: fn(&Param) -> TokenStream) -> TokenStream {
    let lookups = function.params(Role::State).map(|param| {
        let (ident, ty) = (&param.ident, types::referent(param.ty()));
        quote_spanned!(blame(ty)=> let #ident = ::relino::__private::state::<#ty>(ctx)?;)
    });
    let values = function.params.iter().map(|param| match param.role {
        Role::Context => quote_spanned!(blame(types::referent(param.ty()))=> ctx),
        Role::Tx => quote_spanned!(blame(param.ty())=> tx),
        Role::State => owned(param),
        Role::Argument => argument(param),
    });
    let (name, ok) = (&function.sig.ident, shell::turbofish(function));
    let span = blame(&function.returns());
    let wait = function.is_async().then(|| quote_spanned!(span=> .await));
    let result = quote_spanned! {span=>
        ::relino::__private::output #ok(__Relino::#name(#(#values),*) #wait)
    };
    let result = match function.param(Role::Tx) {
        Some(tx) => in_transaction(tx, &result),
        None => result,
    };
    quote!(#(#lookups)* #result)
}

/// Passes the variable that has the parameter's name.
pub(super) fn owned(param: &Param) -> TokenStream {
    let ident = &param.ident;
    quote!(#ident)
}

fn in_transaction(tx: &Param, result: &TokenStream) -> TokenStream {
    let connection = types::referent(tx.ty());
    quote_spanned! {blame(connection)=>
        ::relino::__private::transact::<#connection>(ctx, |tx, _| {
            ::std::boxed::Box::pin(async move { #result })
        })
        .await
    }
}

/// The `needs` field of an entry, by which a worker finds missing state when it starts.
pub(super) fn needs(function: &Function) -> Option<TokenStream> {
    let needs = function.params(Role::State).map(|param| {
        let ty = types::referent(param.ty());
        quote_spanned!(blame(ty)=> ::relino::__private::Need::of::<#ty>())
    });
    function.param(Role::State).map(|_| quote!(needs: &[#(#needs),*]))
}

/// Submits the entry of type `entry`, with the `fields` that differ from a new one.
pub(super) fn register(entry: &TokenStream, fields: &[Option<TokenStream>]) -> TokenStream {
    let fields: Vec<_> = fields.iter().flatten().collect();
    let new = quote!(::relino::__private::#entry::new(&__RELINO_SPEC, ::std::module_path!()));
    let entry = if fields.is_empty() {
        new
    } else {
        quote!(::relino::__private::#entry { #(#fields,)* ..#new })
    };
    quote_spanned!(Span::mixed_site()=> ::relino::__private::submit! { #entry })
}
