//! The signatures that a job or a step may have.

use syn::{GenericParam, Safety};

use crate::errors::Errors;
use crate::signature::{Function, Param, Role};
use crate::types;

pub(crate) fn job(function: &Function, errors: &mut Errors) {
    shared(function, "job", errors);
    let mut names = Vec::new();
    for param in function.params(Role::Argument) {
        let (contents, name) = (types::contents(param.ty()), param.stored_name());
        if param.looks_like_context() {
            errors.at(&param.written, "the context must be the first parameter; move it there");
        } else if contents.reference || contents.borrow {
            errors.at(
                param.ty(),
                "a job's arguments are stored, so they cannot borrow; take an owned type, such as \
                 `String` for `&str`, or add `#[state]` if the worker provides this",
            );
        } else if !param.is_named() {
            let message = "a job's arguments are stored by name; write `name: Type`, and take it \
                           apart in the body";
            errors.at(&param.written.pat, message);
        } else if names.contains(&name) {
            errors
                .at(&param.ident, format!("two arguments would be stored as `{name}`; rename one"));
        }
        names.push(name);
    }
}

pub(crate) fn step(function: &Function, errors: &mut Errors) {
    shared(function, "step", errors);
    if function.param(Role::Context).is_none() && function.sig.receiver().is_none() {
        let message = "a step takes the context first; begin its parameters with `ctx: &Context`";
        errors.at(&function.sig.ident, message);
    }
    if !function.is_async() {
        function.params(Role::Argument).for_each(|param| blocking_argument(param, errors));
    }
}

fn blocking_argument(param: &Param, errors: &mut Errors) {
    let is_mut = types::reference(param.ty()).is_some_and(|to| to.mutability.is_some());
    if is_mut || types::contents(types::referent(param.ty())).borrow {
        errors.at(
            param.ty(),
            "a plain `fn` step runs on another thread with a copy of its arguments; take an owned \
             type or a `&T` of one, or make the step an `async fn`",
        );
    }
}

fn shared(function: &Function, kind: &str, errors: &mut Errors) {
    qualifiers(function, kind, errors);
    generics(function, kind, errors);
    function.params.iter().for_each(|param| parameter(param, errors));
    transaction(function, errors);
    returns(function, kind, errors);
}

fn qualifiers(function: &Function, kind: &str, errors: &mut Errors) {
    let sig = &function.sig;
    let cannot_be = |word| format!("a {kind} cannot be `{word}`; remove the word");
    if let Some(token) = &sig.constness {
        errors.at(token, cannot_be("const"));
    }
    if let Safety::Unsafe(token) = &sig.safety {
        errors.at(token, cannot_be("unsafe"));
    }
    if let Some(abi) = &sig.abi {
        errors.at(abi, cannot_be("extern"));
    }
    if let Some(receiver) = sig.receiver() {
        let message = format!(
            "a {kind} cannot be a method; make it a free function, and take `#[state] this: &Type`"
        );
        errors.at(receiver, message);
    }
    for attr in function.attrs.iter().filter(|attr| crate::signature::is_ours(attr)) {
        errors
            .at(attr, "a function is one job or one step; remove this, or write a second function");
    }
}

fn generics(function: &Function, kind: &str, errors: &mut Errors) {
    let message = format!("a {kind} is registered once, so it cannot be generic; name one type");
    let mut params = function.sig.generics.params.iter();
    if let Some(param) = params.find(|param| !matches!(param, GenericParam::Lifetime(_))) {
        errors.at(param, &message);
    }
    for ty in function.params.iter().map(Param::ty).filter(|ty| types::contents(ty).impl_trait) {
        errors.at(ty, &message);
    }
}

fn parameter(param: &Param, errors: &mut Errors) {
    for attr in param.written.attrs.iter().filter(|attr| attr.path().is_ident("cfg")) {
        errors.at(attr, "a parameter cannot be conditional; put `#[cfg]` on the whole function");
    }
    let is_mut = types::reference(param.ty()).map(|reference| reference.mutability.is_some());
    let message = match (param.role, is_mut) {
        (Role::Context, None | Some(true)) => "the context is shared; write `&Context`",
        (Role::State, None | Some(true)) => {
            "state is shared by all jobs; write `&T`, with a lock inside `T` if it must change"
        }
        (Role::Tx, None | Some(false)) => {
            "`#[tx]` lends a connection; write `&mut PgConnection`, `&mut MySqlConnection` or \
             `&mut SqliteConnection`"
        }
        _ => return,
    };
    errors.at(param.ty(), message);
}

fn transaction(function: &Function, errors: &mut Errors) {
    let mut transactions = function.params(Role::Tx);
    if transactions.next().is_some() && !function.is_async() {
        errors.at(function.sig.fn_token, "`#[tx]` needs an `async fn`; add `async`");
    }
    for extra in transactions {
        errors.at(&extra.written, "there is only one transaction; remove this `#[tx]` parameter");
    }
}

fn returns(function: &Function, kind: &str, errors: &mut Errors) {
    let needs_result = |mend| format!("a {kind} returns a `Result`; {mend}");
    let Some(ty) = function.returns() else {
        return errors.at(&function.sig.ident, needs_result("add `-> anyhow::Result<()>`"));
    };
    let ok = types::written_ok(ty).unwrap_or(ty);
    let contents = types::contents(ok);
    if !types::may_be_result(ty) {
        errors.at(ty, needs_result("write `anyhow::Result<T>` or `Result<T, YourError>`"));
    } else if contents.reference || contents.borrow || contents.impl_trait {
        let message = format!(
            "a {kind}'s output is stored and read back; name an owned type, such as `String` for \
             `&str`"
        );
        errors.at(ok, message);
    }
}
