//! Checked values, written back out as constant expressions.

use std::time::Duration;

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, format_ident, quote};
use relino_core::backoff::Backoff;
use relino_core::rate::Rate;
use relino_core::route::Route;
use relino_core::schedule::Misfire;
use syn::LitStr;

use crate::attr::Given;

pub(super) trait Constant {
    fn constant(&self) -> TokenStream;
}

/// `option: value`, for an option that has a spec field of the same name and type.
pub(super) fn field<T: Constant>(option: &Option<Given<T>>) -> Option<TokenStream> {
    option.as_ref().map(|given| named(given, &given.value.constant()))
}

/// `option: Some(value)`.
pub(super) fn optional_field<T: Constant>(option: &Option<Given<T>>) -> Option<TokenStream> {
    option.as_ref().map(|given| named(given, &some(&given.value.constant())))
}

pub(super) fn some(value: &TokenStream) -> TokenStream {
    quote!(::std::option::Option::Some(#value))
}

/// The spec of type `spec`, with the `fields` that differ from the default.
pub(super) fn spec(spec: &TokenStream, fields: &[Option<TokenStream>]) -> TokenStream {
    let complete = fields.iter().all(Option::is_some);
    let allow = complete.then(|| quote!(#[allow(clippy::needless_update)]));
    let fields = fields.iter().flatten();
    quote! {
        #allow
        static __RELINO_SPEC: ::relino::__private::#spec = ::relino::__private::#spec {
            #(#fields,)*
            ..::relino::__private::#spec::DEFAULT
        };
    }
}

fn named<T>(given: &Given<T>, value: &TokenStream) -> TokenStream {
    let name = &given.name;
    quote!(#name: #value)
}

impl Constant for bool {
    fn constant(&self) -> TokenStream {
        self.to_token_stream()
    }
}

impl Constant for u32 {
    fn constant(&self) -> TokenStream {
        Literal::u32_unsuffixed(*self).to_token_stream()
    }
}

impl Constant for i16 {
    fn constant(&self) -> TokenStream {
        Literal::i16_unsuffixed(*self).to_token_stream()
    }
}

impl Constant for LitStr {
    fn constant(&self) -> TokenStream {
        self.to_token_stream()
    }
}

impl Constant for Vec<LitStr> {
    fn constant(&self) -> TokenStream {
        let texts = self;
        quote!(&[#(#texts),*])
    }
}

impl Constant for Duration {
    fn constant(&self) -> TokenStream {
        let seconds = Literal::u64_unsuffixed(self.as_secs());
        match self.subsec_nanos() {
            0 => quote!(::relino::__private::Duration::from_secs(#seconds)),
            nanos => {
                let nanos = nanos.constant();
                quote!(::relino::__private::Duration::new(#seconds, #nanos))
            }
        }
    }
}

impl Constant for Backoff {
    fn constant(&self) -> TokenStream {
        let variant = match self {
            Self::Fixed(delay) => {
                let delay = delay.constant();
                quote!(Fixed(#delay))
            }
            Self::Linear(step) => {
                let step = step.constant();
                quote!(Linear(#step))
            }
            Self::Exponential { base, cap } => {
                let (base, cap) = (base.constant(), cap.constant());
                quote!(Exponential { base: #base, cap: #cap })
            }
        };
        quote!(::relino::__private::Backoff::#variant)
    }
}

impl Constant for Misfire {
    fn constant(&self) -> TokenStream {
        let variant = match self {
            Self::Once => quote!(Once),
            Self::Skip => quote!(Skip),
            Self::All => quote!(All),
        };
        quote!(::relino::__private::Misfire::#variant)
    }
}

impl Constant for Rate {
    fn constant(&self) -> TokenStream {
        let (count, per) = (self.count.constant(), self.per.constant());
        quote!(::relino::__private::Rate { count: #count, per: #per })
    }
}

impl Constant for Route {
    fn constant(&self) -> TokenStream {
        let variant = format_ident!("{}", format!("{self:?}"));
        quote!(::relino::__private::Route::#variant)
    }
}
