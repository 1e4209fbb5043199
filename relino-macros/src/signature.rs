//! The annotated function, with each parameter sorted by where its value comes from.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::format_ident;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Expr, ExprLit, FnArg, Ident, Lit, Meta, Pat, PatType, ReturnType};
use syn::{Signature, Type, Visibility};

use crate::errors::Errors;
use crate::types;

pub(crate) struct Function {
    pub attrs: Vec<Attribute>,
    pub vis: Visibility,
    /// As written, less `#[state]` and `#[tx]`.
    pub sig: Signature,
    /// Never parsed, so that an editor can complete inside a body that does not yet compile.
    pub body: TokenTree,
    pub params: Vec<Param>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Context,
    State,
    Tx,
    Argument,
}

pub(crate) struct Param {
    pub role: Role,
    pub written: PatType,
    /// The user's name for it, or a hygienic one in place of a pattern.
    pub ident: Ident,
}

impl Parse for Function {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let attrs = input.call(Attribute::parse_outer)?;
        let (vis, sig, body) = (input.parse()?, input.parse()?, input.parse()?);
        match &body {
            TokenTree::Group(group) if group.delimiter() != Delimiter::Parenthesis => {
                Ok(Self { attrs, vis, sig, body, params: Vec::new() })
            }
            _ => Err(syn::Error::new(body.span(), "expected a body")),
        }
    }
}

impl Function {
    /// `None` if the item is not a function, and so has no constructor to stand in for it.
    pub(crate) fn read(item: TokenStream, kind: &str, errors: &mut Errors) -> Option<Self> {
        let function = syn::parse2::<Self>(item).map_err(|error| {
            let message = format!("`#[{kind}]` goes on a function with a body; move it to one");
            syn::Error::new(error.span(), message)
        });
        let mut function = errors.keep(function)?;
        for (position, input) in function.sig.inputs.iter_mut().enumerate() {
            if let FnArg::Typed(written) = input {
                function.params.push(Param::read(position, written, errors));
            }
        }
        Some(function)
    }

    /// The name that it is stored under when the attribute gives none.
    pub(crate) fn name(&self) -> String {
        self.sig.ident.unraw().to_string()
    }

    pub(crate) fn is_async(&self) -> bool {
        self.sig.asyncness.is_some()
    }

    pub(crate) fn params(&self, role: Role) -> impl Iterator<Item = &Param> {
        self.params.iter().filter(move |param| param.role == role)
    }

    pub(crate) fn param(&self, role: Role) -> Option<&Param> {
        self.params(role).next()
    }

    pub(crate) fn returns(&self) -> Option<&Type> {
        match &self.sig.output {
            ReturnType::Type(_, ty) => Some(ty),
            ReturnType::Default => None,
        }
    }

    /// The text of the doc comment.
    pub(crate) fn docs(&self) -> String {
        let texts = self.attrs.iter().filter_map(|attr| match &attr.meta {
            Meta::NameValue(doc) if doc.path.is_ident("doc") => match &doc.value {
                Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
                _ => None,
            },
            _ => None,
        });
        let lines = texts.map(|text| text.strip_prefix(' ').unwrap_or(&text).to_owned());
        lines.collect::<Vec<_>>().join("\n").trim().to_owned()
    }
}

impl Param {
    fn read(position: usize, written: &mut PatType, errors: &mut Errors) -> Self {
        let marked = take_marker(written, errors);
        let ident = match binding(&written.pat) {
            Some(ident) => ident.clone(),
            None => format_ident!("arg{position}", span = Span::mixed_site()),
        };
        let mut param = Self { role: Role::Argument, written: written.clone(), ident };
        match marked {
            Some(role) => param.role = role,
            None if position == 0 && param.looks_like_context() => param.role = Role::Context,
            None => {}
        }
        param
    }

    pub(crate) fn ty(&self) -> &Type {
        &self.written.ty
    }

    /// Whether it has a name, and not a pattern or `_`.
    pub(crate) fn is_named(&self) -> bool {
        binding(&self.written.pat).is_some()
    }

    /// The field that a job's argument is stored in. Marking one as unused must not rename it.
    pub(crate) fn stored_name(&self) -> String {
        let name = self.ident.unraw().to_string();
        name.strip_prefix('_').unwrap_or(&name).to_owned()
    }

    /// A macro sees no types, and `Context` is often imported under another name because anyhow
    /// has one too. So the parameter's name counts as well.
    pub(crate) fn looks_like_context(&self) -> bool {
        let Some(segment) = types::last_segment(types::referent(self.ty())) else { return false };
        let ty = segment.ident.to_string();
        let by_name = matches!(self.stored_name().as_str(), "ctx" | "cx" | "context");
        match types::reference(self.ty()) {
            Some(_) => by_name || ["Context", "Ctx", "Cx"].iter().any(|end| ty.ends_with(end)),
            None => ty == "Context" && self.stored_name() == "ctx",
        }
    }
}

fn binding(pat: &Pat) -> Option<&Ident> {
    match pat {
        Pat::Ident(binding) => Some(&binding.ident),
        _ => None,
    }
}

/// Removes `#[state]` and `#[tx]`, which the compiler does not know.
fn take_marker(written: &mut PatType, errors: &mut Errors) -> Option<Role> {
    let mut found = None;
    written.attrs.retain(|attr| {
        let (marker, role) = match attr.path().get_ident() {
            Some(marker) if marker == "state" => (marker, Role::State),
            Some(marker) if marker == "tx" => (marker, Role::Tx),
            _ => return true,
        };
        if !matches!(attr.meta, Meta::Path(_)) {
            errors.at(attr, format!("`#[{marker}]` takes no options; remove them"));
        }
        if found.is_some() {
            errors.at(attr, "a parameter takes one `#[state]` or one `#[tx]`; remove this");
        }
        found.get_or_insert(role);
        false
    });
    found
}

/// Whether this is `#[job]` or `#[step]`.
pub(crate) fn is_ours(attr: &Attribute) -> bool {
    attr.path().segments.last().is_some_and(|last| last.ident == "job" || last.ident == "step")
}
