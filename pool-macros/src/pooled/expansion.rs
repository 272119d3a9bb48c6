//! The code that a `#[pooled]` function becomes.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, ReturnType, Type, parse_quote};

use super::inputs::{self, Inputs};
use super::model::{Form, Pooled};
use crate::function::{Body, Function};
use crate::types::{is_never, nameable};

/// If the attribute is not `valid`, the function keeps its new signature and its body, but
/// submits nothing.
pub fn expand(pooled: &Pooled, mut function: Function, valid: bool) -> TokenStream {
    let signature = &mut function.signature;
    (signature.constness, signature.abi) = (None, None);
    let declared: Type = match &signature.output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, output) if is_never(output) && pooled.form != Form::Detach => {
            parse_quote!(::core::convert::Infallible)
        }
        ReturnType::Type(_, output) => (**output).clone(),
    };
    let runtime = &pooled.runtime;
    match pooled.form {
        Form::Handle => signature.output = parse_quote!(-> #runtime::Task<#declared>),
        Form::Detach => {
            signature.output = parse_quote!(-> ::core::result::Result<(), #runtime::TaskError>)
        }
        Form::Async => {
            signature.output =
                parse_quote!(-> ::core::result::Result<#declared, #runtime::TaskError>)
        }
        Form::Wait => {}
    }
    if let Some(body) = &mut function.body {
        // `#[instrument]` expands after this, and records every argument.
        let last_name =
            |attribute: &syn::Attribute| Some(attribute.path().segments.last()?.ident.to_string());
        let instrumented =
            function.attributes.iter().filter_map(last_name).any(|name| name == "instrument");
        let Pooled { priority, key, delay, .. } = pooled;
        let in_options =
            |name: &Ident| inputs::any_ident(quote!(#priority #key #delay), &|it| it == name);
        let inputs = inputs::take(signature, |name| instrumented || in_options(name));
        let receiver = signature.receiver().map(|receiver| receiver.self_token);
        let task = task(pooled, &inputs, receiver, body, &declared);
        body.statements = if valid {
            submission(pooled, &signature.ident, &inputs, &task, &declared)
        } else {
            quote!(let _ = #task; ::core::unreachable!())
        };
    }
    // A declaration has no body to register in, so its pool's name is checked through another.
    let checker = (valid && function.body.is_none()).then(|| {
        let ident = &function.signature.ident;
        let (name, registration) = (format_ident!("__pooled_{ident}", span = Span::call_site()), registration(pooled, ident));
        quote!(#[doc(hidden)] #[allow(dead_code)] fn #name() where Self: ::core::marker::Sized { #registration })
    });
    quote!(#function #checker)
}

/// The closure that the pool runs.
fn task(
    pooled: &Pooled,
    inputs: &Inputs,
    receiver: Option<syn::token::SelfValue>,
    body: &Body,
    declared: &Type,
) -> TokenStream {
    let [result, owner, this] =
        ["result", "owner", "this"].map(|name| Ident::new(name, Span::mixed_site()));
    let (clone, keep_self, statements) = match receiver {
        Some(receiver) if pooled.clones_self => (
            quote!(let #owner = ::std::sync::Arc::clone(#receiver);),
            quote!(#[allow(unused_variables)] let #this = &#owner;),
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
    let (bind, block) = (&inputs.for_task, body.braced(statements));
    // Through a `let`, so that the body's temporaries go before the arguments, in any edition.
    let run = quote! {
        #keep_self
        #bind
        #[allow(unused_braces, clippy::diverging_sub_expression)]
        let #result: #output = #block;
        #[allow(unreachable_code)]
        #result
    };
    let closure = if pooled.form == Form::Async {
        // An async block has no place for a type, and `?` and `return` need one.
        quote!(move || async move { if let ::core::option::Option::Some(#result) = ::core::option::Option::None::<#output> { return #result; } #run })
    } else {
        quote!(move || -> #output { #run })
    };
    if clone.is_empty() { closure } else { quote!({ #clone #closure }) }
}

fn submission(
    pooled: &Pooled,
    ident: &Ident,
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

    if pooled.form != Form::Async {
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
    let call = match pooled.form {
        Form::Handle => quote!(__POOLED.submit(#options, #task)),
        Form::Async => quote!(__POOLED.offload(#options, #task).await),
        Form::Detach => quote_spanned!(blame=> __POOLED.execute(#options, #task)),
        Form::Wait => quote_spanned!(blame=> __POOLED.wait(#options, #task)),
    };
    let registration = registration(pooled, ident);
    quote!(#registration #call)
}

/// The static `__POOLED`, listed for the check at startup.
fn registration(pooled: &Pooled, ident: &Ident) -> TokenStream {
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
