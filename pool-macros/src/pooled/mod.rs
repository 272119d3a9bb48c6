//! `#[pooled]`: arguments, then a model that has been checked, then its expansion.

mod expansion;
mod inputs;
mod model;

use proc_macro2::TokenStream;

use crate::arguments::Errors;
use crate::function::Function;

pub fn expand(arguments: TokenStream, function: Function, errors: &mut Errors) -> TokenStream {
    let model = model::Pooled::new(arguments, &function, errors);
    expansion::expand(&model, function, errors.is_empty())
}
