//! What can be told of a type from the way it is written.

use proc_macro2::Span;
use syn::visit_mut::{self, VisitMut};
use syn::{
    GenericArgument, Generics, Lifetime, ParenthesizedGenericArguments, PathArguments, PathSegment,
    Type, TypeFnPtr, TypeImplTrait, TypeReference, parse_quote,
};

/// The type inside any parentheses, or inside the invisible group of a `macro_rules!` fragment.
pub(crate) fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        _ => ty,
    }
}

pub(crate) fn reference(ty: &Type) -> Option<&TypeReference> {
    match bare(ty) {
        Type::Reference(reference) => Some(reference),
        _ => None,
    }
}

/// The `T` of `&T` or `&mut T`, and any other type as it is.
pub(crate) fn referent(ty: &Type) -> &Type {
    bare(reference(ty).map_or(ty, |reference| &reference.elem))
}

/// The `Vec<u8>` of `std::vec::Vec<u8>`.
pub(crate) fn last_segment(ty: &Type) -> Option<&PathSegment> {
    match bare(ty) {
        Type::Path(path) => path.path.segments.last(),
        _ => None,
    }
}

/// The `T` of `Result<T, …>`. An alias by another name may wrap its parameter, so it has none.
pub(crate) fn written_ok(ty: &Type) -> Option<&Type> {
    let segment = last_segment(ty).filter(|segment| segment.ident == "Result")?;
    let PathArguments::AngleBracketed(generics) = &segment.arguments else { return None };
    generics.args.iter().find_map(|argument| match argument {
        GenericArgument::Type(ok) => Some(ok),
        _ => None,
    })
}

/// Whether the type could be a `Result`. The compiler decides about names that may be aliases.
pub(crate) fn may_be_result(ty: &Type) -> bool {
    const OTHERS: &str = "bool char f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize \
                          Box Option String Vec";
    match last_segment(ty) {
        Some(segment) => !OTHERS.split(' ').any(|other| segment.ident == other),
        None => matches!(bare(ty), Type::Macro(_)),
    }
}

/// What a type holds, at any depth.
#[derive(Default)]
pub(crate) struct Contents {
    /// A reference of any lifetime.
    pub reference: bool,
    /// A lifetime other than `'static`, written or elided.
    pub borrow: bool,
    pub impl_trait: bool,
}

pub(crate) fn contents(ty: &Type) -> Contents {
    let mut contents = Contents::default();
    contents.visit_type_mut(&mut ty.clone());
    contents
}

impl VisitMut for Contents {
    fn visit_type_reference_mut(&mut self, reference: &mut TypeReference) {
        self.reference = true;
        self.borrow |= reference.lifetime.is_none();
        visit_mut::visit_type_reference_mut(self, reference);
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        self.borrow |= lifetime.ident != "static";
    }

    fn visit_type_impl_trait_mut(&mut self, _: &mut TypeImplTrait) {
        self.impl_trait = true;
    }

    // The lifetimes in `fn(&str)` and `Fn(&str)` belong to the call, not to the value.
    fn visit_type_fn_ptr_mut(&mut self, _: &mut TypeFnPtr) {}
    fn visit_parenthesized_generic_arguments_mut(&mut self, _: &mut ParenthesizedGenericArguments) {
    }
}

/// Names the elided lifetimes of a step's arguments, so that the returned `Step` can borrow them.
pub(crate) struct Borrows {
    generics: Generics,
    step: Lifetime,
    used: bool,
}

impl Borrows {
    pub(crate) fn new(generics: &Generics) -> Self {
        let used = generics.lifetimes().next().is_some();
        Self { generics: generics.clone(), step: unused_lifetime(generics, "step"), used }
    }

    pub(crate) fn name(&mut self, ty: &Type) -> Type {
        let mut ty = ty.clone();
        self.visit_type_mut(&mut ty);
        ty
    }

    /// The function's generics, and the lifetime that all of its arguments outlive.
    pub(crate) fn finish(self) -> (Generics, Lifetime) {
        let Self { mut generics, step, used } = self;
        if !used {
            return (generics, parse_quote!('static));
        }
        generics.lifetimes_mut().for_each(|param| param.bounds.push(step.clone()));
        generics.params.insert(0, parse_quote!(#step));
        (generics, step)
    }
}

impl VisitMut for Borrows {
    // What is behind a reference outlives it, and stays elided. Naming it too would make
    // `&mut Vec<&str>` borrow the vector for as long as its strings live.
    fn visit_type_reference_mut(&mut self, reference: &mut TypeReference) {
        if reference.lifetime.as_ref().is_none_or(|lifetime| lifetime.ident == "_") {
            reference.lifetime = Some(self.step.clone());
            self.used = true;
        }
    }

    // A type may be invariant in its `'_`, so each gets a lifetime of its own.
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "_" {
            *lifetime = unused_lifetime(&self.generics, "arg");
            self.generics.params.insert(0, parse_quote!(#lifetime));
            self.used = true;
        }
    }

    fn visit_type_fn_ptr_mut(&mut self, _: &mut TypeFnPtr) {}
    fn visit_parenthesized_generic_arguments_mut(&mut self, _: &mut ParenthesizedGenericArguments) {
    }
}

fn unused_lifetime(generics: &Generics, stem: &str) -> Lifetime {
    let mut name = stem.to_owned();
    while generics.lifetimes().any(|param| param.lifetime.ident == name) {
        name.push('_');
    }
    Lifetime::new(&format!("'{name}"), Span::call_site())
}
