//! Splits `a = 1, b` into entries and hands each to the option that asks for it.

use proc_macro2::TokenStream;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Expr, Ident, Token};

use crate::errors::Errors;

/// An option's value, with the token to underline if it clashes with another.
pub(crate) struct Given<T> {
    pub name: Ident,
    pub value: T,
}

/// `name` or `name = value`, as written.
pub(super) struct Entry {
    pub name: Ident,
    pub value: Option<Expr>,
}

impl Parse for Entry {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let name = Ident::parse_any(input).map_err(|error| {
            syn::Error::new(error.span(), "expected an option, such as `retries = 3`")
        })?;
        let ends = || input.is_empty() || input.peek(Token![,]);
        if ends() {
            return Ok(Self { name, value: None });
        }
        if input.parse::<Option<Token![=]>>()?.is_none() {
            return Err(input.error(format!("expected `=` or `,`; write `{name} = …`")));
        }
        let value = if ends() { None } else { Some(input.parse()?) };
        match value {
            Some(_) => Ok(Self { name, value }),
            None => Err(syn::Error::new_spanned(&name, format!("write a value after `{name} =`"))),
        }
    }
}

pub(super) struct Reader<'a> {
    entries: Vec<Entry>,
    known: Vec<&'static str>,
    errors: &'a mut Errors,
}

impl<'a> Reader<'a> {
    pub(super) fn new(tokens: TokenStream, errors: &'a mut Errors) -> Self {
        let entries = errors.keep(Punctuated::<Entry, Token![,]>::parse_terminated.parse2(tokens));
        Self { entries: entries.into_iter().flatten().collect(), known: Vec::new(), errors }
    }

    /// Declares the option `name`, and gives its value if it has a good one.
    pub(super) fn take<T>(
        &mut self,
        name: &'static str,
        read: fn(&Entry) -> syn::Result<T>,
    ) -> Option<Given<T>> {
        self.known.push(name);
        let mut entries = self.entries.extract_if(.., |entry| entry.name == name);
        let first = entries.next()?;
        for repeat in entries {
            self.errors.at(repeat.name, format!("`{name}` is given twice; remove one"));
        }
        let value = self.errors.keep(read(&first))?;
        Some(Given { name: first.name, value })
    }

    /// Reports each entry that no option took.
    pub(super) fn refuse_the_rest(self, attribute: &str) {
        let known = self.known.join(", ");
        for Entry { name, .. } in self.entries {
            let message = format!("`#[{attribute}]` has no option `{name}`; use one of: {known}");
            self.errors.at(name, message);
        }
    }
}
