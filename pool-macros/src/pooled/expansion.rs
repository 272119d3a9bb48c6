//! The code that a `#[pooled]` function becomes.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, Type, parse_quote};

use super::inputs::{self, Inputs};
use super::model::{Asynchrony, Form, Pooled};
use super::signature;
use crate::function::{Body, Function};
use crate::types::{is_named, is_never, nameable};

/// If the attribute is not `valid`, the function keeps its new signature and its body, but
/// submits nothing.
pub fn expand(pooled: &Pooled, mut function: Function, valid: bool) -> Function {
    signature::document_errors(pooled, &mut function);
    let Function { attributes, signature, body, .. } = &mut function;
    let declared = signature::rewrite(pooled, signature);
    let Some(body) = body else { return function };
    // `#[instrument]` expands after this, and records every argument.
    let instrumented = attributes.iter().any(|it| is_named(it, "instrument"));
    let Pooled { priority, key, delay, .. } = pooled;
    let in_options =
        |name: &Ident| inputs::any_ident(quote!(#priority #key #delay), &|it| it == name);
    let inputs = inputs::take(signature, |name| instrumented || in_options(name));
    let receiver = signature.receiver().map(|receiver| receiver.self_token);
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
    receiver: Option<syn::token::SelfValue>,
    body: &Body,
    declared: &Type,
) -> TokenStream {
    let [owner, this] = ["owner", "this"].map(|name| Ident::new(name, Span::mixed_site()));
    let (clone, keep_self, statements) = match receiver {
        Some(receiver) if pooled.clones_self => (
            quote!(let #owner = ::std::sync::Arc::clone(#receiver);),
            quote!(let #this = &#owner; let _ = #this;),
            inputs::rename_self(body.statements.clone(), &this),
        ),
        // Naming it whole keeps the closure from taking only the fields that the body uses.
        receiver => (
            quote!(),
            receiver.map(|it| quote!(let _ = &#it;)).unwrap_or_default(),
            body.statements.clone(),
        ),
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

fn submission(
    pooled: &Pooled,
    inputs: &Inputs,
    task: &TokenStream,
    declared: &Type,
) -> TokenStream {
    let Pooled { runtime, priority, key, delay, queue_timeout, .. } = pooled;
    let private = quote!(#runtime::__private);
    let mut options = quote!(#private::Options::new());
    for (method, value) in [("priority", priority), ("key", key), ("delay", delay)] {
        if let Some(value) = value {
            let method = Ident::new(method, Span::call_site().located_at(value.span()));
            let copy = owned(value);
            options.extend(quote!(.#method(#copy)));
        }
    }
    if queue_timeout.is_some() {
        options.extend(quote!(.queue_timeout(__POOLED.queue_timeout())));
    }
    if priority.is_some() || key.is_some() || delay.is_some() {
        let bind = &inputs.for_caller;
        options = quote!({ #bind #options });
    }

    if !matches!(pooled.form, Form::Async(_)) {
        // By reference, and only if there are any, so that a plain call does not build them.
        let any = priority.is_some() || key.is_some() || delay.is_some() || queue_timeout.is_some();
        options = if any {
            quote!(::core::option::Option::Some(&mut #options))
        } else {
            quote!(::core::option::Option::None)
        };
    }

    // A return type that does not suit the form is blamed on that type.
    let blame = Span::call_site().located_at(declared.span());
    match pooled.form {
        Form::Handle => quote!(__POOLED.submit(#options, #task)),
        Form::Async(_) => quote!(__POOLED.offload(#options, #task).await),
        Form::Detach => quote_spanned!(blame=> __POOLED.execute(#options, #task)),
        Form::Wait => quote_spanned!(blame=> __POOLED.wait(#options, #task)),
    }
}

/// The static `__POOLED`, listed for the check at startup.
pub fn registration(pooled: &Pooled, ident: &Ident) -> TokenStream {
    let Pooled { runtime, pool, name, priority, delay, queue_timeout, .. } = pooled;
    let path = format!("::{}", ident.unraw());
    let name = name.as_ref().map_or_else(
        || quote!(::core::concat!(::core::module_path!(), #path)),
        ToTokens::to_token_stream,
    );
    let needs = [priority.is_some(), delay.is_some()];
    let timeout = queue_timeout.as_ref().map_or_else(|| quote!(None), |text| quote!(Some(#text)));
    quote! {
        static __POOLED: #runtime::__private::Pooled = #runtime::__private::Pooled::new(
            #name, #pool, (::core::file!(), ::core::line!()), (#(#needs),*), ::core::option::Option::#timeout,
        );
        #runtime::__private::inventory::submit! { #runtime::__private::PooledRef(&__POOLED) }
    }
}

/// An owned copy, so that naming an argument in the attribute does not take it from the body.
fn owned(value: &Expr) -> TokenStream {
    if let Expr::Tuple(tuple) = value {
        let parts = tuple.elems.iter().map(owned);
        return quote!((#(#parts,)*));
    }
    quote_spanned!(Span::call_site().located_at(value.span())=> (#value).to_owned())
}
