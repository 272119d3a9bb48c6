//! A bare `#[pooled]` on a trait or an `impl`.
//!
//! Rust expands an item's attributes before those of its methods, so `#[automock]` would see
//! signatures that are not yet final. This expands the methods first.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{ImplItem, Item, Meta, TraitItem};

use super::expansion;
use super::model::{Asynchrony, Form, Pooled};
use crate::arguments::Errors;
use crate::function::Function;
use crate::types::is_named;

/// `None` if `item` is neither a trait nor an `impl`.
pub fn expand(arguments: &TokenStream, mut item: Item, errors: &mut Errors) -> Option<TokenStream> {
    let (Item::Trait(syn::ItemTrait { attrs, .. }) | Item::Impl(syn::ItemImpl { attrs, .. })) =
        &item
    else {
        return None;
    };
    let boxes_later = attrs.iter().any(|it| is_named(it, "async_trait"));
    if !arguments.is_empty() {
        errors.at(
            arguments,
            "on a trait or an `impl`, write `#[pooled]` alone; each method names its pool",
        );
    }
    let mut methods = Methods { boxes_later, registrations: TokenStream::new(), errors };
    match &mut item {
        Item::Trait(it) => it.items.iter_mut().for_each(|item| {
            methods.expand(item).into_iter().for_each(|it| *item = TraitItem::Verbatim(it));
        }),
        Item::Impl(it) => it.items.iter_mut().for_each(|item| {
            methods.expand(item).into_iter().for_each(|it| *item = ImplItem::Verbatim(it));
        }),
        _ => {}
    }
    let registrations = methods.registrations;
    Some(quote!(#item #registrations))
}

struct Methods<'a> {
    /// `#[async_trait]` follows, and looks for the keyword `async`.
    boxes_later: bool,
    /// Those of declarations, which stand outside the trait so that they are not mocked.
    registrations: TokenStream,
    errors: &'a mut Errors,
}

impl Methods<'_> {
    /// `None` if `item` is not a pooled method.
    fn expand(&mut self, item: &impl ToTokens) -> Option<TokenStream> {
        let mut function: Function = syn::parse2(item.to_token_stream()).ok()?;
        let index = function.attributes.iter().position(|it| is_named(it, "pooled"))?;
        let arguments = match function.attributes.remove(index).meta {
            Meta::List(list) => list.tokens,
            _ => TokenStream::new(),
        };
        let mut errors = Errors::default();
        let mut model = Pooled::new(arguments, &function, &mut errors);
        if self.boxes_later && matches!(model.form, Form::Async(_)) {
            model.form = Form::Async(Asynchrony::Keyword);
        }
        let valid = errors.is_empty();
        self.errors.append(errors);
        if valid && function.body.is_none() {
            let conditions = function.attributes.iter().filter(|it| is_named(it, "cfg"));
            let registration = expansion::registration(&model, &function.signature.ident);
            self.registrations.extend(quote!(#(#conditions)* const _: () = { #registration };));
        }
        Some(expansion::expand(&model, function, valid).into_token_stream())
    }
}
