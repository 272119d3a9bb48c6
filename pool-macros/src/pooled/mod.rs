//! `#[pooled]`: arguments, then a model that has been checked, then its expansion.
//!
//! The expansion has no `#[allow]`, which a user's `#![forbid]` would refuse. It relies instead on
//! lints passing over tokens that have the macro's own span.

mod container;
mod expansion;
mod inputs;
mod model;
mod signature;

use proc_macro2::TokenStream;
use quote::quote;

use crate::arguments::Errors;
use crate::function::Function;
use crate::types::is_named;

pub use container::expand as expand_container;

pub fn expand(arguments: TokenStream, mut function: Function, errors: &mut Errors) -> TokenStream {
    let model = model::Pooled::new(arguments.clone(), &function, errors);
    // `#[instrument]` needs the names in a pattern, which leave the signature here. So it goes first.
    let instrument = function.attributes.iter().position(|it| is_named(it, "instrument"));
    if let Some(index) = instrument
        && errors.is_empty()
        && inputs::has_patterns(&function.signature)
    {
        let (instrument, runtime) = (function.attributes.remove(index), &model.runtime);
        return quote!(#instrument #[#runtime::pooled(#arguments)] #function);
    }
    // A declaration has no body to register in, so its pool's name is checked through another.
    let checker = (errors.is_empty() && function.body.is_none()).then(|| {
        let ident = &function.signature.ident;
        let name = quote::format_ident!("_pooled_{}", ident, span = proc_macro2::Span::call_site());
        let registration = expansion::registration(&model, ident);
        quote!(#[doc(hidden)] fn #name() where Self: ::core::marker::Sized { #registration })
    });
    let function = expansion::expand(&model, function, errors.is_empty());
    quote!(#function #checker)
}
