//! The code that a `#[pooled]` function becomes.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Expr, FnArg, LitStr, Receiver, ReceiverKind, Type, parse_quote};

use super::inputs::{self, Inputs};
use super::model::{Asynchrony, Form, Pooled};
use super::signature;
use crate::arguments::blame;
use crate::function::{Body, Function};
use crate::types::{bare, is_named, is_never, nameable};

/// If the attribute is not `valid`, the function keeps its new signature and its body, but
/// submits nothing.
pub fn expand(pooled: &Pooled, mut function: Function, valid: bool) -> Function {
    signature::document_errors(pooled, &mut function);
    let Function { attributes, signature, body, .. } = &mut function;
    let declared = signature::rewrite(pooled, signature);
    let Some(body) = body else { return function };
    // `#[instrument]` expands after this, and records every argument.
    let instrumented = attributes.iter().any(|it| is_named(it, "instrument"));
    let in_options = |name: &Ident| inputs::any_ident(pooled.expressions(), &|it| it == name);
    let pass = |name: &Ident, written: &Type| match (&pooled.retry, bare(written)) {
        (None, _) => quote!(#name),
        (Some(_), Type::Reference(it)) if it.mutability.is_some() => quote!(&mut *#name),
        (Some(_), _) => clone_for_attempt(pooled, name),
    };
    let inputs = inputs::take(signature, |name| instrumented || in_options(name), pass);
    let receiver = signature.inputs.iter_mut().find_map(|input| match input {
        FnArg::Receiver(receiver) => Some(receiver),
        FnArg::Typed(_) => None,
    });
    let task = task(pooled, &inputs, receiver, body, &declared);
    let call = if valid {
        submission(pooled, &inputs, &task, &declared)
    } else {
        quote!(let _ = #task; ::core::unreachable!())
    };
    let call = match pooled.form {
        Form::Async(Asynchrony::SendFuture) => quote!(async move { #call }),
        Form::Async(Asynchrony::Boxed) => quote!(::std::boxed::Box::pin(async move { #call })),
        _ => call,
    };
    let registration = valid.then(|| registration(pooled, &signature.ident));
    body.statements = quote!(#registration #call);
    function
}

/// The closure that the pool runs.
fn task(
    pooled: &Pooled,
    inputs: &Inputs,
    receiver: Option<&mut Receiver>,
    body: &Body,
    declared: &Type,
) -> TokenStream {
    let [owner, this] = ["owner", "this"].map(|name| Ident::new(name, Span::mixed_site()));
    let (clone, keep_self, statements) = match receiver {
        Some(Receiver { self_token, .. }) if pooled.clones_self => (
            quote!(let #owner = ::std::sync::Arc::clone(#self_token);),
            quote!(let #this = &#owner; let _ = #this;),
            inputs::rename_self(body.statements.clone(), &this),
        ),
        Some(receiver) if pooled.retry.is_some() && !is_reference(receiver) => {
            let copy = clone_for_attempt(pooled, &receiver.self_token);
            let mutability = receiver.mutability.take();
            (
                quote!(),
                quote!(let #mutability #this = #copy; let _ = &#this;),
                inputs::rename_self(body.statements.clone(), &this),
            )
        }
        // Naming it whole keeps the closure from taking only the fields that the body uses.
        Some(Receiver { self_token, .. }) => {
            (quote!(), quote!(let _ = &#self_token;), body.statements.clone())
        }
        None => (quote!(), quote!(), body.statements.clone()),
    };
    let output = if is_never(declared) { parse_quote!(()) } else { nameable(declared) };
    let (bind, block) = (&inputs.for_task, body.nested(statements));
    let (asyncness, awaited) = match pooled.form {
        Form::Async(Asynchrony::Boxed) => (quote!(async), quote!(.await)),
        Form::Async(_) => (quote!(async), quote!()),
        _ => (quote!(), quote!()),
    };
    // These braces have this crate's edition, so the body's temporaries go before the arguments.
    let closure = quote!(#asyncness move || -> #output { #keep_self #bind #block #awaited });
    if clone.is_empty() { closure } else { quote!({ #clone #closure }) }
}

fn is_reference(receiver: &Receiver) -> bool {
    match &receiver.kind {
        ReceiverKind::Typed(_, written) => matches!(bare(written), Type::Reference(_)),
        kind => matches!(kind, ReceiverKind::Reference(..)),
    }
}

/// A clone of an argument, with an error on its name if there can be none.
fn clone_for_attempt(pooled: &Pooled, name: &impl ToTokens) -> TokenStream {
    let runtime = &pooled.runtime;
    quote_spanned!(blame(name)=> #runtime::__private::Pooled::clone_for_attempt(&#name))
}

fn submission(
    pooled: &Pooled,
    inputs: &Inputs,
    task: &TokenStream,
    declared: &Type,
) -> TokenStream {
    let Pooled { runtime, form, retry, retry_if, .. } = pooled;
    let (bind, calls) = (&inputs.for_caller, option_calls(pooled));
    let options = quote!(#runtime::__private::Options::new() #calls);
    // Only here is the result's type known well enough to tell whether its error has a text.
    let value = Ident::new("value", Span::mixed_site());
    let failure = quote!(|#value| #runtime::__private::Pooled::returned(#value).failure());
    let (method, awaited) = match form {
        Form::Handle => ("submit", None),
        Form::Detach => ("execute", None),
        Form::Wait => ("wait", None),
        Form::Async(_) => ("offload", Some(quote_spanned!(blame(declared)=> .await))),
    };
    let (suffix, arguments) = if let Some(retries) = retry {
        let retry_if = retry_if.as_ref().map_or_else(|| quote!(|_| true), |it| quote!(#it));
        ("_retried", quote!({ #bind (#options, #retries) }, #task, #retry_if, #failure))
    } else {
        // By reference, and only if there are any, so that a plain call does not build them.
        let options = match form {
            _ if calls.is_empty() => quote!(None),
            Form::Async(_) => quote!(Some({ #bind #options })),
            _ => quote!(Some(&mut { #bind #options })),
        };
        let failure = (*form != Form::Detach).then_some(failure);
        ("", quote!(::core::option::Option::#options, #task, #failure))
    };
    // A return type that does not suit the form is blamed on that type.
    let method = Ident::new(&format!("{method}{suffix}"), blame(declared));
    quote_spanned!(blame(declared)=> __POOLED.#method(#arguments) #awaited)
}

/// The calls that give `Options` what the attribute says.
fn option_calls(pooled: &Pooled) -> TokenStream {
    let Pooled { tenant, priority, key, delay, timeout, queue_timeout, .. } = pooled;
    let mut calls = TokenStream::new();
    let expressions = [("tenant", tenant), ("priority", priority), ("key", key), ("delay", delay)];
    for (method, value) in expressions {
        if let Some(value) = value {
            let (method, copy) = (Ident::new(method, blame(value)), owned(value));
            calls.extend(quote!(.#method(#copy)));
        }
    }
    calls.extend(timeout.as_ref().map(|_| quote!(.timeout(__POOLED.timeout()))));
    calls.extend(queue_timeout.as_ref().map(|_| quote!(.queue_timeout(__POOLED.queue_timeout()))));
    calls
}

/// The static `__POOLED`, listed for the check at startup.
pub fn registration(pooled: &Pooled, ident: &Ident) -> TokenStream {
    let Pooled { runtime, pool, name, .. } = pooled;
    let path = format!("::{}", ident.unraw());
    let name = name.as_ref().map_or_else(
        || quote!(::core::concat!(::core::module_path!(), #path)),
        ToTokens::to_token_stream,
    );
    let optional = |text: &Option<LitStr>| match text {
        Some(text) => quote!(::core::option::Option::Some(#text)),
        None => quote!(::core::option::Option::None),
    };
    let [fallback, timeout, queue_timeout] =
        [&pooled.fallback, &pooled.timeout, &pooled.queue_timeout].map(optional);
    let (priority, delay) = (pooled.priority.is_some(), pooled.delay.is_some());
    let private = quote!(#runtime::__private);
    quote! {
        static __POOLED: #private::Pooled = #private::Pooled::new(
            #name,
            (::core::file!(), ::core::line!()),
            (#pool, #fallback),
            (#priority, #delay),
            (#timeout, #queue_timeout),
        );
        #private::inventory::submit! { #private::PooledRef(&__POOLED) }
    }
}

/// An owned copy, so that naming an argument in the attribute does not take it from the body.
fn owned(value: &Expr) -> TokenStream {
    if let Expr::Tuple(tuple) = value {
        let parts = tuple.elems.iter().map(owned);
        return quote!((#(#parts,)*));
    }
    quote_spanned!(blame(value)=> (#value).to_owned())
}
