//! The item under an attribute, which may not be a function at all.

use proc_macro2::TokenStream;
use syn::Item;

use crate::arguments::Errors;
use crate::function::Function;
use crate::pooled;

/// The expansion of `item`, followed by an error for each mistake.
pub fn expand(
    attribute: &str,
    arguments: TokenStream,
    item: TokenStream,
    expand: impl FnOnce(TokenStream, Function, &mut Errors) -> TokenStream,
) -> TokenStream {
    let mut errors = Errors::default();
    let expanded = match syn::parse2(item.clone()) {
        Ok(function) => Some(expand(arguments, function, &mut errors)),
        Err(_) if attribute == "pooled" => syn::parse2::<Item>(item.clone())
            .ok()
            .and_then(|item| pooled::expand_container(&arguments, item, &mut errors)),
        Err(_) => None,
    };
    let mut tokens = expanded.unwrap_or_else(|| {
        errors.at_attribute(format_args!("`#[{attribute}]` goes on a function"));
        item
    });
    tokens.extend(errors.into_tokens());
    tokens
}
